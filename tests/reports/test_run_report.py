import polars as pl
import pytest

from ehrkit.core.base.sections import Bars, Confusions, Lines, Section, Table
from ehrkit.core.evaluation.comparison import paired_differences
from ehrkit.core.reports.comparison import comparison_report
from ehrkit.core.reports.run import run_report
from ehrkit.core.targets import Target, Targets
from tests.evaluation.frames import BINARY, cohort_of, frame, judgments, simulated
from tests.reports.pages import MARKUP, Page, metrics_of, record_of


def report(rows, cohort=None, targets=BINARY, subgroups=(), sections=(), **changes):
    cohort = cohort_of(rows) if cohort is None else cohort
    metrics = metrics_of(rows, cohort, targets, subgroups)
    return Page(run_report(record_of(cohort, targets, **changes), metrics, sections))


def test_holds_what_a_reviewer_asks_for_and_no_patient():
    rows = simulated(600, split=["validation", "test"] * 300)
    cohort = cohort_of(rows, sex=["F"] * 300 + ["M"] * 300, age=[50.0] * 600)
    auroc = metrics_of(rows, cohort)["metrics"]["auroc"]
    page = report(rows, cohort, remarks=["The source has no notes."])
    for wanted in (
        "Will depression first be recorded within six months?",
        "prospective",
        f"{auroc['value']:.3f}{auroc['low']:.3f} to {auroc['high']:.3f}",
        f"Prevalence{rows['label'].mean():.1%}",
        "25 patients no visit",
        "9 examples already depressed",
        *("ROC curve", "Precision-recall curve", "Calibration", "Decision curve"),
        "chosen on validation",
        "Follow-up is assumed.",
        "The source has no notes.",
        "ehrkit run lasso depression --window 6m",
        "topics.count=100",
    ):
        assert wanted in page.text
    assert page.row("Sex: F")[0] == "300 (50.0%)"
    assert page.is_inert
    assert "p599" not in page.text and "Synthetic" not in page.text


def test_synthetic_data_is_announced_first():
    assert report(simulated(50), synthetic=True).text.startswith("Synthetic data.")


def test_users_markup_stays_text():
    rows = simulated(60)
    cohort = cohort_of(rows, groups=[[MARKUP]] * 60, **{MARKUP: [MARKUP] * 60})
    blocks = [
        Table(columns=[MARKUP, MARKUP], rows=[[MARKUP, f"1 ({MARKUP})"]], caption=MARKUP),
        Bars(labels=[MARKUP], series={MARKUP: [1], "other": [2]}, axis=MARKUP),
        Lines(x=[MARKUP], series={MARKUP: [1]}, x_axis=MARKUP, y_axis=MARKUP),
        Confusions(classes=[MARKUP], matrices={MARKUP: [[1]]}),
    ]
    page = report(
        rows,
        cohort,
        subgroups=[MARKUP],
        sections=[Section(title=MARKUP, text=MARKUP, blocks=blocks)],
        summary={"caveats": [MARKUP], "breakdowns": {MARKUP: {MARKUP: 20}}},
        model_options={MARKUP: MARKUP},
        **dict.fromkeys(("source", "question", "command", "population"), MARKUP),
    )
    assert page.is_inert
    assert f"Source{MARKUP}" in page.text
    assert page.row(f"Group: {MARKUP}") and page.row(f"{MARKUP}: {MARKUP}")


def test_small_cells_and_rare_names_are_hidden():
    rows = frame([1] * 3 + [0] * 27 + [1, 0] * 35, range(100))
    cohort = cohort_of(rows, town=["Leeds"] * 30 + ["York"] * 66 + ["Muker"] * 4)
    breakdowns = {"drug": {"sertraline": 30, "vilazodone": 2}}
    page = report(rows, cohort, subgroups=["town"], summary={"breakdowns": breakdowns})
    assert page.row("town: Leeds") == ["30 (30.0%)", "<11", "withheld"]
    assert page.row("town: rare values, pooled") == ["<11"] * 3
    assert page.row("sertraline") == ["30"]
    assert "Muker" not in page.text and "vilazodone" not in page.text


def test_a_hidden_count_of_outcomes_cannot_be_had_by_subtraction():
    rows = frame([1] * 3 + [0] * 27 + [1, 0] * 35, range(100))
    page = report(rows, cohort_of(rows, sex=["F"] * 30 + ["M"] * 70))
    scored, described = (row for row in page.rows if row[0] == "Sex: M")
    assert scored[1:4] == ["70", "70", "withheld"]
    assert described[1:] == ["70 (70.0%)", "withheld", "withheld"]


def test_an_undefined_metric_is_shown_as_undefined():
    page = report(frame([0, 0, 0], [1, 2, 3]))
    assert "AUROC undefined" in page.text
    assert "ROC curve" not in page.text and "nan" not in page.text.split()


def test_several_splits_get_a_row_each():
    page = report(frame([0, 1, 0, 1], [1, 2, 4, 3], fold=[0, 0, 1, 1]))
    assert [page.row(name)[0] for name in ("Split 1", "Split 2")] == ["1.000", "0.000"]
    assert page.row("Standard deviation")[0] == "0.707"


def test_several_diseases_get_a_row_each_and_both_overall_scores():
    gout, asthma = (Target(name, ("N", "Q", "Y")) for name in ("Gout", "Asthma"))
    rows = pl.concat([judgments(gout, "YNNQ", "YNNN"), judgments(asthma, "YYN-", "YYNY")])
    cohort = cohort_of(rows, label=[[2, 2], [0, 2], [0, 0], [1, None]])
    page = report(rows, cohort, Targets((gout, asthma)))
    assert page.row("Overall: mean of targets")[2].startswith("0.800")
    assert page.row("Overall: targets pooled by class")[2].startswith("0.619")
    assert page.row("Asthma") == ["3", "1 (33.3%)", "0 (0.0%)", "2 (66.7%)"]


@pytest.mark.parametrize("paired", [True, False])
def test_runs_side_by_side(paired):
    good = simulated(200)
    predictions = {"lasso": good, MARKUP: good.with_columns(-pl.col("score"))}
    cohort = cohort_of(good)
    runs = {
        model: (record_of(cohort, id=f"{model}-1", model=model), metrics_of(rows, cohort))
        for model, rows in predictions.items()
    }
    differences = paired_differences(predictions, BINARY, seed=0) if paired else []
    page = Page(comparison_report(runs, differences, "" if paired else MARKUP))
    assert page.is_inert
    assert page.row("lasso")[0].startswith(f"{runs['lasso'][1]['metrics']['auroc']['value']:.3f}")
    assert ("Difference from lasso" in page.text) == paired
    assert ("Not a paired comparison" in page.text) != paired


def test_hindsight_is_the_first_thing_said():
    rows = simulated(100)
    cohort = cohort_of(rows)
    plain, chosen = (
        Page(
            run_report(
                record_of(cohort, hindsight=used, population="true"), metrics_of(rows, cohort), []
            )
        ).text
        for used in (False, True)
    )
    assert chosen.index("Chosen with hindsight") < chosen.index("AUROC")
    assert "hindsight" not in plain and "uses only what was known" not in chosen
