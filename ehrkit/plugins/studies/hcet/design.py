"""The paper's windows, models and comparisons."""

from typing import Any

from ehrkit.features import PAPER_MODALITIES

METRICS = ("auroc", "auprc")
PAPER_SPLITS = 10
WINDOWS = ("2w", "3m", "6m", "1y")
SHORTEST = WINDOWS[0]

MIME = "MiME*"
WITHOUT_TOPICS = "HCET (codes, demographics)"
PLAIN = "HCET"
ATTENTION = "HCET + attention"
_PAPER_INPUTS = {"modalities": PAPER_MODALITIES}
"""By default the baselines would also read labs, which the paper's did not."""
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "Lasso": ("lasso", _PAPER_INPUTS),
    "SVM": ("svm", _PAPER_INPUTS),
    "MLP": ("mlp", _PAPER_INPUTS),
    "RF": ("rf", _PAPER_INPUTS),
    "VAE+RF": ("vae-rf", _PAPER_INPUTS),
    MIME: ("mime", {}),
    WITHOUT_TOPICS: (
        "hcet",
        {"attention": False, "modalities": "diagnoses,procedures,medications,demographics"},
    ),
    PLAIN: ("hcet", {"attention": False}),
    ATTENTION: ("hcet", {"attention": True}),
}

MARKS = {WITHOUT_TOPICS: ("†", MIME), PLAIN: ("†", MIME), ATTENTION: ("**", PLAIN)}
"""The mark that a model earns by being significantly better than another."""

GROUP_WINDOWS = ("2w", "1y")
GROUP_MODELS = tuple(label for label in MODELS if label not in (WITHOUT_TOPICS, PLAIN))
CONFUSION_MODELS = ("Lasso", "VAE+RF", MIME, ATTENTION)
