-- Each code is checked against the shape of its system, once for all the rows that have it.
CREATE TEMP TABLE written_codes AS
SELECT kind, system, code, value IS NOT NULL OR result IS NOT NULL AS has_result, count(*) AS uses
FROM (FROM events WHERE kind <> 'measurement' AND system <> 'drug') SEMI JOIN patient_keys USING (patient_id)
GROUP BY ALL;

CREATE TEMP TABLE checked_codes AS
WITH
    -- ICD10:F32.9 names its own system.
    labelled AS (
        SELECT
            *,
            regexp_extract(code, '(?i)^(?:icd-?(?:9|10)(?:-?cm)?|snomed(?:-?ct)?)[:/_ ]+') AS prefix,
            if(prefix = '', system, system_for_kind(read_system(prefix), kind)) AS label,
            is_vague_system(label) AS is_vague,
            kind IN ('diagnosis', 'other') AND (is_vague OR kind_of_system(label) = 'diagnosis') AS may_be_icd,
            may_be_icd AND (kind = 'diagnosis' OR NOT is_vague) AS is_diagnosis
        FROM written_codes
        WHERE is_standard_system(system) OR is_vague_system(system)
    ),
    parts AS (
        SELECT *, unnest(if(
            is_vague AND has_result, [code], codes_in(code[length(prefix) + 1:], is_diagnosis)
        )) AS part
        FROM labelled
    ),
    shaped AS (
        SELECT
            *,
            -- A test called B12 is no diagnosis.
            may_be_icd AND (is_diagnosis OR NOT has_result OR contains(part, '.')) AS is_open,
            if(is_open, system_by_shape(part, if(is_diagnosis, 'diagnosis', NULL)), NULL) AS by_shape,
            is_open AND regexp_full_match(part, '\d{3,5}') AS is_digits,
            is_open AND regexp_full_match(part, '(?i)V\d\d(\.?\d\d?)?') AS is_v_code,
            (is_vague OR is_diagnosis) AND regexp_full_match(part, '\d{6,}') AS is_long,
            is_long AND is_snomed(part) AS passes_as_snomed
        FROM parts
    ),
    -- A code that could be several things is judged by the others of its label.
    judged AS (
        SELECT
            *,
            -- Bare digits are ICD-9 among other diagnoses, unless they all have the five of CPT.
            sum(uses * is_digits::INTEGER) OVER alike AS digits,
            digits >= 20
                AND sum(uses * (is_digits AND strlen(part) < 5)::INTEGER) OVER alike >= 0.1 * digits
                AND sum(uses * (by_shape IS NOT NULL OR is_v_code)::INTEGER) OVER alike >= 0.02 * digits
                AS digits_are_icd9,
            digits_are_icd9 OR sum(uses * (by_shape = 'ICD9CM')::INTEGER) OVER alike
                >= greatest(2, 0.02 * sum(uses) OVER alike) AS has_icd9,
            sum(uses * (by_shape = 'ICD10CM')::INTEGER) OVER alike >= 0.2 * sum(uses) OVER alike AS has_icd10,
            2 * count_if(passes_as_snomed) OVER alike > count_if(is_long) OVER alike AS has_snomed
        FROM shaped
        WINDOW alike AS (PARTITION BY kind, label)
    )
SELECT
    kind, system, code, has_result, uses, is_diagnosis, label,
    CASE
        WHEN by_shape IS NOT NULL THEN if(label = 'ICD10' AND by_shape = 'ICD10CM', label, by_shape)
        WHEN is_digits AND digits_are_icd9 OR is_v_code AND has_icd9 THEN 'ICD9CM'
        WHEN is_open AND has_icd10 AND regexp_full_match(part, '(?i)E[08]\d\d') AND label <> 'ICD10' THEN 'ICD10CM'
        WHEN passes_as_snomed AND has_snomed THEN 'SNOMED'
        WHEN label IN ('ICD9Proc', 'ICD10CM') AND regexp_full_match(part, '\d[0-9A-Z]{6}') THEN 'ICD10PCS'
        WHEN label = 'ICD10PCS' AND regexp_full_match(part, '\d\d\.?\d\d?') THEN 'ICD9Proc'
        ELSE label
    END AS new_system,
    read_code(new_system, part) AS new_code,
    if(new_system <> system AND (kind = 'other' OR new_system = 'ICD10PCS'), kind_of_system(new_system), kind)
        AS new_kind,
    count(*) OVER (PARTITION BY kind, system, code, has_result) AS codes_in_cell,
    codes_in_cell > 1 OR new_system <> system OR new_code <> code AS is_changed
FROM judged;
