"""Taking over the network of an earlier run, and keeping a copy of it in the new one."""

import json
import logging
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import TypeAdapter

from ehrkit.core.base.durations import spell_duration
from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.contracts.registry import registry
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.matrix import ColumnGroup, Columns
from ehrkit.core.features.modalities import Features
from ehrkit.core.features.time_scale import days_of
from ehrkit.core.features.timeline import TimelineFeatures, suited_step
from ehrkit.core.models.redaction import redact
from ehrkit.core.networks.model import NetworkModel
from ehrkit.core.runs.saved import open_run
from ehrkit.core.targets import AnyTarget, Target, Targets

log = logging.getLogger(__name__)

_LOW_COVERAGE, _LEAST_COVERAGE = 0.8, 0.1
_FAR_COARSER = 4


def timeline_encoder(run: Path, train: Examples, remark: Callable[[str], object]) -> Any:
    """The model of a `pretrain` or `transformer` run, if it can read these examples."""
    model: Any = open_run(run).load_model()
    if not isinstance(getattr(model, "features", None), TimelineFeatures):
        raise EhrkitError(
            f"{run} is a {model.name} run, which holds no encoder of timelines. Give -o encoder "
            "the folder that `ehrkit pretrain` made, or that of a transformer run."
        )
    coverage = model.features.coverage_of_all(train)
    shares = {kind: known / total for kind, (known, total) in coverage.items() if total}
    told = ", ".join(f"{share:.0%} of the {kind}" for kind, share in shares.items())
    if max(shares.values(), default=0) < _LEAST_COVERAGE:
        raise EhrkitError(
            f"The encoder {run} knows almost nothing of the training records "
            f"({told or 'there are none'}). Pre-train on a source with the same codes or tests, "
            "or leave out -o encoder."
        )
    if min(shares.values()) < _LOW_COVERAGE:
        remark(f"Of the training records, the encoder knows {told}. It ignores the rest.")
    step, suited = model.features.step, suited_step(train)
    if days_of(step) >= _FAR_COARSER * days_of(suited):
        remark(
            f"The encoder reads steps of {spell_duration(step)}, where {spell_duration(suited)} "
            f"would suit these histories. Pre-train with --for TASK, or -o time_step={suited}."
        )
    return model


def save_encoder(encoder: NetworkModel, folder: Path) -> None:
    """Write `encoder.json` and the sub-folder `encoder`."""
    (folder / "encoder").mkdir()
    encoder.save(folder / "encoder")
    settings = {
        "model": encoder.name,
        "options": encoder.options.model_dump(mode="json"),
        "targets": [asdict(target) for target in encoder.targets],
    }
    (folder / "encoder.json").write_text(json.dumps(settings), encoding="utf-8")


def load_encoder(folder: Path) -> NetworkModel:
    saved = json.loads((folder / "encoder.json").read_bytes())
    encoder = registry().find("model", saved["model"])(**saved["options"])
    encoder.targets = Targets(TypeAdapter(tuple[AnyTarget, ...]).validate_python(saved["targets"]))
    encoder.load(folder / "encoder")
    return encoder


def redact_encoder(encoder: NetworkModel, train: Examples) -> None:
    """What it knows is judged by its own training patients, whom it has counted."""
    from ehrkit.core.networks.devices import initialising

    # Its output layer is unused here, and may be for classes that few patients have.
    encoder.targets = Targets((Target("none"),))
    with initialising(0):
        encoder.network.replace_head(encoder.targets)
    redact(encoder, train)
    paths = [name for name, value in encoder.options if isinstance(value, Path)]
    encoder.options = encoder.options.model_copy(update=dict.fromkeys(paths))


class TimelineVectors(ColumnGroup):
    """The patient's vector from a frozen encoder of timelines, such as `ehrkit pretrain` makes.

    A model that uses it must list the run in `Model.earlier_runs`.
    """

    encoder: NetworkModel

    def __init__(self, run: Path) -> None:
        self.run = run

    def fit(self, features: Features, train: Examples) -> None:
        self.encoder = timeline_encoder(self.run, train, log.info)
        # Its vectors would carry the labels into every fold, and no score be out of fold.
        if not open_run(self.run).record.pretraining:
            raise EhrkitError(
                f"{self.run} has learned from labels, so its vectors may give away the outcomes of "
                "the training patients. Give -o encoder the folder that `ehrkit pretrain` made."
            )

    def columns(self, features: Features, examples: Examples) -> Iterator[Columns]:
        vectors = self.encoder.embed(examples)
        names = [f"timeline vector {number}" for number in range(1, vectors.shape[1] + 1)]
        yield Columns(pl.DataFrame({"name": names}), vectors, group="timeline encoder")

    def save(self, folder: Path) -> None:
        save_encoder(self.encoder, folder)

    def load(self, folder: Path) -> None:
        self.encoder = load_encoder(folder)

    def redact(self, features: Features, train: Examples) -> None:
        redact_encoder(self.encoder, train)
