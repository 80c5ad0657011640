WITH RECURSIVE own_visits AS (
    SELECT visit_id FROM evidence
    UNION
    -- A row without a link belongs to the visit that holds its time, or else to those of its day.
    SELECT visit_id FROM (
        SELECT
            visits.visit_id,
            happened::TIME > '00:00' AND (happened BETWEEN start_time AND end_time) IS true
                AS is_inside
        FROM evidence JOIN visits USING (patient_id)
        WHERE evidence.visit_id IS NULL
            AND happened::DATE BETWEEN start_time::DATE AND coalesce(end_time, start_time)::DATE
        QUALIFY is_inside = bool_or(is_inside) OVER (PARTITION BY patient_id, happened)
    )
), flagged_visits AS (
    FROM own_visits
    UNION
    SELECT parent_id FROM visits JOIN flagged_visits USING (visit_id)
), days AS (
    SELECT
        patient_id,
        -- A stay without an end is still going on; any other visit ends on its day.
        end_of_day(coalesce(end_time, if(kind IN ('inpatient', 'icu'), NULL, start_time))) AS cutoff,
        bool_and(coalesce(end_time < start_time, false)) AS reversed,
        bool_or(died) AS died_in_visit,
        bool_or(flagged_visits.visit_id IS NOT NULL) AS in_own_visit
    FROM visits LEFT JOIN flagged_visits USING (visit_id)
    WHERE parent_id IS NULL AND cutoff IS NOT NULL
    GROUP BY ALL
), landmarks AS (
    -- The first day, then each next one that is far enough from the last one kept.
    SELECT patient_id, unnest(list_reduce(
        list_transform(list_sort(list(cutoff)), lambda day: [day]),
        lambda kept, day: if(day[1] >= kept[-1] + {every}, kept || day, kept)
    )) AS cutoff
    FROM days
    GROUP BY patient_id
)
SELECT
    *,
    cutoff - {history} AS start,
    cutoff + {window} AS window_end,
    coalesce(onset <= window_end, false) AS label
FROM landmarks
JOIN days USING (patient_id, cutoff)
JOIN lives USING (patient_id)
LEFT JOIN onsets USING (patient_id)
