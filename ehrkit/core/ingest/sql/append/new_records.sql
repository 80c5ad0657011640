-- Stored billing rows and summaries wait for the end of their stay, now that it is known.
CREATE TEMP MACRO released(records) AS TABLE
SELECT
    place,
    CASE
        WHEN any_value(time) IS NULL OR bool_or(time = old_end) THEN max(closed_at)
        -- A row that bears the bare date of the old end takes that of the new one.
        WHEN bool_or(end_of_day(time) = old_end AND time::TIME = '00:00' AND time > start_time)
            THEN max(closed_at)::DATE
        ELSE any_value(time)
    END AS new_time,
    nullif(greatest(max(billed_at), any_value(time), any_value(known_at)), 'infinity') AS new_known_at
FROM query_table(records) AS record JOIN moved_stays AS stay USING (patient_id)
WHERE list_contains(parts, visit_id) AND coalesce(time > start_time - INTERVAL 1 YEAR, true)
    OR visit_id IS NULL AND time::DATE BETWEEN start_time::DATE AND until::DATE
GROUP BY place;

CREATE TEMP VIEW billing_rows AS
SELECT rowid AS place, patient_id, visit_id, time, known_at FROM store.main.events
WHERE kind IN ('diagnosis', 'procedure') OR kind = 'other' AND known_at IS NULL;

CREATE TEMP VIEW stored_summaries AS
SELECT rowid AS place, patient_id, visit_id, time, known_at FROM store.main.notes
WHERE category = 'discharge_summary';

UPDATE store.main.events SET time = new_time, known_at = new_known_at
FROM released(billing_rows) WHERE rowid = place;

UPDATE store.main.notes SET time = new_time, known_at = new_known_at
FROM released(stored_summaries) WHERE rowid = place;

-- A record has a slot, such as one patient's test at one time, and a content, such as its result.
-- Both are 64-bit hashes, compared within one patient.
CREATE TEMP MACRO event_slot(time, kind, system, code, visit_id) AS
    hash(time, system, code, if(kind IN ('diagnosis', 'procedure') OR time IS NULL, visit_id, NULL));

CREATE TEMP MACRO event_content(value, unit, result, comparator) AS
    hash(value, lower(unit), lower(result), comparator);

CREATE TEMP TABLE given_events AS
SELECT events.* REPLACE (stored AS visit_id), event_slot(time, kind, system, code, stored) AS slot,
    event_content(value, unit, result, comparator) AS content
FROM temp.events LEFT JOIN visit_numbers ON staged = visit_id;

CREATE TEMP TABLE stored_events AS
SELECT patient_id, event_slot(time, kind, system, code, visit_id) AS slot,
    event_content(value, unit, result, comparator) AS content, known_at
FROM store.main.events AS old
SEMI JOIN (SELECT DISTINCT patient_id, time FROM given_events) AS new
    ON new.patient_id = old.patient_id AND new.time IS NOT DISTINCT FROM old.time;

CREATE TEMP TABLE given_notes AS
SELECT notes.* REPLACE (stored AS visit_id), hash(time, text) AS content,
    if(note_id IS NULL, content, hash(note_id, stored)) AS slot
FROM temp.notes LEFT JOIN visit_numbers ON staged = visit_id;

CREATE TEMP TABLE stored_notes AS
SELECT patient_id, hash(time, text) AS content, if(note_id IS NULL, content, hash(note_id, visit_id)) AS slot, known_at
FROM store.main.notes SEMI JOIN given_notes USING (patient_id);

-- Rows beyond the stored copies are new. One corrects a stored row of its slot that the files no
-- longer have, and is known when it arrived, unless it says that it was recorded after that row.
CREATE TEMP MACRO unseen(given, stored) AS TABLE
WITH copies AS (
    SELECT patient_id, slot, content, count(*) AS copies, max(known_at) AS known_at
    FROM query_table(stored) GROUP BY ALL
), superseded AS (
    SELECT patient_id, slot, max(known_at) AS superseded_at
    FROM copies ANTI JOIN (SELECT patient_id, slot, content FROM query_table(given)) USING (patient_id, slot, content)
    GROUP BY ALL
), repeated AS (
    SELECT new.* FROM query_table(given) AS new JOIN copies USING (patient_id, slot, content)
    QUALIFY row_number() OVER (PARTITION BY patient_id, slot, content ORDER BY new.known_at) > copies
)
SELECT
    new.* EXCLUDE (slot, content) REPLACE (CASE
        WHEN superseded.slot IS NULL OR known_at IS NULL OR known_at > superseded_at THEN known_at
        WHEN {arrival} IS NOT NULL THEN greatest(known_at, superseded_at, {arrival})
    END AS known_at),
    superseded.slot IS NOT NULL AS is_correction
FROM (
    FROM query_table(given) ANTI JOIN copies USING (patient_id, slot, content) UNION ALL FROM repeated
) AS new
LEFT JOIN superseded USING (patient_id, slot);

CREATE TEMP TABLE new_events AS FROM unseen(given_events, stored_events);
CREATE TEMP TABLE new_notes AS FROM unseen(given_notes, stored_notes)
