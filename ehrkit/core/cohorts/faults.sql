-- The examples whose patient has a record of each kind.
WITH spans AS (
    SELECT
        patient_id, min(time) AS earliest, max(time) AS latest, count(*) > count(known_at) AS undated
    FROM (
        SELECT patient_id, time, known_at FROM events
        UNION ALL SELECT patient_id, time, known_at FROM notes
    )
    GROUP BY patient_id
)
SELECT
    count(*) FILTER (earliest < birth_date),
    count(*) FILTER (latest > end_of_day(death_time)),
    count(*) FILTER (undated)
FROM (SELECT patient_id FROM candidates) JOIN patients USING (patient_id) JOIN spans USING (patient_id)
