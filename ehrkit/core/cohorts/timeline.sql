CREATE OR REPLACE TEMP VIEW lives AS {lives};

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
