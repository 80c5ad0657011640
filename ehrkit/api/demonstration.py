"""The whole path from files to report, on synthetic patients."""

import json
import logging
from pathlib import Path

from ehrkit.api import store as api
from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.experiments.run import Run
from ehrkit.core.formats.synthesis import synth
from ehrkit.core.ingest.inputs import SYNTHETIC_MARKER

log = logging.getLogger(__name__)


def demo(
    folder: str | Path = "ehrkit-demo",
    patients: int = 1500,
    seed: int = 0,
    store: api.Store | None = None,
) -> Run:
    """Write synthetic MIMIC files into `folder`, ingest them there, and run HCET on depression.

    The store is made in `folder`, unless one is given.
    """
    folder = Path(folder)
    files, store = folder / "mimic", store or api.open(folder / "ehrkit.duckdb")
    if store.path.exists() and not all(each["synthetic"] for each in store.info()["sources"]):
        raise EhrkitError(f"{store.path} holds real data. Give the demo a folder of its own.")
    marker = files / SYNTHETIC_MARKER
    earlier = json.loads(marker.read_bytes()) if marker.exists() else {}
    if earlier and (earlier["patients"], earlier["seed"]) != (patients, seed):
        raise EhrkitError(
            f"{folder} holds a demo with --patients {earlier['patients']} --seed "
            f"{earlier['seed']}. Give this one a folder of its own: ehrkit demo DIR."
        )
    if not earlier:
        log.info(f"Writing {patients:,} synthetic patients to {files}.")
        synth("mimic", files, patients, seed)
    log.info(f"ehrkit ingest mimic {files}")
    store.ingest("mimic", files, replace=True, allow_loss=True)
    log.info("ehrkit run hcet depression --window 6m")
    return store.run("hcet", "depression", window="6m", source="mimic", seed=seed)
