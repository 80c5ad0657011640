-- The spans in which each patient was observed: those of enrolment, or else that of their records.
WITH enrolled AS ({enrolment}), recorded AS (
    SELECT patient_id, min(known_at) AS first_known, max(known_at) AS last_known
    FROM (
        SELECT patient_id, known_at FROM entries
        UNION ALL SELECT patient_id, unnest([start_time, end_time]) FROM visits
    )
    GROUP BY patient_id
), stated AS (
    SELECT patient_id, min(start_time) AS start_time, max(end_time) AS end_time
    FROM periods WHERE kind = 'records' GROUP BY patient_id
)
SELECT
    patient_id,
    first_day IS NOT NULL AS is_enrolment,
    -- Enrolment whose start is unknown is shown by the first record.
    coalesce(nullif(first_day, '0001-01-01'), start_time, first_known)::TIMESTAMP AS since,
    least(
        coalesce(end_of_day(last_day), observed_until, end_time, last_known), {data_until}
    ) AS until
FROM patients
LEFT JOIN enrolled USING (patient_id)
LEFT JOIN stated USING (patient_id)
LEFT JOIN recorded USING (patient_id)
