"""Where a source ends. Were that too late, the silence before it would count as good health."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from itertools import accumulate

from duckdb import DuckDBPyConnection

Counts = Sequence[tuple[date, int]]
"""How many rows each day has, in order."""

# Records are strays if there are few of them, and they come far more slowly than those before.
_MOST_STRAYS = 0.05
_MOST_BOOKED = 0.2
_LEAST_RECORDED = 0.8
_SLOWDOWN = 0.15
_FEWEST_EXPECTED = 20
_FEWEST_DAYS_BEFORE = 10
_SHORTEST_TAIL_DAYS = 14
_RATE_DAYS = 90
_SHORTEST_HOLE_DAYS = 21

_VISITS = "SELECT coalesce(start_time, end_time) AS start, end_time AS finish FROM visit_keys"
_RECORDS = """
    SELECT known_at AS start, known_at AS finish
    FROM (SELECT patient_id, known_at FROM events UNION ALL SELECT patient_id, known_at FROM notes)
    SEMI JOIN patient_keys USING (patient_id)"""


def source_end(db: DuckDBPyConnection) -> tuple[datetime | None, int]:
    """The end of the latest visit, or else record, that is no stray; and how many lie after it."""
    visits, records = _counts_by_day(db, _VISITS), _counts_by_day(db, _RECORDS)
    rows, days = (_VISITS, visits) if visits else (_RECORDS, records)
    if not days:
        return None, 0
    last = last_regular_day(days)
    if visits and records and _are_booked(visits, records, recorded := last_regular_day(records)):
        last = min(last, recorded)
    # Stays may outlast the last admission, but a few long or mistyped ones do not move the end.
    ends = f"SELECT greatest(start, finish) AS ended FROM ({rows}) WHERE start::DATE <= '{last}'"
    last_end = last_regular_day(_counts_by_day(db, f"SELECT ended AS start FROM ({ends})"))
    late = min(max(last, last_end), last + timedelta(days=_RATE_DAYS))
    [(end,)] = db.execute(
        f"""SELECT if(
                avg(is_late::INTEGER) <= {_MOST_STRAYS},
                max(greatest(start, if(is_late, NULL, finish))),
                max(greatest(start, finish)))
            FROM (
                SELECT *, coalesce(finish::DATE > DATE '{late}', false) AS is_late
                FROM ({rows}) WHERE start::DATE <= DATE '{last}'
            )"""
    ).fetchall()
    return end, sum(count for day, count in days if day > end.date())


def first_hole(
    db: DuckDBPyConnection, since: datetime, until: datetime
) -> tuple[datetime, date] | None:
    """Where visits all but stop for weeks, as when a month's files are left out, and the day on
    which they go on.
    """
    lately = since.date() - timedelta(days=_RATE_DAYS)
    counts = [one for one in _counts_by_day(db, _VISITS) if lately < one[0] <= until.date()]
    days, totals = [day for day, _ in counts], list(accumulate(count for _, count in counts))
    known = bisect_right(days, since.date())
    # Visits that are dated only by their month show no rate.
    if known < _FEWEST_DAYS_BEFORE:
        return None
    expected = _SHORTEST_HOLE_DAYS * totals[known - 1] / ((since.date() - days[0]).days + 1)
    for place in range(known - 1, len(days)) if expected >= _FEWEST_EXPECTED else ():
        after = bisect_right(days, days[place] + timedelta(days=_SHORTEST_HOLE_DAYS))
        if after < len(days) and totals[after - 1] - totals[place] <= _SLOWDOWN * expected:
            return max(since, datetime.combine(days[place], time.max)), days[after]
    return None


def _counts_by_day(db: DuckDBPyConnection, rows: str) -> list[tuple[date, int]]:
    counts = f"SELECT start::DATE, count(*) FROM ({rows}) WHERE start IS NOT NULL GROUP BY 1"
    return sorted(db.execute(counts).fetchall())


def _are_booked(visits: Counts, records: Counts, end: date) -> bool:
    """Whether visits go on after `end` with no records, although until then they had them."""

    def between(days: Counts, after: date, until: date) -> int:
        return sum(count for day, count in days if after < day <= until)

    lately = end - timedelta(days=_RATE_DAYS)
    later, total = between(visits, end, date.max), between(visits, date.min, date.max)
    had_records = between(records, lately, end) >= _LEAST_RECORDED * between(visits, lately, end)
    return had_records and _FEWEST_EXPECTED <= later <= _MOST_BOOKED * total


def last_regular_day(days: Counts) -> date:
    """The earliest day after which there are only strays."""
    total = sum(count for _, count in days)
    past = [(day, count) for day, count in days if day <= date.today() + timedelta(days=1)]
    # What lies ahead is booked, unless there is so much of it that the dates must be invented.
    if sum(count for _, count in past) >= (1 - _MOST_BOOKED) * total:
        days = past
    last, later = days[-1][0], 0
    for place in range(len(days) - 1, _FEWEST_DAYS_BEFORE - 1, -1):
        later += days[place][1]
        if later > max(1, _MOST_STRAYS * total):
            break
        if _are_strays(days[:place], days[place:]):
            last = days[place - 1][0]
    return last


def _are_strays(before: Counts, after: Counts) -> bool:
    end = before[-1][0]
    since = min(end - timedelta(days=_RATE_DAYS), before[-_FEWEST_DAYS_BEFORE][0])
    rate = sum(count for day, count in before if day > since) / (end - since).days
    seen = 0
    for day, count in after:
        seen += count
        if seen > _SLOWDOWN * rate * (day - end).days:
            return False
    length = (after[-1][0] - end).days
    return length >= _SHORTEST_TAIL_DAYS and rate * length >= _FEWEST_EXPECTED
