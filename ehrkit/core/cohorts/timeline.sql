CREATE OR REPLACE TEMP MACRO is_bare_date(moment) AS
    moment = moment::DATE OR moment = end_of_day(moment);

-- A death that is known only by its date happened between died_from and died_by.
CREATE OR REPLACE TEMP VIEW lives AS
WITH deaths AS (
    SELECT patients.*, coalesce(death_time, fatal.end_time) AS death
    FROM patients
    LEFT JOIN (
        SELECT patient_id, min(end_time) AS end_time FROM visits WHERE died GROUP BY patient_id
    ) AS fatal USING (patient_id)
)
SELECT
    patient_id,
    birth_date,
    if(is_bare_date(death), death::DATE::TIMESTAMP, death) AS died_from,
    if(is_bare_date(death), end_of_day(death), death) AS died_by,
    deceased AND death IS NULL AS death_undated,
    observed_until,
    coalesce(vital_status_until, observed_until) AS vital_status_until
FROM deaths;

-- Hospital stays. A ward stay inside an admission is part of that admission.
CREATE OR REPLACE TEMP VIEW stays AS
SELECT
    lives.*,
    stay.source_id AS stay,
    stay.start_time AS admitted,
    coalesce(stay.end_time, if(stay.died, died_by, NULL)) AS discharged,
    -- The stay's own flag decides: registry death dates are sometimes off by days.
    coalesce(stay.died, died_from <= stay.end_time, false) AS died_in_stay,
    stay.died IS NULL AND death_undated AS survival_unknown
FROM visits AS stay
JOIN lives USING (patient_id)
ANTI JOIN (FROM visits WHERE kind = 'inpatient') AS parent ON stay.parent_id = parent.visit_id
WHERE stay.kind = 'inpatient';

-- A second account opened for a death, as for an organ donor, is no admission.
CREATE OR REPLACE TEMP MACRO is_sound(admitted, discharged, died_by) AS
    coalesce(admitted <= discharged, true) AND coalesce(admitted <= died_by, true);

CREATE OR REPLACE TEMP VIEW first_stays AS
SELECT
    *,
    count(*) FILTER (is_sound(admitted, discharged, died_by))
        OVER (PARTITION BY patient_id) AS admissions
FROM stays
QUALIFY 1 = row_number() OVER (
    PARTITION BY patient_id
    ORDER BY coalesce(admitted, discharged), discharged DESC, died_in_stay DESC, stay
);

-- What a model can read about a patient.
CREATE OR REPLACE TEMP VIEW entries AS
SELECT patient_id, time, known_at FROM events
UNION ALL
SELECT patient_id, time, known_at FROM notes;
