"""RETAIN's part of the report: the codes that move its scores most."""

import numpy as np
import polars as pl

import ehrkit

_CODES_SHOWN = 15


def contribution_section(model: ehrkit.NetworkModel, train: ehrkit.Examples) -> ehrkit.Section:
    network, visits = model.network, model.features.transform(train)
    parts = ehrkit.map_batches(network, visits, lambda batch: network.contributions(batch).cpu())
    rows = np.repeat(np.arange(len(visits)), np.diff(visits.feature_offsets[visits.visit_offsets]))
    occurrences = pl.DataFrame(
        {
            "id": visits.features.astype(np.uint32),
            "row": rows,
            "patient": train.table["patient"].gather(rows),
            "contribution": np.concatenate(parts)[:, 0],
        }
    )
    strongest = (
        occurrences.group_by("id")
        .agg(
            patients=pl.col("patient").n_unique(),
            mean=pl.col("contribution").sum() / pl.col("row").n_unique(),
        )
        # A rare code could point to a person, and reports are passed around.
        .filter(pl.col("patients") >= ehrkit.MIN_PATIENTS)
        .join(model.features.labels.with_row_index("id"), on="id")
        .sort(-pl.col("mean").abs(), "id")
        .head(_CODES_SHOWN)
    )
    return ehrkit.Section(
        title="Code contributions",
        text=(
            f"What a code adds to the score of {model.targets.column_names[0]}, on average over "
            "the training examples that have it. It describes the model, and is no evidence of a "
            "cause."
        ),
        blocks=[
            ehrkit.Table(
                columns=["Code", "Description", "Patients", "Log-odds added"],
                rows=strongest.select("name", "description", "patients", "mean").rows(),
            )
        ],
    )
