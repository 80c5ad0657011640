"""Registers the built-in tasks, importing them only when tasks are asked for."""

from ehrkit import hookimpl


@hookimpl
def ehrkit_tasks() -> list[type]:
    from ehrkit.plugins.tasks.custom.outcome import Outcome
    from ehrkit.plugins.tasks.custom.task import Custom
    from ehrkit.plugins.tasks.mortality.task import Mortality
    from ehrkit.plugins.tasks.onset.depression import Depression
    from ehrkit.plugins.tasks.onset.task import Onset
    from ehrkit.plugins.tasks.phenotyping.task import Phenotyping
    from ehrkit.plugins.tasks.physionet.task import Physionet2012, Physionet2019
    from ehrkit.plugins.tasks.readmission.task import Readmission

    return [
        Depression,
        Mortality,
        Phenotyping,
        Onset,
        Readmission,
        Custom,
        Outcome,
        Physionet2012,
        Physionet2019,
    ]
