-- A UTC time takes the offset that is nearest in time, so offsets change halfway between two that
-- differ. Where there are several sites, a patient's own offsets come first.
CREATE TEMP MACRO offset_changes(times) AS TABLE
SELECT key, list({{'since': since, 'minutes': minutes}} ORDER BY since) AS offsets
FROM (
    SELECT key, minutes, coalesce(
        make_timestamp((epoch_us(moment) + epoch_us(lag(moment) OVER in_order)) // 2), '-infinity'
    ) AS since
    FROM query_table(times)
    WINDOW in_order AS (PARTITION BY key ORDER BY moment, minutes)
    QUALIFY minutes IS DISTINCT FROM lag(minutes) OVER in_order
)
GROUP BY key;

CREATE TEMP TABLE own_times AS FROM {offset_times};
CREATE TEMP TABLE all_times AS SELECT DISTINCT '' AS key, moment, minutes FROM own_times;

-- One site has two offsets at most, an hour apart, and changes between them twice a year.
SET VARIABLE is_one_site = (
    SELECT max(minutes) - min(minutes) <= 60
        AND (SELECT len(offsets) FROM offset_changes('all_times')) <= 2 * (year(max(moment)) - year(min(moment))) + 3
    FROM all_times
);

CREATE TEMP TABLE usual_times AS
SELECT '' AS key, min(moment) AS moment, mode(minutes ORDER BY minutes) AS minutes
FROM own_times
GROUP BY if(getvariable('is_one_site'), moment, date_trunc('month', moment));

SET VARIABLE usual_offsets = (SELECT offsets FROM offset_changes('usual_times'));

CREATE TEMP TABLE patient_offsets AS
SELECT key AS offsets_of, offsets FROM offset_changes('own_times') WHERE NOT getvariable('is_one_site');
