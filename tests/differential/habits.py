"""The ways in which hospitals' exports of the same facts differ."""

import csv
from dataclasses import dataclass, fields
from datetime import UTC, timedelta
from random import Random
from zoneinfo import ZoneInfo

FIRST_ID = 1_000_000
CLOCKS = ("offsets and UTC", "UTC among local times", "offsets", "UTC", "local")
ZONES = ("America/Los_Angeles", "Australia/Sydney", "Asia/Kolkata", "Europe/Berlin")
_SPELLINGS = {
    "ICD10CM": (
        *("http://hl7.org/fhir/sid/icd-10-cm", "urn:oid:2.16.840.1.113883.6.90", "ICD-10-CM"),
        *("http://terminology.hl7.org/CodeSystem/icd10CM", "2.16.840.1.113883.6.90", "10"),
    ),
    "LOINC": ("http://loinc.org", "urn:oid:2.16.840.1.113883.6.1", "https://loinc.org/", "loinc"),
}


@dataclass(frozen=True)
class Habits:
    clock: str = "local"
    zone: str = "UTC"
    lost_links: bool = False
    split_files: bool = False
    refreshed_ids: bool = False
    periods_from_records: bool = False
    several_codes_in_a_cell: bool = False
    system_spellings: bool = False
    worded_results: bool = False
    deaths_by_date: bool = False
    booked_visit: bool = False

    @classmethod
    def draw(cls, seed):
        """An odd seed has the habits that the seed before it lacks, so any pair tries them all."""
        random = Random(seed // 2)
        switches = [random.random() < 0.5 for _ in fields(cls)[2:]]
        zone = Random(seed).choice(ZONES)
        return cls(CLOCKS[seed % len(CLOCKS)], zone, *(on != seed % 2 for on in switches))


class Export:
    """One folder of files, written with some habits."""

    def __init__(self, folder, habits, seed):
        self.folder, self.habits, self.random = folder, habits, Random(seed)
        self._zone = ZoneInfo(habits.zone)
        folder.mkdir(parents=True)

    def id(self, number):
        """Seven digits. A refresh changes them, and their order."""
        return FIRST_ID + (number * 7_919 % 1_000_003 if self.habits.refreshed_ids else number)

    def instant(self, time):
        return time.replace(tzinfo=self._zone).astimezone(UTC)

    def time(self, time, from_laboratory=False):
        clock, local = self.habits.clock, time.replace(tzinfo=self._zone)
        # Next to a change of the clocks, the offsets of other rows do not show that of this one.
        month = timedelta(days=30)
        settled = (local - month).utcoffset() == (local + month).utcoffset()
        if (
            clock == "UTC"
            or (clock == "UTC among local times" and from_laboratory)
            or (clock == "offsets and UTC" and settled and self.random.random() < 0.4)
        ):
            return f"{self.instant(time):%Y-%m-%dT%H:%M:%SZ}"
        return (local if clock.startswith("offsets") else time).isoformat()

    def death(self, person):
        if person.death and self.habits.deaths_by_date:
            return person.death.date().isoformat()
        return person.death and self.time(person.death)

    def link(self, visit):
        """The id by which a row names its visit. A lost one is empty, or names no visit."""
        own = self.id(visit.id)
        return self.random.choice([None, own + 10**7, own]) if self.habits.lost_links else own

    def system(self, name, usual=None):
        spelled = self.random.choice(_SPELLINGS[name])
        return spelled if self.habits.system_spellings else usual or name

    def cells(self, codes):
        return [codes] if self.habits.several_codes_in_a_cell else [[code] for code in codes]

    def parts(self, name, rows):
        """The rows of each file of a table, by the file's stem."""
        if self.habits.refreshed_ids:
            rows = self.random.sample(rows, len(rows))
        if not self.habits.split_files:
            return {name: rows}
        cut = self.random.randrange(1, len(rows))
        return {f"{name}_1": rows[:cut], f"{name}_2": rows[cut:]}

    def write_tables(self, **tables):
        for name, all_rows in tables.items():
            columns = list({column: None for row in all_rows for column in row})
            for stem, rows in self.parts(name, all_rows).items():
                with (self.folder / f"{stem}.csv").open("w", newline="") as file:
                    writer = csv.DictWriter(file, columns)
                    writer.writeheader()
                    writer.writerows(rows)
                # A second query need not list the columns as the first did.
                self.random.shuffle(columns)
