-- Intensive care that names no stay belongs to the one in which it starts. So does the time in
-- the emergency department, which MIMIC_IV_MEDS takes from the record of the admission it led to.
UPDATE paired_visits SET parent = stay_key
FROM (
    SELECT unit.subject, unit.key, arg_max(stay.key, stay.start_time) AS stay_key
    FROM paired_visits AS unit JOIN paired_visits AS stay ON stay.subject = unit.subject
    WHERE stay.kind = 'inpatient' AND unit.parent IS NULL
        AND (unit.kind = 'icu' OR unit.code = 'ED_REGISTRATION')
        AND unit.start_time <= coalesce(stay.end_time, 'infinity')
        AND stay.start_time <= if(unit.kind = 'icu', unit.start_time, unit.end_time + INTERVAL 6 HOUR)
    GROUP BY ALL
) AS found
WHERE found.subject = paired_visits.subject AND found.key = paired_visits.key;
