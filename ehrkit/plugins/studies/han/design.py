"""The paper's horizons, models and spans, and the figures that it published."""

METRICS = ("auroc", "auprc")
HORIZONS = {"hospital": "In hospital", "30d": "30 days", "1y": "One year"}
SPANS = (
    "none", "30min", "1h", "3h", "6h", "9h", "12h", "15h", "18h", "21h", "24h", "30h", "36h", "all",
)  # fmt: skip
QUICK_SPANS = ("none", "1h", "15h", "all")

OTHER_MODELS = {"CNN, 2 levels": "cnn2", "CNN, 3 levels": "cnn", "HAN, 2 levels": "han2"}
UNSEGMENTED = "HAN, 3 levels, no segmentation"
SEGMENTED = "HAN, 3 levels, best segmentation"

BAG_OF_WORDS = "Bag of words"
ENCODERS = {"Pre-trained HAN, 2 levels": "han2", "Pre-trained HAN, 3 levels": "han"}

# AUROC and AUPRC in per cent, at each horizon in turn.
PUBLISHED_MORTALITY = dict(
    zip(
        [*OTHER_MODELS, UNSEGMENTED, SEGMENTED],
        [
            (92.47, 70.21, 82.11, 65.79, 81.55, 65.34),
            (94.04, 72.78, 85.76, 70.27, 84.31, 69.35),
            (93.96, 75.13, 85.30, 71.28, 84.62, 69.14),
            (94.06, 74.24, 86.15, 72.35, 86.88, 70.96),
            (94.92, 78.74, 87.59, 74.63, 87.41, 71.28),
        ],
        strict=True,
    )
)
PUBLISHED_SPANS = {"hospital": "1h", "30d": "1h", "1y": "15h"}
PUBLISHED_DEATHS = {"hospital": "13.17%", "30d": "3.85%", "1y": "8.2%"}

# Macro-F1 of the bag of words and of the two encoders.
PUBLISHED_PHENOTYPES = {
    "Asthma": (0.7701, 0.9358, 0.9462),
    "CAD": (0.5781, 0.6287, 0.6233),
    "CHF": (0.5807, 0.6197, 0.6094),
    "Depression": (0.7112, 0.8034, 0.8302),
    "Diabetes": (0.9179, 0.9255, 0.9132),
    "GERD": (0.4637, 0.5567, 0.5123),
    "Gallstones": (0.6474, 0.6723, 0.6885),
    "Gout": (0.8401, 0.9561, 0.9337),
    "Hypercholesterolemia": (0.7919, 0.8716, 0.8968),
    "Hypertension": (0.6977, 0.8841, 0.8685),
    "Hypertriglyceridemia": (0.7868, 0.8291, 0.8137),
    "OA": (0.4285, 0.5927, 0.5963),
    "OSA": (0.5424, 0.6175, 0.6053),
    "Obesity": (0.8237, 0.8529, 0.8346),
    "PVD": (0.5593, 0.6018, 0.6032),
    "Venous Insufficiency": (0.6817, 0.6925, 0.7033),
}
PUBLISHED_OVERALL = (0.6763, 0.7525, 0.7486)
