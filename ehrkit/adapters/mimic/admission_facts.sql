-- What the admissions say about each patient.
CREATE TEMP TABLE admission_facts AS
SELECT
    subject,
    min(times[1]) AS first_admitted,
    max(greatest(times[2], times[3])) AS last_left,
    -- A donor's account repeats the death, sometimes with the later time of the donation.
    coalesce(min(times[4]) FILTER (NOT is_donor_account), min(times[4])) AS died_at,
    first(attributes ORDER BY times[1], admission) AS attributes
FROM (
    SELECT
        tidy_id(subject_id::VARCHAR) AS subject,
        hadm_id AS admission,
        -- As a list, so that the reading of a time is planned once.
        [{time} FOR written IN [admittime::VARCHAR, dischtime::VARCHAR, {edouttime}::VARCHAR, deathtime::VARCHAR]]
            AS times,
        {is_donor_account} AS is_donor_account,
        MAP {{
            'ethnicity': tidy({ethnicity}),
            'insurance': tidy({insurance}),
            'language': tidy({language}),
            'marital_status': tidy({marital_status})
        }} AS attributes
    FROM mimic_admissions AS input
)
GROUP BY subject
