WITH RECURSIVE own_visits AS (
    SELECT record, visit_id FROM evidence
    UNION
    -- A row without a link belongs to the visit that holds its time, or else to those of its day.
    SELECT record, visit_id FROM (
        SELECT
            record,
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
    SELECT record, parent_id FROM visits JOIN flagged_visits USING (visit_id)
), ended AS (
    SELECT
        *,
        -- A stay without an end is still going on; any other visit ends on its day.
        end_of_day(coalesce(end_time, if(kind IN ('inpatient', 'icu'), NULL, start_time))) AS cutoff
    FROM visits WHERE parent_id IS NULL AND cutoff IS NOT NULL
), days AS (
    SELECT
        patient_id,
        cutoff,
        bool_and(coalesce(end_time < start_time, false)) AS reversed,
        bool_or(died) AS died_in_visit
    FROM ended GROUP BY ALL
), landmarks AS (
    -- The first day, then each next one that is far enough from the last one kept.
    SELECT patient_id, unnest(list_reduce(
        list_transform(list_sort(list(cutoff)), lambda day: [day]),
        lambda kept, day: if(day[1] >= kept[-1] + {every}, kept || day, kept)
    )) AS cutoff
    FROM days
    GROUP BY patient_id
), owned AS (
    SELECT DISTINCT record, cutoff, true AS is_own FROM flagged_visits JOIN ended USING (visit_id)
), outcomes AS (
    -- For those who are not yet known to have the condition: its first record that is a new one.
    SELECT patient_id, cutoff, unnest(earliest), recorded_late FROM (
        SELECT
            patient_id, cutoff,
            min(struct_pack(onset := time, criterion, drug)) FILTER (NOT is_old) AS earliest,
            bool_or(is_old) AS recorded_late
        FROM (
            SELECT *, coalesce(is_own, time <= cutoff) AS is_old
            FROM landmarks
            JOIN (SELECT patient_id, first_known FROM onsets) USING (patient_id)
            JOIN evidence USING (patient_id)
            LEFT JOIN owned USING (record, cutoff)
            WHERE first_known > cutoff
        )
        GROUP BY patient_id, cutoff
    )
)
SELECT
    *,
    cutoff - {history} AS start,
    cutoff + {window} AS window_end,
    coalesce(onset <= window_end, false) AS label
FROM landmarks
JOIN days USING (patient_id, cutoff)
JOIN lives USING (patient_id)
LEFT JOIN (SELECT patient_id, first_known, undated FROM onsets) USING (patient_id)
LEFT JOIN outcomes USING (patient_id, cutoff)
