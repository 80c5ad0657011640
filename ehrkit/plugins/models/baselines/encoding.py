"""Flat features compressed by a variational autoencoder, which never sees a label."""

import math
from pathlib import Path
from typing import Self

import numpy as np

from ehrkit import Examples, FitContext, Flat, FlatFeatures, nn
from ehrkit.plugins.models.baselines.options import VaeForestOptions

_HIDDEN = 256
_BATCH = 128
_HELD_OUT = 10
"""One training patient in this many tells the autoencoder when to stop."""


class EncodedFeatures(FlatFeatures):
    """`transform` gives the mean of the code. It needs no torch."""

    encoder: dict[str, np.ndarray]

    def __init__(self, options: VaeForestOptions) -> None:
        super().__init__(options.modalities, options.topics, code_level=options.code_level)
        self.options = options

    def fit(self, train: Examples, context: FitContext) -> Self:
        from ehrkit.plugins.models.baselines.networks import Autoencoder

        nn.current_device()  # An absent one is reported before any long work.
        super().fit(train, context)
        commonest = self.columns.sort("patients", descending=True, maintain_order=True)
        self.columns = commonest.head(self.options.inputs).sort("position")
        flat = super().transform(train)
        binary = (flat.matrix.power(2) != flat.matrix).sum(axis=0) == 0
        with nn.initialising(context.seed):
            network = Autoencoder(binary, flat.matrix.mean(axis=0), _HIDDEN, self.options.latent)

        patients, owners = np.unique(train.table["patient"].to_numpy(), return_inverse=True)
        places = np.random.default_rng(context.seed).permutation(len(patients))
        held = places[owners] < len(patients) // _HELD_OUT
        everyone = nn.Labelled(flat, np.zeros((len(train), 1), int))
        # An epoch of a small cohort is too few steps to learn from, and a large one's too many.
        epoch = int(np.clip(math.ceil(len(train) / _BATCH), 10, 200))
        schedule = nn.Schedule(
            self.options.epochs * epoch, _BATCH, 3e-3, check_every=epoch, patience=3 * epoch
        )
        nn.fit_network(
            network,
            everyone.take(np.flatnonzero(~held)),
            everyone.take(np.flatnonzero(held)),
            schedule,
            seed=context.seed,
            scratch=context.scratch,
            description="Training the autoencoder",
        )
        self.encoder = {
            name: weights.cpu().numpy()
            for name, weights in network.state_dict().items()
            if name.startswith(("encoder.", "mean."))
        }
        return self

    def transform(self, examples: Examples) -> Flat:
        weights = self.encoder
        matrix = super().transform(examples).matrix
        hidden = np.tanh(matrix @ weights["encoder.weight"].T + weights["encoder.bias"])
        # BLAS rounds differently in batches of different sizes, and a tree would magnify that.
        code = np.einsum("eh,lh->el", hidden, weights["mean.weight"]) + weights["mean.bias"]
        return Flat(code)

    def redact(self, train: Examples) -> np.ndarray:
        self.encoder["encoder.weight"] = self.encoder["encoder.weight"][:, super().redact(train)]
        return np.arange(len(self.encoder["mean.bias"]))

    def save(self, folder: Path) -> None:
        super().save(folder)
        np.savez(folder / "encoder.npz", allow_pickle=False, **self.encoder)

    def load(self, folder: Path) -> Self:
        with np.load(folder / "encoder.npz", allow_pickle=False) as arrays:
            self.encoder = dict(arrays)
        return super().load(folder)
