"""Who has each of the 16 comorbidities, and how a note tells of it."""

import polars as pl

from ehrkit.core.synthetic.dice import Dice
from ehrkit.core.synthetic.vocabulary import COMORBIDITIES, PHRASES, Comorbidity

_LIKELIER_WITH_OBESITY = {"Diabetes", "GERD", "Hypertension", "Hypertriglyceridemia", "OA", "OSA"}


def draw_comorbidities(dice: Dice, scale: pl.Expr | float) -> dict[str, pl.Expr]:
    """A true-or-false column for each disease, with every prevalence multiplied by `scale`."""
    ill = {disease.name: dice.chance(disease.share * scale) for disease in COMORBIDITIES}
    for disease in COMORBIDITIES:
        if disease.name in _LIKELIER_WITH_OBESITY:
            ill[disease.name] |= ill["Obesity"] & dice.chance(disease.share)
    return ill


def draw_stance(dice: Dice, disease: Comorbidity) -> pl.Expr:
    """How a history treats the disease: `affirmed`, `implied`, `denied`, `in_family` or null."""
    if_ill = dice.pick(["affirmed", "implied", None], [78, 19, 3])
    if_well = dice.pick(["denied", "in_family", None], [5, 2, 93])
    return pl.when(disease.name).then(if_ill).otherwise(if_well)


def history_sentences(dice: Dice, disease: Comorbidity, stance: pl.Expr) -> list[pl.Expr]:
    """The sentences, often none, that take this stance on the disease."""
    named = [
        dice.say(
            [frame.replace("@", term) for frame in PHRASES[name] for term in disease.terms],
            stance == name,
        )
        for name in ("affirmed", "denied", "in_family", "doubted")
    ]
    shows = (stance == "implied") | ((stance == "affirmed") & dice.chance(0.3))
    return [pl.coalesce(named), dice.say(disease.signs, shows)]


def medication_list(dice: Dice) -> pl.Expr:
    """A line of home medicines. Not every patient is treated, and a few take one for other ends."""
    drugs = []
    for disease in COMORBIDITIES:
        # An antidepressant taken for other ends would count as the onset of depression.
        off_label = 0.0 if disease.name == "Depression" else 0.01
        taken = dice.chance(pl.when(disease.name).then(0.6).otherwise(off_label))
        drugs.append(dice.say(disease.drugs, taken))
    listed = pl.concat_str(*drugs, pl.lit("Multivitamins"), separator=", ", ignore_nulls=True)
    return "Medications: " + listed + "."
