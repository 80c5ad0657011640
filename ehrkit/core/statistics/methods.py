"""The published methods behind every interval, p-value and calibration curve. Imports quickly."""

from collections.abc import Iterable
from typing import NamedTuple


class Method(NamedTuple):
    name: str
    """A phrase that completes "Intervals come from ..."."""
    citations: tuple[str, ...]


METHODS = {
    "delong": Method(
        "DeLong's method",
        (
            "DeLong ER, DeLong DM, Clarke-Pearson DL. Comparing the areas under two or more "
            "correlated receiver operating characteristic curves: a nonparametric approach. "
            "Biometrics 1988;44:837-845.",
        ),
    ),
    "bootstrap": Method(
        "a bootstrap over patients with Poisson frequencies",
        (
            "Efron B, Tibshirani RJ. An Introduction to the Bootstrap. Chapman & Hall, 1993.",
            "Hanley JA, MacGibbon B. Creating non-parametric bootstrap samples using Poisson "
            "frequencies. Comput Methods Programs Biomed 2006;83:57-62.",
        ),
    ),
    "nadeau-bengio": Method(
        "Nadeau and Bengio's corrected resampled t",
        (
            "Nadeau C, Bengio Y. Inference for the generalization error. Mach Learn "
            "2003;52:239-281.",
            "Bouckaert RR, Frank E. Evaluating the replicability of significance tests for "
            "comparing learning algorithms. PAKDD 2004:3-12.",
        ),
    ),
    "multi-bootstrap": Method(
        "a bootstrap over both the test patients and the fits",
        (
            "Sellam T, Yadlowsky S, Tenney I, et al. The MultiBERTs: BERT reproductions for "
            "robustness analysis. ICLR 2022.",
        ),
    ),
    "wilson": Method(
        "Wilson's score method on the number of patients",
        (
            "Wilson EB. Probable inference, the law of succession, and statistical inference. "
            "J Am Stat Assoc 1927;22:209-212.",
            "Birnbaum ZW, Klose OM. Bounds for the variance of the Mann-Whitney statistic. "
            "Ann Math Stat 1957;28:933-945.",
        ),
    ),
    "mover": Method(
        "the method of variance estimates recovery",
        (
            "Zou GY, Donner A. Construction of confidence limits about effect measures: a general "
            "approach. Stat Med 2008;27:1693-1702.",
            "Altman DG, Bland JM. How to obtain the P value from a confidence interval. "
            "BMJ 2011;343:d2304.",
        ),
    ),
    "sigmoid": Method(
        "Platt scaling",
        (
            "Platt JC. Probabilistic outputs for support vector machines and comparisons to "
            "regularized likelihood methods. In: Advances in Large Margin Classifiers. MIT Press, "
            "1999:61-74.",
        ),
    ),
    "isotonic": Method(
        "isotonic regression",
        (
            "Zadrozny B, Elkan C. Transforming classifier scores into accurate multiclass "
            "probability estimates. KDD 2002:694-699.",
        ),
    ),
    "temperature": Method(
        "temperature scaling",
        (
            "Guo C, Pleiss G, Sun Y, Weinberger KQ. On calibration of modern neural networks. "
            "ICML 2017:1321-1330.",
        ),
    ),
}


def described(keys: Iterable[str | None]) -> dict[str, dict[str, str | list[str]]]:
    """The `name` and `citations` of each method among `keys`."""
    used = set(keys)
    return {
        key: {"name": method.name, "citations": list(method.citations)}
        for key, method in METHODS.items()
        if key in used
    }
