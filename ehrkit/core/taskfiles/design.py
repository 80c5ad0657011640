"""From a task file's definition to the `Design` that every task has."""

from collections.abc import Sequence
from dataclasses import replace

from ehrkit.core.cohorts.population import file_query
from ehrkit.core.cohorts.task import Design, Exclusion, Source, Withheld
from ehrkit.core.taskfiles import moments, wording
from ehrkit.core.taskfiles.conditions import holds
from ehrkit.core.taskfiles.definition import Condition, Definition
from ehrkit.core.taskfiles.outcomes import labelling
from ehrkit.core.taskfiles.sets import Sets
from ehrkit.core.vocabulary.matching import code_condition

HINDSIGHT = (
    "The task file has conditions under `hindsight`, so patients were chosen by what happened "
    "after their cutoffs. The score may not hold when the model is used."
)


def compile_design(source: Source, definition: Definition) -> Design:
    # Checked first, a user's SQL cannot name the tables that are made here, which hold the future.
    for place, condition in definition.conditions():
        if condition.sql:
            file_query(source, condition.sql, hindsight=place[0] == "hindsight")
    sets = Sets(source, definition)
    moments.make_moments(source, definition, sets)
    if not source.labelled:
        moments.add_present(source)
    at_risk = moments.not_at_risk(definition)
    required = _rules(definition.require, sets, forward=False)
    design = Design(
        wording.question(definition),
        "",
        moments.entry(definition),
        withheld=_withheld(sets),
        description=wording.description(definition),
        timeline=wording.timeline(definition),
        hindsight=bool(definition.hindsight),
        caveats=[HINDSIGHT] * bool(definition.hindsight),
    )
    if not source.labelled:
        rules = [*at_risk, *required, *_since(definition, sets)]
        return replace(
            design,
            moments="FROM _moments WHERE moment_id > 0",
            exclusions=rules,
            condition_records=sets.used(),
            condition_gaps=[gap for _, gap in sets.gaps],
        )
    rules = [rule for rule in (*at_risk, *required) if rule.applies != "predict"]
    if definition.predict_at.which == "first":
        rules.append(_not_first(sets, rules))
    rules += _rules(definition.hindsight, sets, forward=True) + moments.unsettled(definition)
    source.db.execute(f"CREATE OR REPLACE TEMP TABLE _asked AS FROM _moments WHERE {_none(rules)}")
    labels, outcome = labelling(sets), definition.outcome
    of_outcome = {outcome.value, *(leaf for name in outcome.events for leaf in sets.leaves(name))}
    return replace(
        design,
        candidates=f"FROM _moments LEFT JOIN ({labels.query}) USING (moment_id)",
        # `predict` makes its own; this only says that the question has set times.
        moments="FROM _moments",
        exclusions=[*rules, *labels.exclusions],
        targets=labels.targets,
        follow_up=labels.follow_up,
        tallies=labels.tallies,
        outcome_records=labels.records,
        condition_records=sets.records(list(definition.sets)),
        gaps=[gap for name, gap in sets.gaps if name in of_outcome],
        condition_gaps=[gap for name, gap in sets.gaps if name not in of_outcome],
        frozen={**sets.frozen(), **labels.frozen},
    )


def _rules(conditions: Sequence[Condition], sets: Sets, forward: bool) -> list[Exclusion]:
    key = "hindsight" if forward else "require"
    return [
        Exclusion(
            f"{'hindsight: ' * forward}{wording.unmet(part, forward)}",
            f"{holds(part, sets, forward)} IS NOT true",
            (not forward and _washout_hint(part, sets)) or f"loosen that condition under `{key}`",
            "training" if forward else "both",
        )
        for condition in conditions
        for part in condition.split()
    ]


def _washout_hint(one: Condition, sets: Sets) -> str:
    """For a condition that forbids the very event at which the prediction is made."""
    has, event = one.lacks or (one.not_ and one.not_.has), sets.definition.predict_at.event
    if not (has and has.set and event):
        return ""
    ours, theirs = (
        {code for records in sets.records([name]) for code in records.codes if code[0] != "-"}
        for name in (event, has.set)
    )
    if has.set != event and ours.isdisjoint(theirs):
        return ""
    washout = {None: "ever", "visit": "30d"}.get(has.within, has.within)
    return (
        "the event at which the prediction is made counts against itself. For new users, delete "
        f"that condition and write predict_at: {{event: {event}, washout: {washout}}}"
    )


def _since(definition: Definition, sets: Sets) -> list[Exclusion]:
    """A patient who has by now what they must lack is no longer scored."""
    lacking = [part for one in definition.require for part in one.split() if part.lacks]
    return [
        Exclusion(
            f"{rule.reason}, by now",
            f"-moment_id IN (SELECT moment_id FROM _moments WHERE {rule.when})",
            "give an earlier --at",
            "predict",
        )
        for rule in _rules(lacking, sets, forward=False)
    ]


def _not_first(sets: Sets, rules: Sequence[Exclusion]) -> Exclusion:
    firsts = sets.make(
        f"SELECT min(anchor_id) FROM _moments WHERE {_none(rules)} GROUP BY patient_id"
    )
    what = "event" if sets.definition.predict_at.event else "visit"
    return Exclusion(f"not the first such {what}", f"anchor_id NOT IN (FROM {firsts})")


def _none(rules: Sequence[Exclusion]) -> str:
    return " AND ".join(f"({rule.when}) IS NOT true" for rule in rules)


def _withheld(sets: Sets) -> Withheld:
    definition = sets.definition
    events = [code_condition(sets.source, one.codes) for one in sets.records(definition.withhold)]
    # A summary may be signed, or added to, after the death that it would give away.
    of_death = any(definition.includes(name, "death") for name in definition.outcome.events)
    notes = "category = 'discharge_summary'" if of_death else "false"
    if definition.inputs:
        kept = (code_condition(sets.source, one.codes) for one in sets.records(definition.inputs))
        events.append(f"({' OR '.join(kept)}) IS NOT true")
        return Withheld(" OR ".join(events), notes="true", visits="true")
    return Withheld(" OR ".join(events) or "false", notes)
