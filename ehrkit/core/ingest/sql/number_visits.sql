CREATE TEMP TABLE visit_keys AS
WITH RECURSIVE
    numbered AS MATERIALIZED (
        SELECT *, (SELECT coalesce(max(visit_id), 0) FROM visits)
            + row_number() OVER (ORDER BY patient_id, start_time, key) AS visit_id
        FROM staged_visits
    ),
    linked AS MATERIALIZED (
        SELECT
            visit.*,
            parent.visit_id AS parent_id,
            -- Clinics often record no end, and nobody stays in one overnight.
            coalesce(visit.end_time, if(visit.kind = 'outpatient', end_of_day(visit.start_time), NULL))
                AS over_at
        FROM numbered AS visit
        LEFT JOIN numbered AS parent
            ON parent.patient_id = visit.patient_id AND parent.key = nullif(visit.parent_key, visit.key)
    ),
    -- Each visit with itself and all that enclose it. UNION ends a circle of parents.
    lineage(visit_id, enclosing_id) AS (
        SELECT visit_id, visit_id FROM linked
        UNION
        SELECT lineage.visit_id, linked.parent_id
        FROM lineage JOIN linked ON linked.visit_id = lineage.enclosing_id
        WHERE linked.parent_id IS NOT NULL
    ),
    -- An ICU stay is billed with its admission, and nothing is billed before it has begun.
    closed AS MATERIALIZED (
        FROM linked JOIN (
            SELECT
                lineage.visit_id,
                if(count(over_at) = count(*), max(greatest(start_time, over_at)), NULL) AS closed_at
            FROM lineage JOIN linked ON linked.visit_id = lineage.enclosing_id
            GROUP BY lineage.visit_id
        ) USING (visit_id)
    ),
    -- The time that each visit covers. An end may be missing because it was never entered, so an
    -- open stay is taken to be over by the patient's next visit, or after 90 days.
    spans AS MATERIALIZED (
        SELECT
            *,
            kind IN ('inpatient', 'icu', 'emergency') AS is_stay,
            coalesce(closed_at, 'infinity') AS own_bill_at,
            CASE
                WHEN over_at IS NOT NULL THEN greatest(start_time, over_at)
                WHEN kind IN ('inpatient', 'icu') THEN least(
                    start_time + INTERVAL 90 DAY,
                    min(start_time::DATE) FILTER (parent_id IS NULL AND kind NOT IN ('icu', 'other')) OVER (
                        PARTITION BY patient_id ORDER BY start_time::DATE
                        RANGE BETWEEN INTERVAL 1 DAY FOLLOWING AND UNBOUNDED FOLLOWING
                    ) - INTERVAL 1 MICROSECOND
                )
                WHEN kind = 'emergency' THEN start_time + INTERVAL 1 DAY
            END AS until
        FROM closed
    ),
    -- A visit during a stay is part of it, even if no parent is named. Two admissions that merely
    -- meet stay apart, or the first one's missing codes would give the second away.
    enclosed AS (
        SELECT part.visit_id, max(stay.own_bill_at) AS enclosing_bill_at
        FROM spans AS part
        JOIN (FROM spans WHERE is_stay) AS stay
            ON stay.patient_id = part.patient_id AND part.start_time <= stay.until
        WHERE CASE part.kind
            WHEN 'inpatient' THEN stay.kind = 'inpatient' AND part.start_time >= stay.start_time
                AND part.until <= stay.over_at AND part.start_time::DATE < stay.over_at::DATE
                AND part.until::DATE > stay.start_time::DATE
            ELSE coalesce(part.until, part.start_time) >= stay.start_time
                AND (stay.over_at IS NOT NULL OR part.is_stay AND stay.kind = 'inpatient')
        END
        GROUP BY part.visit_id
    )
SELECT *, greatest(own_bill_at, enclosing_bill_at) AS billed_at
FROM spans LEFT JOIN enclosed USING (visit_id);

-- The visits of each day, in which a row without a usable link may fall. A long course of
-- outpatient care is no stay.
CREATE TEMP TABLE visit_spans AS
SELECT patient_id, day, list({{'start_time': start_time, 'until': until, 'billed_at': billed_at}}) AS spans
FROM (
    SELECT
        *,
        -- West of Greenwich, a stay that begins in the evening has the next day's date in UTC.
        start_time - to_hours(if(is_stay AND start_time::TIME > '00:00', {hours_ahead}, 0)) AS local_start,
        unnest(generate_series(local_start::DATE, until::DATE, INTERVAL 1 DAY))::DATE AS day
    FROM visit_keys
    WHERE is_stay OR until <= start_time + if(kind = 'other', INTERVAL 90 DAY, INTERVAL 1 DAY)
)
GROUP BY patient_id, day;

INSERT INTO visits BY NAME
SELECT visit_id, patient_id, source_id, parent_id, start_time, end_time, kind, died
FROM visit_keys
ORDER BY visit_id;
