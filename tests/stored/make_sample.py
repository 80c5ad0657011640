"""Writes the sample of the present formats: a store of synthetic patients, and a run of each model.

Run `python -m tests.stored.make_sample` once for each new format. Never rewrite an older sample.
"""

import lzma
import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest import mock

import ehrkit
from ehrkit.core.contracts.choosing import plugin_class
from ehrkit.core.experiments.model_options import takes
from ehrkit.core.runs.record import RUN_FORMAT
from ehrkit.core.store.connection import STORE_FORMAT

# `han` stands for its family, since the convolutions alone would take megabytes. It comes last,
# as the encoder of `transfer`.
MODELS = (
    *("hcet", "lasso", "svm", "mlp", "rf", "vae-rf", "lightgbm", "bow-svm", "fusion"),
    *("gru-d", "transformer", "han"),
)
SMALL = {
    **{"steps": 3, "hidden_size": 4, "embedding_size": 4, "dimensions": 4, "hidden": 4, "size": 4},
    **{"topics.count": 3, "topics.iterations": 5, "tune": False, "trees": 3, "latent": 2},
    **{"inputs": 4, "folds": 2},
}
SURVIVAL = """
    SELECT patient_id, min(start_time) AS cutoff, patient_id % 2 AS label,
        date_diff('day', min(start_time), max(end_time)) + 1 AS duration
    FROM visits GROUP BY ALL"""


def anonymous(member):
    member.uname = member.gname = ""
    return member


def main():
    sample = Path(__file__).absolute().with_name(f"store-{STORE_FORMAT}-run-{RUN_FORMAT}.tar.xz")
    if sample.exists():
        sys.exit(f"{sample.name} exists. A released format's sample is never rewritten.")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        store = ehrkit.open("ehrkit.duckdb")
        for name in ("mimic", "i2b2"):
            ehrkit.synth(name, name, patients=52 if name == "mimic" else 40)
            store.ingest(name, name)
        store.cohort("mortality", window="1y", save="deaths")

        def run(model, task, extra, **settings):
            chosen = plugin_class("model", model)
            options = {key: value for key, value in SMALL.items() if takes(chosen, key)}
            return store.run(model, task, options=options | extra, **settings)

        run("cox", "custom", {}, query=SURVIVAL, target="survival", source="mimic")
        # With one salt, these runs' lists of patients are alike, and take little room.
        with mock.patch("ehrkit.core.runs.identity.secrets", token_hex=lambda size: "00" * size):
            for model in MODELS:
                encoder = run(model, "mortality", {}, window="1y")
        run("transfer", "phenotyping", {"encoder": encoder}, labels="intuitive")
        run("rules", "phenotyping", {}, labels="intuitive")
        with tarfile.open(sample, "w:xz", preset=9 | lzma.PRESET_EXTREME) as archive:
            for name in ("ehrkit.duckdb", "runs"):
                archive.add(name, filter=anonymous)


if __name__ == "__main__":
    main()
