import numpy as np
import polars as pl
import pytest
from polars import col
from sklearn.metrics import roc_auc_score

from ehrkit.core.synthetic import planted, population
from ehrkit.core.synthetic.course import draw_people, draw_visits
from ehrkit.core.synthetic.events import draw_events
from ehrkit.core.synthetic.notes import draw_notes
from ehrkit.core.synthetic.population import generate, write_population
from ehrkit.core.synthetic.truth import TRUE_RISKS, true_risks

YEARS = range(2005, 2015)


def course(patients):
    rng = np.random.default_rng(0)
    return rng, draw_visits(rng, draw_people(rng, range(patients), YEARS))


@pytest.mark.slow
def test_the_true_risks_are_the_rates_at_which_outcomes_happen():
    risks = true_risks(course(12_000)[1]).filter("in_default_cohort")
    third = (3 * col("risk").rank("ordinal") // (pl.len() + 1)).over("task", "window")
    bands = risks.group_by("task", "window", third.alias("third")).agg(
        z=(col("label") - col("risk")).sum() / (col("risk") * (1 - col("risk"))).sum().sqrt()
    )
    assert bands.height == 7 * 3
    assert bands["z"].abs().max() < 3.5


@pytest.mark.parametrize(("number", "day"), [(0, 0), (9, 300)])
def test_onset_risks_equal_a_plain_simulation_of_the_future(number, day):
    state = dict.fromkeys(planted.PASSING_STATES, False) | {"sleepless": True, "isolated": True}
    visit = pl.DataFrame(state).with_columns(
        female=True, has_condition=True, number=number, day=day, hazard_ratio=12.0
    )
    rng, futures = np.random.default_rng(1), 100_000
    now = visit[np.zeros(futures, dtype=int)]
    days, onset = np.zeros(futures), np.full(futures, np.inf)
    endures = planted.baseline_hazard(day) + rng.exponential(size=futures) / 12.0
    returns = np.ones(futures, dtype=bool)
    for ahead in range(20):
        returns &= rng.random(futures) < planted.return_chance(np.array(number + ahead), True)
        days += rng.choice(366, futures, p=planted.gap_chances())
        comes = returns & (planted.baseline_hazard(day + days) < endures)
        recorded = comes & (rng.random(futures) < planted.chance(planted.ONSET, now))
        onset[recorded] = np.minimum(onset, days)[recorded]
        for name in planted.PASSING_STATES:
            redrawn, fresh = rng.random((2, futures)) < [[planted.REDRAW], [planted.LONG_RUN_SHARE]]
            now = now.with_columns(pl.Series(name, np.where(redrawn, fresh, now[name])))
    for window, [risk] in planted.onset_risks(visit).items():
        simulated = np.mean(onset <= planted.DEPRESSION_WINDOWS[window])
        assert simulated == pytest.approx(risk, abs=4 * np.sqrt(risk / futures))


def test_every_planted_factor_can_be_read_from_the_record_in_time():
    rng, visits = course(400)
    events, notes = draw_events(rng, visits), draw_notes(rng, visits)
    visits = visits.filter(~col("birth"))

    def shown(rows, condition, stays, deadline):
        rows = rows.join(stays, on="visit_id").filter(col("time") <= deadline)
        matching = rows.group_by("visit_id").agg(found=condition).filter("found")
        return set(matching["visit_id"])

    def has(*codes):
        return col("code").is_in(codes).any()

    def says(pattern):
        return col("text").str.contains(pattern).any()

    def values(code):
        return col("value").filter(col("code") == code)

    def ordered(drug):
        return col("time").filter(col("code") == drug).max()

    by_discharge = {
        "sleepless": (events, has("78052", "30742")),
        "sedated": (events, has("Lorazepam", "Zolpidem Tartrate")),
        "pain_escalating": (events, ordered("Oxycodone") > ordered("Acetaminophen")),
        "inflamed": (events, values("1988-5").max() > 10),
        "isolated": (notes, says("[Ff]eels lonely|isolated")),
        "withdrawn": (notes, says("lost interest|flat affect|why bother")),
    }
    assert set(by_discharge) == set(planted.PASSING_STATES)
    for factor, (rows, condition) in by_discharge.items():
        assert shown(rows, condition, visits, col("end")) == set(visits.filter(factor)["visit_id"])

    first_day = {
        "shocked": (notes, says("mottled|clammy|despite (fluid|two)")),
        "obtunded": (notes, says("sternal rub|to rouse|sluggish")),
        "breathless": (notes, says("accessory muscle|non-rebreather")),
        "on_vasopressor": (events, has("Norepinephrine")),
        "kidney_injury": (events, values("2160-0").max() > 1.5),
        "lactate_rising": (events, values("32693-4").last() > values("32693-4").first()),
    }
    assert {*first_day, "baseline", "decades_over_65"} == set(planted.HOSPITAL_DEATH)
    stays, cutoff = visits.filter("first"), col("start") + pl.duration(hours=23)
    for factor, (rows, condition) in first_day.items():
        assert shown(rows, condition, stays, cutoff) == set(stays.filter(factor)["visit_id"])
    assert not shown(notes, says("comfort measures|multiorgan"), stays, cutoff)


def test_chunks_make_one_population_with_the_reported_aurocs(tmp_path, monkeypatch):
    monkeypatch.setattr(population, "_CHUNK", 150)
    chunks = []
    figures = write_population(tmp_path, 301, 0, YEARS, chunks.append)
    assert [chunk.patients.height for chunk in chunks] == [150, 150, 1]
    assert pl.concat(chunk.visits for chunk in chunks)["visit_id"].n_unique() == figures["visits"]
    risks = pl.read_parquet(tmp_path / TRUE_RISKS).filter("in_default_cohort")
    for (task, window), rows in risks.group_by("task", "window"):
        expected = roc_auc_score(rows["label"], rows["risk"])
        assert figures["best_auroc"][task][window] == pytest.approx(expected, abs=1e-4)


def test_other_years_only_move_the_dates():
    [one], [other] = generate(60, 0, YEARS), generate(60, 0, range(2100, 2190))
    assert one.events.drop("time").equals(other.events.drop("time"))
    assert one.risks.drop("cutoff").equals(other.risks.drop("cutoff"))
    shifts = one.notes.with_columns(shift=other.notes["time"] - col("time"))
    assert shifts.n_unique(["patient_id", "shift"]) == 60
