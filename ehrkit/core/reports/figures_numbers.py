"""The plots of a predicted number: what was observed at each level of the prediction."""

from collections.abc import Mapping

import numpy as np

from ehrkit.core.reports.bands import Bands, rounded
from ehrkit.core.reports.charts import Axis, Plot, Series
from ehrkit.core.reports.figures import CALIBRATION_BINS, calibration_plot


def number_plots(curves: Mapping[str, Bands], unit: str) -> dict[str, Plot]:
    if not curves:
        return {}
    fits, errors, suffix = [], [], f" ({unit})" if unit else ""
    for name, bands in curves.items():
        bins = bands.merged(CALIBRATION_BINS)
        label, band = bins.rows.label, bins.band
        predicted = rounded(bins.means(bins.predicted), 4).tolist()
        quartiles = [np.quantile(label[band == index], [0.25, 0.75]) for index in range(len(bins))]
        whiskers = [(x, *rounded(ends)) for x, ends in zip(predicted, quartiles, strict=True)]
        fits.append(
            Series(name, predicted, rounded(bins.means(label), 4).tolist(), False, whiskers)
        )
        errors.append(Series(name, predicted, bins.means(abs(bins.predicted - label)).tolist()))
    axes = f"Predicted{suffix}", f"Observed{suffix}"
    caption = "Each point is a bin's mean. Its bar holds the middle half of the observed values."
    return {
        "predicted-observed": calibration_plot(
            fits, "Predicted against observed", axes, caption, ()
        ),
        "errors": Plot(
            Axis.around(axes[0], [x for trace in errors for x in trace.x]),
            Axis.around(f"Mean absolute error{suffix}", [0, *(y for one in errors for y in one.y)]),
            errors,
            "Error by prediction",
        ),
    }
