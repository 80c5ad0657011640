"""Each task again, slowly and obviously: a patient goes in, and examples come out."""

from datetime import datetime, time, timedelta

from tests.tasks.timelines import Event, Note, Visit, end_of_day

NEVER = datetime.max
PRIMARY = {
    "ICD9CM:41071": "myocardial_infarction",
    "ICD10CM:C50911": "breast_cancer",
    "ICD9CM:5712": "cirrhosis",
}


def death_span(patient):
    """The earliest and the latest time at which the patient may have died."""
    flagged = [visit.end for visit in patient.of(Visit) if visit.died and visit.end]
    death = patient.death or min(flagged, default=None)
    if death is None:
        return NEVER, NEVER
    if death.time() in (time.min, time.max):
        return datetime.combine(death.date(), time.min), end_of_day(death)
    return death, death


def has_undated_death(patient):
    return patient.deceased and death_span(patient)[1] == NEVER


def is_minor(patient, moment):
    born = patient.born
    return born is not None and moment.date() < born.replace(year=born.year + 18)


def outcome_is_known(patient, cutoff, window_end, outcome, followed_until, data_until):
    """`outcome` is its time, if it has happened."""
    followed_until = (followed_until or NEVER).date()
    if window_end > (data_until or NEVER) or followed_until < cutoff.date():
        return False
    return followed_until >= min(window_end, death_span(patient)[1], outcome or NEVER).date()


def stays(patient):
    """Admission, discharge, whether the patient died there, and the visit."""
    earliest, latest = death_span(patient)
    for visit in patient.of(Visit):
        if visit.kind == "inpatient":
            end = visit.end or (latest if visit.died and latest != NEVER else None)
            died = visit.died if visit.died is not None else bool(end and earliest <= end)
            yield visit.start, end, died, visit


def is_sound(patient, start, end):
    return start is None or start <= min(end or NEVER, death_span(patient)[1])


def first_stay(patient, after_transfers=False):
    def order(stay):
        start, end, died, _ = stay
        return start or end or NEVER, NEVER - (end or datetime.min), not died

    sound = [s for s in stays(patient) if s[0] and s[1] and is_sound(patient, *s[:2])]

    def goes_on(start, end, died, _):
        is_usable = end and not died and is_sound(patient, start, end)
        return is_usable and any(other[0] <= end < other[1] for other in sound)

    kept = [stay for stay in stays(patient) if not (after_transfers and goes_on(*stay))]
    return min(kept, key=order, default=(None, None, None, None))


def has_one_admission(patient):
    return sum(is_sound(patient, start, end) for start, end, *_ in stays(patient)) == 1


def last_of_fatal_spell(patient, start, end):
    """When the stay of death ended, if overlapping stays lead to it from this one."""
    sound = [stay for stay in stays(patient) if stay[0] and is_sound(patient, *stay[:2])]
    for admitted, discharged, died, _ in sorted(sound, key=lambda stay: stay[0]):
        if admitted <= end_of_day(end):
            if died and death_span(patient)[1] != NEVER:
                return min(stay[1] for stay in sound if stay[2])
            end = max(end, discharged or end)
    return None


def mortality(patient, data_until, window, paper):
    start, end, died, visit = first_stay(patient, after_transfers=bool(window) and not paper)
    death = death_span(patient)[1]
    if not (start and end and is_sound(patient, start, end)) or is_minor(patient, start):
        return
    if paper:
        cutoff = min(end, death) if died else end
        at_risk = has_one_admission(patient)
    elif window is None:
        cutoff = start + timedelta(hours=24)
        earliest = death_span(patient)[0]
        last = last_of_fatal_spell(patient, start, end)
        died = died or last is not None or earliest == death <= end
        at_risk = cutoff < min(end, earliest if died else death)
        end = max(end, last or end)
    else:
        cutoff = end
        at_risk = not died and death > end
    undated = has_undated_death(patient)
    if not at_risk or (undated and (window or visit.died is None)):
        return
    if window is None:
        if end <= (data_until or NEVER):
            yield cutoff, None, died
        return
    window_end = end_of_day(end + window)
    label = died or death <= window_end
    kept = cutoff if paper and label else None
    followed_until = patient.vital_status_until or patient.observed_until
    if outcome_is_known(patient, cutoff, window_end, kept, followed_until, data_until):
        yield cutoff, None, label


def readmission(patient, data_until, window, history):
    spells = []
    sound = [stay for stay in stays(patient) if stay[0] and is_sound(patient, *stay[:2])]
    for stay in sorted(sound, key=lambda stay: stay[0]):
        if spells and any(stay[0].date() <= (s[1] or s[0]).date() for s in spells[-1]):
            spells[-1].append(stay)
        else:
            spells.append([stay])
    for spell, following in zip(spells, [*spells[1:], None], strict=False):
        start, end, *_ = max(spell, key=lambda s: ((s[1] or s[0]).date(), s[1] or NEVER, s[0]))
        if end is None or has_undated_death(patient):
            continue
        if is_minor(patient, start) or any(stay[2] for stay in spell):
            continue
        cutoff = end_of_day(end)
        label = following is not None and following[0][0] <= cutoff + window
        until = patient.observed_until, data_until
        if death_span(patient)[1] > cutoff and outcome_is_known(
            patient, cutoff, cutoff + window, following and following[0][0], *until
        ):
            yield cutoff, min(spell[0][0], cutoff - history), label


def evidence(patient, shows):
    """The row, when it happened and when it was known; `shows` judges a row."""
    for row in filter(shows, patient.of(Event, Note)):
        fallback = row.visit and (row.visit.end or row.visit.start)
        yield row, row.time or fallback, row.known_at or fallback


def visits_of(patient, row, when):
    """The top-level visits that a row belongs to."""
    if row.visit:
        return {row.visit.parent or row.visit}
    spans = [(visit, visit.start, visit.end) for visit in patient.of(Visit) if visit.start]
    inside = [v for v, start, end in spans if end and start <= when <= end and when.hour]
    that_day = [
        v for v, start, end in spans if start.date() <= when.date() <= (end or start).date()
    ]
    return {visit.parent or visit for visit in inside or that_day}


def last_day(visit):
    end = visit.end or (visit.start if visit.kind == "outpatient" else None)
    return end and end_of_day(end)


def prospective_onset(patient, data_until, shows, window, every, history):
    rows = list(evidence(patient, shows))
    if has_undated_death(patient) or any(when is None for _, when, _ in rows):
        return
    flagged = {visit for row, when, _ in rows for visit in visits_of(patient, row, when)}
    onsets = [known if getattr(row, "code", "")[:3] == "ICD" else when for row, when, known in rows]
    onset = min(onsets, default=NEVER)
    visits = [visit for visit in patient.of(Visit) if not visit.parent and last_day(visit)]
    landmarks = []
    for cutoff in sorted(map(last_day, visits)):
        if not landmarks or cutoff >= landmarks[-1] + every:
            landmarks.append(cutoff)
    for cutoff in landmarks:
        own = [visit for visit in visits if last_day(visit) == cutoff]
        if all(visit.start and visit.end and visit.end < visit.start for visit in own):
            continue
        if death_span(patient)[1] <= cutoff or any(visit.died for visit in own):
            continue
        if is_minor(patient, cutoff) or onset <= cutoff or flagged.intersection(own):
            continue
        label = onset <= cutoff + window
        until = patient.observed_until, data_until
        if outcome_is_known(patient, cutoff, cutoff + window, onset, *until):
            yield cutoff, cutoff - history, label


def paper_onset(patient, data_until, shows, window, required, history):
    onsets = [when for _, when, _ in evidence(patient, shows)]
    primaries = [event for event in patient.of(Event) if event.code in PRIMARY and event.time]
    if not primaries or None in onsets:
        return
    diagnosed = min(event.time for event in primaries)
    death = death_span(patient)[1]
    limit = min(end_of_day(death), patient.observed_until or NEVER, data_until or NEVER)
    times = [row.time for row in patient.of(Event, Note)]
    times += [moment for visit in patient.of(Visit) for moment in (visit.start, visit.end)]
    last_record = max((moment for moment in times if moment and moment <= limit), default=None)
    anchor = min(onsets, default=last_record)
    if anchor is None or anchor <= diagnosed or anchor > (data_until or NEVER):
        return
    coded = [row for row in patient.of(Event) if not row.code.startswith("LOINC:")]
    known = [row.known_at for row in (*coded, *patient.of(Note)) if row.known_at]
    for gap in [window, *required]:
        if not any(max(diagnosed, anchor - gap - history) <= k <= anchor - gap for k in known):
            return
    cutoff = anchor - window
    if not is_minor(patient, cutoff) and death > cutoff:
        groups = sorted({PRIMARY[event.code] for event in primaries if event.time < anchor})
        yield cutoff, max(diagnosed, cutoff - history), bool(onsets), ",".join(groups)


def icd_phenotypes(patient, paper):
    codes = {event.code for event in patient.of(Event) if event.code[:6] in ("ICD9CM", "ICD10C")}
    start, end, *_ = first_stay(patient)
    if paper and not (start and is_sound(patient, start, end) and has_one_admission(patient)):
        return
    if codes and not (paper and is_minor(patient, start)):
        yield bool(codes & {"ICD9CM:311", "ICD10CM:F329"}), "ICD9CM:4019" in codes
