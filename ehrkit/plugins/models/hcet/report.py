"""Each modality's attention weight, beside the AUROC that is lost without it (ablation)."""

import numpy as np

from ehrkit import MISSING, Bars, Examples, NetworkModel, Section, Table, Targets
from ehrkit.metrics import Bootstrap, Estimate, areas
from ehrkit.nn import predict

_DROP = (
    "The drop is the AUROC that this model loses on held-out patients when one modality is set to "
    "zero. A model trained without that modality may lose less."
)
_ATTENTION = (
    "The attention weights sum to one. A modality's embeddings can grow to make up for a low "
    "weight, so a weight alone does not show importance."
)


def modality_section(model: NetworkModel, test: Examples) -> Section:
    network = model.network
    drops = [drop.interval() for drop in _auroc_drops(model, test)]
    labels = network.modalities
    bars = Bars(
        labels=labels,
        series={"AUROC drop": [drop["value"] for drop in drops]},
        axis="AUROC lost without the modality",
    )
    table = Table(
        columns=["Modality", "AUROC drop", "95% low", "95% high"],
        rows=[[name, *drop.values()] for name, drop in zip(labels, drops, strict=True)],
    )
    if network.logits is None:
        return Section(title="Modalities", text=_DROP, blocks=[bars, table])
    attention = Bars(
        labels=labels,
        series={"attention": network.modality_weights().tolist()},
        axis="Attention weight",
        reference=1 / len(labels),
    )
    text = f"{_ATTENTION} {_DROP}"
    return Section(title="Modality attention", text=text, blocks=[attention, bars, table])


def _auroc_drops(model: NetworkModel, test: Examples) -> list[Estimate]:
    network, visits = model.network, model.features.transform(test)
    distinct, patients = np.unique(test.table["patient"].to_numpy(), return_inverse=True)
    bootstrap = Bootstrap(len(distinct), seed=0, rounds=400)

    def auroc() -> np.ndarray:
        scores = predict(network, visits, model.budget)
        return _mean_auroc(scores, test.labels, network.targets, patients, bootstrap)

    whole, drops = auroc(), []
    for modality in network.modalities:
        with network.without(modality):
            drops.append(Estimate(whole - auroc()))
    return drops


def _mean_auroc(
    scores: np.ndarray,
    labels: np.ndarray,
    targets: Targets,
    patients: np.ndarray,
    bootstrap: Bootstrap,
) -> np.ndarray:
    """The rounds of AUROC, averaged over each target's classes and then over the targets."""
    means = []
    for target, columns, label in zip(targets, targets.columns, labels.T, strict=True):
        known = label != MISSING
        own = scores[known, columns]
        classes = [
            areas(score, events, patients[known], bootstrap)[0]
            for score, index in zip(own.T, target.scored_classes, strict=True)
            if (events := label[known] == index).any() and not events.all()
        ]
        if classes:
            means.append(np.mean(classes, axis=0))
    return np.mean(means, axis=0) if means else np.full(1 + bootstrap.rounds, np.nan)
