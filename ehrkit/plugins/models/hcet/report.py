"""Each modality's attention weight, beside the AUROC that is lost without it (ablation)."""

from ehrkit import Bars, Examples, NetworkModel, Section, Table
from ehrkit.metrics import Estimate, mean_auroc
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

    def auroc() -> Estimate:
        return mean_auroc(predict(network, visits, model.budget), test, model.targets)

    whole, drops = auroc(), []
    for modality in network.modalities:
        with network.without(modality):
            drops.append(whole - auroc())
    return drops
