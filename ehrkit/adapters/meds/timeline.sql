-- The source as MEDS rows. `time` is when a row could first be read; `event_time` when it happened.

-- A system may be a URL, whose slashes must not be taken for separators.
CREATE TEMP MACRO meds_code(kind, system, code) AS
    upper(kind) || '//' || replace(replace(system, '%', '%25'), '/', '%2F') || '//' || code;

-- MEDS needs whole numbers, so the source's own ids serve only if all of them are.
CREATE TEMP TABLE subjects AS
SELECT
    if(bool_and(coalesce(try_cast(source_id AS BIGINT)::VARCHAR = source_id, false)) OVER (),
        try_cast(source_id AS BIGINT), row_number() OVER (ORDER BY source_id)) AS subject_id,
    *
FROM patients;

CREATE TEMP VIEW timeline AS
SELECT patient_id, NULL::TIMESTAMP AS time, 'GENDER//' || sex AS code, true AS static
FROM patients WHERE sex IS NOT NULL
UNION ALL BY NAME
SELECT patient_id, birth_date::TIMESTAMP AS time, time AS event_time, 'MEDS_BIRTH' AS code
FROM patients WHERE birth_date IS NOT NULL
UNION ALL BY NAME
SELECT patient_id, death_time AS time, time AS event_time, 'MEDS_DEATH' AS code
FROM patients WHERE death_time IS NOT NULL
UNION ALL BY NAME
SELECT
    patient_id,
    -- A start at midnight is a bare date: the visit may have begun at any hour of that day.
    if(start_time::TIME = '00:00', end_of_day(start_time), start_time) AS time,
    start_time AS event_time,
    'VISIT_START//' || kind AS code,
    visit_id, parent_id AS parent_visit_id, source_id
FROM visits
UNION ALL BY NAME
SELECT
    patient_id,
    if(end_time IS NULL, NULL, greatest(start_time, end_time)) AS time,
    end_time AS event_time,
    'VISIT_END//' || kind AS code,
    visit_id, died
FROM visits WHERE end_time IS NOT NULL OR died IS NOT NULL
UNION ALL BY NAME
SELECT
    patient_id, known_at AS time, events.time AS event_time,
    meds_code(kind, system, code) AS code,
    try_cast(value AS FLOAT) AS numeric_value, value AS exact_value, unit,
    result AS text_value, comparator, alt_system, alt_code, visit_id
FROM events
UNION ALL BY NAME
SELECT
    patient_id, known_at AS time, notes.time AS event_time,
    concat_ws('//', 'NOTE', category) AS code,
    text AS text_value, visit_id, note_id AS source_id
FROM notes;

CREATE TEMP TABLE code_list AS
SELECT meds_code(kind, system, code) AS code, description
FROM (SELECT DISTINCT kind, system, code FROM events) LEFT JOIN codes USING (system, code);
