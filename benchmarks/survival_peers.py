"""The survival metrics of a run's test rows, by lifelines and scikit-survival.

`benchmarks.survival` runs this in an environment that has those two, and need not have ehrkit.
"""

import json
import sys

import numpy as np
from lifelines.utils import concordance_index
from sksurv import metrics
from sksurv.nonparametric import cumulative_incidence_competing_risks, kaplan_meier_estimator
from sksurv.util import Surv


def measure(days, cause, score, risks, times):
    horizon, event = times[-1], cause == 1
    if (cause == 2).any():
        steps, (_, incidence, _) = cumulative_incidence_competing_risks(cause, days)
    else:
        steps, free = kaplan_meier_estimator(event, days)
        incidence = 1 - free
    found = {"incidence": incidence[np.searchsorted(steps, horizon, "right") - 1]}
    # Neither library has Wolbers' C, which is Harrell's with the dead at risk for ever.
    at_risk = np.where(cause == 2, days.max() + 1, days)
    found["c_index (lifelines)"] = concordance_index(at_risk, -score, event)
    found["c_index"] = metrics.concordance_index_censored(event, at_risk, score, tied_tol=0)[0]
    if (cause == 2).any():
        return found
    # scikit-survival takes somebody for free of the event only if they were followed beyond it.
    labels = Surv.from_arrays(event, np.where(~event & (days >= horizon), 2 * days, days))
    found["integrated_brier"] = metrics.integrated_brier_score(labels, labels, 1 - risks, times)
    found["brier_at_horizon"] = metrics.brier_score(labels, labels, 1 - risks[:, -1], horizon)[1][0]
    found["auroc_at_horizon"] = metrics.cumulative_dynamic_auc(
        labels, labels, risks[:, -1], horizon, tied_tol=0
    )[1]
    return found


if __name__ == "__main__":
    print(
        json.dumps({name: float(value) for name, value in measure(**np.load(sys.argv[1])).items()})
    )
