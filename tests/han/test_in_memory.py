"""Text models on examples that are built in memory, several to a patient."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import ehrkit
from tests.text.notes import context_in

DAYS = [datetime(2020, 1, 1) + timedelta(days=day) for day in range(3)]
SMALL = {"dimensions": 8, "steps": 40, "learning_rate": 0.01, "averaging": 0}


def two_cutoffs_each(later_texts, scratch):
    """The first cutoff follows a note that all patients have, and the second their own."""
    patients = np.repeat(np.arange(len(later_texts)), 2)
    texts = [text for later in later_texts for text in ("admitted today", later)]
    notes = {"patient": patients, "known_at": DAYS[::2] * len(later_texts), "text": texts}
    return ehrkit.Examples.from_frames(
        pl.DataFrame({"patient": patients, "cutoff": DAYS[1:] * len(later_texts)}),
        notes=pl.DataFrame(notes),
        labels=np.array([[text == "now septic"] for text in texts], int),
        scratch=scratch,
    )


@pytest.mark.parametrize(("name", "options"), [("han", {"hidden_size": 8}), ("cnn2", {})])
def test_a_later_note_in_the_same_batch_does_not_reach_an_earlier_example(tmp_path, name, options):
    examples = two_cutoffs_each(["now septic", "now resting"] * 15, tmp_path)
    model = ehrkit.model(name, **SMALL, **options)
    model.targets = ehrkit.Targets((ehrkit.Target("label"),))
    model.fit(examples, examples, context_in(tmp_path))
    scores = model.predict(examples)
    np.testing.assert_array_equal(scores > 0, examples.labels)
    rewritten = model.predict(two_cutoffs_each(["unheard of. septic septic"] * 30, tmp_path))
    np.testing.assert_allclose(rewritten[::2], scores[::2], atol=1e-5)
