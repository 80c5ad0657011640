-- What a wide table dates by a stay's start or end moves when that is corrected.
CREATE TEMP TABLE corrected_bounds AS
FROM (
    SELECT visit_id, patient_id, old.start_time AS old_start, unnest([
        {{'old': old.start_time, 'new': new.start_time, 'is_end': false}},
        {{'old': old.end_time, 'new': new.end_time, 'is_end': true}}
    ], recursive := true)
    FROM changed_visits AS new JOIN stored_visits AS old USING (visit_id, patient_id)
)
WHERE old <> new;

UPDATE store.main.labels SET time = new
FROM corrected_bounds AS bound
WHERE labels.patient_id = bound.patient_id AND label_set = 'outcomes' AND time = old AND NOT is_end
    AND NOT EXISTS (FROM store.main.visits WHERE visits.patient_id = bound.patient_id AND start_time = old);

-- A row that bears a bare date has that day's midnight, and a stay's end has its last moment.
CREATE TEMP MACRO is_at(time, bound) AS time = bound OR time::TIME = '00:00' AND end_of_day(time) = bound;

-- Such a variable has one value in its stay. The files show it at the new time, or it is a column's.
WITH stored AS (
    SELECT rowid AS place, * FROM store.main.events SEMI JOIN corrected_bounds USING (visit_id)
    WHERE kind = 'measurement'
    QUALIFY count(*) OVER (PARTITION BY visit_id, system, code) = 1
), given AS (
    SELECT events.* REPLACE (stored AS visit_id), count(*) OVER (PARTITION BY stored, system, code) AS copies
    FROM temp.events JOIN visit_numbers ON staged = visit_id
    WHERE stored IN (SELECT visit_id FROM corrected_bounds)
), moved AS (
    SELECT
        place,
        coalesce(given.time, if(stored.time < old, new::DATE, new)) AS new_time,
        -- Only a value that the files repeat may become known earlier than it was.
        if(
            (given.value, given.result) IS NOT DISTINCT FROM (stored.value, stored.result) AND copies = 1,
            given.known_at,
            greatest(stored.known_at, coalesce(given.known_at, if(new::TIME = '00:00', end_of_day(new), new)))
        ) AS new_known_at
    FROM stored JOIN corrected_bounds USING (visit_id) LEFT JOIN given USING (visit_id, system, code)
    WHERE is_at(stored.time, old) AND (NOT is_end OR stored.time = old OR stored.time > old_start)
        AND if(copies IS NULL, system = 'column', copies = 1 AND is_at(given.time, new))
    QUALIFY 1 = row_number() OVER (PARTITION BY place ORDER BY is_end DESC)
)
UPDATE store.main.events SET time = new_time, known_at = new_known_at FROM moved WHERE rowid = place
