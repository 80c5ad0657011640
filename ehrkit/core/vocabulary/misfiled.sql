-- The codes that a list would match, were they under its system or alone in their cell.
WITH parts AS (
    SELECT *, unnest(regexp_split_to_array(upper(replace(code, '.', '')), '[\s,;|:/]+')) AS part
    FROM used_codes
    WHERE NOT coalesce({matches}, false) AND NOT regexp_matches(system, '(?i)drg|hrg')
), shaped AS (
    SELECT
        *,
        regexp_full_match(part, '\d{{3,5}}|V\d{{2,4}}|E\d{{3,4}}') AS is_icd9,
        regexp_full_match(part, '[A-Z]\d[0-9A-Z]{{1,5}}') AS is_icd10,
        system IN ('ICD9CM', 'ICD10CM', 'ICD10') AS is_icd,
        is_icd OR system IN {other_standards} AS is_standard,
        regexp_matches(code, '[,;|]') AS is_list,
        avg((is_icd9 OR is_icd10)::INTEGER) OVER (PARTITION BY kind, system) AS icd_share
    FROM parts
)
SELECT DISTINCT kind, system, code
FROM shaped, (SELECT unnest({systems}) AS listed)
WHERE (SELECT {listed_codes} FROM (SELECT listed AS system, part AS code)) AND CASE
    WHEN system = listed THEN is_list
    -- V codes and some E codes are sound in both revisions of ICD, with unrelated meanings.
    WHEN is_icd AND is_icd9 AND is_icd10 AND NOT is_list THEN false
    WHEN listed IN ('ICD9CM', 'ICD10CM') THEN if(listed = 'ICD9CM', is_icd9, is_icd10)
        AND (kind = 'diagnosis' OR kind = 'other' AND NOT is_standard AND icd_share >= 0.8)
    WHEN listed IN ('ICD9Proc', 'ICD10PCS', 'CPT4', 'HCPCS') THEN kind = 'procedure' AND NOT is_standard
    -- A short number turns up in any system by chance.
    ELSE NOT regexp_full_match(part, '\d{{1,5}}')
END
