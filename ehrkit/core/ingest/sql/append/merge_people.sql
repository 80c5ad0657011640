CREATE TEMP TABLE changed_patients AS FROM temp.patients EXCEPT FROM stored_patients;
DELETE FROM store.main.patients WHERE patient_id IN (SELECT patient_id FROM changed_patients);
INSERT INTO store.main.patients FROM changed_patients ORDER BY patient_id;

-- A stored visit keeps its number.
CREATE TEMP TABLE visit_numbers AS
SELECT
    visit_keys.visit_id AS staged,
    coalesce(
        stored_keys.visit_id,
        (SELECT coalesce(max(visit_id), 0) FROM store.main.visits)
            + row_number() OVER (PARTITION BY stored_keys.visit_id ORDER BY visit_keys.visit_id)
    ) AS stored
FROM visit_keys LEFT JOIN stored_keys USING (patient_id, key);

CREATE TEMP TABLE changed_visits AS
SELECT visit.* REPLACE (own.stored AS visit_id, parent.stored AS parent_id)
FROM temp.visits AS visit
JOIN visit_numbers AS own ON own.staged = visit.visit_id
LEFT JOIN visit_numbers AS parent ON parent.staged = visit.parent_id
EXCEPT FROM stored_visits;
DELETE FROM store.main.visits WHERE visit_id IN (SELECT visit_id FROM changed_visits);
INSERT INTO store.main.visits FROM changed_visits ORDER BY visit_id;

-- Stays that are new, have ended, or end at another time than was said, with the visits that lie in them.
CREATE TEMP TABLE moved_stays AS
SELECT
    stay.patient_id, stay.start_time, stay.until, stay.billed_at, stay.closed_at,
    old.end_time AS old_end,
    list(part_number.stored) AS parts
FROM changed_visits AS changed
JOIN visit_numbers AS number ON number.stored = changed.visit_id
JOIN visit_keys AS stay ON stay.visit_id = number.staged
LEFT JOIN stored_visits AS old ON old.visit_id = changed.visit_id
JOIN visit_keys AS part ON part.patient_id = stay.patient_id
    AND (part.visit_id = stay.visit_id OR stay.is_stay AND part.start_time BETWEEN stay.start_time AND stay.until)
JOIN visit_numbers AS part_number ON part_number.staged = part.visit_id
WHERE coalesce(changed.end_time <> old.end_time, changed.end_time IS NOT NULL OR old.visit_id IS NULL)
    AND changed.patient_id IN (SELECT patient_id FROM stored_patients)
GROUP BY ALL
