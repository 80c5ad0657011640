-- The concepts that the entries name, those beneath them, and those that map to any of these.
CREATE OR REPLACE TEMP TABLE named_concepts AS
WITH wanted(entry, system, code, exact) AS (VALUES {wanted}), named AS (
    SELECT entry, exact, concept_id, system FROM our_concepts JOIN wanted USING (system, code)
    UNION
    SELECT entry, exact, concept_id, concept.system
    FROM (FROM our_concepts WHERE class = 'Ingredient') AS concept
    JOIN (FROM wanted WHERE system = 'drug') AS drug ON lower(name) = drug.code
    UNION
    SELECT entry, exact, try_cast(code AS BIGINT), NULL FROM wanted WHERE system = 'OMOP'
)
SELECT entry, exact, concept_id FROM named
UNION
-- A retired code stands for the one of its own system that replaced it.
SELECT entry, exact, standard_id
FROM our_mappings JOIN named USING (concept_id)
WHERE (standard_id, system) IN (SELECT (concept_id, system) FROM our_concepts
    SEMI JOIN (SELECT standard_id AS concept_id FROM our_mappings SEMI JOIN named USING (concept_id)) USING (concept_id));

CREATE OR REPLACE TEMP TABLE covered_concepts AS
SELECT entry, concept_id FROM named_concepts
UNION
SELECT entry, descendant_id FROM our_ancestors JOIN named_concepts ON ancestor_id = concept_id WHERE NOT exact;

CREATE OR REPLACE TEMP TABLE covered_codes AS
SELECT DISTINCT entry, system, code FROM our_concepts JOIN (
    FROM covered_concepts
    UNION
    SELECT entry, mapping.concept_id
    FROM our_mappings AS mapping JOIN covered_concepts AS covered ON standard_id = covered.concept_id
) USING (concept_id);

INSERT INTO expansions
FROM covered_codes
UNION
-- Data that came without its concepts has their ids. Those of regional drug products are too many.
SELECT entry, 'OMOP', concept_id::VARCHAR FROM covered_concepts
ANTI JOIN (SELECT concept_id FROM our_concepts SEMI JOIN covered_concepts USING (concept_id)
    WHERE system = 'RxNorm Extension') USING (concept_id)
UNION
-- Sources mix up the WHO's ICD-10 and ICD-10-CM. A code that only one of them has is not in doubt.
FROM (
    SELECT entry, if(system = 'ICD10', 'ICD10CM', 'ICD10') AS system, code
    FROM (FROM covered_codes WHERE system IN ('ICD10', 'ICD10CM'))
) ANTI JOIN (FROM our_concepts WHERE system IN ('ICD10', 'ICD10CM')) USING (system, code);
