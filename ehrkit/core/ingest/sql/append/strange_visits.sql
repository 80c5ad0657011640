-- The known visits that the files put wholly at another time, and all the known visits in the files.
SELECT
    'other visits',
    count(*) FILTER (
        new.start_time > coalesce(old.end_time, old.start_time) + INTERVAL 2 DAY
            OR old.start_time > coalesce(new.end_time, new.start_time) + INTERVAL 2 DAY
    ),
    count(*)
FROM staged_visits AS new
JOIN store.main.visits AS old USING (patient_id, source_id)
WHERE (new.parent_key IS NULL) = (old.parent_id IS NULL)
