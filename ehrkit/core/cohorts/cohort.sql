CREATE TEMP TABLE cohort AS
SELECT
    patients.source_id,
    -- patient_id means nothing outside its store, so the order comes from source_id.
    row_number() OVER (ORDER BY censored, patients.source_id, candidates.cutoff, candidates.start) - 1
        AS example_id,
    patient_id,
    candidates.cutoff,
    candidates.start,
    if(censored, NULL, candidates.label) AS label,
    followed_days,
    candidates.groups,
    candidates.split,
    patients.sex,
    CASE WHEN patients.birth_date IS NOT NULL AND candidates.cutoff IS NOT NULL
        THEN least(90, date_diff(
            'day', birth_as_shown(patients.patient_id, patients.birth_date, candidates.cutoff), candidates.cutoff
        ) / 365.25)
    END AS age
    {extra_columns}
FROM candidates JOIN patients USING (patient_id)
