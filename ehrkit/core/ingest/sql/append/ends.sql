-- How far each kind of record supports follow-up: as far past its last row as it did before.
-- Diagnoses and drugs always count. Another kind that had stopped before the source ended does not.
WITH records AS (
    SELECT kind, known_at FROM store.main.events SEMI JOIN stored_patients USING (patient_id)
    UNION ALL SELECT 'note', known_at FROM store.main.notes SEMI JOIN stored_patients USING (patient_id)
    UNION ALL SELECT 'visit', start_time FROM temp.visits
    UNION ALL SELECT kind, known_at FROM new_events WHERE NOT is_correction AND known_at > {old_end}
    UNION ALL SELECT 'note', known_at FROM new_notes WHERE NOT is_correction AND known_at > {old_end}
), lasts AS (
    SELECT kind, max(known_at) FILTER (known_at <= {old_end}) AS before, max(known_at) AS latest
    FROM records WHERE kind <> 'other' AND known_at <= {end}::TIMESTAMP + INTERVAL 30 DAY
    GROUP BY kind
)
SELECT kind, latest + ({old_end}::TIMESTAMP - before) + to_days(if(latest > before, 7, 0))
FROM lasts
WHERE before > {old_end}::TIMESTAMP - INTERVAL 90 DAY OR kind IN ('diagnosis', 'medication') AND before IS NOT NULL
ORDER BY kind
