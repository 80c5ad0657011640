CREATE OR REPLACE TEMP TABLE _moments AS
WITH timed AS (
    -- Visits that give the same cutoff give one prediction: that of the soundest and longest.
    SELECT *, {cutoff} AS cutoff FROM ({rows})
    QUALIFY 1 = row_number() OVER (
        PARTITION BY patient_id, cutoff
        ORDER BY visit_end < visit_start IS true, visit_id IS NULL, died_in_visit DESC,
            visit_end DESC NULLS FIRST, visit_start, source_id, anchor
    )
)
SELECT
    row_number() OVER () AS moment_id,
    anchor_id, patient_id, anchor, cutoff, cutoff - {history} AS start, present,
    visit_id, visit_start, visit_end, root_start, reach, kind IN ('inpatient', 'icu') AS in_stay,
    coalesce(died_in_visit, false) AS died_in_visit, survival_unknown,
    sex, lives.birth_date, death_undated,
    least(died_from, if(died_in_visit, visit_end, NULL)) AS died_from,
    least(died_by, if(died_in_visit, visit_end, NULL)) AS died_by
FROM (FROM timed {chosen})
JOIN lives USING (patient_id)
JOIN (SELECT patient_id, sex FROM patients) USING (patient_id)
