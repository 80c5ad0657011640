CREATE TEMP TABLE changed_codes AS FROM checked_codes WHERE is_changed;

CREATE TEMP TABLE recoded_events AS
SELECT events.rowid AS place, events.* REPLACE (new_kind AS kind, new_system AS system, new_code AS code)
FROM events
JOIN changed_codes USING (kind, system, code)
SEMI JOIN patient_keys USING (patient_id)
WHERE has_result = (value IS NOT NULL OR result IS NOT NULL);

DELETE FROM events WHERE rowid IN (SELECT place FROM recoded_events);
INSERT INTO events SELECT * EXCLUDE (place) FROM recoded_events;
DROP TABLE recoded_events;

INSERT INTO staged_codes
SELECT new_system, new_code, description, common_description
FROM staged_codes JOIN changed_codes USING (system, code)
WHERE codes_in_cell = 1;
