-- A patient keeps the number that an earlier ingest of this source gave.
CREATE TEMP TABLE unnumbered AS
SELECT
    source_id,
    -- SQL takes '007' and '7' for the same number.
    try_cast(regexp_extract(source_id, '^0*\d{{1,15}}$') AS BIGINT) AS own_number,
    count(*) OVER (PARTITION BY own_number) = 1 AS is_unambiguous
FROM staged_patients
QUALIFY source_id NOT IN (SELECT source_id FROM patient_ids WHERE source = {source});

-- Users write their own ids into queries, so these are kept as the numbers. If one is taken, none
-- is kept: a query that finds nobody is noticed, and one that finds a part is not.
INSERT INTO patient_ids
SELECT own_number, {source}, source_id
FROM unnumbered
WHERE own_number IS NOT NULL AND is_unambiguous AND NOT EXISTS (
    FROM unnumbered JOIN patient_ids ON patient_id = own_number WHERE is_unambiguous
);

-- The others get numbers that are longer than any kept id, and still exact in JSON (below 2^53).
INSERT INTO patient_ids
SELECT
    (SELECT greatest(max(patient_id), 8_000_000_000_000_000) FROM patient_ids)
        + row_number() OVER (ORDER BY strlen(source_id), source_id),
    {source},
    source_id
FROM unnumbered
WHERE source_id NOT IN (SELECT source_id FROM patient_ids WHERE source = {source});

-- The year before birth is left for prenatal records.
CREATE TEMP TABLE patient_keys AS
SELECT source_id AS key, patient_id, birth_date - INTERVAL 1 YEAR AS earliest_record
FROM patient_ids JOIN staged_patients USING (source_id)
WHERE source = {source};
