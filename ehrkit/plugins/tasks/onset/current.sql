WITH timed AS (
    SELECT *, greatest(cutoff - {history}, diagnosed) AS start
    FROM ({latest}) LEFT JOIN ({diagnosed}) USING (patient_id)
), known AS (
    SELECT patient_id, known_at FROM entries
    UNION ALL SELECT patient_id, unnest([start_time, end_time]) FROM visits
), seen AS (
    SELECT DISTINCT patient_id, true AS has_data
    FROM known JOIN timed USING (patient_id)
    WHERE known_at BETWEEN start AND cutoff
)
FROM timed LEFT JOIN seen USING (patient_id) LEFT JOIN onsets USING (patient_id)
