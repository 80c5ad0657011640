-- One row of `choices` for each way in which a table codes its rows.

-- The source's own table of concepts comes before those that the store already had.
CREATE TEMP TABLE used_concepts AS
SELECT concept_id AS id, unnest(arg_min(
    struct_pack(vocabulary := system, code, name), (source <> this_source(), system, code, name)
))
FROM our_concepts WHERE concept_id IN (SELECT unnest([standard, original, unit, answer]) FROM used)
GROUP BY concept_id;

-- The code system that a source value looks like. 'ICD' stands for the E and V codes that are
-- valid in both revisions, such as E8809.
CREATE TEMP MACRO shape_of(domain, code) AS CASE
    WHEN domain = 'drug' THEN if(regexp_full_match(code, '\d{11}|\d{4,5}-\d{3,4}-\d\d?'), 'NDC', NULL)
    WHEN regexp_full_match(code, '\d{3,15}[01]0\d') THEN 'SNOMED'
    WHEN domain IN ('measurement', 'observation') AND regexp_full_match(code, '\d{1,6}-\d') THEN 'LOINC'
    -- The model files a diagnosis under the domain of its standard concept, in any table.
    WHEN domain <> 'measurement' AND regexp_full_match(code, '\d{3}\.\d\d?|E\d{3}\.\d') THEN 'ICD9CM'
    WHEN regexp_full_match(code, 'V\d\d\.\d\d?') THEN 'ICD'
    WHEN regexp_full_match(code, '[A-Z]\d[\dA-Z]\.[\dA-Z]{1,4}')
        OR domain = 'observation' AND regexp_full_match(code, '[RTWXYZ]\d\d[\dA-Z]{0,4}') THEN 'ICD10CM'
    WHEN domain = 'procedure' THEN CASE
        WHEN regexp_full_match(code, '\d{4}[\dFTU]') THEN 'CPT4'
        WHEN regexp_full_match(code, '[A-CEGHJ-MP-U]\d{4}') THEN 'HCPCS'
        WHEN regexp_full_match(code, '\d\d\.?\d\d?') THEN 'ICD9Proc'
        WHEN regexp_full_match(code, '[\dBCDFGHX][\dA-HJ-NP-Z]{6}') AND regexp_matches(code, '\d')
            THEN 'ICD10PCS'
    END
    WHEN domain = 'condition' THEN CASE
        WHEN regexp_full_match(code, '\d{3}(\.?\d\d?)?|\d\d?\.\d\d?|E\d{3}\.\d') THEN 'ICD9CM'
        WHEN regexp_full_match(code, 'V\d\d(\.?\d\d?)?|E[089]\d\d\d?') THEN 'ICD'
        WHEN regexp_full_match(code, '[A-Z]\d[\dA-Z](\.?[\dA-Z]{1,4})?') THEN 'ICD10CM'
    END
END;

CREATE TEMP TABLE choices AS
WITH
    tidied AS (
        SELECT
            domain, standard, original, written, sum(uses) AS uses, bit_or(people) AS people,
            nullif(trim(written), '') AS value,
            -- Some loaders write ICD10CM:F32.9.
            regexp_extract(upper(value), '^(?:(ICD-?(?:9|10)[A-Z-]*)[:|#_/ ]+)?(.*)', ['system', 'code']) AS part
        FROM used WHERE domain IS NOT NULL GROUP BY domain, standard, original, written
    ),
    shaped AS (
        -- Concepts above two billion are a site's own, and so are their source values.
        -- A condition may list several codes, which the core takes apart.
        SELECT *, if(original > 2e9, NULL, shape_of(domain, first_code)) AS shape
        FROM (SELECT *, if(domain = 'condition', codes_in(part.code, true)[1], part.code) AS first_code FROM tidied)
    ),
    guessed AS (
        SELECT *, CASE
            WHEN part.system <> '' THEN system_for_kind(read_system(part.system), domain)
            -- Many numbers of no known form are a site's own ids, and then so is its 311.
            WHEN regexp_full_match(value, '\d+') AND domain <> 'drug' AND 0.2 < avg((shape IS NULL)::INTEGER)
                FILTER (regexp_full_match(value, '\d+') AND original < 2e9) OVER same_table THEN NULL
            WHEN shape IS DISTINCT FROM 'ICD' THEN shape
            -- OHDSI numbered all of ICD-9-CM in one block.
            WHEN original > 0 THEN if(original BETWEEN 44819000 AND 44838000, 'ICD9CM', 'ICD10CM')
            WHEN sum(MAP {'ICD9CM': 1, 'ICD10CM': -1}[shape]) FILTER (domain = 'condition') OVER () > 0 THEN 'ICD9CM'
            ELSE 'ICD10CM'
        END AS guess
        FROM shaped WINDOW same_table AS (PARTITION BY domain)
    ),
    chosen AS (
        SELECT guessed.*, CASE
            -- ICD's hierarchy is in its codes, so it serves in a store with no vocabulary too.
            WHEN domain <> 'drug' AND (source.vocabulary LIKE 'ICD%' OR source.vocabulary IN ('CPT4', 'HCPCS'))
                THEN [regexp_replace(source.vocabulary, '^ICD10(GM|CN)$', 'ICD10'), source.code, source.name]
            -- Without its dot or its system's name, the code could as well be Read, ICPC or a site's own.
            WHEN guess LIKE 'ICD%' AND source.code IS NULL AND mapped.vocabulary <> 'LOINC'
                AND (contains(value, '.') OR part.system <> '') THEN [guess, part.code, mapped.name]
            WHEN mapped.code IS NOT NULL THEN [mapped.vocabulary, mapped.code, mapped.name]
            WHEN source.code IS NOT NULL THEN [source.vocabulary, source.code, source.name]
            WHEN guess IS NOT NULL THEN [guess, part.code, NULL]
            WHEN domain = 'drug' AND regexp_matches(value, '\pL{3}') THEN ['drug', value, value]
            WHEN standard > 0 THEN ['OMOP', standard::VARCHAR, if(regexp_matches(value, '\pL{3}'), value, NULL)]
            ELSE [domain || '_source_value', value, NULL]
        END AS choice,
        -- Coders' vocabularies, and facts about a whole stay that arrive as ordinary observations:
        -- 3040464 is the discharge DRG, 44813951 the discharge details, and 4296248 stands for a DRG.
        regexp_matches(concat_ws(' ', source.vocabulary, mapped.vocabulary, choice[1]),
            'ICD|CPT4|HCPCS|DRG|MDC|APC|Revenue Code|UB04')
            OR domain IN ('drug', 'device') AND regexp_full_match(value, '[A-CEGJ-LQS]\d{4}')
            OR standard IN (3040464, 44813951, 4296248)
            OR domain IN ('observation', 'measurement') AND sums_up_stay(concat_ws(' ', source.name, mapped.name, value))
            AS billed,
        mapped.code IS NULL AND source.code IS NULL AND guess IS NOT NULL AS by_shape,
        [mapped.vocabulary, mapped.code, mapped.name] AS as_mapped,
        [source.vocabulary, source.code, source.name] AS as_source
        FROM guessed
        LEFT JOIN used_concepts AS mapped ON mapped.id = standard
        LEFT JOIN used_concepts AS source ON source.id = original
    )
SELECT
    domain, standard, original, written, uses, people, by_shape,
    value, guess, part.code AS guessed_code, choice, as_mapped, as_source,
    -- An ICD code, a CPT code or a DRG, unless it is a site's own number.
    regexp_full_match(value, '\d{3,5}|\d{3}\.\d\d?|[A-Z]\d\d\w{0,4}') AND choice[1] <> 'LOINC' AS may_be_billed,
    billed OR domain IN ('observation', 'measurement') AND is_billed('measurement', NULL, choice[1], choice[2], true)
        AS billed,
    read_system(choice[1]) AS system, choice[2] AS code, choice[3] AS description,
    choice[1] = 'OMOP' AS is_written
FROM chosen;
