-- Every resource as it will be stored, or with the rule that leaves it out. This is written once,
-- because the joins behind it would otherwise be made again for each resource type.
COPY (
    SELECT type, file, place, patient, unfit, sex, birth_date, deceased, death_time, attributes FROM patient_rows
    UNION ALL BY NAME
    SELECT 'Patient.identifier' AS type, * FROM patient_identifiers
    UNION ALL BY NAME
    SELECT
        type, file, place, patient, visit, time, end_time, visit_class, codes, kind_by_class, kind_by_type,
        admitted, destination, key, id,
        coalesce(unfit, if(type = 'Encounter', NULL, 'read through the records that refer to it')) AS unfit
    FROM resources WHERE type IN ('Encounter', 'Medication', 'Binary')
    UNION ALL BY NAME
    SELECT
        type, file, place, patient, unfit, visit, time, known_at, billed, system, code, name,
        alt_system, alt_code, alt_name, value, unit, result
    FROM event_rows
    UNION ALL BY NAME
    FROM component_rows
    UNION ALL BY NAME
    SELECT type, file, place, patient, unfit, visit, time, known_at, id, category, text FROM note_rows
) TO {path} (ROW_GROUP_SIZE_BYTES '16MB');
