-- For each moment and target, the first event after the cutoff that is no diagnosis of the
-- moment's own visit. Events are ranked in time, so a run of such diagnoses is skipped in one step.
WITH ranked AS (
    SELECT
        patient_id, visit_id, happened, is_diagnosis, target, {time} AS time,
        row_number() OVER (ORDER BY patient_id, target, time, event_id) AS rank
    FROM ({events})
    WHERE time IS NOT NULL
), owned AS (
    SELECT rank, root_id FROM ranked JOIN _visits USING (visit_id) WHERE is_diagnosis
    UNION ALL
    -- A row without a link belongs to the visit that holds its time, or else to those of its day.
    SELECT rank, root_id FROM (
        SELECT
            rank, root_id,
            falls_in(happened, visit_start, coalesce(visit_end, visit_start)) AS is_inside
        FROM ranked JOIN _visits USING (patient_id)
        WHERE is_diagnosis AND ranked.visit_id IS NULL
            AND happened::DATE BETWEEN visit_start::DATE AND coalesce(visit_end, visit_start)::DATE
        QUALIFY is_inside = bool_or(is_inside) OVER (PARTITION BY rank)
    )
), skips AS (
    SELECT anchor_id, rank, max(rank) OVER (PARTITION BY anchor_id, run) + 1 AS next_rank
    FROM (
        SELECT *, rank - row_number() OVER (PARTITION BY anchor_id ORDER BY rank) AS run
        FROM (SELECT DISTINCT anchor_id, rank FROM _anchors JOIN owned USING (root_id))
    )
), following AS (
    SELECT moment_id, anchor_id, asked.patient_id, asked.target, rank, time
    FROM (
        SELECT moment_id, anchor_id, patient_id, cutoff, target
        FROM _asked JOIN (SELECT DISTINCT patient_id, target FROM ranked) USING (patient_id)
    ) AS asked
    ASOF JOIN (SELECT patient_id, target, time, min(rank) AS rank FROM ranked GROUP BY ALL) AS later
        ON asked.patient_id = later.patient_id AND asked.target = later.target AND cutoff < time
)
SELECT
    moment_id,
    following.target,
    if(next_rank IS NULL, following.time, beyond.time) AS first_time,
    if(next_rank IS NULL, NULL, following.time) AS own_time
FROM following
LEFT JOIN skips USING (anchor_id, rank)
LEFT JOIN ranked AS beyond ON beyond.rank = next_rank
    AND beyond.patient_id = following.patient_id AND beyond.target = following.target
