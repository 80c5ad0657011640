"""How runs of format 1 read notes, by deleting what is not affirmed. Their scores rest on it."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from ehrkit.plugins.models.rules.scoring import Sought


def _any(phrases: str) -> str:
    """A group that matches any of the phrases between semicolons; earlier ones win."""
    return "(?:" + "|".join(" ".join(phrase.split()) for phrase in phrases.split(";")) + ")"


RELATIVE = _any("""
    mother; father; mom; mum; dad; parent; sister; brother; sibling; son; daughter; aunt; uncle;
    cousin; niece; nephew; grand(?:mother|father|parent|ma|pa|son|daughter); wife; husband; spouse;
    partner; relative; family member""")
ABOUT_THE_RELATIVE = _any("""
    has; had; have; is; was; are; were; with; w/; on; takes?; took; taking; uses?; used; died;
    passed; deceased; diagnosed; suffer(?:s|ed)?; started; treated; smokes?; smoked; did; does;
    responded; developed""")
AS_A_VISITOR = _any("""
    here; present; at (?:the )?bedside; concerned; worried; aware; updated; informed; called;
    noticed; noted; reported; asked; requested""")
FAMILY_HISTORY = _any("family (?:medical |psychiatric )?(?:history|hx); fam hx; fhx?")
ALLERGIES = _any("""
    (?:drug |medication )?allerg(?:y|ies)(?:(?: and |/| / )adverse (?:drug )?reactions)?;
    intolerances?; adverse (?:drug )?reactions?""")
ALLERGIC_TO = _any("""
    (?:allerg(?:ic|y|ies)|intoleran(?:t|ce)|(?:allergic|adverse) reaction) (?:to|of|includes?)""")
NEW_SECTION = _any("""
    [a-z][a-z /&]{1,40}:; (?:current |home |discharge )?medications$; (?:past )?medical history$;
    assessment(?: and plan)?$; plan$; #; (?:the patient|patient|pt|takes|started|continues?)[ ]""")
LINE_GOES_ON = _any("of; or; and; to; no; not; denie[sd]; any; for; on; with; taking; has; had")
NEW_CLAUSE = _any("""
    but; however; although; though; whereas; except; aside from; apart from; other than""")
NEW_STATEMENT = _any("""
    on; since; despite; while; after; because; due to; secondary to; presents?; presented;
    continue[sd]?; takes; (?:re)?start(?:ed)?; increased?; resume[sd]?; refill(?:ed)?; prescribed;
    reports; endorses; admits; positive for; has; is; remains; will; who; he; she""")
_NOT = "(?:not|never|no longer|[a-z]+n't)"
_REFUSES = "(?:denie[sd]|denying|declin(?:e[sd]|ing)|refus(?:e[sd]|ing))"
_MEANWHILE = _any("""
    currently; presently; ever; yet; previously; been; being; having; be; want; wish; like; to""")
_TREATED = _any("""
    on; takes?; taken; taking; took; used?; using; tried; start(?:ed|ing)?(?: on)?; prescribed?;
    given; received?; receiving; treated with; diagnosed with""")
DENIAL = _any(f"""
    (?:{_NOT}|{_REFUSES})(?: {_MEANWHILE})* {_TREATED};
    {_NOT} (?:have|had|has|report|endorse|show|want|need|interested in|consistent with);
    not (?:an?|a candidate for); no (?:need|indication|plans?) to start; no; never; without; w/o;
    {_REFUSES}; deny; neither; nor; neg(?:ative)? for; free of; absence of; ruled out for;
    rules out; avoid""")
DENIAL_AFTERWARDS = _any("""
    (?:was |were |is |has been |have been )?ruled out;
    (?:was|were|is|has been) (?:offered and )?(?:declined|refused|denied|absent|excluded);
    (?:(?:was|were|is|has) )?(?:not|never) (?:been )?(?:started|prescribed|given|taken|indicated)$
    """)
_MISHAP = _any("""
    changes?; increase; decrease; improvement; relief; response; benefit; side.effects?; adverse;
    problems?; issues?; trouble; difficulty; miss(?:ed|ing); refills?""")
NO_DENIAL = _any(f"""
    (?:no|without|denie[sd]|{_NOT} (?:have|had))(?: any| recent| further| significant)? {_MISHAP};
    not only""")
DOUBT = _any("""
    possibl[ey]; probabl[ey]; questionable; question of; suspect(?:ed)?; concern(?:ing)? for;
    suspicio(?:n|us) (?:of|for); rule out; r/o; may have; might have; borderline;
    evaluat(?:e|ion) for; screen(?:ing|ed)? for; risk (?:of|for)""")

Stage = tuple[tuple[str, str], ...]

# Control characters stand in for what a rewrite has recognised. A newline ends a clause, and
# _TURN a statement within one.
_SECTION, _RELATIVE, _ALLERGY, _DENIAL, _DOUBT, _TURN = "\x01\x02\x03\x04\x05\x06"
_MARKS = r"\x01-\x06"
_FEW_WORDS = rf"(?:[^ ,\n{_MARKS}]+ ){{1,3}}"


def _delete_after(mark: str, most_words: int) -> tuple[str, str]:
    """Delete from a mark to the end of its statement. A further mark reaches as far again."""
    word = rf"[^ \n{_TURN}{mark}]+"
    return rf"(?: *{mark} *(?:{word}(?: +{word}){{0,{most_words - 1}}})?)+", " "


_TIDY: Stage = (
    (rf"[{_MARKS}\r]", ""),
    (r"[ \t\xa0]{2,}|[\t\xa0]", " "),
    ("\u2019", "'"),
    (r" \n ?|\n ", "\n"),
)

# A heading on a line of its own governs the text up to a blank line or the next heading.
_SECTIONS: Stage = (
    (rf"(?m)^#* ?(?:{ALLERGIES}|{FAMILY_HISTORY}) ?:?\n\n?", _SECTION),
    (rf"(?m)^{NEW_SECTION}", rf"{_TURN}\0"),
    (rf"{_SECTION}(?:[^\n{_TURN}]+\n?|{_TURN}{RELATIVE}s?:)*", "\n"),
)

_CLAUSES: Stage = (
    (rf"(,|/|\b{LINE_GOES_ON})\n", r"\1 "),
    (rf"(?m)[.;!](?: |$)|\b{NEW_CLAUSE}\b", "\n"),
)

_FAMILY: Stage = (
    (
        rf"\b(?:with|by|per|to|from) (?:his |her |the )?{RELATIVE}s?\b|"
        rf"\b{RELATIVE} (?:is |was |has )?{AS_A_VISITOR}\b",
        " ",
    ),
    (
        rf"\b{FAMILY_HISTORY}\b|\b{RELATIVE}s?"
        rf"(?:'s\b| ?:| -|(?: who| also| both)* {ABOUT_THE_RELATIVE} )",
        _RELATIVE,
    ),
    (rf"(?m){_RELATIVE}[^\n]*?($|\b(?:patient|pt)\b)", r"\1"),
    (
        rf"{_FEW_WORDS}(?:in (?:his |her |the |a )?(?:[mp]aternal )?{RELATIVE}s?|runs in)\b",
        " ",
    ),
)

_ALLERGIES_AND_DENIALS: Stage = (
    (rf"\b{ALLERGIC_TO}\b|\b{ALLERGIES} ?:", _ALLERGY),
    (r"[a-z]+ \(?(?:allergy|intolerance)\b", " "),
    (rf"\b{NO_DENIAL}\b", _TURN),
    (
        rf"(?m)([^ ,\n{_MARKS}]+ ?(?:[^ ,\n{_MARKS}]+ ?)?): ?(?:no|none|denie[sd]|negative)$",
        rf"{_DENIAL}\1",
    ),
    (rf"(?m)({_FEW_WORDS}){DENIAL_AFTERWARDS}\b", rf"{_DENIAL}\1{_TURN}"),
    (rf"\b{DENIAL}\b", _DENIAL),
    (rf"\b{NEW_STATEMENT}\b|(?:,|\band) (?:taking|with)\b", rf"{_TURN}\0"),
    _delete_after(_ALLERGY, 30),
)

OTHERS: Stage = (*_TIDY, *_SECTIONS, *_CLAUSES, *_FAMILY, *_ALLERGIES_AND_DENIALS)

DENIED: Stage = (_delete_after(_DENIAL, 12), (r"\b(?:not |non-)[a-z]+", " "))

DOUBTED: Stage = ((rf"(?m)\b{DOUBT}\b|(?:^|[ (])\?", _DOUBT), _delete_after(_DOUBT, 5))


def count(texts: pl.Series, sought: Sequence[Sought]) -> np.ndarray:
    """As `scoring.count_mentions`."""
    left = (
        pl.LazyFrame({"text": texts})
        .select(negated=_without(pl.col("text").str.to_lowercase(), OTHERS))
        .with_columns(uncertain=_without(pl.col("negated"), DENIED))
        .with_columns(affirmed=_without(pl.col("uncertain"), DOUBTED))
    )
    counts = {
        str(i): _found(each, each.status)
        - (_found(each, "uncertain") if each.status == "negated" else 0)
        for i, each in enumerate(sought)
    }
    return left.with_columns(**counts).select(*counts).fill_null(0).collect().to_numpy()


def _without(text: pl.Expr, stage: Stage) -> pl.Expr:
    for pattern, replacement in stage:
        ascii_boundaries = pattern.replace(r"\b", r"(?-u:\b)")
        text = text.str.replace_all(ascii_boundaries, re.sub(r"\\(\d)", r"${\1}", replacement))
    return text


def _found(sought: Sought, column: str) -> pl.Expr:
    if not sought.phrases:
        return pl.lit(0)
    text = pl.col(column)
    if sought.unless:
        text = text.str.replace_all(_pattern(sought.unless), " ")
    return text.str.count_matches(_pattern(sought.phrases)).cast(pl.Int32)


def _pattern(phrases: Iterable[str]) -> str:
    split = [re.findall(r"[^\W_]+\*?", phrase) for phrase in phrases]
    spelled = "|".join(r"[^\w\n]{1,3}".join(words).replace("*", r"\w*") for words in split)
    edge = r"(?-u:\b)" if spelled.isascii() else r"\b"
    return f"{edge}(?:{spelled}){edge}"
