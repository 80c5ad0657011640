-- Cutoffs and values stand in one list, in which each cutoff looks ahead to the end of its window.
WITH listed AS (
    SELECT
        moment_id, patient_id, {window_end} AS window_end, epoch_us(cutoff) AS moment,
        greatest(epoch_us(window_end) - moment, 1) AS length
    FROM _asked
    UNION ALL BY NAME
    SELECT patient_id, epoch_us({time}) AS moment, 1 AS length, value
    FROM {events} WHERE value IS NOT NULL AND moment IS NOT NULL
)
SELECT moment_id, window_end, {taken} FILTER (value IS NOT NULL) OVER (
    PARTITION BY patient_id ORDER BY moment RANGE BETWEEN 1 FOLLOWING AND length FOLLOWING
) AS label
FROM listed
QUALIFY moment_id IS NOT NULL
