WITH happenings AS (
    SELECT patient_id, time FROM entries
    UNION ALL SELECT patient_id, start_time FROM visits
    UNION ALL SELECT patient_id, end_time FROM visits
), last_records AS (
    SELECT patient_id, max(time) AS last_record
    FROM happenings
    SEMI JOIN primary_diagnoses USING (patient_id)
    JOIN lives USING (patient_id)
    WHERE time <= least(end_of_day(died_by), end_of_day(observed_until), {data_until}, time)
    GROUP BY patient_id
), anchored AS (
    SELECT *, coalesce(onset, last_record) AS window_end
    FROM lives
    LEFT JOIN last_records USING (patient_id)
    LEFT JOIN onsets USING (patient_id)
), diagnosed AS (
    SELECT
        patient_id,
        min(time) AS diagnosed,
        list(name ORDER BY name) FILTER (time < window_end) AS groups
    FROM primary_diagnoses JOIN anchored USING (patient_id)
    GROUP BY patient_id
), filled AS (
    SELECT patient_id, {windows_have_data} AS has_data
    -- The paper asks for a code, a drug or a topic. A lab result alone is none of them.
    FROM (
        SELECT patient_id, known_at FROM events
        WHERE kind IN ('diagnosis', 'procedure', 'medication')
        UNION ALL SELECT patient_id, known_at FROM notes
    )
    JOIN diagnosed USING (patient_id) JOIN anchored USING (patient_id)
    WHERE known_at >= diagnosed
    GROUP BY patient_id
)
SELECT
    *,
    window_end - {window} AS cutoff,
    greatest(diagnosed, cutoff - {history}) AS start,
    onset IS NOT NULL AS label
FROM diagnosed JOIN anchored USING (patient_id) LEFT JOIN filled USING (patient_id)
