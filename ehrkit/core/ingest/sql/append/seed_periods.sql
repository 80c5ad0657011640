-- A new period replaces the stored one with the same start, and the patient's follow-up is worked out again.
CREATE TEMP TABLE stored_periods AS FROM store.main.periods SEMI JOIN stored_patients USING (patient_id);

UPDATE staged_patients SET observed_until = NULL
FROM (
    SELECT key, max(end_time) AS enrolled_until
    FROM stored_periods JOIN patient_keys USING (patient_id) SEMI JOIN staged_periods USING (patient_id)
    GROUP BY key
)
WHERE key = source_id AND observed_until = enrolled_until;

INSERT INTO staged_periods
FROM stored_periods AS old
SEMI JOIN staged_periods USING (patient_id)
ANTI JOIN staged_periods AS new
    ON new.patient_id = old.patient_id AND new.start_time IS NOT DISTINCT FROM old.start_time;

SELECT coalesce(
    (SELECT mode(kind) FROM stored_periods),
    (SELECT 'enrolment' FROM stored_patients WHERE observed_until IS NOT NULL LIMIT 1)
)
