"""`fusion`: linear models and trees on the whole record, blended with a network on its timeline."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ehrkit import EhrkitError, FitContext, NetworkModel
from ehrkit.plugins.models.fusion.options import FusionOptions

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from ehrkit import Examples, Section, Trial
    from ehrkit.features import TextEncoder
    from ehrkit.plugins.models.fusion.committee import Committee
    from ehrkit.plugins.models.fusion.network import TimelineNetwork
    from ehrkit.plugins.models.fusion.timeline import Timeline

VISITS_IN_MEMORY = 30_000


class Fusion(NetworkModel):
    """Codes, lab values, demographics and notes together. The model to try first."""

    name = "fusion"
    options: FusionOptions
    features: Timeline
    committee: Committee
    trust: float
    """The network's share of the score, from 0 to 1. The committee has the rest."""

    def make_features(self) -> Timeline:
        from ehrkit.plugins.models.fusion.timeline import Timeline

        return Timeline(self.options.modalities)

    def make_network(self) -> TimelineNetwork:
        from ehrkit.plugins.models.fusion.network import TimelineNetwork

        features, options = len(self.features.feature_modality), self.options
        return TimelineNetwork(features, self.targets, options.hidden_size, options.dropout)

    def _make_committee(self, encoder: TextEncoder | None = None) -> Committee:
        from ehrkit.plugins.models.fusion.columns import Columns
        from ehrkit.plugins.models.fusion.committee import Committee

        return Committee(Columns(self.features, encoder), self.targets)

    @property
    def budget(self) -> float:
        return VISITS_IN_MEMORY

    def fit(self, train: Examples, validation: Examples, context: FitContext) -> None:
        from ehrkit.plugins.models.fusion.blending import trust_in

        encoder = self._text_encoder(train)
        super().fit(train, validation, context)
        self.committee = self._make_committee(encoder)
        self.committee.fit(train, context, self.options.max_entries)
        scores = super().predict(validation), self.committee.predict(validation)
        self.trust = trust_in(*scores, validation.labels, self.targets)

    def _text_encoder(self, train: Examples) -> TextEncoder | None:
        from ehrkit.features import TextEncoder

        if self.options.text.encoder is None:
            return None
        if "notes" not in self.options.modalities or train.notes().head(1).collect().is_empty():
            raise EhrkitError(
                "The text encoder would have nothing to read: the training examples have no "
                "notes, or -o modalities leaves them out. Leave out -o text.encoder."
            )
        return TextEncoder(self.options.text.encoder)

    def predict(self, examples: Examples) -> np.ndarray:
        scores = self.committee.predict(examples)
        return scores + self.trust * (super().predict(examples) - scores)

    def embed(self, examples: Examples) -> np.ndarray:
        """The network's vector, followed by the committee's scores."""
        import numpy as np

        return np.hstack([super().embed(examples), self.committee.predict(examples)], dtype="f4")

    def attend(self, examples: Examples) -> pl.DataFrame | None:
        from ehrkit.plugins.models.fusion.shading import weights_by_token

        return weights_by_token(self.committee, examples)

    def sections(self, train: Examples, test: Examples) -> list[Section]:
        from ehrkit.plugins.models.fusion import report

        return [
            report.top_features(self.committee),
            report.members(self.committee, self.trust),
            *report.attention_over_time(self.network, self.features.transform(test), self.budget),
            *super().sections(train, test),
        ]

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.committee.save(folder)
        (folder / "trust.json").write_text(json.dumps(self.trust))

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.committee = self._make_committee()
        self.committee.load(folder)
        self.trust = json.loads((folder / "trust.json").read_bytes())

    @classmethod
    def check_options(cls, trial: Trial) -> dict[str, Any]:
        return {"hidden_size": 8, "epochs": 3}
