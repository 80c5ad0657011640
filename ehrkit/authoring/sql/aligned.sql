-- Moves each patient's dates so that one moment falls in, just before or after a visit of theirs.
CREATE TEMP TABLE shifts AS
SELECT
    patient_id,
    to_days(
        date_diff('day', arg_min(start_time, hash(source_id)), {at})
        - [-1, 0, 1, 2, 4, 9, 40][patient_id % 7 + 1]
    ) AS shift
FROM visits
WHERE start_time IS NOT NULL
GROUP BY patient_id;

UPDATE patients
SET birth_date = birth_date + shift,
    death_time = death_time + shift,
    observed_until = observed_until + shift,
    vital_status_until = vital_status_until + shift
FROM shifts WHERE shifts.patient_id = patients.patient_id;

UPDATE visits SET start_time = start_time + shift, end_time = end_time + shift
FROM shifts WHERE shifts.patient_id = visits.patient_id;

UPDATE events SET time = time + shift, known_at = known_at + shift
FROM shifts WHERE shifts.patient_id = events.patient_id;

UPDATE notes SET time = time + shift, known_at = known_at + shift
FROM shifts WHERE shifts.patient_id = notes.patient_id;

UPDATE periods SET start_time = start_time + shift, end_time = end_time + shift
FROM shifts WHERE shifts.patient_id = periods.patient_id;

UPDATE labels SET time = time + shift FROM shifts WHERE shifts.patient_id = labels.patient_id;

UPDATE sources SET date_shifted = true, data_until = NULL;
