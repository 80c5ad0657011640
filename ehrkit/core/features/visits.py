"""Examples as sequences of visits, for the networks. A visit is one time step, such as a day."""

import numpy as np
import polars as pl

from ehrkit.core.examples.examples import Examples, age_at
from ehrkit.core.features.arrays import Visits
from ehrkit.core.features.channels import MICROSECOND, blocks, time_to_cutoff
from ehrkit.core.features.demographics import NAMES
from ehrkit.core.features.histories import sort_by_numbers
from ehrkit.core.features.modalities import Features
from ehrkit.core.text.ragged import offsets_of


class VisitFeatures(Features):
    """Multi-hot features and demographics for each time step in which a known feature occurs.

    Undated rows form one visit, which comes first. An example with nothing known gets one empty
    visit at its cutoff, so that its demographics still count.
    """

    def transform(self, examples: Examples) -> Visits:
        parts = zip(*map(self._transform_block, blocks(examples)), strict=True)
        lengths, sizes, features, demographics, days_before = map(np.concatenate, parts)
        return Visits(
            offsets_of(lengths),
            offsets_of(sizes),
            features,
            demographics,
            days_before,
            self.feature_modality,
        )

    def _transform_block(self, examples: Examples) -> tuple[np.ndarray, ...]:
        found = sort_by_numbers(
            self.occurrences(examples, self.time_step), "row", "step", "feature"
        )
        begins = pl.from_epoch(pl.col("step") * (self.time_step // MICROSECOND), "us")
        steps = found.group_by("row", "step").len()
        visits = (
            examples.table.join(steps, on="row", how="left")
            .sort("row", "step")
            .with_columns(
                *self.demographics.columns(age_at(pl.coalesce(begins, "cutoff"))),
                pl.col("len").fill_null(0),
                days_before=time_to_cutoff(self.time_step).cast(pl.Float32),
            )
        )
        return (
            np.bincount(visits["row"].to_numpy(), minlength=len(examples)),
            visits["len"].to_numpy(),
            found["feature"].to_numpy(),
            visits.select(NAMES).to_numpy(order="c"),
            visits["days_before"].to_numpy(),
        )
