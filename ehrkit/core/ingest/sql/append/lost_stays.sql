-- Patients whose stay without an id seems to have moved. The files repeat most stays of its time,
-- but not this one, and give the patient another that began before the latest stored stay.
WITH stays AS (
    SELECT patient_id, start_time, visit_id IN (SELECT visit_id FROM repeated_visits) AS is_repeated
    FROM stored_visits WHERE source_id ^@ 'visit ' AND kind = 'inpatient'
), covered AS (
    FROM stays
    QUALIFY start_time BETWEEN min(start_time) FILTER (is_repeated) OVER ()
        AND max(start_time) FILTER (is_repeated) OVER ()
), earlier AS (
    SELECT patient_id FROM staged_visits ANTI JOIN stored_keys USING (patient_id, key)
    WHERE source_id ^@ 'visit ' AND kind = 'inpatient' AND start_time <= (SELECT max(start_time) FROM stays)
)
SELECT count(DISTINCT patient_id) FROM covered SEMI JOIN earlier USING (patient_id)
WHERE NOT is_repeated AND (SELECT avg(is_repeated::INTEGER) FROM covered) > 0.5
