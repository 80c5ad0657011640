"""Units of measure as laboratories and UCUM write them: `mg/dL`, `mg/dl`, `K/uL`, `10*9/L`."""

import html
import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple


class Unit(NamedTuple):
    """A value in this unit is `value * scale + shift` in the base unit of its dimension."""

    dimension: str
    scale: float = 1
    shift: float = 0


def _spellings(table: dict[str, Unit]) -> dict[str, Unit]:
    return {word: unit for words, unit in table.items() for word in words.split()}


_WHOLE = _spellings(
    {
        "c cel oc degc celsius centigrade degreescelsius degreesc": Unit("Cel"),
        "f of degf fahrenheit degreesfahrenheit degreesf": Unit("Cel", 5 / 9, -160 / 9),
        "% percent pct %oftotalhgb %oftotalhb": Unit("fraction", 0.01),
        "fraction l/l": Unit("fraction"),
        "mmhg torr": Unit("mmHg"),
        "kpa": Unit("mmHg", 7.500617),
        "cmh2o": Unit("cmH2O"),
        "bpm": Unit("1/s", 1 / 60),
        "mg%": Unit("g/L", 0.01),
        "g% gm%": Unit("g/L", 10),
        "in ins ini inus inch inches": Unit("m", 0.0254),
        "ft fti foot feet": Unit("m", 0.3048),
        "m mtr mtrs mts metre metres meter meters": Unit("m"),
        "cm cms centimetre centimetres centimeter centimeters": Unit("m", 0.01),
        "lb lbs lbav pds pound pounds": Unit("g", 453.59237),
        "oz ozav ounce ounces": Unit("g", 28.349523125),
        "st stone stones": Unit("g", 6350.29318),
        "kgs kilo kilos": Unit("g", 1000),
    }
)
_PREFIXES = {"": 1, "k": 1e3, "d": 0.1, "m": 1e-3, "u": 1e-6, "mc": 1e-6, "micro": 1e-6}
_PREFIXES |= {"n": 1e-9, "p": 1e-12, "f": 1e-15, "kilo": 1e3, "milli": 1e-3, "nano": 1e-9}
_BASES = _spellings(
    {
        "g gm gms gram grams gramme grammes": Unit("g"),
        "mol mols mole moles": Unit("mol"),
        "eq val": Unit("eq"),
        "osm osmol": Unit("osm"),
        "u iu unit units": Unit("U"),
        "kat": Unit("U", 6e7),
        "l liter liters litre litres": Unit("L"),
    }
)
_PARTS = {
    prefix + word: unit._replace(scale=unit.scale * size)
    for prefix, size in _PREFIXES.items()
    for word, unit in _BASES.items()
} | _spellings(
    {
        "mm3 cumm cmm": Unit("L", 1e-6),
        "um3": Unit("L", 1e-15),
        "cc mls": Unit("L", 1e-3),
        "s sec secs second seconds": Unit("s"),
        "min mins minute minutes": Unit("s", 60),
        "h hr hrs hour hours": Unit("s", 3600),
        "d day days": Unit("s", 86400),
        "wk wks week weeks": Unit("s", 7 * 86400),
        "mo mos month months": Unit("s", 365.25 / 12 * 86400),
        "y yr yrs year years": Unit("s", 365.25 * 86400),
        "mm millimetre millimetres millimeter millimeters": Unit("m", 1e-3),
        "m2": Unit("m2"),
        "1.73m2 1.73 1.73sqm": Unit("1.73m2"),
        "kgh2o": Unit("g", 1e3),
    }
)
# Only before a slash: K/uL is thousands, and m/uL millions.
_COUNTS = _spellings(
    {
        "1 # cells b beats breaths insp": Unit("1"),
        "k thou thous thousand": Unit("1", 1e3),
        "m mil mill million": Unit("1", 1e6),
        "bil billion gpt giga": Unit("1", 1e9),
        "tpt tril trillion tera": Unit("1", 1e12),
    }
)
_POWER_OF_TEN = re.compile(r"[x*]?10[*^e]?(3|6|9|12)(?:cells)?")
_MOLAR = {"mM": "mmol/l", "uM": "umol/l", "nM": "nmol/l"}

NO_UNITS = (
    "H",
    "HR",
    "nl",
    "NL",
    "NG",
    "of",
    "fu",
    "FU",
    "val",
    "eq",
    "unit",
    "u/s",
    "U/S",
    "b/l",
    "B/L",
)
"""Beside a number these are remarks: high, heart rate, normal, nasogastric and so on."""
AMBIGUOUS_UNITS = {
    "Cel": ("c f", "temp|t.?max|fever|8310-5"),
    "m": ("in ins m foot ' '' \"", r"height|length|circumf|\bht\b|8302-2"),
    "g": ("st #", r"weight|\bwt\b|29463-7"),
    "s": ("s second min h hr hour d day week mo month y year", r"time|duration|stay|\bage\b"),
    "L": ("l", "output|intake"),
}
"""By dimension: units that are also remarks, and a pattern for the names of tests that have them.

After a pulse, ST is sinus tachycardia. After a lab value, F is final and L is low.
"""


@cache
def spelling(written: str) -> str:
    """A unit without what writers vary: case, spaces, and the signs for micro and degrees."""
    text = unicodedata.normalize("NFKC", html.unescape(written).replace("º", "°")).strip()
    text = re.sub("[\N{GREEK SMALL LETTER MU}\N{GREEK CAPITAL LETTER MU}]", "u", text)
    if text in _MOLAR:
        return _MOLAR[text]
    text = re.sub(r"\bper\b", "/", text.lower().replace("\N{MULTIPLICATION SIGN}", "x"))
    text = text.replace("molar", "mol/l")
    text = re.sub(r"\{(1\.73.?m2)\}", r"\1", text)
    text = re.sub(r"(?<=.)\{.*?\}|\{.*?\}(?=/)", "", text)
    return re.sub(r"[\s_\[\](){}°?\ufffd]|\.(?!\d)|\^(?=[23](?:/|$))(?<!10\^)", "", text)


@cache
def read_unit(written: str) -> Unit | None:
    """None if it is not understood."""
    text = spelling(written)
    if text in _WHOLE:
        return _WHOLE[text]
    first, *divisors = text.split("/")
    unit = _PARTS.get(first)
    if divisors and (power := _POWER_OF_TEN.fullmatch(first)):
        unit = Unit("1", 10 ** int(power[1]))
    elif divisors and not unit:
        unit = _COUNTS.get(first or "1")
    for divisor in map(_PARTS.get, divisors):
        if not (unit and divisor):
            return None
        unit = Unit(f"{unit.dimension}/{divisor.dimension}", unit.scale / divisor.scale)
    return unit


def _any_of(words: Iterable[str]) -> str:
    """The longest first, so that it is the one to match."""
    ordered = sorted(words, key=lambda word: (-len(word), word))
    return f"(?:{'|'.join(map(re.escape, ordered))})"


def dimension_pattern(dimension: str) -> str:
    """A regular expression for the units of a dimension, in lower case."""
    units = {word: unit for word, unit in (_WHOLE | _PARTS).items() if unit.dimension == dimension}
    # Without the tiny ones: what is measured in fL is never given in litres.
    return _any_of(word for word, unit in units.items() if unit.scale >= 1e-3)


@cache
def unit_pattern() -> str:
    """A regular expression for a unit in running text. It is to be matched in any case."""
    ambiguous = {word for words, _ in AMBIGUOUS_UNITS.values() for word in words.split()}
    prefix, base = _any_of({*_PREFIXES, "µ"} - {""}), _any_of(_BASES)
    others = _PARTS.keys() - {size + word for size in _PREFIXES for word in _BASES}
    named = _any_of(word for word in {*_WHOLE, *others} - ambiguous if not word[0].isdigit())
    power = r"10[*^e]?(?:[369³⁶⁹]|12|¹²)"
    above = rf"[x\xd7*]?\s?{power}(?:\s?cells)?|[a-zµ][^\s/(),]+|{_any_of(_COUNTS)}|{base}"
    below = rf"(?:(?:24|100|1\.73)\s?)?(?:{prefix}?{base}|{_any_of(others)}|m|[hl]pf)(?:\^?[23²³])?"
    per = r"(?:\s*/\s*|\s+per\s+)"
    forms = (
        # One side of a slash must be a unit, as in copies/mL or mg/dose, but not in s/p or a/fib.
        rf"(?:(?:{above}){per}|/|per\s+){below}(?:{per}{below})*(?:/[^\s(,;]+)?",
        rf"(?:{prefix}{base}|{named})?/[a-z]+|[a-vx]/(?:{prefix}{base}|mm3|min|day|week)|t/l",
        rf"(?:mm|cm)\s*\[?(?:hg|h2o)\]?|fl\.?\s*oz|[x\xd7]\s?{power}|thousand|million",
        f"{named}|{prefix}?{base}|{_any_of(ambiguous)}|[unµ]m|{prefix}molar|°[cf]?|[℃℉$£€]",
    )
    return "|".join(forms)


def conversion(
    source: str, target: str, molar_mass: float | None = None, valence: float | None = None
) -> tuple[float, float] | None:
    """The scale and shift that turn a value in `source` into one in `target`, if there are any.

    Mass, moles and equivalents convert into each other only for a known substance.
    """
    if spelling(source) == spelling(target):
        return 1.0, 0.0
    moles = {"mol/L": 1, "g/L": molar_mass and 1 / molar_mass, "eq/L": valence and 1 / valence}
    one, other = (
        Unit("mol/L", unit.scale * per) if unit and (per := moles.get(unit.dimension)) else unit
        for unit in map(read_unit, (source, target))
    )
    if not (one and other) or one.dimension != other.dimension:
        return None
    return one.scale / other.scale, (one.shift - other.shift) / other.scale
