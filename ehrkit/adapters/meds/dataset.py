"""The files of a MEDS data set, told apart by their names and columns."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from ehrkit import EhrkitError, Staging
from ehrkit.ingest import InputFile, InputTable

OWN_FOLDER = "ehrkit"
"""Where an export keeps what MEDS has no safe place for. Other tools do not look there."""
_LONGEST_METADATA = 2**22


@dataclass
class Dataset:
    shards: list[InputTable] = field(default_factory=list)
    codes: list[InputTable] = field(default_factory=list)
    splits: list[InputTable] = field(default_factory=list)
    labels: list[tuple[str, InputTable]] = field(default_factory=list)
    """Each file of labels, with the name of its task."""
    own: dict[str, InputTable] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)


def subject(table: InputTable) -> str:
    """SQL for the subject's id, which was called `patient_id` until version 0.3.2."""
    return table.optional("subject_id", "patient_id")


def open_dataset(paths: Sequence[Path], staging: Staging) -> Dataset:
    dataset, files = Dataset(), staging.find_files(paths)
    described = [file for file in files if (file.stem, file.format) == ("dataset", "json")]
    if described[1:]:
        raise EhrkitError(
            f"{described[0].name} and {described[1].name} describe two MEDS data sets. "
            "Name the folder of one."
        )
    dataset.metadata = _metadata(described[0]) if described else {}
    has_data_folder = any(map(_is_in_data, files))
    for file in files:
        if file.format == "parquet":
            _sort(dataset, file, staging, has_data_folder)
    if not dataset.shards:
        raise EhrkitError(
            f"There are no MEDS data files in {', '.join(map(str, paths))}. Name the folder that "
            "holds data/ and metadata/."
        )
    return dataset


def _is_in_data(file: InputFile) -> bool:
    """In `data/`, or in the folder of a split there."""
    return file.format == "parquet" and "data" in file.parts[-2:]


def _sort(dataset: Dataset, file: InputFile, staging: Staging, has_data_folder: bool) -> None:
    table = staging.read(file)
    if file.parts[-1:] == (OWN_FOLDER,) and file.stem in ("patients", "labels", "periods"):
        table.require(["subject_id"])
        dataset.own[file.stem] = table
        return
    if file.stem == "codes":
        table.require(["code"])
        dataset.codes.append(table)
        return
    # A conversion leaves the output of each of its steps beside data/, with the same rows again.
    is_leftover = has_data_folder and not {"data", OWN_FOLDER} & {*file.parts}
    if "prediction_time" in table.columns:
        dataset.labels.append((_task_name(file), table))
    elif file.stem in ("subject_splits", "patient_splits"):
        table.require(["split"])
        dataset.splits.append(table)
    elif _is_in_data(file) or ({"time", "code"} <= {*table.columns} and not is_leftover):
        table.require(["time", "code"])
        dataset.shards.append(table)
    else:
        file.is_read = False
        return
    table.require([] if "patient_id" in table.columns else ["subject_id"])


def _task_name(file: InputFile) -> str:
    """`mortality` for `labels/mortality.parquet` and for `tasks/mortality/train/0.parquet`."""
    plain = {"labels", "label", "tasks", "data", "train", "tuning", "held_out"}
    path = PurePosixPath(file.name)
    names = [*path.parent.parts, path.stem]
    start = max((n for n, name in enumerate(names[:-1]) if name in ("labels", "tasks")), default=0)
    telling = [name for name in names[start:] if name not in plain and not name.isdecimal()]
    return "/".join(telling) or "labels"


def _metadata(file: InputFile) -> dict[str, Any]:
    with file.open() as content:
        text = content.read(_LONGEST_METADATA)
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError, RecursionError):
        raise EhrkitError(f"{file.name} is not a JSON object. Mend or remove it.") from None
