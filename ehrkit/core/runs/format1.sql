-- What made two patients the same in run format 1, before it was salted and hashed.
WITH chosen AS (
    SELECT patient_id, source_id, sex, year(birth_date) AS birth_year
    FROM patients SEMI JOIN candidates USING (patient_id)
), anonymous AS (
    SELECT patient_id FROM chosen WHERE sex IS NULL AND birth_year IS NULL
), by_notes AS (
    SELECT patient_id, bit_xor(DISTINCT md5_number(regexp_replace(text, '\s+', '', 'g'))) AS content
    FROM notes SEMI JOIN anonymous USING (patient_id) GROUP BY 1
), by_events AS (
    -- An id alone would match strangers: many hospitals number their patients from 1.
    SELECT patient_id, bit_xor(DISTINCT md5_number(concat_ws('|', time, code))) AS content
    FROM events SEMI JOIN anonymous USING (patient_id) GROUP BY 1
)
SELECT
    patient_id,
    coalesce(
        by_notes.content::VARCHAR,
        concat_ws('|', source_id, sex, birth_year, by_events.content)
    ) AS identity
FROM chosen LEFT JOIN by_notes USING (patient_id) LEFT JOIN by_events USING (patient_id)
