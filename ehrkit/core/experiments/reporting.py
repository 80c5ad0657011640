"""Writing the pages of finished runs."""

import logging
from pathlib import Path

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import built_aside, private_folder, require_replaceable, write_text
from ehrkit.core.experiments.comparing import compare
from ehrkit.core.experiments.run import Run
from ehrkit.core.reports.comparison import comparison_report
from ehrkit.core.reports.displays import by_model
from ehrkit.core.reports.material import Material
from ehrkit.core.reports.run import RunReport
from ehrkit.core.runs.folder import PAPER

log = logging.getLogger(__name__)


def report(*runs: Run, out: str | Path, exact: bool = False) -> Path:
    """Write one run's report afresh, or a page that puts several side by side.

    An `exact` page withholds nothing, and so is patient data.
    """
    file, named = require_replaceable(Path(out), "html"), by_model(runs)
    if not named:
        raise EhrkitError("A report takes at least one run.")
    materials = {name: Material.of(run, exact) for name, run in named.items()}
    is_own = any(file == run.folder / "report.html" for run in runs)
    if exact and is_own:
        raise EhrkitError("A run's report.html must stay safe to share. Give another --out.")
    if len(named) == 1:
        page = RunReport(*materials.values())
        # A run of an earlier version has none. One that is there may hold the user's own edits.
        if is_own and not (runs[0].folder / PAPER).exists():
            with built_aside(runs[0].folder / PAPER) as draft:
                page.write_paper(private_folder(draft))
        return write_text(file, page.html())
    differences, obstacle = [], ""
    try:
        differences = compare(*runs)
    except EhrkitError as error:
        # Runs on different patients can stand side by side, but cannot be subtracted.
        obstacle = str(error)
        log.warning(f"The page shows no differences. {obstacle}")
    return write_text(file, comparison_report(materials, differences, obstacle))
