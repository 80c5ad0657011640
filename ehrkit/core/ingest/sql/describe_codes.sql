CREATE OR REPLACE TEMP TABLE nameless AS
SELECT DISTINCT unnest([system, alt_system]) AS system, unnest([code, alt_code]) AS code
FROM (
    SELECT DISTINCT system, code, alt_system, alt_code
    FROM events SEMI JOIN (FROM patients WHERE source = {source}) USING (patient_id)
)
EXCEPT SELECT system, code FROM codes WHERE source = {source} AND common_description IS NOT NULL;

CREATE OR REPLACE TEMP TABLE concept_names AS
SELECT system, code, min(name) AS name
FROM (
    SELECT nameless.*, name FROM our_concepts AS concept
    JOIN nameless ON concept.system = nameless.system AND concept.code = concept_code(nameless.system, nameless.code)
    UNION ALL
    SELECT nameless.*, name FROM our_concepts
    JOIN (FROM nameless WHERE system = 'OMOP') AS nameless ON concept_id = try_cast(nameless.code AS BIGINT)
)
WHERE name IS NOT NULL GROUP BY system, code;

UPDATE codes SET description = coalesce(description, name), common_description = name
FROM concept_names AS named WHERE source = {source} AND (codes.system, codes.code) = (named.system, named.code);

INSERT INTO codes
SELECT {source}, system, code, name, name
FROM concept_names ANTI JOIN (FROM codes WHERE source = {source}) USING (system, code);
