CREATE OR REPLACE TEMP MACRO this_source() AS $source;

-- Ids above two billion are a site's own, and may mean something else in another source.
CREATE OR REPLACE TEMP MACRO is_shared(source, id) AS id < 2000000000 OR NOT list_contains($others, source);
CREATE OR REPLACE TEMP VIEW our_concepts AS FROM concepts WHERE is_shared(source, concept_id);
CREATE OR REPLACE TEMP VIEW our_mappings AS
FROM concept_mappings WHERE is_shared(source, greatest(concept_id, standard_id));
CREATE OR REPLACE TEMP VIEW our_ancestors AS
FROM concept_ancestors WHERE is_shared(source, greatest(ancestor_id, descendant_id));

-- A code as vocabularies write it. Labels print an NDC as 4-4-2, 5-3-2 or 5-4-1 digits.
CREATE OR REPLACE TEMP MACRO concept_code(system, code) AS CASE
    WHEN system <> 'NDC' THEN code
    WHEN regexp_full_match(code, '\d{4,5}-\d{3,4}-\d\d?') THEN lpad(split_part(code, '-', 1), 5, '0')
        || lpad(split_part(code, '-', 2), 4, '0') || lpad(split_part(code, '-', 3), 2, '0')
    ELSE code
END;
