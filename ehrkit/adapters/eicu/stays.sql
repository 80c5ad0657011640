-- Minutes from the hospital admission, which each unit stay gives as an offset from its own.
CREATE TEMP TABLE given_units AS
SELECT
    data_row,
    tidy_id(patientunitstayid::VARCHAR) AS unit_stay,
    tidy_id(patienthealthsystemstayid::VARCHAR) AS stay,
    tidy(uniquepid::VARCHAR) AS patient,
    tidy_id(hospitalid::VARCHAR) AS hospital,
    -- Ages over 89 are hidden. 91 is their median in MIMIC.
    if(contains(age::VARCHAR, '>'), 91, try_cast(age::VARCHAR AS UTINYINT)) AS years,
    read_sex(gender) AS sex,
    tidy({ethnicity}) AS ethnicity,
    coalesce(try_cast({hospitaladmittime24} AS TIME), '12:00') AS clock,
    -try_cast(hospitaladmitoffset AS INTEGER)::BIGINT AS entered,
    entered + try_cast(unitdischargeoffset AS INTEGER) AS left_unit,
    entered + try_cast(hospitaldischargeoffset AS INTEGER) AS left_hospital,
    MAP {{'expired': true, 'alive': false}}[lower(tidy(unitdischargestatus))] AS died_in_unit,
    MAP {{'expired': true, 'alive': false}}[lower(tidy(hospitaldischargestatus))] AS died_in_hospital,
    CASE
        WHEN unit_stay IS NULL OR stay IS NULL OR patient IS NULL THEN 'an id is empty'
        WHEN is_rounded_id(unit_stay) OR is_rounded_id(stay) THEN 'an id was rounded by a spreadsheet'
        WHEN entered IS NULL OR greatest(abs(entered), abs(left_unit), abs(left_hospital)) > 1e7
            THEN 'an offset is missing, or is no number of minutes within 19 years'
        WHEN min(hash(stay, patient, entered, left_unit, died_in_hospital)) OVER copies
            <> max(hash(stay, patient, entered, left_unit, died_in_hospital)) OVER copies
            THEN 'patientunitstayid is repeated with different values'
    END AS fault,
    row_number() OVER (copies ORDER BY data_row) > 1 AS is_copy
FROM eicu_patient AS input
WHERE NOT coalesce({filler}, false)
WINDOW copies AS (PARTITION BY unit_stay);

-- Each stay is placed at its age, or as soon after as leaves it a margin on either side. A fatal stay
-- comes last, and the order of the others is made up. Birthdays are spread over 40 years: with one
-- for all, the calendar would show which stays were moved to make room.
CREATE TEMP TABLE hospital_stays AS
WITH given AS (
    SELECT
        patient, stay,
        DATE '2100-01-01' + (md5_number_lower(patient) % 14610)::INTEGER AS born,
        min(years) AS own_years,
        coalesce(own_years, max(own_years) OVER (PARTITION BY patient)) AS known_years,
        min(clock) AS clock,
        least(min(entered), 0) AS first_minute,
        max(left_hospital) AS discharge,
        greatest(discharge, max(left_unit), max(entered), 0) AS last_minute,
        coalesce(bool_or(died_in_hospital), nullif(bool_or(died_in_unit), false)) AS died,
        least(discharge, max(left_unit) FILTER (died_in_unit)) AS death_minute
    FROM given_units WHERE fault IS NULL GROUP BY patient, stay
), packed AS (
    SELECT
        *,
        (last_minute - first_minute) // 1440 + 2 * {margin} + 3 AS days,
        sum(days) OVER earlier - days AS days_before,
        ceil(365.25 * coalesce(known_years, 50)) + {margin} + 1 AS day_of_age
    FROM given
    WINDOW earlier AS (PARTITION BY patient ORDER BY died IS true, known_years, stay)
), placed AS (
    SELECT
        *,
        days_before + max(day_of_age - days_before) OVER (PARTITION BY patient ORDER BY days_before)
            + ceil(-first_minute / 1440) AS day,
        -- The second keeps every time off midnight, which could be taken for a bare date.
        born + day::INTEGER + make_time(hour(clock), minute(clock), 1) AS origin
    FROM packed
)
SELECT
    patient, stay, born, known_years, origin, died, first_minute, last_minute,
    origin + to_minutes(first_minute) AS admitted,
    -- With an end and no outcome, a stay would count as survived.
    if(died IS NULL, NULL, origin + to_minutes(discharge)) AS discharged,
    origin + to_minutes(last_minute) AS last_seen,
    if(died, origin + to_minutes(death_minute), NULL) AS death_time
FROM placed;

CREATE TEMP TABLE unit_stays AS
SELECT
    unit_stay, patient, stay,
    origin + to_minutes(entered) AS unit_start,
    origin + to_minutes(left_unit) AS unit_end,
    died_in_unit AND died IS NOT false AS died_in_unit,
    first_minute - entered - 1440 * {margin} AS least_offset,
    last_minute - entered + 1440 * {margin} AS greatest_offset
FROM given_units JOIN hospital_stays USING (patient, stay)
WHERE fault IS NULL AND NOT is_copy;

-- A record beyond the margin would fall into another stay, so it is put at the margin. An offset
-- that is no number is passed on as text, and its row is rejected.
CREATE TEMP MACRO at_offset(given, start, lowest, highest) AS CASE
    WHEN try_cast(given AS BIGINT) IS NOT NULL
        THEN (start + to_minutes(least(greatest(try_cast(given AS BIGINT), lowest), highest)))::VARCHAR
    WHEN NOT is_blank(given::VARCHAR) THEN 'offset:' || given
END;
