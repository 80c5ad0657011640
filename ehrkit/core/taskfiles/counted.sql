-- One pass in order of time adds each span where it opens, and takes it away where it has closed.
WITH spans AS (
    SELECT
        *,
        greatest(({since})::TIMESTAMP, stay_began(patient_id, time)) AS since,
        least(({until})::TIMESTAMP, stay_ended(patient_id, time)) AS until
    FROM ({events})
), days AS (
    -- A day counts once, for as long as any of its records does.
    SELECT {key}, until, greatest(since, INTERVAL 1 MICROSECOND + max(until) OVER (
        PARTITION BY {key}, time::DATE ORDER BY since ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )) AS since
    FROM spans WHERE spans.since <= until
), moments AS (
    SELECT moment_id, anchor_id, patient_id, visit_id AS own_visit, cutoff FROM _moments
), marks AS (
    SELECT {key}, since AS moment, 0 AS turn, 1 AS change FROM {counting} WHERE since <= until
    UNION ALL BY NAME
    SELECT {key}, cutoff AS moment, 1 AS turn, 0 AS change, moment_id FROM moments
    UNION ALL BY NAME
    SELECT {key}, until AS moment, 2 AS turn, -1 AS change FROM {counting}
    WHERE since <= until AND isfinite(until)
), own AS (
    -- The visit of the prediction is not one of the patient's other visits.
    SELECT DISTINCT moment_id, 1 AS counted
    FROM moments JOIN spans ON spans.visit_id = moments.own_visit
    WHERE {are_visits} AND cutoff BETWEEN since AND until
)
SELECT moment_id
FROM (
    SELECT moment_id, sum(change) OVER (
        PARTITION BY {key} ORDER BY moment, turn ROWS UNBOUNDED PRECEDING
    ) AS total
    FROM marks
    QUALIFY moment_id IS NOT NULL
) LEFT JOIN own USING (moment_id)
WHERE total - coalesce(own.counted, 0) >= {least}
