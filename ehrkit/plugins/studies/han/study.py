"""Which runs the HAN paper's tables and figures need, and which of them the store has data for."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ehrkit import EhrkitError, Findings, NoData, Section, Study
from ehrkit.plugins.studies.han.options import HanStudyOptions

if TYPE_CHECKING:
    from ehrkit import Workbench

_QUICK_OPTIONS = {"hidden_size": 64, "dimensions": 64, "max_tokens": 2000}
# Seconds on two cores for one fit: a fixed part, and a part per million characters of notes.
_COST = {"full": (10, 25.0), "quick": (6, 5.0)}


class HanStudy(Study):
    """Mortality from notes, and phenotyping by transfer: the tables of the HAN paper."""

    name = "han"
    options: HanStudyOptions
    models = ("han", "han2", "cnn", "cnn2", "bow-svm", "transfer")

    def conduct(self, bench: Workbench) -> Findings:
        from ehrkit.plugins.studies.han.mortality import MortalityPart
        from ehrkit.plugins.studies.han.phenotyping import PhenotypingPart

        options = self.options
        defaults = _QUICK_OPTIONS if options.quick else {}
        makers: dict[str, Any] = {"mortality": MortalityPart, "phenotyping": PhenotypingPart}
        parts, left_out = [], []
        for name in dict.fromkeys(options.parts):
            try:
                parts.append(makers[name](bench, options, defaults))
            except NoData as lack:
                left_out.append(f"Left out: {name}. {lack}")
        if not parts:
            raise EhrkitError("\n".join(left_out))
        for part in parts:
            bench.announce(part.cohort_section)
        for sentence in left_out:
            bench.announce(Section(title=sentence))
        fixed, per_million = _COST["quick" if options.quick else "full"]
        sizes = [size for part in parts for size in part.characters_per_fit]
        bench.estimate(len(sizes), fixed * len(sizes) + per_million * sum(sizes) / 1e6)

        sections = {stem: section for part in parts for stem, section in part.conduct().items()}
        introduction = [
            f"Under the {options.protocol} protocol.",
            "Figures labelled published are those of the HAN paper, measured on the full "
            "MIMIC-III and on the i2b2 records. They are context: other data gives other scores.",
        ]
        if options.quick:
            introduction.append("A quick version: small networks, shortened notes and few spans.")
        caveats = dict.fromkeys(text for run in bench.runs for text in run.record.cohort["caveats"])
        return Findings("The HAN study", [*introduction, *left_out, *caveats], sections)
