"""`fusion`: linear models and trees on the whole record, blended with a network on its timeline."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ehrkit import EhrkitError, FitContext, NetworkModel
from ehrkit.learners import Method, references
from ehrkit.plugins.models.fusion.options import FusionOptions

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from ehrkit import Examples, Section, Trial
    from ehrkit.features import TextEncoder
    from ehrkit.plugins.models.fusion.network import TimelineNetwork
    from ehrkit.plugins.models.fusion.stack import TabularStack
    from ehrkit.plugins.models.fusion.timeline import Timeline

VISITS_IN_MEMORY = 30_000


class Fusion(NetworkModel):
    """Codes, lab values, demographics and notes together. The model to try first."""

    name = "fusion"
    options: FusionOptions
    features: Timeline
    stack: TabularStack
    share: float
    """The network's share of the score, from 0 to 1. The stack has the rest."""

    def make_features(self) -> Timeline:
        from ehrkit.plugins.models.fusion.timeline import Timeline

        settings = self.options.model_dump(include={"code_level", "time_step"})
        return Timeline(self.options.modalities, self.targets, **settings)

    def make_network(self) -> TimelineNetwork:
        from ehrkit.plugins.models.fusion.network import TimelineNetwork

        features, options = len(self.features.feature_modality), self.options
        return TimelineNetwork(features, self.targets, options.hidden_size, options.dropout)

    def _make_stack(self, encoder: TextEncoder | None = None) -> TabularStack:
        from ehrkit.plugins.models.fusion.columns import FusionMatrix
        from ehrkit.plugins.models.fusion.stack import TabularStack

        matrix = FusionMatrix(self.features, encoder)
        return TabularStack(matrix, self.targets, self.options.max_entries)

    @property
    def budget(self) -> float:
        return VISITS_IN_MEMORY

    def fit(self, train: Examples, validation: Examples, context: FitContext) -> None:
        from ehrkit.plugins.models.fusion.stack import network_share

        encoder = self._text_encoder(train)
        super().fit(train, validation, context)
        self.stack = self._make_stack(encoder)
        self.stack.fit(train, validation, context)
        scores = super().predict(validation), self.stack.predict(validation)
        self.share = network_share(*scores, validation, self.targets)

    def _text_encoder(self, train: Examples) -> TextEncoder | None:
        from ehrkit.features import TextEncoder

        if self.options.text.encoder is None:
            return None
        if "notes" not in self.options.modalities or train.extent()["notes"].sum() == 0:
            raise EhrkitError(
                "The text encoder would have nothing to read: the training examples have no "
                "notes, or -o modalities leaves them out. Leave out -o text.encoder."
            )
        return TextEncoder(self.options.text.encoder)

    def predict(self, examples: Examples) -> np.ndarray:
        scores = self.stack.predict(examples)
        return scores + self.share * (super().predict(examples) - scores)

    def inputs(self) -> list[str]:
        return self.stack.features.input_kinds

    def method(self) -> Method:
        network = self.described("an attention network over visits")
        members = "an average of" if self.stack.shares_setting else "a stack of ridge regressions,"
        text = (
            f"an ensemble of two parts, weighted on the validation patients: {members} a lasso and "
            f"gradient-boosted trees (LightGBM), tuned on the training patients; and {network.text}"
        )
        cited = [references.STACKING, references.LASSO, references.LIGHTGBM]
        return Method(text=text, references=[*cited, *network.references])

    def embed(self, examples: Examples) -> np.ndarray:
        """The network's vector, followed by the stack's scores."""
        import numpy as np

        return np.hstack([super().embed(examples), self.stack.predict(examples)], dtype="f4")

    def attend(self, examples: Examples) -> pl.DataFrame | None:
        from ehrkit.plugins.models.fusion.shading import token_weights

        return token_weights(self.stack, examples)

    def sections(self, train: Examples, test: Examples) -> list[Section]:
        from ehrkit.plugins.models.fusion import report

        return [
            report.top_features(self.stack),
            report.members(self.stack, self.share),
            *report.attention_over_time(self.network, self.features.transform(test), self.budget),
            *super().sections(train, test),
        ]

    def redact(self, train: Examples) -> None:
        super().redact(train)
        self.stack.redact(train)

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.stack.save(folder)
        (folder / "share.json").write_text(json.dumps(self.share))

    def load(self, folder: Path) -> None:
        from ehrkit.plugins.models.fusion import format1

        super().load(folder)
        self.stack = self._make_stack()
        if (folder / "committee.json").exists():
            self.share = format1.load_stack(self.stack, folder)
        else:
            self.stack.load(folder)
            self.share = json.loads((folder / "share.json").read_bytes())

    @classmethod
    def check_options(cls, trial: Trial) -> dict[str, Any]:
        return {"hidden_size": 8, "epochs": 3}
