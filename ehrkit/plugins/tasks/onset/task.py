"""The `onset` task."""

from typing import TYPE_CHECKING, Any

from ehrkit.plugins.tasks.onset.design import OnsetDesign, OnsetDesignOptions
from ehrkit.plugins.tasks.onset.drugs import DrugList
from ehrkit.plugins.tasks.onset.evidence import Definition
from ehrkit.tasks import CodeList

if TYPE_CHECKING:
    from ehrkit import Trial


class OnsetOptions(OnsetDesignOptions):
    codes: CodeList
    """The condition's codes, as in I10,401,SNOMED:38341003, or a CSV or ATLAS file of them."""
    drug_list: DrugList | None = None
    """Drugs whose order also shows the condition, as in metformin,insulin, or a CSV file."""


class Onset(OnsetDesign):
    """The first record of any condition that you define by its codes."""

    name = "onset"
    options: OnsetOptions

    def definition(self) -> Definition:
        return Definition("the condition", self.options.codes, self.options.drug_list or ())

    @classmethod
    def check_options(cls, trial: "Trial") -> dict[str, Any]:
        return {"codes": "311,296", "window": "1y"}
