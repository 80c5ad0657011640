"""PyPOTS's GRU-D on some arrays. `benchmarks.gru_d` runs this where PyPOTS is installed."""

import sys
import time

import numpy as np
import torch
from pypots.classification import GRUD

if __name__ == "__main__":
    arrays, seed = dict(np.load(sys.argv[1])), int(sys.argv[2])
    train, validation, test = ({"X": arrays[f"X{n}"], "y": arrays[f"y{n}"]} for n in range(3))
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    _, steps, variables = train["X"].shape
    model = GRUD(steps, variables, 2, 64, epochs=50, patience=3, device="cpu", verbose=False)
    started = time.process_time()
    model.fit(train, validation)
    risks = model.predict({"X": test["X"]})["classification_proba"][:, 1]
    np.savez(sys.argv[1], risks=risks, seconds=time.process_time() - started)
