import uuid
from dataclasses import replace

import pytest

import ehrkit
from ehrkit.authoring.adapter_checks import AdapterChecks
from ehrkit.authoring.task_checks import TaskChecks

pytestmark = pytest.mark.usefixtures("fresh_registry")


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    return ehrkit.Trial(tmp_path_factory.mktemp("trial"))


def failures(suite, plugin, trial):
    ehrkit.load_plugin(plugin)
    results = suite(plugin, trial, {}).run()
    return {result.check: result.reason for result in results if result.outcome == "failed"}


class FirstVisit(ehrkit.Task):
    name = "first-visit"
    cutoff, label = "min(start_time)", "count(*) > 2"

    def design(self, source):
        columns = f"patient_id, {self.cutoff} AS cutoff, {self.label} AS label"
        return ehrkit.Design("Will they return?", f"SELECT {columns} FROM visits GROUP BY 1")


class Misspelt(FirstVisit):
    cutoff = "min(begin_time)"


class OneClass(FirstVisit):
    label = "true"


class AnyVisit(FirstVisit):
    cutoff = "first(start_time)"


class IgnoresAt(FirstVisit):
    def design_unlabelled(self, source, at):
        return self.design(source)


class Hindsight(FirstVisit):
    later = "SELECT patient_id FROM patients WHERE deceased"

    def design_unlabelled(self, source, at):
        rule = ehrkit.Exclusion("known only later", f"patient_id IN ({self.later})")
        return replace(super().design_unlabelled(source, at), exclusions=[rule])


class WrongClock(Hindsight):
    later = (
        "SELECT patient_id FROM events JOIN visits USING (patient_id, visit_id) "
        "WHERE events.kind = 'diagnosis' AND start_time <= cutoff AND code LIKE '4%'"
    )


class WholeRecord(FirstVisit):
    def design_unlabelled(self, source, at):
        return replace(super().design_unlabelled(source, at), whole_record=True)


@pytest.mark.parametrize(
    ("task", "check", "reason"),
    [
        (Misspelt, "cohort", "begin_time"),
        (OneClass, "cohort", "same label"),
        (AnyVisit, "determinism", "another order"),
        (IgnoresAt, "nothing after --at", "later than `at`"),
        (Hindsight, "nothing after --at", "the examples of"),
        (WrongClock, "nothing after --at", "the examples of"),
        (WholeRecord, "nothing after --at", "the inputs change"),
    ],
)
def test_a_broken_task_fails_one_check_for_the_right_reason(task, check, reason, trial):
    found = failures(TaskChecks, task, trial)
    assert list(found) == [check]
    assert reason in found[check]


def test_a_task_can_bring_its_own_patients(trial):
    class OwnPatients(FirstVisit):
        label = "patient_id IN (SELECT patient_id FROM labels WHERE value = 'former')"
        check_sample = classmethod(lambda cls, trial: trial.tables)

    assert failures(TaskChecks, OwnPatients, trial) == {}


class Roster(ehrkit.Adapter):
    name = "roster"
    column = "mrn"

    def ingest(self, paths, staging):
        for file in staging.find_files(paths):
            staging.add("patients", self.read(file, staging), {"patient_id": self.column})

    def read(self, file, staging):
        return staging.read(file, required=["mrn"])

    def synthesise(self, folder, patients, seed):
        (folder / "roster.csv").write_text("mrn,sex\n1,F\n2,M\n")
        return {}


class Trusting(Roster):
    def ingest(self, paths, staging):
        (paths[0] / "roster.csv").stat()
        super().ingest(paths, staging)


class WrongColumn(Roster):
    column = "person"


class RandomIds(Roster):
    def synthesise(self, folder, patients, seed):
        (folder / "roster.csv").write_text(f"mrn,sex\n{uuid.uuid4()},F\n")
        return {}


class Decoding(Roster):
    def read(self, file, staging):
        file.path.read_text(encoding="utf-8")
        return super().read(file, staging)


@pytest.mark.parametrize(
    ("adapter", "checks", "reason"),
    [
        (Trusting, ["wrong folder"], "FileNotFoundError"),
        (WrongColumn, ["sample", "determinism"], "person"),
        (RandomIds, ["determinism"], "other patients"),
        (Decoding, ["damaged files"], "UnicodeDecodeError"),
    ],
)
def test_a_broken_adapter_fails_for_the_right_reason(adapter, checks, reason, trial):
    found = failures(AdapterChecks, adapter, trial)
    assert list(found) == checks
    assert reason in found[checks[0]]


def test_an_adapter_without_a_sample_is_told_what_was_skipped():
    class Bare(Roster):
        synthesise = ehrkit.Adapter.synthesise

    skipped = [result for result in ehrkit.check_plugin(Bare) if result.outcome == "skipped"]
    assert [result.check for result in skipped] == ["sample", "determinism", "damaged files"]
    assert "check_sample" in skipped[0].reason
