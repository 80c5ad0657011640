-- The values that differ enough from an earlier one. A change is known once both values are.
WITH measured AS (
    SELECT *, {baseline} AS baseline FROM {rows} WHERE value IS NOT NULL AND happened IS NOT NULL
), changed AS (
    FROM (
        SELECT
            *,
            {extreme}(baseline) OVER before AS earlier,
            max(known_at) OVER before > known_at AS may_wait
        FROM measured
        WINDOW before AS (
            PARTITION BY patient_id, stay_began(patient_id, happened) ORDER BY happened
            RANGE BETWEEN {within} PRECEDING AND INTERVAL 1 MICROSECOND PRECEDING
        )
    )
    WHERE {changed}
), waits AS (
    -- Seldom is an earlier value reported after a later one, so only those are compared in pairs.
    SELECT event_id, min(earlier_known) AS both_known
    FROM (SELECT event_id, patient_id, happened, value FROM changed WHERE may_wait)
    JOIN (
        SELECT patient_id, happened AS earlier_time, known_at AS earlier_known, baseline AS earlier
        FROM measured
    ) USING (patient_id)
    WHERE earlier_time >= happened - {within} AND earlier_time < happened AND {changed}
        AND in_same_stay(patient_id, earlier_time, happened)
    GROUP BY event_id
)
SELECT changed.* EXCLUDE (baseline, earlier, may_wait) REPLACE (greatest(known_at, both_known) AS known_at)
FROM changed LEFT JOIN waits USING (event_id)
