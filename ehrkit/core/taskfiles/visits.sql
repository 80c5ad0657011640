-- Every visit, with the outermost visit that encloses it (its root) and how it ended.
CREATE OR REPLACE TEMP TABLE _visits AS
WITH RECURSIVE roots AS (
    SELECT visit_id, parent_id AS root_id, 1 AS depth FROM visits WHERE parent_id IS NOT NULL
    UNION ALL
    SELECT roots.visit_id, visits.parent_id, depth + 1
    FROM roots JOIN visits ON visits.visit_id = roots.root_id
    WHERE visits.parent_id IS NOT NULL AND depth < 10
), placed AS (
    SELECT
        visit.*,
        coalesce(root.visit_id, visit.visit_id) AS root_id,
        coalesce(root.start_time, visit.start_time) AS root_start,
        root.end_time AS root_end,
        parent.kind AS parent_kind,
        -- Whoever left the hospital alive has also survived its wards.
        coalesce(visit.died, nullif(root.died, true)) AS flag,
        min(visit.end_time) FILTER (visit.died) OVER patient AS fatal_end,
        min(visit.start_time) OVER later AS next_start
    FROM visits AS visit
    LEFT JOIN (SELECT visit_id, arg_max(root_id, depth) AS root_id FROM roots GROUP BY 1) AS up
        USING (visit_id)
    LEFT JOIN visits AS root ON root.visit_id = up.root_id
    LEFT JOIN visits AS parent ON parent.visit_id = visit.parent_id
    WINDOW patient AS (PARTITION BY visit.patient_id), later AS (
        PARTITION BY visit.patient_id, visit.kind, visit.kind = parent.kind ORDER BY visit.start_time
        RANGE BETWEEN INTERVAL 1 MICROSECOND FOLLOWING AND UNBOUNDED FOLLOWING
    )
)
SELECT
    visit_id,
    patient_id,
    source_id,
    kind,
    parent_kind,
    root_id,
    root_start,
    start_time AS visit_start,
    -- A stay without an end is still going on; any other visit ends on its day.
    coalesce(
        end_time,
        if(died, died_by, NULL),
        if(kind IN ('inpatient', 'icu'), NULL, end_of_day(start_time))
    ) AS visit_end,
    -- The end of a stay may also just be missing. It is not believed to go on beyond this.
    coalesce(visit_end, least(start_time + INTERVAL 365 DAY, next_start, root_end)) AS reach,
    -- The flag decides, since a register's date may be days out. A death with a time is no guess.
    coalesce(flag, died_from <= end_time, false)
        OR coalesce(least(if(died_from = died_by, died_by, NULL), fatal_end) <= end_time, false)
        AS died_in_visit,
    flag IS NULL AND death_undated AS survival_unknown
FROM placed JOIN lives USING (patient_id);

-- A time at either end of a day is a bare date, and may be any hour of it.
CREATE OR REPLACE TEMP MACRO falls_in(moment, first, last) AS if(
    moment IN (moment::DATE::TIMESTAMP, end_of_day(moment)),
    moment::DATE BETWEEN first::DATE AND last::DATE,
    moment BETWEEN first AND last
);

-- From one bare date to another lie whole days: the 1st to the 4th is three days, and not four.
CREATE OR REPLACE TEMP MACRO counted_end(first, last) AS
    if(first = first::DATE AND last = end_of_day(last), last::DATE::TIMESTAMP, last);

CREATE OR REPLACE TEMP MACRO known_from(start_time) AS
    if(start_time::TIME = '00:00', end_of_day(start_time), start_time);
