-- Every row, in the order in which it is written, with its file. To other tools a row without a
-- time is static, and so visible at every cutoff: undated rows therefore stay out of data/.
SELECT if(time IS NULL AND static IS NULL, {undated}, shard) AS file, {columns}
FROM timeline
JOIN (
    SELECT patient_id, subject_id, concat_ws('/', 'data', coalesce(split, 'unassigned'),
        (row_number() OVER (PARTITION BY split ORDER BY subject_id) - 1) // {size}) AS shard
    FROM subjects LEFT JOIN splits USING (subject_id)
) USING (patient_id)
ORDER BY file, subject_id, time NULLS FIRST, code, event_time, exact_value, comparator, visit_id, source_id
