-- Every patient of the source is staged. What the new files leave empty keeps its stored value.
CREATE TEMP TABLE stored_patients AS FROM store.main.patients WHERE source = {source};

CREATE OR REPLACE TEMP TABLE staged_patients AS
SELECT
    source_id,
    coalesce(new.sex, old.sex) AS sex,
    coalesce(new.birth_date, old.birth_date) AS birth_date,
    coalesce(new.deceased OR old.deceased, new.deceased, old.deceased) AS deceased,
    coalesce(new.death_time, old.death_time) AS death_time,
    coalesce(new.observed_until, old.observed_until) AS observed_until,
    coalesce(new.vital_status_until, nullif(old.vital_status_until, old.observed_until))
        AS vital_status_until,
    if(
        new.attributes IS NULL OR old.attributes IS NULL,
        coalesce(new.attributes, old.attributes),
        map_concat(old.attributes, new.attributes)
    ) AS attributes
FROM (
    -- A death that only repeats a visit's is worked out again, since the visit may be corrected.
    SELECT patient.* REPLACE (
        if(by_visit, (SELECT nullif(min(deceased), true) FROM stored_patients), deceased) AS deceased,
        if(by_visit, NULL, death_time) AS death_time
    )
    FROM (
        SELECT *, fatal.patient_id IS NOT NULL AND death_time IS NOT DISTINCT FROM fatal_end AS by_visit
        FROM stored_patients LEFT JOIN (
            SELECT patient_id, max(end_time) AS fatal_end FROM store.main.visits WHERE died GROUP BY ALL
        ) AS fatal USING (patient_id)
    ) AS patient
) AS old FULL JOIN staged_patients AS new USING (source_id)
