-- A date of last contact is a period that merely spans the records: who stays well has an early one.
UPDATE patients
SET observed_until = NULL, vital_status_until = nullif(vital_status_until, observed_until)
WHERE source = {source} AND observed_until IS NOT NULL AND (
    WITH endings AS (
        SELECT patient_id, observed_until::DATE AS day FROM patients
        WHERE source = {source} AND observed_until < coalesce(death_time::DATE, 'infinity')
        QUALIFY day < max(day) OVER ()
    ), latest AS (
        SELECT patient_id, max(time)::DATE AS last_day FROM (
            SELECT patient_id, unnest([start_time, end_time]) AS time FROM visit_keys
            UNION ALL SELECT patient_id, time FROM events
            UNION ALL SELECT patient_id, time FROM notes
        ) JOIN endings USING (patient_id)
        WHERE time::DATE <= day + 1
        GROUP BY patient_id
    )
    SELECT count(*) >= 20 AND count_if(last_day >= day - 1) > count(*) / 2
    FROM endings LEFT JOIN latest USING (patient_id)
)
