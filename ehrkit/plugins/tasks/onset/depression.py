"""The `depression` task."""

from importlib.resources import files
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ehrkit import CommaSeparated
from ehrkit.plugins.tasks.onset.design import OnsetDesign, OnsetDesignOptions
from ehrkit.plugins.tasks.onset.drugs import DrugList, drug_entry
from ehrkit.plugins.tasks.onset.evidence import Definition
from ehrkit.tasks import Code, CodeList, read_codes, read_rows, typed_entries

Criteria = Annotated[
    tuple[Literal["code", "drug", "note", "phq9"], ...], CommaSeparated, Field(min_length=1)
]


def _more_codes(value: object) -> tuple[str, ...]:
    return tuple(str(Code.parse(entry)) for entry in typed_entries(value))


MoreCodes = Annotated[tuple[str, ...], BeforeValidator(_more_codes)]


class DepressionOptions(OnsetDesignOptions):
    criteria: Criteria = ("code", "drug", "note")
    """What marks onset: code, drug (an order), note (a drug named in one), phq9 (10 or more)."""
    drugs: Literal["specific", "n06a"] | None = None
    """n06a is all antidepressants (paper); specific omits those with other uses (prospective)."""
    codes: CodeList | None = None
    """Your own depression codes in place of the built-in ones: a list, or a CSV file."""
    add_codes: MoreCodes = ()
    """Codes to add to those, or with a leading - to leave out: a list, or a CSV file."""
    drug_list: DrugList | None = None
    """Your own antidepressants in place of the built-in ones: a list, or a CSV file."""

    @model_validator(mode="after")
    def _one_drug_list(self) -> Self:
        if self.drugs and self.drug_list:
            raise ValueError("give --drugs or --drug-list, not both")
        return self


class Depression(OnsetDesign):
    """The onset of depression: its first code, antidepressant order or mention in a note."""

    name = "depression"
    options: DepressionOptions

    def definition(self) -> Definition:
        criteria = self.options.criteria
        codes = self.options.codes or read_codes(files(__package__) / "depression_codes.csv")
        drugs = self.options.drug_list or self._antidepressants()
        return Definition(
            "depression",
            codes=(*codes, *self.options.add_codes) if "code" in criteria else (),
            ordered_drugs=drugs if "drug" in criteria else (),
            named_drugs=drugs if "note" in criteria else (),
            phq9="phq9" in criteria,
            lists_brands=not self.options.drug_list,
        )

    def _antidepressants(self) -> tuple[str, ...]:
        default = "n06a" if self.options.protocol == "paper" else "specific"
        every = (self.options.drugs or default) == "n06a"
        rows = read_rows(files(__package__) / "antidepressants.csv", "ingredient")
        return tuple(drug_entry(row) for row in rows if every or not row["mostly_for"])
