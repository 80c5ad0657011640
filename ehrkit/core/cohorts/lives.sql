-- A death that is known only by its date happened between died_from and died_by.
WITH deaths AS (
    SELECT
        patients.*,
        coalesce(death_time, fatal.end_time) AS death,
        death = death::DATE OR death = end_of_day(death) AS is_bare_date
    FROM patients
    LEFT JOIN (
        SELECT patient_id, min(end_time) AS end_time FROM visits WHERE died GROUP BY patient_id
    ) AS fatal USING (patient_id)
)
SELECT
    patient_id,
    birth_date,
    if(is_bare_date, death::DATE::TIMESTAMP, death) AS died_from,
    if(is_bare_date, end_of_day(death), death) AS died_by,
    deceased AND death IS NULL AS death_undated,
    observed_until,
    coalesce(vital_status_until, observed_until) AS vital_status_until
FROM deaths
