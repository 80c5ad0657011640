-- Each patient's timeline, without the rows that none of their examples may see. `Snapshot` then
-- finds each example's range of it. Both ends are inclusive. An undated row fails the comparison,
-- and so is left out.
CREATE OR REPLACE TEMP MACRO in_view(known_at, start, cutoff) AS
    {whole_record} OR (known_at <= cutoff AND known_at >= coalesce(start, '-infinity'::TIMESTAMP));

CREATE OR REPLACE TEMP TABLE cut_examples AS
SELECT
    example_id,
    patient_id,
    patient,
    start,
    cutoff,
    birth_as_shown(patient_id, birth_date::TIMESTAMP, cutoff) AS birth_date,
    cohort.sex,
    {whole_record} AS whole_record
FROM cohort JOIN (
    SELECT patient_id, birth_date, dense_rank() OVER (ORDER BY source_id) - 1 AS patient
    FROM patients SEMI JOIN cohort USING (patient_id)
) USING (patient_id);

-- A patient's overlapping windows are merged, so that a row is in one at most.
CREATE OR REPLACE TEMP TABLE windows AS
WITH longest AS (
    SELECT patient_id, patient, coalesce(start, '-infinity'::TIMESTAMP) AS since, max(cutoff) AS cutoff
    FROM cut_examples GROUP BY ALL
), gaps AS (
    SELECT *, NOT {whole_record} AND since > max(cutoff) OVER (
        PARTITION BY patient ORDER BY since ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ) AS after_gap
    FROM longest
)
SELECT patient_id, patient, min(since) AS start, max(cutoff) AS cutoff
FROM (
    SELECT *, sum(coalesce(after_gap, false)::INTEGER) OVER (PARTITION BY patient ORDER BY since) AS part
    FROM gaps
)
GROUP BY patient_id, patient, part;

CREATE OR REPLACE TEMP VIEW cut_events AS
FROM (FROM events WHERE NOT coalesce({withheld_events}, false)) JOIN windows USING (patient_id)
WHERE in_view(known_at, start, cutoff);

-- A visit that goes on at the cutoff has no end yet, and how it ends (`died`) is never shown.
CREATE OR REPLACE TEMP VIEW cut_visits AS
SELECT
    patient, known_at, start_time, kind,
    if(in_view(end_time, NULL, max(cutoff)), end_time, NULL) AS end_time
FROM (
    -- A start at midnight is a bare date: the visit may have begun at any hour of that day.
    SELECT *, if(start_time::TIME > '00:00', start_time, end_of_day(start_time)) AS known_at
    FROM visits WHERE NOT coalesce({withheld_visits}, false)
) AS visits
JOIN cut_examples USING (patient_id)
WHERE in_view(start_time, start, cutoff) AND in_view(known_at, NULL, cutoff)
GROUP BY visit_id, patient, known_at, start_time, visits.end_time, kind;

CREATE OR REPLACE TEMP VIEW allowed_notes AS
FROM numbered_notes() WHERE NOT coalesce({withheld_notes}, false);

-- Whole patients are taken together in parts, which are sorted one at a time.
CREATE OR REPLACE TEMP TABLE seen_notes AS
SELECT
    stored_row, patient, time, known_at, category,
    (rank() OVER (ORDER BY patient) - 1) // {notes_per_part} AS part
FROM allowed_notes JOIN windows USING (patient_id)
WHERE in_view(known_at, start, cutoff);

CREATE OR REPLACE TEMP VIEW cut_codes AS
SELECT system, code, common_description AS description, loinc, ingredients, parents
FROM codes FULL JOIN ({meanings}) USING (system, code);
