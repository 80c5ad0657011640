"""The tasks `physionet2012` and `physionet2019`."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ehrkit import Design, Exclusion, Source, Target, Task, TaskOptions, Withheld
from ehrkit.sql import load_sql
from ehrkit.tasks import Records, add_timeline_views, eligibility, prediction_timeline

if TYPE_CHECKING:
    from ehrkit import Trial
    from ehrkit.metrics import TaskMetric

_IS_DEATH = "label_set = 'physionet2012' AND name = 'In-hospital_death'"
_IS_SEPSIS = "label_set = 'physionet2019' AND name = 'SepsisLabel'"


class ChallengeOptions(TaskOptions):
    protocol: Literal["prospective"] = "prospective"
    """The challenge's own design is prospective."""


class Physionet2012(Task):
    """Death in hospital, from the first 48 hours in the ICU."""

    name = "physionet2012"
    options: ChallengeOptions

    def design(self, source: Source) -> Design:
        add_timeline_views(source.db)
        icu_stays = load_sql(__package__, "icu_stays")
        is_challenge = source.db.execute(f"FROM labels WHERE {_IS_DEATH} LIMIT 1").fetchone()
        return Design(
            question="Will a patient who has been in the ICU for 48 hours die in hospital?",
            candidates=load_sql(__package__, "deaths").format(
                icu_stays=icu_stays, is_label=_IS_DEATH
            ),
            moments=f"FROM ({icu_stays}) WHERE gone IS NOT true",
            entry=Exclusion("no ICU stay", remedy="This task needs visits whose kind is icu."),
            exclusions=(
                # That is the age of the challenge's youngest patients.
                Exclusion("under 15", "age_at(birth_date, start) < 15", applies="both"),
                Exclusion("died or left the ICU within 48 hours", "gone"),
                Exclusion(
                    "how the hospital stay ended is unknown",
                    "label IS NULL",
                    "Ingest the challenge's sets together with their Outcomes files.",
                ),
            ),
            outcome_records=() if is_challenge else (Records("deaths in hospital"),),
            targets=(Target("death"),),
            withheld=Withheld(notes="category = 'discharge_summary'"),
            tallies=eligibility.UNKNOWN_AGE,
            timeline=prediction_timeline(
                "ICU admission", "death", "the rest of the stay", after="48h", history="48h"
            ),
        )

    def metrics(self) -> "list[TaskMetric]":
        from ehrkit.plugins.tasks.physionet.scores import event_1

        return [event_1()]


class Physionet2019(Task):
    """Sepsis six hours ahead, asked every hour of a stay of the 2019 challenge."""

    name = "physionet2019"
    options: ChallengeOptions

    def design(self, source: Source) -> Design:
        return Design(
            question="Does a patient in the ICU have sepsis, or will they within six hours?",
            candidates=f"""
                SELECT patient_id, time AS cutoff, value::DOUBLE AS label,
                    min(time) FILTER (label = 1) OVER (PARTITION BY patient_id) + INTERVAL 6 HOUR
                        AS outcome_time
                FROM labels WHERE {_IS_SEPSIS}""",
            moments="""
                SELECT patient_id, known_at AS cutoff
                FROM events WHERE system = 'PhysioNet' AND code = 'ICULOS'""",
            entry=Exclusion(
                "no hour with a SepsisLabel",
                remedy="This task needs a source from `ehrkit ingest physionet2019`.",
            ),
            targets=(Target("sepsis"),),
            details=("outcome_time",),
            timeline=prediction_timeline("ICU admission", "sepsis", "6h", every="1h"),
        )

    def metrics(self) -> "list[TaskMetric]":
        from ehrkit.plugins.tasks.physionet.scores import utility

        return [utility()]

    @classmethod
    def check_sample(cls, trial: "Trial") -> Path:
        folder, admitted = trial.new_folder(), datetime(2020, 7, 1, 11)
        hours = [(stay, hour) for stay in range(4) for hour in range(1, 7)]
        rows = [(stay, admitted + timedelta(hours=hour), hour) for stay, hour in hours]
        tables = {
            "patients": ["patient_id", *map(str, range(4))],
            "events": ["patient_id,time,value,system,code"]
            + [f"{stay},{time},{hour},PhysioNet,ICULOS" for stay, time, hour in rows],
            "labels": ["patient_id,time,value,label_set,name"]
            + [
                f"{stay},{time},{int(stay + hour > 7)},physionet2019,SepsisLabel"
                for stay, time, hour in rows
            ],
        }
        for name, lines in tables.items():
            (folder / f"{name}.csv").write_text("\n".join(lines))
        return folder
