-- Intensive care that names no stay belongs to the one in which it starts.
UPDATE paired_visits SET parent = stay_key
FROM (
    SELECT unit.subject, unit.key, arg_max(stay.key, stay.start_time) AS stay_key
    FROM paired_visits AS unit JOIN paired_visits AS stay ON stay.subject = unit.subject
        AND stay.kind = 'inpatient' AND unit.start_time BETWEEN stay.start_time AND coalesce(stay.end_time, 'infinity')
    WHERE unit.kind = 'icu' AND unit.parent IS NULL
    GROUP BY ALL
) AS found
WHERE found.subject = paired_visits.subject AND found.key = paired_visits.key;
