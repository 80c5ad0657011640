-- Periods of enrolment that overlap or touch are one span, in whole days.
WITH enrolment AS (
    SELECT
        patient_id,
        coalesce(start_time::DATE, '0001-01-01') AS first_day,
        coalesce(end_time::DATE, '9999-01-01') AS last_day
    FROM periods
    WHERE kind = 'enrolment' AND first_day <= last_day
), marked AS (
    SELECT *, first_day > max(last_day) OVER earlier + 1 IS NOT false AS opens_span
    FROM enrolment
    WINDOW earlier AS (
        PARTITION BY patient_id ORDER BY first_day, last_day
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
)
SELECT patient_id, min(first_day) AS first_day, max(last_day) AS last_day
FROM (
    SELECT *, sum(opens_span::INTEGER) OVER (PARTITION BY patient_id ORDER BY first_day) AS span
    FROM marked
)
GROUP BY patient_id, span
