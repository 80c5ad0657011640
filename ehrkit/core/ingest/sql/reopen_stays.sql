-- Extracts give patients who are still in hospital the day of the extract, or one such as
-- 2099-12-31, as their discharge. They would count as survivors. The sign is a pile of discharges
-- on the last day, or a stay that has begun and ends years from now.
UPDATE staged_visits SET end_time = NULL
WHERE kind IN ('inpatient', 'icu') AND NOT coalesce(died, false)
    AND patient_id NOT IN (
        SELECT patient_id FROM patient_keys JOIN staged_patients ON source_id = key
        WHERE death_time IS NOT NULL
    )
    AND (
        start_time < now()::TIMESTAMP AND end_time > now()::TIMESTAMP + INTERVAL 2 YEAR
        OR end_time::DATE = (
            SELECT max(day) FROM (
                SELECT end_time::DATE AS day, count(*) AS discharges FROM staged_visits
                WHERE kind = 'inpatient' AND end_time IS NOT NULL
                GROUP BY day ORDER BY day DESC LIMIT 29
            )
            HAVING count(*) = 29 AND arg_max(discharges, day) >= greatest(10, 3 * median(discharges))
        )
    )
