-- The store's tables as they stood at `_example.cutoff`. They hide the real ones from the query.
WITH patients AS NOT MATERIALIZED (
    SELECT * REPLACE (
        -- False for everybody alive, since a null would mark those who never die.
        coalesce(death_time <= _example.cutoff, false) AS deceased,
        if(death_time <= _example.cutoff, death_time, NULL) AS death_time,
        if(observed_until < _example.cutoff, observed_until, NULL) AS observed_until,
        if(vital_status_until < _example.cutoff, vital_status_until, NULL) AS vital_status_until
    )
    FROM temp.patients WHERE {whose}
), visits AS NOT MATERIALIZED (
    SELECT * REPLACE (
        if(end_time <= _example.cutoff, end_time, NULL) AS end_time,
        if(end_time <= _example.cutoff, died, NULL) AS died
    )
    FROM temp.visits
    -- A start at midnight is a bare date: the visit may have begun at any hour of that day.
    WHERE {whose} AND in_same_stay(patient_id, start_time, _example.cutoff) AND _example.cutoff >= least(
        if(start_time::TIME = '00:00', end_of_day(start_time), start_time),
        greatest(start_time, coalesce(end_time, 'infinity'))
    )
), events AS NOT MATERIALIZED (
    FROM temp.events WHERE {whose} AND known_at <= _example.cutoff
        AND in_same_stay(patient_id, known_at, _example.cutoff)
), notes AS NOT MATERIALIZED (
    FROM temp.notes WHERE {whose} AND known_at <= _example.cutoff
        AND in_same_stay(patient_id, known_at, _example.cutoff)
), timeline AS NOT MATERIALIZED (
    FROM store.main.timeline SEMI JOIN temp.patients USING (patient_id)
    WHERE {whose} AND known_at <= _example.cutoff
        AND in_same_stay(patient_id, known_at, _example.cutoff)
), labels AS NOT MATERIALIZED (
    FROM temp.labels WHERE {whose} AND coalesce(time, '-infinity') <= _example.cutoff
        AND in_same_stay(patient_id, time, _example.cutoff)
), periods AS NOT MATERIALIZED (
    -- The end of a period that merely spans the records would tell that none follow.
    SELECT * REPLACE (least(if(kind = 'enrolment', end_time, NULL), _example.cutoff) AS end_time)
    FROM temp.periods WHERE {whose} AND coalesce(start_time, '-infinity') <= _example.cutoff
        AND in_same_stay(patient_id, start_time, _example.cutoff)
), cohort_entries AS NOT MATERIALIZED (
    SELECT * REPLACE (if(end_time <= _example.cutoff, end_time, NULL) AS end_time)
    FROM temp.cohort_entries
    WHERE {whose}
        AND _example.cutoff >= if(start_time::TIME = '00:00', end_of_day(start_time), start_time)
)
SELECT patient_id FROM ({query})
