"""Linear probing before fine-tuning (Kumar et al. 2022).

The gradients of a random output layer would undo what pre-training taught, so that layer is first
fitted on its own, to the frozen vectors.
"""

import numpy as np
from torch import Tensor

from ehrkit import Examples, FitContext, Flat, Network, nn

_STEPS, _BATCH, _LEARNING_RATE = 300, 512, 0.01
_PRIOR_VARIANCE = 2.0
"""Of the weights, in sum. The vectors are normalised, so it suits any inputs and any size."""


class _Probe(Network):
    def embed(self, batch: Flat) -> Tensor:
        return batch.matrix


def probe(network: Network, vectors: np.ndarray, train: Examples, context: FitContext) -> None:
    """Fit the network's output layer with a ridge penalty."""
    size, patients = vectors.shape[1], train.table["patient"].n_unique()
    with nn.initialising(context.seed):
        alone = _Probe(size, network.targets)
    alone.head.weight.data.zero_()
    alone.start_at_prevalence(train.labels, train.weights)
    schedule = nn.Schedule(
        _STEPS,
        _BATCH,
        _LEARNING_RATE,
        weight_decay=size / _PRIOR_VARIANCE / patients,
        averaging=0.9,
        check_every=_STEPS,
    )
    examples = nn.Labelled(Flat(vectors), train.labels, train.weights)
    nn.fit_network(
        alone,
        examples,
        examples.take(np.arange(0)),
        schedule,
        seed=context.seed,
        scratch=context.scratch,
        description="Fitting the output layer",
    )
    network.head.load_state_dict(alone.head.state_dict())
