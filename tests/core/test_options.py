import subprocess
import sys
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ehrkit
from ehrkit.core.experiments.model_options import configure_models
from tests.clinic import QUERY

quick = settings(max_examples=150, derandomize=True, database=None, deadline=None)


@pytest.mark.parametrize(
    ("text", "hours"),
    {"30min": 0.5, "24h": 24, "2w": 336, "3m": 91 * 24, " 6 M": 182 * 24, "1y": 365 * 24}.items(),
)
def test_durations(text, hours):
    assert ehrkit.parse_duration(text) == timedelta(hours=hours)


@quick
@given(st.text("0123456789minhdwy .-٣", max_size=12))
def test_any_duration_is_positive_or_refused_by_name(text):
    try:
        assert ehrkit.parse_duration(text) > timedelta(0)
    except ValueError as error:
        assert repr(text) in str(error)


KEYS = st.lists(st.sampled_from(["hcet", "lasso", "topics", "count", "steps", "x", ""]), min_size=1)


@quick
@given(st.dictionaries(KEYS.map(".".join), st.sampled_from(["3", "-1", "nan", "", "a,b"])))
def test_any_model_options_are_taken_or_refused_cleanly(options):
    try:
        hcet, _ = configure_models(["hcet", "lasso"], options)
    except ehrkit.EhrkitError:
        assert options
    else:
        assert hcet.options.topics.count == (
            3
            if any(key.endswith("count") for key in options if not key.startswith("lasso"))
            else 100
        )


def test_a_models_own_option_wins_and_others_go_where_they_fit():
    options = {"lasso.topics.count": 5, "topics.count": 7, "attention": False}
    models = configure_models(["hcet", "lasso"], options)
    assert [model.options.model_dump(exclude_unset=True) for model in models] == [
        {"topics": {"count": 7}, "attention": False},
        {"topics": {"count": 5}},
    ]


def test_two_variants_of_one_model_share_a_run_and_keep_their_own_options(clinic):
    variants = [
        ehrkit.model("lasso", modalities="diagnoses"),
        ehrkit.model("lasso", modalities="demographics"),
    ]
    options = {"tune": False, "modalities": "topics"}
    codes, ages = clinic.run(variants, "custom", query=QUERY, options=options)
    assert codes.record.model_options["modalities"] == ["diagnoses"]
    assert not ages.record.model_options["tune"]
    assert codes.metrics["auroc"]["value"] > 0.8 > ages.metrics["auroc"]["value"]
    assert ehrkit.compare(codes, ages)[0]["difference"] < 0
    assert isinstance(clinic.run(variants[0], "custom", query=QUERY), ehrkit.Run)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("run hcte mortality", "Did you mean hcet"),
        ("run hcet mortalty", "Did you mean mortality"),
        ("run hcet depression --window 6", "not a duration"),
        ("run hcet depression --observe 6h", "No such option"),
        ("run hcet depression --protocol papers", "'prospective' or 'paper'"),
        ("run hcet depression -o atention=false", "did you mean attention"),
        ("run hcet depression -o attention", "KEY=VALUE"),
        ("run hcet,lasso depression -o colour=red", "None of the models"),
        ("run hcet depression --repeats 2 --folds 3", "either --repeats"),
        ("run hcet depression --device tpu", "not a device"),
        ("run hcet depression --memory lots", "not a size"),
        ("run hcet depression --test-after 01/02/2020", "not a date"),
        ("--db x info", "no store at"),
        ("reproduce --quick hcet --repeats 1", "greater than or equal to 2"),
        ("cohort --window 6 depression", "not a duration"),
        ("sql from --json --format csv", "either --json"),
        ("cohort mortality --test-after 2020-01-31T25:00+05:00", "not a date"),
        ("run lasso mortality -o topics=3", "set one of topics.engine, topics.count"),
        ("cohort custom", "query is required"),
        ("cohort mortality --source other", "It has: clinic"),
        ("cohort mortality --population age>1", "--population failed"),
        ("ingest table --max-rejects many", "not a share"),
        ("predict nothing", "no run nothing"),
        ("synth omop out", "cannot write synthetic"),
        ("synth mimic .", "not empty"),
    ],
)
def test_mistakes_are_named(clinic, cli, words, cause):
    assert cause in cli.refusal(*words.split())


def test_an_unknown_subgroup_lists_the_attributes(clinic, cli):
    words = ("run", "counting", "custom", "--query", QUERY, "--subgroups", "race")
    assert "They have: site" in cli.refusal(*words)


def test_plugins_options_appear_in_help(cli):
    shown = cli("run", "hcet", "depression", "-h").stdout
    assert "--window" in shown and "-o topics.engine=tomotopy" in shown


@pytest.mark.parametrize(
    ("words", "unloaded"),
    [
        ("--help", "duckdb polars pydantic numpy ehrkit.plugins ehrkit.adapters"),
        ("plugins list", "torch gensim sklearn"),
    ],
)
def test_quick_commands_stay_light(words, unloaded):
    command = [sys.executable, "-X", "importtime", "-m", "ehrkit", *words.split()]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "typer" in loaded and not loaded & set(unloaded.split())


def test_the_demo_keeps_an_earlier_one_of_another_size(cli):
    cli("synth", "mimic", "ehrkit-demo/mimic", "--patients", 5)
    assert "holds a demo with --patients 5" in cli.refusal("demo")


@pytest.mark.parametrize("usage", ["ingest ADAPTER [PATH...]", "demo [DIR]", "compare RUN..."])
def test_usage_lines_are_plain(cli, usage):
    assert f" {usage} [OPTIONS]\n" in cli(usage.split()[0], "--help").stdout
