import csv
import math

import polars as pl
import pytest

from ehrkit.core.base.sections import Bars, Lines, Section, Table
from ehrkit.core.reports.charts import Axis
from ehrkit.core.reports.page import page
from ehrkit.core.reports.spreadsheets import spreadsheet_safe, write_csv
from tests.reports.pages import Page


def drawn(block):
    return page("Study", ["An introduction."], [Section(title="Part", blocks=[block])])


@pytest.mark.parametrize(
    "values", [[0, 1], [0.31, 0.72], [-3e-7, 2e-7], [5, 5], [0], [-2], [9, 12345]]
)
def test_an_axis_holds_its_values_on_a_few_distinct_ticks(values):
    axis = Axis.around("", values)
    assert axis.low <= min(values) and max(values) <= axis.high
    assert 3 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 8


def test_bars_are_as_long_as_their_values_and_start_at_zero():
    html = drawn(Bars(labels=["up", "down"], series={"weight": [3, -1]}))
    assert 'class="bar" style="left:25.0%;width:75.0%"' in html
    assert 'class="bar" style="left:0.0%;width:25.0%"' in html


@pytest.mark.parametrize(
    "block",
    [
        Table(columns=["a", "b"], rows=[]),
        Table(columns=["a", "b"], rows=[["x", math.nan]]),
        Bars(labels=[], series={}),
        Bars(labels=["a", "b"], series={"s": [None, math.inf]}),
        Lines(x=[], series={"s": []}),
        Lines(x=[1.0, 2.0], series={"s": [math.nan, None]}),
    ],
)
def test_a_block_with_nothing_to_draw_does_not_spoil_the_page(block):
    html = drawn(block)
    assert "An introduction." in Page(html).text
    assert not {"nan", "inf"} & set(Page(html).text.split())


def test_csv_keeps_numbers_and_disarms_formulas(tmp_path):
    table = Table(columns=["=name", "é"], rows=[["@SUM(A1)", -0.123456789], ['a,"b"', None]])
    write_csv(table, tmp_path / "table.csv")
    with (tmp_path / "table.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert rows == [["'=name", "é"], ["'@SUM(A1)", "-0.123456789"], ['a,"b"', ""]]


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical])
def test_only_text_that_a_spreadsheet_would_run_is_changed(kind):
    dangerous, harmless = ["=1+1", " +cmd", "-2+3", "\tx"], ["-1.5", "a=b", "", None]
    frame = pl.DataFrame({"text": pl.Series(dangerous + harmless, dtype=kind), "number": -1})
    safe = spreadsheet_safe(frame)
    assert safe["text"].to_list() == [f"'{text}" for text in dangerous] + harmless
    assert safe["number"].equals(frame["number"])
