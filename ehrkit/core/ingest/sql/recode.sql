-- Each code is checked against the shape of its system, once for all the rows that have it.
CREATE TEMP TABLE written_codes AS
SELECT kind, system, code, value IS NOT NULL OR result IS NOT NULL AS has_result, count(*) AS uses
FROM (FROM events WHERE kind <> 'measurement' AND system <> 'drug') SEMI JOIN patient_keys USING (patient_id)
GROUP BY ALL;

-- Each step is a query of its own, since DuckDB copies the expression behind an alias to every use.
CREATE TEMP TABLE checked_codes AS
WITH
    -- ICD10:F32.9 names its own system.
    prefixed AS (
        SELECT *, regexp_extract(code, '(?i)^(?:icd-?(?:9|10)(?:-?cm)?|snomed(?:-?ct)?)[:/_ ]+') AS prefix
        FROM written_codes
        WHERE is_standard_system(system) OR is_vague_system(system)
    ),
    labelled AS (
        SELECT *, CASE
            WHEN prefix = '' THEN system
            WHEN prefix ILIKE 's%' THEN 'SNOMED'
            ELSE system_for_kind(if('9' IN prefix, 'ICD9CM', 'ICD10CM'), kind)
        END AS label
        FROM prefixed
    ),
    sorted AS (
        SELECT
            *,
            is_vague_system(label) AS is_vague,
            kind IN ('diagnosis', 'other') AND (is_vague OR kind_of_system(label) = 'diagnosis') AS may_be_icd,
            may_be_icd AND (kind = 'diagnosis' OR NOT is_vague) AS is_diagnosis,
            code[length(prefix) + 1:] AS cell
        FROM labelled
    ),
    parts AS (
        SELECT
            *,
            unnest(if(is_vague AND has_result, [code], codes_in(cell, is_diagnosis))) AS part,
            -- A test called B12 is no diagnosis.
            may_be_icd AND (is_diagnosis OR NOT has_result OR '.' IN code) AS is_open
        FROM sorted
    ),
    shaped AS (
        SELECT
            *,
            CASE WHEN is_open THEN system_by_shape(part, if(is_diagnosis, 'diagnosis', NULL)) END AS by_shape,
            is_open AND regexp_full_match(part, '\d{3,5}') AS is_digits,
            is_open AND regexp_full_match(part, '(?i)V\d\d(\.?\d\d?)?') AS is_v_code,
            CASE WHEN (is_vague OR is_diagnosis) AND regexp_full_match(part, '\d{6,}') THEN is_snomed(part) END
                AS passes_as_snomed
        FROM parts
    ),
    -- A code that could be several things is judged by the others of its label.
    company AS (
        SELECT
            kind,
            label,
            -- Bare digits are ICD-9 among other diagnoses, unless they all have the five of CPT.
            sum(uses) FILTER (is_digits) AS digits,
            digits >= 20
                AND sum(uses) FILTER (is_digits AND strlen(part) < 5) >= 0.1 * digits
                AND sum(uses) FILTER (by_shape IS NOT NULL OR is_v_code) >= 0.02 * digits AS digits_are_icd9,
            sum(uses) FILTER (by_shape = 'ICD9CM') >= greatest(2, 0.02 * sum(uses)) AS has_icd9,
            sum(uses) FILTER (by_shape = 'ICD10CM') >= 0.2 * sum(uses) AS has_icd10,
            avg(passes_as_snomed::INTEGER) > 0.5 AS has_snomed
        FROM shaped
        GROUP BY kind, label
    ),
    judged AS (
        SELECT *, CASE
            WHEN by_shape IS NOT NULL THEN if(label = 'ICD10' AND by_shape = 'ICD10CM', label, by_shape)
            WHEN (is_digits OR is_v_code) AND digits_are_icd9 OR is_v_code AND has_icd9 THEN 'ICD9CM'
            WHEN is_open AND has_icd10 AND regexp_full_match(part, '(?i)E[08]\d\d') AND label <> 'ICD10' THEN 'ICD10CM'
            WHEN passes_as_snomed AND has_snomed THEN 'SNOMED'
            WHEN label IN ('ICD9Proc', 'ICD10CM') AND regexp_full_match(part, '\d[0-9A-Z]{6}') THEN 'ICD10PCS'
            WHEN label = 'ICD10PCS' AND regexp_full_match(part, '\d\d\.?\d\d?') THEN 'ICD9Proc'
            ELSE label
        END AS new_system
        FROM shaped JOIN company USING (kind, label)
    ),
    recoded AS (
        SELECT
            kind, system, code, has_result, uses, label, new_system,
            read_code(new_system, part) AS new_code,
            if(new_system <> system AND (kind = 'other' OR new_system = 'ICD10PCS'), kind_of_system(new_system), kind)
                AS new_kind,
            count(*) OVER (PARTITION BY kind, system, code, has_result) AS codes_in_cell
        FROM judged
    )
SELECT *, codes_in_cell > 1 OR new_system <> system OR new_code <> code AS is_changed FROM recoded;
