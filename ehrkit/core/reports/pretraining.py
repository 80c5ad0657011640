"""What `ehrkit pretrain` prints."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ehrkit.core.reports.displays import Display
from ehrkit.core.reports.wording import SYNTHETIC, inputs_read

if TYPE_CHECKING:
    from ehrkit.core.runs.saved import SavedRun


def pretraining_display(run: SavedRun) -> Display:
    record, history = run.record, run.results["history"]
    steps = [step for step in record.cohort["attrition"] if step["excluded"]]
    left_out = [f"{step['step']} ({step['affected'] or step['excluded']:,})" for step in steps]
    return Display(
        [
            f"Pre-trained {record.model} on {record.cohort['patients']:,} patients of source "
            f"{record.source}. Left out: {'; '.join(left_out) or 'nobody'}.",
            f"Inputs: {inputs_read(record.inputs)}.",
            f"The validation loss was lowest, {run.metrics['loss']['value']:.3f}, at step "
            f"{history['best_step']:,} of {history['steps'][-1]:,}.",
            *[SYNTHETIC] * record.synthetic,
            f"Start a run from it with: -o encoder={run.folder}",
        ]
    )
