-- Every visit of the source is staged, so that new rows can name it and wait for its end.
CREATE TEMP TABLE stored_visits AS FROM store.main.visits SEMI JOIN stored_patients USING (patient_id);

-- The key by which each stored visit goes. A stay and one of its parts may have the same id.
CREATE TEMP TABLE stored_keys AS
WITH pairs AS (
    SELECT
        old.visit_id, old.patient_id, new.key,
        (old.source_id = new.source_id, old.start_time IS NOT DISTINCT FROM new.start_time,
            (old.parent_id IS NULL) = (new.parent_key IS NULL)) AS likeness
    FROM stored_visits AS old JOIN staged_visits AS new USING (patient_id)
    WHERE old.source_id = new.source_id
        -- A visit without an id has its content for one, which changes when it ends or is corrected.
        OR old.source_id ^@ 'visit ' AND new.source_id ^@ 'visit ' AND old.kind = new.kind AND (
            old.start_time IS NOT DISTINCT FROM new.start_time
            OR old.end_time = new.end_time AND old.kind IN ('inpatient', 'icu')
                AND greatest(old.start_time, new.start_time)::DATE < new.end_time::DATE
        )
    QUALIFY row_number() OVER (PARTITION BY old.visit_id ORDER BY likeness DESC, new.key) = 1
        AND row_number() OVER (PARTITION BY old.patient_id, new.key ORDER BY likeness DESC, old.visit_id) = 1
)
SELECT old.visit_id, old.patient_id, coalesce(pairs.key, if(
    taken.key IS NULL AND old.source_id IS NOT NULL AND 1 = row_number() OVER (
        PARTITION BY old.patient_id, old.source_id ORDER BY old.parent_id NULLS FIRST, old.visit_id
    ),
    old.source_id, 'stored visit ' || old.visit_id
)) AS key
FROM stored_visits AS old
LEFT JOIN pairs USING (visit_id)
LEFT JOIN staged_visits AS taken ON taken.patient_id = old.patient_id AND taken.key = old.source_id;

CREATE TEMP TABLE repeated_visits AS SELECT visit_id FROM stored_keys SEMI JOIN staged_visits USING (patient_id, key);

CREATE OR REPLACE TEMP TABLE staged_visits AS
SELECT
    patient_id,
    key,
    coalesce(new.source_id, old.source_id) AS source_id,
    coalesce(new.parent_key, old.parent_key) AS parent_key,
    coalesce(new.start_time, old.start_time) AS start_time,
    coalesce(new.end_time, old.end_time) AS end_time,
    coalesce(nullif(new.kind, 'other'), old.kind, 'other') AS kind,
    coalesce(new.died, old.died) AS died
FROM (
    SELECT visit.*, own.key, parent.key AS parent_key
    FROM stored_visits AS visit
    JOIN stored_keys AS own USING (visit_id)
    LEFT JOIN stored_keys AS parent ON parent.visit_id = visit.parent_id
) AS old
FULL JOIN staged_visits AS new USING (patient_id, key)
