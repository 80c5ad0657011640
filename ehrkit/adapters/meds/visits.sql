-- Visits from the rows that start and end them. A start is paired with an end of the same id or,
-- where there are no ids, with the end that follows it directly.
CREATE TEMP TABLE paired_visits AS
WITH
    marks AS (
        SELECT *, coalesce(own_visit, concat_ws(' ', coalesce(kind, 'visit'), count(*) FILTER (role = 'start') OVER (
            -- One stay may start as another ends, and a visit with a bare date ends as it starts.
            PARTITION BY subject, kind, own_visit ORDER BY happened, if(closes_earlier, 0, 1), role DESC
        ))) AS key
        FROM (
            SELECT *, role = 'end' AND count_if(role = 'start') OVER earlier > count_if(role = 'end') OVER earlier
                AS closes_earlier
            FROM landmarks WHERE role IN ('start', 'end')
            WINDOW earlier AS (
                PARTITION BY subject, kind, own_visit ORDER BY happened
                RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW EXCLUDE GROUP
            )
        )
    ),
    paired AS (
        SELECT
            subject,
            key,
            -- meds_etl writes where the patient went like a second start, at the visit's end.
            first({'kind': kind, 'code': code} ORDER BY role DESC, happened, kind, code) AS opening,
            min(parent) AS parent,
            min(source_id) AS source_id,
            min(happened) FILTER (role = 'start') AS start_time,
            coalesce(
                min(happened) FILTER (role = 'end'), max(ended), nullif(max(happened), min(happened))
            ) AS end_time,
            bool_or(died) AS died
        FROM marks
        GROUP BY subject, key
    )
SELECT * EXCLUDE (opening), opening.kind, opening.code FROM paired;
