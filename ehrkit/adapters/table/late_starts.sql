-- From a bare date, hours count from the day's end. So they stay as far apart as they were, and
-- none is dated too early. Programs often write such a date as its midnight.
CREATE TEMP TABLE {name}_late AS
WITH dated AS (
    SELECT _patient_id AS patient, _stay AS stay, _start_time, _offset, {start} AS began, {end} AS ended
    FROM {name}_rows
), bare AS (
    SELECT
        patient, stay, end_of_day(began) AS late_start, late_start + to_seconds(3600 * _offset) AS taken,
        max(if(ended::TIME = '00:00', end_of_day(ended), ended)) OVER (PARTITION BY patient, stay) AS stated_end
    FROM dated
    WHERE began IS NOT NULL AND (
        NOT contains(_start_time, ':')
        OR NOT EXISTS (FROM dated WHERE began::TIME > '00:00' OR ended::TIME > '00:00')
    )
)
SELECT
    patient, stay, max(late_start) AS late_start, max(stated_end) AS stated_end,
    -- Its last hours may now pass the stay's end by up to a day, so that end moves after them.
    max(taken + INTERVAL 1 MINUTE) FILTER (taken >= stated_end AND taken < stated_end + INTERVAL 1 DAY) AS late_end
FROM bare GROUP BY patient, stay;

UPDATE {name}_rows SET _start_time = late_start::VARCHAR, _end_time = coalesce(late_end::VARCHAR, _end_time)
FROM {name}_late WHERE patient = _patient_id AND stay = _stay;

-- So does a death on that day.
UPDATE {name}_rows SET _death_time = late_end::VARCHAR
FROM {name}_late WHERE patient = _patient_id AND late_end IS NOT NULL AND {death}::DATE = stated_end::DATE
