"""Each modality's attention weight, beside the accuracy that is lost without it (ablation)."""

from ehrkit import Bars, Examples, NetworkModel, Section, Table
from ehrkit.metrics import Difference, Estimate, mean_auroc
from ehrkit.nn import predict

_DROP = (
    "The drop is the {} that this model loses on held-out patients when one modality is set to "
    "zero. A model trained without that modality may lose less."
)
_METRICS = {"auroc": "AUROC", "r2": "R²", "c_index": "C-index"}
_ATTENTION = (
    "The attention weights sum to one. A modality's embeddings can grow to make up for a low "
    "weight, so a weight alone does not show importance."
)


def modality_section(model: NetworkModel, test: Examples) -> Section:
    network, metric = model.network, _METRICS[model.targets.ranking_metric]
    drops = [drop.interval() for drop in _drops(model, test)]
    labels = network.modalities
    bars = Bars(
        labels=labels,
        series={f"{metric} drop": [drop["value"] for drop in drops]},
        axis=f"{metric} lost without the modality",
    )
    table = Table(
        columns=["Modality", f"{metric} drop", "95% low", "95% high"],
        rows=[[name, *drop.values()] for name, drop in zip(labels, drops, strict=True)],
    )
    if network.logits is None:
        return Section(title="Modalities", text=_DROP.format(metric), blocks=[bars, table])
    attention = Bars(
        labels=labels,
        series={"attention": network.modality_weights().tolist()},
        axis="Attention weight",
        reference=1 / len(labels),
    )
    text = f"{_ATTENTION} {_DROP.format(metric)}"
    return Section(title="Modality attention", text=text, blocks=[attention, bars, table])


def _drops(model: NetworkModel, test: Examples) -> list[Difference]:
    network, visits = model.network, model.features.transform(test)

    def accuracy() -> Estimate:
        return mean_auroc(predict(network, visits, model.budget), test, model.targets)

    whole, drops = accuracy(), []
    for modality in network.modalities:
        with network.without(modality):
            drops.append(whole - accuracy())
    return drops
