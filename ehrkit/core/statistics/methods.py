"""The published methods behind the intervals, calibration curves and metrics. Imports quickly."""

from collections.abc import Iterable
from typing import NamedTuple


class Method(NamedTuple):
    name: str
    """A phrase, such as completes "Intervals come from ..."."""
    citations: tuple[str, ...]
    text: str = ""
    """What was done, as a sentence for a paper's Methods."""


_COCHRAN = "Cochran WG. Sampling Techniques. 3rd ed. Wiley, 1977: chapter 12."
METHODS = {
    "delong": Method(
        "DeLong's method",
        (
            "DeLong ER, DeLong DM, Clarke-Pearson DL. Comparing the areas under two or more "
            "correlated receiver operating characteristic curves: a nonparametric approach. "
            "Biometrics 1988;44:837-845.",
        ),
        "The variance of an AUROC was estimated by DeLong's method, and its interval was formed on "
        "the logit scale.",
    ),
    "bootstrap": Method(
        "a bootstrap over patients with Poisson frequencies",
        (
            "Efron B, Tibshirani RJ. An Introduction to the Bootstrap. Chapman & Hall, 1993.",
            "Hanley JA, MacGibbon B. Creating non-parametric bootstrap samples using Poisson "
            "frequencies. Comput Methods Programs Biomed 2006;83:57-62.",
        ),
        "Standard errors were estimated from 1,000 bootstrap samples of the test patients, each "
        "patient with all their examples, and intervals of bounded metrics were formed on the "
        "logit or log scale.",
    ),
    "two-phase": Method(
        "the variance of a two-phase sample",
        (_COCHRAN,),
        "Because the test patients were given the whole cohort's share of each outcome, the "
        "variance of a Brier score was that of a two-phase sample.",
    ),
    "nadeau-bengio": Method(
        "Nadeau and Bengio's corrected resampled t",
        (
            "Nadeau C, Bengio Y. Inference for the generalization error. Mach Learn "
            "2003;52:239-281.",
            "Bouckaert RR, Frank E. Evaluating the replicability of significance tests for "
            "comparing learning algorithms. PAKDD 2004:3-12.",
            _COCHRAN,
        ),
        "Metrics were averaged over the splits, and intervals used Nadeau and "
        "Bengio's corrected resampled t, which allows for the overlap of the splits. Because the "
        "splits were stratified by outcome, a metric's own interval also included the sampling "
        "variance of the outcome's frequency, as in two-phase sampling.",
    ),
    "multi-bootstrap": Method(
        "a bootstrap over both the test patients and the fits",
        (
            "Sellam T, Yadlowsky S, Tenney I, et al. The MultiBERTs: BERT reproductions for "
            "robustness analysis. ICLR 2022.",
        ),
        "All fits were tested on the same patients, so standard errors were estimated from 1,000 "
        "bootstrap samples of both the patients and the fits.",
    ),
    "wilson": Method(
        "Wilson's score method on the number of patients",
        (
            "Wilson EB. Probable inference, the law of succession, and statistical inference. "
            "J Am Stat Assoc 1927;22:209-212.",
            "Birnbaum ZW, Klose OM. Bounds for the variance of the Mann-Whitney statistic. "
            "Ann Math Stat 1957;28:933-945.",
        ),
        "Where a bounded metric rested on fewer than 10 patients, lay at a bound or did not vary,"
        " Wilson's score interval was used, with the number of patients as the sample size (for "
        "the AUROC, those with the rarer outcome).",
    ),
    "mover": Method(
        "the method of variance estimates recovery",
        (
            "Zou GY, Donner A. Construction of confidence limits about effect measures: a general "
            "approach. Stat Med 2008;27:1693-1702.",
            "Altman DG, Bland JM. How to obtain the P value from a confidence interval. "
            "BMJ 2011;343:d2304.",
        ),
        "Where a difference rested on fewer than 10 patients or did not vary, its interval and "
        "p-value were recovered from the two separate intervals.",
    ),
    "sigmoid": Method(
        "Platt scaling",
        (
            "Platt JC. Probabilistic outputs for support vector machines and comparisons to "
            "regularized likelihood methods. In: Advances in Large Margin Classifiers. MIT Press, "
            "1999:61-74.",
        ),
        "Scores were turned into risks by Platt scaling, fitted on the validation patients.",
    ),
    "isotonic": Method(
        "isotonic regression",
        (
            "Zadrozny B, Elkan C. Transforming classifier scores into accurate multiclass "
            "probability estimates. KDD 2002:694-699.",
        ),
        "Scores were turned into risks by isotonic regression on Platt's targets, fitted on the "
        "validation patients, where it predicted better than Platt scaling in five-fold cross-"
        "validation.",
    ),
    "temperature": Method(
        "temperature scaling",
        (
            "Guo C, Pleiss G, Sun Y, Weinberger KQ. On calibration of modern neural networks. "
            "ICML 2017:1321-1330.",
        ),
        "With fewer than 10 validation examples of an outcome, scores were turned into risks by "
        "temperature scaling.",
    ),
    "breslow": Method(
        "Breslow's estimator",
        (
            "Breslow NE. Discussion of the paper by D. R. Cox. J R Stat Soc B 1972;34:216-217.",
            "Efron B. The efficiency of Cox's likelihood function for censored data. J Am Stat "
            "Assoc 1977;72:557-565.",
        ),
        "The baseline hazard was estimated on the training patients by Breslow's method, with "
        "Efron's correction for ties.",
    ),
    "rmse": Method(
        "Hall's transformation",
        ("Hall P. On the removal of skewness by transformation. J R Stat Soc B 1992;54:221-228.",),
        "The interval of a target's RMSE allowed for the skewness of the squared errors by Hall's "
        "transformation.",
    ),
    "c_index": Method(
        "Harrell's C",
        (
            "Harrell FE, Califf RM, Pryor DB, Lee KL, Rosati RA. Evaluating the yield of medical "
            "tests. JAMA 1982;247:2543-2546.",
            "Wolbers M, Koller MT, Witteman JCM, Steyerberg EW. Prognostic models with competing "
            "risks: methods and application to coronary risk prediction. Epidemiology "
            "2009;20:555-561.",
        ),
        "Discrimination was measured by Harrell's C, in which a patient with a competing death, "
        "if any, counted as never having the event.",
    ),
    "integrated_brier": Method(
        "the integrated Brier score",
        (
            "Graf E, Schmoor C, Sauerbrei W, Schumacher M. Assessment and comparison of "
            "prognostic classification schemes for survival data. Stat Med 1999;18:2529-2545.",
            "Gerds TA, Schumacher M. Consistent estimation of the expected Brier score in general "
            "survival models with right-censored event times. Biom J 2006;48:1029-1040.",
        ),
        "The Brier score was integrated up to the horizon, with inverse-probability-of-censoring "
        "weights.",
    ),
    "auroc_at_horizon": Method(
        "the time-dependent AUROC",
        (
            "Blanche P, Dartigues JF, Jacqmin-Gadda H. Estimating and comparing time-dependent "
            "areas under receiver operating characteristic curves for censored event times with "
            "competing risks. Stat Med 2013;32:5381-5397.",
        ),
        "The AUROC at the horizon compared those who had had the event with all who had not, with"
        " inverse-probability-of-censoring weights.",
    ),
}


def described(keys: Iterable[str | None]) -> dict[str, dict[str, str | list[str]]]:
    """The `name`, `text` and `citations` of each method among `keys`."""
    used = set(keys)
    return {
        key: {"name": method.name, "text": method.text, "citations": list(method.citations)}
        for key, method in METHODS.items()
        if key in used
    }
