"""Run folders on disk: writing one whole, finding them, and checking that one is intact."""

from __future__ import annotations

import hashlib
import json
import logging
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter, ValidationError

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import built_aside, digest, private_folder
from ehrkit.core.base.sections import Section
from ehrkit.core.runs.origin import store_name
from ehrkit.core.runs.record import RUN_FORMAT, RunRecord

if TYPE_CHECKING:
    import polars as pl

log = logging.getLogger(__name__)

SECTIONS = TypeAdapter(list[list[Section]])
"""`sections.json`: the model's report sections, for each split that was described."""
WEIGHTS = "weights"
"""The model's own folder, inside a run's `model/`."""
PAPER = "paper"
COEFFICIENTS = "coefficients.csv"


def runs_folder(store: Path) -> Path:
    return store.absolute().parent / "runs"


def require_writable(runs: Path) -> None:
    """Better to find out before the training than after it."""
    place = runs if runs.exists() else runs.parent
    if place.exists() and not os.access(place, os.W_OK):
        raise EhrkitError(
            f"A run is saved beside its store, and you may not write to {place}. Copy the "
            "store to a folder of your own, or link to it from there, and name that with --db."
        )


def new_run_id(model: str, task: str) -> str:
    return f"{datetime.now():%Y%m%d-%H%M%S}-{model}-{task}-{secrets.token_hex(2)}"


@contextmanager
def new_run(
    runs: Path,
    record: RunRecord,
    *,
    cohort: pl.DataFrame,
    predictions: pl.DataFrame,
    model_folder: Path,
    task_files: Mapping[str, Path],
    task_texts: Mapping[str, str],
    sections: Sequence[list[Section]],
    results: Mapping[str, Any],
) -> Iterator[Path]:
    """Yield the draft, for the pages. The folder gets its name only once it is complete."""
    with built_aside(runs / record.id) as draft:
        shutil.copytree(model_folder, draft / "model")
        for option, file in task_files.items():
            shutil.copyfile(file, private_folder(draft / "task" / option) / file.name)
        write_record(draft, record, results)
        # For people to read and reuse. The run applies the copy in its options.
        for name, text in task_texts.items():
            (private_folder(draft / "task") / Path(name).name).write_text(text, encoding="utf-8")
        cohort.write_parquet(draft / "cohort.parquet")
        predictions.write_parquet(draft / "predictions.parquet")
        (draft / "sections.json").write_bytes(SECTIONS.dump_json(list(sections)))
        yield draft


def write_record(folder: Path, record: RunRecord, results: Mapping[str, Any]) -> None:
    """Write `run.json` and `metrics.json`, once the model and the task's files are in place."""
    record = record.model_copy(update={"checksums": _checksums(folder, record)})
    (folder / "run.json").write_text(record.model_dump_json(indent=2), encoding="utf-8")
    (folder / "metrics.json").write_text(json.dumps(results, allow_nan=False), encoding="utf-8")


def read_record(folder: Path) -> RunRecord:
    file = folder / "run.json"
    if not file.is_file():
        raise EhrkitError(f"{folder} is not a run folder: it has no run.json. See `ehrkit runs`.")
    try:
        content = json.loads(file.read_bytes())
        if content["format"] > RUN_FORMAT:
            raise EhrkitError(
                f"{folder} has run format {content['format']}, and this ehrkit reads format "
                f"{RUN_FORMAT}. Upgrade ehrkit."
            )
        return RunRecord.model_validate(content)
    except (ValueError, KeyError, TypeError, ValidationError):
        raise damaged(file, "is not a valid run record") from None


def check_intact(folder: Path, record: RunRecord) -> None:
    """Refuse a folder in which anything that `predict` relies on is missing or has changed."""
    found = _checksums(folder, record)
    for name, checksum in record.checksums.items():
        if found.get(name) != checksum:
            raise damaged(folder / name, "has changed" if name in found else "is missing")


def damaged(file: Path, fault: str) -> EhrkitError:
    return EhrkitError(f"The run is damaged: {file} {fault}. Copy the folder again, or rerun it.")


def list_runs(runs: Path) -> dict[Path, RunRecord]:
    """The readable runs in a folder, oldest first."""
    records = {}
    for file in runs.glob("[!.]*/run.json"):
        try:
            records[file.parent] = read_record(file.parent)
        except EhrkitError as error:
            log.warning(str(error))
    return dict(sorted(records.items(), key=lambda item: item[1].created))


def names_run(name: str, store: Path) -> bool:
    return name == "latest" or (runs_folder(store) / name / "run.json").exists()


def find_run(name: str | Path, store: Path, pretrained: bool = False) -> Path:
    """The folder that a user means by a path, an id, a `--name`, or `latest`.

    With `pretrained`, that is the latest run of `ehrkit pretrain`, if there is one.
    """
    runs = runs_folder(store)
    if name == "latest" and (found := list_runs(runs)):
        if ours := [folder for folder in found if store_name(found[folder]) == store.name]:
            return ([each for each in ours if pretrained and found[each].pretraining] or ours)[-1]
        folder, record = found.popitem()
        raise EhrkitError(
            f"No run has been made from {store.name}, so `latest` names none. The latest in its "
            f"folder is of {store_name(record)}: to use that one, give its id, {folder.name}."
        )
    for folder in (Path(name).expanduser(), runs / name):
        if folder.is_dir():
            return folder
    return _named_run(str(name), store)


def _named_run(name: str, store: Path) -> Path:
    """The newest that was trained under this name. Its external validations bear the name too."""
    named = {
        folder: record
        for folder, record in list_runs(runs_folder(store)).items()
        if record.name == name and not record.trained_in and store_name(record) == store.name
    }
    newest = {record.model: folder for folder, record in named.items()}
    if not newest:
        raise EhrkitError(
            f"There is no run {name}. Give a run's folder, its --name, or an id from `ehrkit runs`."
        )
    if len(newest) > 1:
        ids = ", ".join(folder.name for folder in newest.values())
        raise EhrkitError(f"Runs of several models are named {name}. Give one of their ids: {ids}.")
    return newest.popitem()[1]


def _checksums(folder: Path, record: RunRecord) -> dict[str, str]:
    # Weights that are read with other options or targets would give plausible, wrong scores.
    targets = [list(vars(target).values()) for target in record.targets]
    checksums = {"run.json": digest(record.model_options, record.task_options, targets)}
    for file in sorted([*folder.glob("model/**/*"), *folder.glob("task/**/*")]):
        if file.is_file():
            with file.open("rb") as stream:
                checksum = hashlib.file_digest(stream, "sha256").hexdigest()
            checksums[file.relative_to(folder).as_posix()] = checksum
    return checksums
