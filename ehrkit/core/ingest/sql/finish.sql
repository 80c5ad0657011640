-- A death in hospital is a death, even where the table of patients has missed it.
INSERT INTO patients BY NAME
SELECT
    patient_id,
    {source} AS source,
    staged_patients.* REPLACE (
        CASE WHEN death_time IS NOT NULL OR fatal.patient_id IS NOT NULL THEN true ELSE deceased END
            AS deceased,
        coalesce(death_time, fatal.end_time) AS death_time,
        coalesce(vital_status_until, observed_until) AS vital_status_until
    )
FROM staged_patients
JOIN patient_keys ON key = source_id
LEFT JOIN (
    SELECT patient_id, max(end_time) AS end_time FROM visit_keys WHERE died GROUP BY patient_id
) AS fatal USING (patient_id)
ORDER BY patient_id;

-- 1:20 is a titre, unless the test's name, its unit or its other results show hours and minutes.
UPDATE events SET value = NULL
FROM (
    SELECT system, code
    FROM (FROM events WHERE contains(result, ':')) SEMI JOIN patient_keys USING (patient_id)
    LEFT JOIN (SELECT system, code, min(description) AS name FROM staged_codes GROUP BY ALL) USING (system, code)
    GROUP BY system, code
    HAVING NOT bool_or(regexp_matches(concat(code, name, unit), '(?i)tit(re|er)|dilution')) AND (
        bool_or(regexp_matches(
            replace(concat_ws(' ', code, name, unit), '_', ' '),
            '(?i)\b(time|duration|h+:?mm|m+:ss|h|hrs?|hours?|mins?|minutes?)\W*$|duration'
        ))
        OR avg((regexp_matches(result, '^\d+:[0-5]\d\b') AND NOT regexp_matches(result, '^1:(10|16|20|25|32|40|50)\b'))::INT) > 0.25
    )
) AS clocks
WHERE (events.system, events.code) = (clocks.system, clocks.code) AND contains(result, ':')
    AND value = try_cast(regexp_extract(result, '\b1\s*:\s*([0-5]\d)\b', 1) AS DOUBLE)
    AND patient_id IN (SELECT patient_id FROM patient_keys);

-- The second number of a blood pressure, such as 120/80, is an event of its own, unless the source has it.
CREATE TEMP TABLE second_numbers AS
SELECT * REPLACE (
    code || '/2' AS code,
    try_cast(replace(result_parts(result).second, ',', '.') AS DOUBLE) AS value,
    NULL AS result,
    NULL AS comparator
)
FROM (FROM events WHERE contains(result, '/') AND value IS NOT NULL) SEMI JOIN patient_keys USING (patient_id)
WHERE result_parts(result).joint = '/';

INSERT INTO events
FROM second_numbers AS second
ANTI JOIN (FROM events WHERE ends_with(code, '/2')) AS given
    ON (given.patient_id, given.system, given.code, given.time)
        IS NOT DISTINCT FROM (second.patient_id, second.system, second.code, second.time);

INSERT INTO staged_codes
SELECT system, code || '/2', description || ', second number', common_description || ', second number'
FROM staged_codes WHERE (system, code || '/2') IN (SELECT (system, code) FROM second_numbers);

-- The commonest description, since a rare one may be one patient's own words. Most codes have one.
INSERT INTO codes
WITH repeated AS (SELECT system, code FROM staged_codes GROUP BY ALL HAVING count(*) > 1)
SELECT {source}, * FROM staged_codes ANTI JOIN repeated USING (system, code)
UNION ALL
SELECT
    {source}, system, code,
    arg_min(description, (-uses, description)), arg_min(common_description, (-uses, description))
FROM (SELECT *, count(*) AS uses FROM staged_codes SEMI JOIN repeated USING (system, code) GROUP BY ALL)
GROUP BY system, code;

INSERT INTO rejects
SELECT {source}, file, place, reason || coalesce(' (' || value || ')', '') FROM staged_rejects;
