"""A Hugging Face encoder as a featuriser, with a copy of it in the run."""

from pathlib import Path

import numpy as np
from scipy import sparse

from ehrkit import Coverage, Examples, FitContext, Flat, Section
from ehrkit.features import CHUNK_TOKENS, TextEncoder, blocks
from ehrkit.text import notes_by_example


class PretrainedVectors:
    encoder: TextEncoder

    def __init__(self, name: str) -> None:
        self.name = name

    def fit(self, train: Examples, context: FitContext) -> None:
        self.encoder = TextEncoder(self.name)

    def transform(self, examples: Examples) -> Flat:
        """The mean of an example's notes, at unit length, or zero if it has no text."""
        return Flat(np.vstack([self._transform_block(block) for block in blocks(examples)]))

    def _transform_block(self, examples: Examples) -> np.ndarray:
        notes, offsets = notes_by_example(examples)
        membership = np.ones(len(notes), "f4"), np.arange(len(notes)), offsets
        shape = len(examples), len(notes)
        return self.encoder.pooled(examples, notes, sparse.csr_array(membership, shape))

    def coverage(self, examples: Examples) -> dict[str, Coverage]:
        """The encoder spells any word from pieces."""
        return {}

    def sections(self, train: Examples) -> list[Section]:
        text = (
            f"{Path(self.name).name} read the notes in chunks of up to {CHUNK_TOKENS} tokens. "
            "It was not trained further."
        )
        return [Section(title="Encoder", text=text)]

    def redact(self, train: Examples) -> None:
        self.encoder.redact()

    def save(self, folder: Path) -> None:
        self.encoder.save(folder)

    def load(self, folder: Path) -> None:
        self.encoder = TextEncoder.load(folder)
