"""What the network reads: each day's codes, lab levels and most predictive words."""

from collections.abc import Sequence
from typing import Any

from ehrkit import Targets, VisitFeatures
from ehrkit.features import Channel
from ehrkit.plugins.models.fusion.terms import Terms


class Timeline(VisitFeatures):
    """The visits of `hcet`, with the modality `notes` in place of topics."""

    def __init__(self, inputs: Sequence[Any], targets: Targets, **settings: Any) -> None:
        super().__init__(**settings)
        self.targets, self.wants_visits = targets, "visits" in inputs
        self.wanted = [modality for modality in inputs if modality != "visits"]

    @property
    def terms(self) -> Terms | None:
        terms = self.channels.get("notes")
        return terms if isinstance(terms, Terms) else None

    def _new_channel(self, modality: str) -> Channel:
        return Terms(self.targets) if modality == "notes" else super()._new_channel(modality)
