INSERT INTO store.main.events SELECT * EXCLUDE (is_correction) FROM new_events;
INSERT INTO store.main.notes SELECT * EXCLUDE (is_correction) FROM new_notes;

CREATE TEMP TABLE new_labels AS FROM temp.labels EXCEPT FROM store.main.labels;
CREATE TEMP TABLE relabelled AS SELECT DISTINCT (patient_id, label_set, name, time) AS slot FROM new_labels;
DELETE FROM store.main.labels AS old USING relabelled
WHERE slot[1] = patient_id AND slot IS NOT DISTINCT FROM (patient_id, label_set, name, time);
INSERT INTO store.main.labels FROM temp.labels SEMI JOIN relabelled
    ON slot[1] = patient_id AND slot IS NOT DISTINCT FROM (patient_id, label_set, name, time);

CREATE TEMP TABLE new_periods AS FROM temp.periods EXCEPT FROM stored_periods;
DELETE FROM store.main.periods WHERE patient_id IN (SELECT patient_id FROM new_periods);
INSERT INTO store.main.periods FROM temp.periods SEMI JOIN new_periods USING (patient_id);

CREATE TEMP TABLE new_identifiers AS FROM temp.identifiers EXCEPT FROM store.main.identifiers;
INSERT INTO store.main.identifiers FROM new_identifiers;

CREATE TEMP TABLE new_entries AS FROM temp.cohort_entries EXCEPT FROM store.main.cohort_entries;
DELETE FROM store.main.cohort_entries
WHERE (patient_id, cohort, start_time) IN (SELECT (patient_id, cohort, start_time) FROM new_entries);
INSERT INTO store.main.cohort_entries FROM new_entries;

-- A code keeps the description that it has.
CREATE TEMP TABLE new_codes AS
FROM (FROM temp.codes WHERE source = {source} AND description IS NOT NULL)
ANTI JOIN (FROM store.main.codes WHERE description IS NOT NULL) USING (source, system, code);
DELETE FROM store.main.codes WHERE (source, system, code) IN (SELECT (source, system, code) FROM new_codes);
INSERT INTO store.main.codes FROM new_codes;

CREATE TEMP TABLE new_rejects AS FROM temp.rejects EXCEPT FROM store.main.rejects;
INSERT INTO store.main.rejects FROM new_rejects;

CREATE TEMP TABLE appended AS
SELECT 'patients', count(*) FROM changed_patients ANTI JOIN stored_patients USING (patient_id)
UNION ALL SELECT 'visits', count(*) FROM changed_visits ANTI JOIN stored_visits USING (visit_id)
UNION ALL SELECT 'events', count(*) FROM new_events
UNION ALL SELECT 'notes', count(*) FROM new_notes
UNION ALL SELECT 'labels', count(*) FROM new_labels
UNION ALL SELECT 'periods', count(*) FROM new_periods
UNION ALL SELECT 'identifiers', count(*) FROM new_identifiers
UNION ALL SELECT 'cohort_entries', count(*) FROM new_entries
UNION ALL SELECT 'codes', count(*) FROM new_codes
UNION ALL SELECT 'rejects', count(*) FROM new_rejects
UNION ALL SELECT 'updated patients', count(*) FROM changed_patients SEMI JOIN stored_patients USING (patient_id)
UNION ALL SELECT 'updated visits', count(*) FROM changed_visits SEMI JOIN stored_visits USING (visit_id)
UNION ALL SELECT 'corrections', count_if(is_correction)::BIGINT
FROM (SELECT is_correction FROM new_events UNION ALL SELECT is_correction FROM new_notes)
