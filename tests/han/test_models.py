import numpy as np
import polars as pl
import pytest

import ehrkit
from ehrkit.core.base.errors import EhrkitError
from ehrkit.plugins.models.han.attention import share_by_fifth
from tests.text.notes import examples_with


def test_han_learns_classes_and_masked_labels(han_run):
    assert han_run.metrics["auroc"]["value"] > 0.95


@pytest.mark.parametrize("model", ["han2", "cnn", "cnn2"])
def test_the_other_models_learn_and_reload(store, model):
    options = {"dimensions": 16, "steps": 40} | ({"hidden_size": 16} if model == "han2" else {})
    run = store.run(model, "phenotyping", labels="sepsis", source="a", options=options)
    assert run.metrics["auroc"]["value"] > 0.95
    again = ehrkit.load_run(run.folder).predict(store, source="a")
    both = run.predictions.join(again, on="source_id")
    assert len(both) == 240
    np.testing.assert_allclose(both["score"], both["score_right"], atol=1e-4)


def test_the_report_shows_the_words_that_matter(han_run):
    attention = han_run.sections[0][0]
    by_weight, by_lift, note, stay = attention.blocks
    assert {row[0] for row in by_lift.rows[:2]} == {"septic", "wheeze"}
    assert min(row[1] for row in by_weight.rows) >= 11
    for chart in (note, stay):
        assert sum(chart.series["Share of attention"]) == pytest.approx(1)


def test_attention_lists_every_token_in_reading_order(han_run, tmp_path):
    records = [[], [(90, "Plan. Septic zebra"), (0, "Plan"), (100, "here")], ["Plan"]]
    tokens = han_run.model.attend(examples_with(tmp_path / "a", records))
    assert tokens.select("row", "note", "group", "sentence", "word").rows() == [
        (1, 1, 0, 0, "plan"),
        (1, 0, 1, 1, "plan"),
        (1, 0, 1, 2, "septic"),
        (1, 0, 1, 2, "zebra"),
        (1, 2, 1, 3, "here"),
        (2, 3, 0, 0, "plan"),
    ]
    weight = pl.col("group_weight") * pl.col("sentence_weight") * pl.col("word_weight")
    np.testing.assert_allclose(tokens.group_by("row").agg(total=weight.sum())["total"], 1, 1e-5)
    silent = examples_with(tmp_path / "b", [[]])
    assert han_run.model.attend(silent).is_empty()
    assert han_run.model.sections(examples_with(tmp_path / "c", records), silent)[0].blocks == []


def test_fifths_divide_a_part_that_straddles_them():
    parts = pl.DataFrame({"note": [0, 0, 1], "weight": [0.0, 0.5, 0.5]})
    assert share_by_fifth(parts, ["note"], "weight") == pytest.approx([0, 0, 0.2, 0.4, 0.4])


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [("han", {"span": "soon"}, "none, all or auto"), ("han2", {"span": "1h"}, "no option span")],
)
def test_bad_options_are_explained(store, model, options, message):
    with pytest.raises(EhrkitError, match=message):
        store.run(model, "phenotyping", labels="sepsis", source="a", options=options)
