"""The notes of each stay. They come in bursts: on arrival, later that day, and before leaving."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from polars import col

from ehrkit.core.synthetic.comorbidities import draw_stance, history_sentences, medication_list
from ehrkit.core.synthetic.course import CONDITIONS, early, shows_depression
from ehrkit.core.synthetic.dice import Dice
from ehrkit.core.synthetic.vocabulary import COMORBIDITIES, PHRASES

_BEDSIDE_SIGNS = ("shocked", "obtunded", "breathless")


def draw_notes(rng: np.random.Generator, visits: pl.DataFrame) -> pl.DataFrame:
    adults = visits.filter(~col("birth"))
    first, later = Author(rng, adults.filter("first")), Author(rng, adults.filter(~col("first")))
    newborn = Author(rng, visits.filter("birth"))
    parts = [
        *_first_stay(first),
        *_later_stay(later),
        _note(newborn, "nursing", early(0.1), newborn.say("birth"), newborn.say("boilerplate")),
    ]
    return pl.concat(parts).sort("patient_id", "time", maintain_order=True)


class Author:
    """Words one sentence at a time, for every row of a table at once."""

    def __init__(self, rng: np.random.Generator, rows: pl.DataFrame) -> None:
        self.rows = rows
        self.dice = Dice(rng, rows)

    def say(self, topic: str, when: pl.Expr | bool = True) -> pl.Expr:
        return self.dice.say(PHRASES[topic], when)

    def maybe(self, topic: str, share: float) -> pl.Expr:
        return self.say(topic, self.dice.chance(share))

    def routine(self, most: int) -> pl.Expr:
        return paragraph(*(self.maybe("routine", 0.65) for _ in range(most)))

    def sign(self, name: str, share: float = 1.0) -> pl.Expr:
        """Tell of a planted sign in this share of those who have it; at times, of its absence."""
        present = self.say(name, col(name) & self.dice.chance(share))
        return pl.coalesce(present, self.say(f"not_{name}", ~col(name) & self.dice.chance(0.5)))

    def reason(self) -> pl.Expr:
        reasons = self.rows["reason"].unique().sort()
        return pl.coalesce(*(self.say(name, col("reason") == name) for name in reasons), None)


def paragraph(*sentences: pl.Expr | str, separator: str = " ") -> pl.Expr:
    """Join the sentences that are not null. Plain strings are taken as text."""
    parts = [pl.lit(part) if isinstance(part, str) else part for part in sentences]
    return pl.concat_str(parts, separator=separator, ignore_nulls=True).replace("", None)


def _first_stay(author: Author) -> Iterator[pl.DataFrame]:
    dice, say, maybe, sign = author.dice, author.say, author.maybe, author.sign
    reason = author.reason()
    history = _history(author)
    examination = paragraph(*(sign(name) for name in _BEDSIDE_SIGNS), say("routine"))
    yield _note(
        author,
        "physician",
        early(dice.between(0.04, 0.06)),
        paragraph(reason, history, maybe("not_antidepressant", 0.03)),
        medication_list(dice),
        examination,
        say("signature"),
    )
    yield _note(author, "ecg", early(0.02), maybe("ecg", 0.5))
    yield _note(author, "radiology", early(dice.between(0.06, 0.09)), maybe("radiology", 0.6))
    for burst in (0.07, 0.55, 0.57):
        signs = [sign(name, 0.5) for name in _BEDSIDE_SIGNS]
        text = paragraph(say("routine"), *signs, author.routine(3), say("boilerplate"))
        yield _note(author, "nursing", early(dice.between(burst, burst + 0.02)), text)

    # As in real records, the last notes give a death away, but never within the first 24 hours.
    past_first_day = col("end") - col("start") > pl.duration(hours=30)
    dying = past_first_day & dice.chance(pl.when("died").then(0.8).otherwise(0.02))
    yield _closing_note(author, sign("frail"), say("dying", dying))
    yield _note(
        author,
        "discharge_summary",
        col("end"),
        "HISTORY OF PRESENT ILLNESS:",
        reason,
        "PAST MEDICAL HISTORY:",
        _history(author),
        "HOSPITAL COURSE:",
        paragraph(say("routine"), say("expired", col("died")), say("went_home", ~col("died"))),
    )
    yield _note(author, "discharge_addendum", col("end"), maybe("addendum", 0.05))


def _later_stay(author: Author) -> Iterator[pl.DataFrame]:
    say, maybe = author.say, author.maybe
    reasons = [say(f"{name}_later", col("reason") == name) for name in CONDITIONS]
    reason = pl.coalesce(*reasons, say("other_later"))
    text = paragraph(reason, author.routine(4), maybe("not_antidepressant", 0.002))
    yield _note(author, "physician", early(0.05), text, maybe("signature", 0.2))
    yield _note(author, "radiology", early(0.08), maybe("radiology", 0.1))
    yield _closing_note(author, say("antidepressant", shows_depression(author.dice, "note")))
    outpatient = _note(author, "ecg", col("start") - pl.duration(days=1), maybe("ecg", 0.05))
    yield outpatient.with_columns(visit_id=pl.lit(None, pl.Int64))


def _history(author: Author) -> pl.Expr:
    return paragraph(
        *(
            sentence
            for disease in COMORBIDITIES
            for sentence in history_sentences(
                author.dice, disease, draw_stance(author.dice, disease)
            )
        )
    )


def _closing_note(author: Author, *news: pl.Expr) -> pl.DataFrame:
    mood = paragraph(author.routine(2), author.sign("isolated"), author.sign("withdrawn"))
    time = col("end") - pl.duration(minutes=author.dice.whole(60, 180))
    return _note(author, "nursing", time, paragraph(mood, *news), author.say("boilerplate"))


def _note(author: Author, category: str, time: pl.Expr, *lines: pl.Expr | str) -> pl.DataFrame:
    """A note for each visit that has anything to put in it."""
    text = paragraph(*lines, separator="\n")
    notes = author.rows.select(
        "patient_id", "visit_id", time=time, category=pl.lit(category), text=text
    )
    return notes.drop_nulls("text")
