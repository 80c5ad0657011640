"""The options of the HAN study."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from ehrkit import CommaSeparated, StudyOptions

Part = Literal["mortality", "phenotyping"]


class HanStudyOptions(StudyOptions):
    parts: Annotated[tuple[Part, ...], CommaSeparated, Field(min_length=1)] = get_args(Part)
    """mortality gives Tables 1 and 2 and Figures 3 and 4; phenotyping gives Table 3."""
    target_source: str | None = None
    """The source to phenotype; by default the one that has the labels."""
    labels: str = "intuitive"
    """The label set to phenotype."""
