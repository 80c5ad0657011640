-- Ids above two billion are a site's own, and may mean something else in another source.
CREATE OR REPLACE TEMP MACRO is_shared(source, id) AS id < 2000000000 OR coalesce(source = $source, true);
CREATE OR REPLACE TEMP VIEW our_concepts AS FROM concepts WHERE is_shared(source, concept_id);
CREATE OR REPLACE TEMP VIEW our_mappings AS
FROM concept_mappings WHERE is_shared(source, greatest(concept_id, standard_id));
CREATE OR REPLACE TEMP VIEW our_ancestors AS
FROM concept_ancestors WHERE is_shared(source, greatest(ancestor_id, descendant_id));

-- Labels print an NDC as 4-4-2, 5-3-2 or 5-4-1 digits. Vocabularies pad it to 5-4-2.
CREATE OR REPLACE TEMP MACRO eleven_digits(code) AS CASE
    WHEN regexp_full_match(code, '\d{4,5}-\d{3,4}-\d\d?') THEN lpad(split_part(code, '-', 1), 5, '0')
        || lpad(split_part(code, '-', 2), 4, '0') || lpad(split_part(code, '-', 3), 2, '0')
    ELSE code
END;

CREATE TEMP TABLE used_codes AS
WITH described AS (SELECT system, code, min(description) AS description FROM codes GROUP BY ALL)
FROM (SELECT kind, system, code, alt_system, alt_code, count(*) AS occurrences FROM events GROUP BY ALL)
LEFT JOIN described USING (system, code)
LEFT JOIN (FROM described AS alt(alt_system, alt_code, alt_description)) USING (alt_system, alt_code);

-- Each code by itself, as stored and under the names by which a set may list it.
CREATE TEMP TABLE code_names AS
WITH stored AS (
    SELECT kind, system, code, description FROM used_codes
    UNION SELECT kind, alt_system, alt_code, alt_description FROM used_codes WHERE alt_code IS NOT NULL
)
SELECT system AS stored_system, code AS stored_code, * REPLACE (
    if(system = 'NDC', eleven_digits(code), code) AS code
)
FROM stored
UNION
SELECT stored.system, stored.code, kind, concept.system, concept.code, coalesce(name, description)
FROM (FROM stored WHERE system = 'OMOP') AS stored
JOIN our_concepts AS concept ON concept_id = try_cast(stored.code AS BIGINT);

-- What the vocabulary tables add to each entry of a code set. A null code marks one as looked up.
CREATE TEMP TABLE expansions (entry VARCHAR, system VARCHAR, code VARCHAR);
