CREATE TEMP TABLE used_codes AS
WITH counted AS MATERIALIZED (
    SELECT kind, system, code, alt_system, alt_code, count(*) AS occurrences
    FROM events WHERE alt_code IS NOT NULL GROUP BY ALL
    -- Most rows have no second code, and three columns are grouped in half the time of five.
    UNION ALL
    SELECT kind, system, code, NULL, NULL, count(*) FROM events WHERE alt_code IS NULL GROUP BY 1, 2, 3
), described AS MATERIALIZED (
    SELECT system, code, min(description) AS description FROM codes
    WHERE code IN (SELECT unnest([code, alt_code]) FROM counted) GROUP BY ALL
)
FROM counted
LEFT JOIN described USING (system, code)
LEFT JOIN (FROM described AS alt(alt_system, alt_code, alt_description)) USING (alt_system, alt_code);

-- Each code by itself, as stored and under the names by which a set may list it.
CREATE TEMP TABLE code_names AS
WITH stored AS (
    SELECT kind, system, code, description FROM used_codes
    UNION SELECT kind, alt_system, alt_code, alt_description FROM used_codes WHERE alt_code IS NOT NULL
)
SELECT system AS stored_system, code AS stored_code, * REPLACE (concept_code(system, code) AS code)
FROM stored
UNION
SELECT stored.system, stored.code, kind, concept.system, concept.code, coalesce(name, description)
FROM (FROM stored WHERE system = 'OMOP') AS stored
JOIN our_concepts AS concept ON concept_id = try_cast(stored.code AS BIGINT)
UNION
-- Most NDCs begin with a zero. If none does, they were saved as numbers.
SELECT system, code, kind, system, lpad(code, 11, '0'), description FROM stored
WHERE system = 'NDC' AND regexp_full_match(code, '\d{7,10}')
    AND NOT EXISTS (FROM stored WHERE system = 'NDC' AND code ^@ '0' AND code <> '0');

-- What the vocabulary tables add to each entry of a code set. A null code marks one as looked up.
CREATE TEMP TABLE expansions (entry VARCHAR, system VARCHAR, code VARCHAR);

-- The SQL for each code set that has been asked for: a task and its checks ask several times.
CREATE TEMP TABLE set_conditions (entries VARCHAR, condition VARCHAR);
