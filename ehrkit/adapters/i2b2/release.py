"""Many overlapping files, merged into one record and one label of each kind per patient."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ehrkit import EhrkitError
from ehrkit.adapters.i2b2.layouts import RISK_FACTORS, Challenge, Judgment, Origin, Record

Patient = tuple[Challenge, str]


class Label(NamedTuple):
    patient: Patient
    label_set: str
    name: str
    value: str


class Release:
    """The result does not depend on the order in which files are read."""

    def __init__(self, items: Iterable[Record | Judgment]) -> None:
        self.skipped_records: Counter[str] = Counter()
        self.skipped_judgments: Counter[str] = Counter()
        self.records: dict[tuple[Challenge, str], Record] = {}
        self._split_by: dict[Patient, Origin] = {}
        items = list(items)
        records = [item for item in items if isinstance(item, Record)]
        judgments = [item for item in items if isinstance(item, Judgment)]
        for record in sorted(records, key=lambda record: record.provisional):
            self._add_record(record)
        self._check_records_exist(judgments)
        for judgment in judgments:
            self._note_split(self._patient_of(judgment), judgment.origin)
        self.labels = [
            *self._latest([judgment for judgment in judgments if judgment.challenge != "2014"]),
            *self._ever_found([judgment for judgment in judgments if judgment.challenge == "2014"]),
        ]

    def split(self, patient: Patient) -> str | None:
        return self._split_by[patient].split if patient in self._split_by else None

    def _patient_of(self, judgment: Judgment) -> Patient:
        return judgment.challenge, self.records[judgment.challenge, judgment.record].patient

    def _add_record(self, record: Record) -> None:
        kept = self.records.setdefault((record.challenge, record.id), record)
        if record.provisional and not kept.provisional:
            self.skipped_records["copy without judgments"] += 1
            return
        if kept.text != record.text:
            raise EhrkitError(
                f"Record {record.id} has one text in {kept.origin.file} and another in "
                f"{record.origin.file}. Keep only the files of one release."
            )
        if kept is not record:
            self.skipped_records["repeated record"] += 1
        if not record.provisional:
            self._note_split((record.challenge, record.patient), record.origin)

    def _note_split(self, patient: Patient, origin: Origin) -> None:
        if (
            origin.split
            and (first := self._split_by.setdefault(patient, origin)).split != origin.split
        ):
            raise EhrkitError(
                f"Patient {patient[1]} is in both the {first.split} set ({first.file}) and the "
                f"{origin.split} set ({origin.file}). The split is read from the names of files "
                f"and folders: restore those of the release."
            )

    def _check_records_exist(self, judgments: list[Judgment]) -> None:
        unknown = [one for one in judgments if (one.challenge, one.record) not in self.records]
        if unknown:
            raise EhrkitError(
                f"{unknown[0].origin.file} has judgments for record {unknown[0].record}, which is "
                f"in no records file (unknown records: {len({one.record for one in unknown}):,}). "
                f"Add the missing file: the release has obesity_patient_records_training.xml, "
                f"_training2.xml and _test.xml."
            )

    def _latest(self, judgments: list[Judgment]) -> Iterator[Label]:
        """Of several judgments on one question, that of the latest addendum."""
        kept: dict[tuple[Patient, str, str], Judgment] = {}
        for judgment in sorted(judgments, key=lambda judgment: -judgment.origin.revision):
            question = (self._patient_of(judgment), judgment.label_set, judgment.name)
            first = kept.setdefault(question, judgment)
            if first is judgment:
                yield Label(*question, judgment.value)
            elif first.value == judgment.value:
                self.skipped_judgments["repeated judgment"] += 1
            elif first.origin.revision > judgment.origin.revision:
                self.skipped_judgments["replaced by an addendum"] += 1
            else:
                raise EhrkitError(
                    f"The {first.label_set} judgment of {first.name} for record {first.record} is "
                    f"{first.value} in {first.origin.file} and {judgment.value} in "
                    f"{judgment.origin.file}. If one file corrects the other, put `addendum` in "
                    f"its name; otherwise remove one."
                )

    def _ever_found(self, judgments: list[Judgment]) -> Iterator[Label]:
        """2014 judges each note. A patient has a finding if any of their notes has it."""
        found: dict[Patient, dict[tuple[str, str], str]] = defaultdict(dict)
        for judgment in sorted(judgments, key=lambda one: (len(one.record), one.record, one.value)):
            known = found[self._patient_of(judgment)]
            question = (judgment.label_set, judgment.name)
            # So the smoking status is the latest that is known.
            if question not in known or judgment.value not in ("N", "unknown"):
                known[question] = judgment.value
        absent = {("risk_factors", name): "N" for name in RISK_FACTORS} | {
            (one.label_set, one.name): "N" for one in judgments if one.value == "Y"
        }
        for patient, known in found.items():
            for question, value in (absent | known).items():
                yield Label(patient, *question, value)
