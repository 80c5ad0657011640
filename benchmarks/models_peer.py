"""PyHealth's RNN or Transformer on one split, for benchmarks/models.py. Runs in PyHealth's Python.

python models_peer.py MODEL FOLDER     reads FOLDER/examples.json, and writes FOLDER/risks.json

Its settings are PyHealth's defaults. It keeps the epoch with the best validation AUROC.
"""

import json
import sys
import time
from pathlib import Path

from pyhealth import models
from pyhealth.datasets import create_sample_dataset, get_dataloader
from pyhealth.trainer import Trainer


def main(model, folder):
    samples = json.loads(Path(folder, "examples.json").read_bytes())
    started = time.process_time()
    data = create_sample_dataset(samples, {"tokens": "sequence"}, {"label": "binary"})
    train, validation, test = (
        get_dataloader(
            data.subset([n for n, each in enumerate(samples) if each["split"] == part]),
            batch_size=128,
            shuffle=part == "train",
        )
        for part in ("train", "validation", "test")
    )
    trainer = Trainer(getattr(models, model)(data), metrics=["roc_auc"], enable_logging=False)
    trainer.train(train, validation, epochs=20, monitor="roc_auc", patience=2)
    _, risks, _, patients = trainer.inference(test, return_patient_ids=True)
    risks = dict(zip(patients, risks.ravel().tolist(), strict=True))
    result = {"risks": risks, "cpu": time.process_time() - started}
    Path(folder, "risks.json").write_text(json.dumps(result), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
