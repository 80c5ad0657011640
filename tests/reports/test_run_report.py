from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

from ehrkit.core.base.sections import Bars, Confusions, Lines, Section, Table
from ehrkit.core.evaluation.comparison import paired_differences
from ehrkit.core.reports.comparison import comparison_report
from ehrkit.core.reports.run import RunReport
from ehrkit.core.reports.settings import shown_command
from ehrkit.core.targets import Target, Targets
from tests.evaluation.frames import BINARY, cohort_of, frame, judgments, simulated
from tests.reports.pages import MARKUP, Page, material_of, read_table


def report(*arguments, **changes):
    return Page(RunReport(material_of(*arguments, **changes)).html())


@pytest.fixture(scope="module")
def ordinary():
    rows = simulated(1200, split=["validation", "test"] * 600)
    cohort = cohort_of(rows, sex=["F"] * 500 + ["M"] * 700, age=[50.0] * 1200)
    return material_of(rows, cohort, remarks=["The source has no notes."], name="Pilot")


def test_holds_what_a_reviewer_asks_for_and_no_patient(ordinary):
    page, auroc = Page(RunReport(ordinary).html()), ordinary.metrics["metrics"]["auroc"]
    assert "Pilot Will depression first be recorded within six months?" in page.text[:120]
    for wanted in (
        f"{auroc['value']:.3f}{auroc['low']:.3f} to {auroc['high']:.3f}",
        f"Prevalence{ordinary.cohort['label'].mean():.1%}",
        "25 patients: no visit",
        "15 patients: already depressed",
        *("ROC curve", "Precision-recall curve", "Calibration", "Decision curve"),
        "chosen on validation",
        "Follow-up is assumed.",
        "The source has no notes.",
        "ehrkit run lasso depression --window 6m",
        "topics.count=100",
    ):
        assert wanted in page.text
    assert page.row("Sex: F")[0] == "500 (41.7%)"
    assert page.is_inert
    assert not any(text in page.text for text in ("p599", "Synthetic", "under 18", "hindsight"))


def test_subgroups_show_calibration_and_rates_with_their_differences(ordinary):
    page, women = Page(RunReport(ordinary).html()), ordinary.metrics["subgroups"][0]
    shown = ("calibration_slope", "calibration_intercept")
    shown += ("sensitivity_at_threshold", "precision_at_threshold")
    own = [row[1:] for row in page.rows if row[0] == "Sex: F"][1]
    gaps = page.row("Sex: F, against M")[1:]
    for name, value, gap in zip(shown, own, gaps, strict=True):
        numbers = gap.replace("\N{MINUS SIGN}", "-")
        assert f"{abs(women['metrics'][name]['value']):.3f} (" in value
        assert numbers == "{difference:z.3f} ({low:z.3f} to {high:z.3f})".format(
            **women["differences"][name]
        )


def test_the_folder_for_a_paper(ordinary, tmp_path):
    RunReport(ordinary).write_paper(tmp_path)
    listed = {row[0] for row in read_table(tmp_path / "contents.csv")}
    assert listed | {"contents.csv", "methods.txt"} == {file.name for file in tmp_path.iterdir()}
    for name in ("roc", "precision-recall", "calibration", "decision-curve", "flow"):
        figure = ElementTree.parse(tmp_path / f"{name}.svg").getroot()
        assert figure.tag == "{http://www.w3.org/2000/svg}svg"

    methods = (tmp_path / "methods.txt").read_text(encoding="utf-8")
    number = methods.split("DeLong ER")[0].split()[-1].rstrip(".")
    assert f"[{number}]" in next(part for part in methods.split("]. ") if "DeLong's" in part) + "]"
    assert f"1,200 patients, {ordinary.cohort['label'].sum()} with the outcome" in methods
    checklist = {item: answer for item, _, answer in read_table(tmp_path / "tripod-ai.csv")}
    assert len(checklist) == 52 and checklist["18a"] == "For the authors."
    assert f"AUROC {ordinary.metrics['metrics']['auroc']['value']:.3f}" in checklist["23a"]


def test_each_point_of_a_curve_is_a_true_one(ordinary, tmp_path):
    RunReport(ordinary).write_paper(tmp_path)
    test = ordinary.predictions.filter(split="test").sort("probability", descending=True)
    true, false = ((test["label"] == side).cum_sum() for side in (1, 0))
    corners = {(0, 0), *zip(false, true, strict=True)}
    points = read_table(tmp_path / "roc.csv")
    assert len(points) > 10
    for _, x, y in points:
        assert (round(float(x) * false[-1]), round(float(y) * true[-1])) in corners
    for _, threshold, benefit in read_table(tmp_path / "decision-curve.csv"):
        cut = float(threshold)
        gains = pl.when(label=1).then(1).otherwise(-cut / (1 - cut))
        earned = test.select(gains.filter(pl.col("probability") >= cut).sum() / len(test)).item()
        assert float(benefit) == pytest.approx(earned, abs=2e-3)


def test_no_step_of_a_curve_is_a_few_patients_with_many_examples():
    patient = np.random.default_rng(5).integers(0, 300, 2400)
    rows = simulated(2400, patient=patient, split=np.where(patient % 4, "test", "validation"))
    # The same few patients have all the highest risks.
    rows = rows.with_columns(probability=pl.col("probability") / 9 + (patient < 12) * 0.8)
    page = RunReport(material_of(rows))
    [bands] = page.bands(*page.material.scored[0]).values()
    test = rows.filter(split="test")
    band = np.searchsorted(bands.edges, test["probability"], side="right")
    cells = test.with_columns(band=band).group_by("band", "label").agg(pl.n_unique("source_id"))
    assert len(bands) > 8 and cells["source_id"].min() >= 11
    assert page.material.metrics["details"]["label"]["threshold"] in bands.edges


def test_synthetic_data_is_announced_first():
    assert report(simulated(50), synthetic=True).text.startswith("Synthetic data.")


def test_users_markup_stays_text(tmp_path):
    rows = simulated(60)
    cohort = cohort_of(rows, groups=[[MARKUP]] * 60, **{MARKUP: [MARKUP] * 60})
    blocks = [
        Table(columns=[MARKUP, MARKUP], rows=[[MARKUP, f"1 ({MARKUP})"]], caption=MARKUP),
        Bars(labels=[MARKUP + "\x00"], series={MARKUP: [1], "other": [2]}, axis=MARKUP),
        Lines(x=[MARKUP], series={MARKUP: [1]}, x_axis=MARKUP, y_axis=MARKUP),
        Confusions(classes=[MARKUP], matrices={MARKUP: [[20]]}),
    ]
    timeline = dict.fromkeys(("anchor", "outcome", "window", "gap"), MARKUP)
    material = material_of(
        rows,
        cohort,
        subgroups=[MARKUP],
        sections=[Section(title=MARKUP, text=MARKUP, blocks=blocks)],
        summary={"caveats": [MARKUP], "description": [MARKUP], "timeline": timeline},
        model_options={MARKUP: MARKUP},
        **dict.fromkeys(("source", "question", "name", "population"), MARKUP),
    )
    page = Page(RunReport(material).html())
    assert page.is_inert
    assert f"Source{MARKUP}" in page.text
    assert page.row(f"Group: {MARKUP}") and page.row(f"{MARKUP}: {MARKUP}")
    RunReport(material).write_paper(tmp_path)
    tags = {
        element.tag.partition("}")[2]
        for file in tmp_path.glob("*.svg")
        for element in ElementTree.parse(file).iter()
    }
    assert "text" in tags and not tags & {"script", "img"}


def test_small_cells_and_rare_names_are_hidden_unless_asked_for():
    rows = frame([1] * 3 + [0] * 27 + [1, 0] * 65, range(160))
    cohort = cohort_of(
        rows,
        town=["Leeds"] * 30 + ["York"] * 60 + ["Hull"] * 66 + ["Muker"] * 4,
        drug=["vilazodone"] * 2 + ["sertraline"] * 60 + ["citalopram"] * 98,
    )
    settings = {"subgroups": ["town"], "summary": {"breakdowns": {"drug": {}}}}
    page = report(rows, cohort, **settings)
    assert page.row("town: rare values, pooled") == page.row("town: Leeds") == ["withheld"] * 3
    assert page.row("town: Hull")[0] == "66 (41.2%)"
    assert page.row("citalopram") == ["49"] and page.row("sertraline") == ["withheld"]
    assert "Muker" not in page.text and "vilazodone" not in page.text

    exact = report(rows, cohort, exact=True, **settings)
    assert exact.row("town: Leeds")[1] == "3 (4.4%)" and exact.text.startswith("Not for sharing.")


def test_many_examples_of_a_few_patients_are_withheld_too():
    rows = frame([1, 0] * 100, range(200), patient=[0, 1, 2] * 10 + list(range(3, 173)))
    page = report(rows, cohort_of(rows, sex=["F"] * 30 + ["M"] * 170))
    assert page.row("Sex: F") == page.row("Sex: M") == ["withheld"] * 3


def test_a_small_step_of_the_attrition_is_pooled():
    steps = [("all", 0, None, 200), ("a", 60, 140, 140), ("b", 3, 137, 137), ("c", 37, 100, 100)]
    keys = ("step", "excluded", "examples", "patients")
    attrition = [dict(zip(keys, step, strict=True)) for step in steps]
    text = report(simulated(100), summary={"attrition": attrition}).text
    assert "60 patients: a140 patients 40 patients: b; or c100 patients" in text


def test_many_examples_of_a_few_patients_are_pooled_too():
    keys = ("step", "excluded", "examples", "patients", "affected")
    steps = [
        ("all", 0, 900, 200, None),
        ("a", 300, 600, 150, 80),
        ("b", 77, 523, 150, 6),
        ("c", 58, 465, 150, 6),
        ("d", 365, 100, 100, 90),
    ]
    attrition = [dict(zip(keys, step, strict=True)) for step in steps]
    text = report(simulated(100), summary={"attrition": attrition}).text
    assert "435 examples: a; or b; or c" in text and "523" not in text


def test_the_methods_claim_no_curve_that_is_withheld():
    assert "by decision curves" in report(simulated(1000)).text
    assert "by decision curves" not in report(simulated(60)).text


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("run lasso custom --query q.sql --seed 3", "run lasso custom --query withheld --seed 3"),
        ("run rf /a/hf.yaml --db /a/b -o x=/a/c", "run rf TASK_FILE --db withheld -o x=withheld"),
        ("reproduce han --population source_id=17", "reproduce han --population withheld"),
        ("run a b --population '-- Mr X\ntrue'", "run a b --population withheld"),
        (
            "evaluate jones --hindsight --plugin /p.py",
            "evaluate RUN --hindsight --plugin withheld",
        ),
        ("run a b --population deceased --codes I50,428", None),
    ],
)
def test_a_command_is_shown_without_what_could_name_a_patient(command, shown):
    assert shown_command(f"ehrkit {command}") == f"ehrkit {shown or command}"


def test_the_scores_of_a_few_events_do_not_count_them():
    def shown(events):
        """Each cohort has an AUROC of 6/7, and an interval that depends on its events alone."""
        label = [0] * 42 + [1] * events + [0] * 7
        return report(frame(label, range(len(label)))).text.split("AUROC")[1].split("Chance")[0]

    assert shown(6) == shown(7) == " 0.860.4 to 1"


def test_an_undefined_metric_is_shown_as_undefined():
    page = report(frame([0, 0, 0], [1, 2, 3]))
    assert "AUROC undefined" in page.text
    assert "ROC curve" not in page.text and "nan" not in page.text.split()


def test_several_splits_get_a_row_each():
    page = report(frame([0, 1, 0, 1], [1, 2, 4, 3], fold=[0, 0, 1, 1]))
    assert [page.row(name)[0] for name in ("Split 1", "Split 2")] == ["1", "0"]
    assert page.row("Standard deviation")[0] == "0.71"


def test_several_diseases_get_a_row_each_and_both_overall_scores():
    gout, asthma = (Target(name, ("N", "Q", "Y")) for name in ("Gout", "Asthma"))
    given = [judgments(gout, "YNNQ" * 11, "YNNN" * 11), judgments(asthma, "YYN-" * 11, "YYNY" * 11)]
    rows = pl.concat(given)
    cohort = cohort_of(rows, label=[[2, 2], [0, 2], [0, 0], [1, None]] * 11)
    page = report(rows, cohort, Targets((gout, asthma)))
    assert "Macro-F1, mean of targets 0.800" in page.text
    assert "Macro-F1, targets pooled by class 0.619" in page.text
    assert page.row("Asthma") == ["33", "11 (33.3%)", "0 (0.0%)", "22 (66.7%)"]


@pytest.mark.parametrize("paired", [True, False])
def test_runs_side_by_side(paired):
    good = simulated(200)
    predictions = {"lasso": good, MARKUP: good.with_columns(-pl.col("score"))}
    inputs = {"lasso": ["diagnoses"], MARKUP: ["diagnoses", "labs"] if paired else None}
    runs = {
        model: material_of(rows, id=f"{model}-1", model=model, inputs=inputs[model])
        for model, rows in predictions.items()
    }
    differences = paired_differences(predictions, BINARY, seed=0) if paired else []
    page = Page(comparison_report(runs, differences, "" if paired else MARKUP))
    assert page.is_inert
    read, auroc = page.row("lasso")[:2]
    assert read == "diagnoses"
    assert auroc.startswith(f"{runs['lasso'].metrics['metrics']['auroc']['value']:.3f}")
    assert ("Difference from lasso" in page.text) == ("only some had labs" in page.text) == paired
    assert ("Not a paired comparison" in page.text) == ("not stated" in page.text) != paired


@pytest.mark.parametrize(
    "how", [{"hindsight": True, "population": "true"}, {"summary": {"hindsight": True}}]
)
def test_hindsight_is_the_first_thing_said_and_is_in_every_file(how, tmp_path):
    page = RunReport(material_of(simulated(100), **how))
    text = Page(page.html()).text
    assert text.index("Chosen with hindsight") < text.index("AUROC")
    assert "uses only what was known" not in text
    page.write_paper(tmp_path)
    assert all(b"Hindsight: patients" in file.read_bytes() for file in tmp_path.iterdir())
