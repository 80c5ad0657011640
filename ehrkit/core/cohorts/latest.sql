WITH known AS (
    SELECT patient_id, known_at FROM events
    UNION ALL SELECT patient_id, known_at FROM notes
    UNION ALL SELECT patient_id, start_time FROM visits
    UNION ALL SELECT patient_id, end_time FROM visits
), latest AS (
    SELECT patient_id, coalesce({at}, max(known_at)) AS cutoff, max(known_at) AS last_known
    FROM known
    WHERE known_at <= coalesce({at}, 'infinity')
    GROUP BY patient_id
)
-- An undated death may lie before any time that we are asked about.
SELECT *, coalesce(died_by <= coalesce({at}, 'infinity'), death_undated, false) AS dead
FROM latest JOIN ({lives}) USING (patient_id)
