-- An export of changes refers to patients and encounters that only the store has.
INSERT INTO links
SELECT number, link.type, link.address
FROM read_links ANTI JOIN links USING (number)
WHERE number IS NOT NULL AND (
    link.type = 'Patient' AND link.address IN (FROM known_patient_ids)
    OR link.type = 'Encounter' AND link.address IN (FROM known_visit_ids)
);
