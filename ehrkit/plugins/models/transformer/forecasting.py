"""Self-supervision: at every step, the encoder forecasts what the record will hold next.

Which tests will be ordered is not forecast: on PhysioNet 2012, that made the vectors less useful.
"""

import math

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional as F

from ehrkit import Target, Targets
from ehrkit.features import TimelineFeatures, Timelines, Tokens
from ehrkit.nn import Labelled
from ehrkit.plugins.models.transformer.network import Encoder, TransformerNetwork
from ehrkit.text import offsets_of, ranges

NO_TARGETS = Targets((Target("none"),))
_SOON = 4
_AHEAD = (1, _SOON, 16)
"""Each test's mean is forecast over these numbers of steps, and codes and topics over `_SOON`."""
_MOST_CODES = 1_000
_FEW_CODES = 100
"""The codes' loss is divided by the root of their number and this, so that a few stay minor."""
_STEPS_PER_LABEL = 16
"""Every step weighs the same, and a usual history about 1."""


def unlabelled(inputs: Timelines) -> Labelled:
    """The training loop counts labels, so each sequence is given one that nothing reads."""
    return Labelled(inputs, np.zeros((len(inputs), 1), np.int64))


class Forecaster(TransformerNetwork):
    def __init__(self, encoder: Encoder, features: TimelineFeatures, inputs: Timelines) -> None:
        super().__init__(encoder, NO_TARGETS, dropout=0)
        counts = inputs.code_counts()
        self.codes = np.sort(np.argsort(-counts, kind="stable")[:_MOST_CODES])
        self.widths = [len(_AHEAD) * features.tests, len(self.codes), features.note_size]
        self.decoder = nn.Linear(encoder.size, sum(self.widths))
        self.bytes_per_cost += 32 * sum(self.widths)
        with torch.no_grad():
            # Most codes are rare, and no steps should go on learning that.
            shares = (counts[self.codes] * _SOON / inputs.lengths.sum()).clip(1e-4, 0.5)
            self.decoder.bias.split(self.widths)[1][:] = torch.from_numpy(shares).logit()

    def loss(self, tokens: Tokens, labels: Tensor) -> Tensor:  # type: ignore[override]
        tensor = self.encoder.tensor
        values, codes, topics = self.decoder(self.encoder(tokens)).float().split(self.widths, dim=1)
        ahead = {steps: _following(tokens, steps) for steps in _AHEAD}
        sums, counts = (
            tensor(np.hstack([following @ each for following in ahead.values()]))
            for each in (tokens.sums, tokens.counts)
        )
        errors = F.smooth_l1_loss(values, sums / counts.clamp(min=1), reduction="none")
        loss = (errors * (counts > 0)).sum() / max(tokens.sums.shape[1], 1)

        soon = ahead[_SOON]
        occurs = tensor((soon @ tokens.codes[:, self.codes]).toarray() > 0)
        surprise = F.binary_cross_entropy_with_logits(codes, occurs, reduction="none").sum(dim=1)
        goes_on = tensor(np.diff(soon.indptr) > 0)
        loss += (surprise * goes_on).sum() / math.sqrt(len(self.codes) + _FEW_CODES)

        shares = soon @ tokens.notes
        shares /= shares.sum(axis=1, keepdims=True).clip(min=1e-6)
        loss -= (tensor(shares) * topics.log_softmax(dim=1)).sum()
        return loss / _STEPS_PER_LABEL


def _following(tokens: Tokens, steps: int) -> sparse.csr_array:
    """A matrix that sums the rows that follow each, up to this many.

    Here a sequence is one example's, so its branch is simply its last step.
    """
    sizes, order = np.bincount(tokens.sequences), np.argsort(tokens.sequences, kind="stable")
    lengths = np.minimum(sizes[tokens.sequences] - 1 - tokens.depths, steps)
    starts = offsets_of(sizes)[tokens.sequences] + tokens.depths + 1
    # A record of one step has no future, so its masked tests and codes are filled in instead.
    is_alone = sizes[tokens.sequences] == 1
    starts, lengths = starts - is_alone, lengths + is_alone
    rows = order[ranges(starts, lengths)]
    entries = np.ones(len(rows), np.float32), rows, offsets_of(lengths)
    return sparse.csr_array(entries, shape=(len(order), len(order)))
