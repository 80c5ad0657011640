"""What an Observation found, in the spellings that the core reads: `<0.01`, `3-5`, `1:64`."""

from ehrkit.adapters.fhir.codings import answer
from ehrkit.adapters.fhir.elements import Quantity, Range, Ratio, Valued, several

Result = tuple[str | float | None, str | None, str | None]
"""The value, its unit, and a result in words."""


def result_of(part: Valued) -> Result:
    if part.value_codeable_concept and (words := answer(part.value_codeable_concept)):
        return None, None, words
    if part.value_string:
        return part.value_string, None, None
    value: str | float | None
    if quantity := part.value_quantity:
        value, unit = _bounded(quantity), _unit(quantity)
    elif part.value_range:
        value, unit = _range(part.value_range)
    elif part.value_ratio:
        value, unit = _ratio(part.value_ratio)
    else:
        whole = part.value_boolean if part.value_integer is None else part.value_integer
        value, unit = (None if whole is None or abs(whole) > 2**63 else float(whole)), None
    return value, unit, _flag(part) if part.interpretation else None


def _flag(part: Valued) -> str | None:
    """The code, such as H, since that is how laboratories print it after a number."""
    concept = several(part.interpretation)[0]
    return next((coding.code for coding in concept.codings if coding.code), concept.text)


def _bounded(quantity: Quantity) -> str | float | None:
    if quantity.comparator in ("<", "<=", ">=", ">") and quantity.value is not None:
        return f"{quantity.comparator}{quantity.value}"
    return quantity.value


def _unit(quantity: Quantity | None) -> str | None:
    return (quantity.code or quantity.unit) if quantity else None


def _number(quantity: Quantity | None) -> float | None:
    return quantity.value if quantity else None


def _range(span: Range) -> tuple[str | None, str | None]:
    low, high, unit = _number(span.low), _number(span.high), _unit(span.low) or _unit(span.high)
    if low is None:
        return None if high is None else f"<{high}", unit
    return f">{low}" if high is None else f"{low:.15g}-{high:.15g}", unit


def _ratio(ratio: Ratio) -> tuple[str | float | None, str | None]:
    """A titre, or else a quotient such as milligrams of albumin per gram of creatinine."""
    above, below = _number(ratio.numerator), _number(ratio.denominator)
    if ratio.numerator is None or above is None or not below:
        return None, None
    units = [_unit(ratio.numerator) or "1", _unit(ratio.denominator) or "1"]
    if units == ["1", "1"] and above == 1:
        return f"{ratio.numerator.comparator or ''}1:{below:.15g}", None
    quotient = Quantity(value=above / below, comparator=ratio.numerator.comparator)
    return _bounded(quotient), None if units == ["1", "1"] else "/".join(units)
