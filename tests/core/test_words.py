"""Where flags may stand on a command line, and which commands take them."""

import shlex

import pytest
import typer
from hypothesis import given, settings
from hypothesis import strategies as st

from ehrkit.cli.main import app
from ehrkit.core.base.resources import current_resources
from ehrkit.core.base.shell import shell_command
from tests.clinic import clinic_tables, write_tables

COMMON = "--db x --threads 1 --memory 1GB --device cpu --jobs 1 --json"


def parsed(line):
    """The command's name and every value, as the command would get them."""
    command, words = typer.main.get_command(app), shlex.split(line)
    while hasattr(command, "commands"):
        context = typer.Context(command)
        rest = command.parse_args(context, words)
        name, command, words = command.resolve_command(context, context._protected_args + rest)
    context = command.make_context(name, words)
    return name, context.params, context.meta


@pytest.mark.parametrize(
    ("names", "flags"),
    [
        ("cohort phenotyping", "--labels mortality"),
        ("cohort phenotyping", "--labels=mortality --hindsight"),
        ("cohort mortality", "--source depression"),
        ("cohort my.yaml", "--save mortality"),
        ("run lasso,hcet phenotyping", "--labels mortality -o tune=false --json"),
        ("run lasso depression", "-otune=false --window 6m"),
        ("reproduce hcet", "--quick"),
        ("reproduce hcet", "--no-quick --repeats 3"),
        ("ingest table mimic", "--mapping fhir --replace"),
        ("info", "--db runs"),
        ("plugins list", "--json --threads 2"),
    ],
)
def test_flags_stand_anywhere(names, flags):
    names, wanted = names.split(), parsed(f"{names} {flags}")
    for place in range(len(names)):
        assert parsed(" ".join([*names[:place], flags, *names[place:]])) == wanted


def test_every_command_takes_the_common_flags():
    commands = typer.main.get_command(app).commands
    for command in [*commands.pop("plugins").commands.values(), *commands.values()]:
        command.make_context(command.name, [], resilient_parsing=True)
        known = {flag for param in command.params for flag in param.opts}
        assert {word for word in COMMON.split() if word.startswith("--")} <= known, command.name


def test_limits_hold_where_there_is_no_store(cli, monkeypatch):
    monkeypatch.setattr("ehrkit.synth", lambda *_: {"threads": current_resources().threads})
    assert cli.json("--threads", 3, "synth", "mimic", "out") == {"threads": 3}
    assert "not a size" in cli.refusal("gallery", "--memory", "lots")
    assert "models" in cli.json("plugins")


def test_the_demo_uses_the_store_and_limits_given(cli, monkeypatch):
    def demo(folder, patients, seed, store):
        raise typer.Exit(store.resources.threads if store.path.name == "mine.duckdb" else 1)

    monkeypatch.setattr("ehrkit.demo", demo)
    cli("demo", "--threads", 7, "--db", "mine.duckdb", status=7)


def test_a_pattern_that_no_shell_expanded(cli, tmp_path):
    folder = write_tables(tmp_path / "ward [2]", clinic_tables(20))
    assert cli.json("ingest", "table", folder / "*.*")["source"] == "table"
    assert cli.json("sql", "SELECT count(*) AS n FROM patients") == [{"n": 20}]


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(st.lists(st.text("a é\\\"'$`%,-", max_size=6), max_size=3))
def test_a_command_from_windows_splits_into_its_words(words):
    assert shlex.split(shell_command(words, windows=True)) == words


def test_a_command_suits_command_prompt():
    words = ["--db", r"C:\My study\a.duckdb", "--population", "sex = 'female'"]
    expected = '''--db "C:\\My study\\a.duckdb" --population "sex = 'female'"'''
    assert shell_command(words, windows=True) == expected
