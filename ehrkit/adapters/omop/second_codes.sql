-- `codings` adds to each choice the best of the codes that were not chosen, so that an event
-- matches by its source code or by its standard one.

CREATE TEMP MACRO stems(name) AS [
    word[:5] FOR word IN regexp_extract_all(lower(name), '\pL{4,}')
    IF word NOT IN ('with', 'without', 'other', 'unspecified', 'disease', 'disorder', 'acute', 'chronic')
];

CREATE TEMP TABLE codings AS
WITH
    compared AS (
        SELECT choices.*, CASE WHEN title IS NOT NULL THEN list_has_any(stems(title), stems(choice[3])) END AS agrees
        FROM choices
        LEFT JOIN icd_titles AS icd ON (icd.system, icd.code) = (guess, replace(guessed_code, '.', ''))
    ),
    -- K86 is a disease of the pancreas in ICD-10 and hypertension in ICPC, and a site's own 311 may
    -- be anything. Source values are ICD codes where their titles resemble the names of their concepts.
    judged AS (
        SELECT *, guess NOT LIKE 'ICD%' OR agrees IS true
            OR coalesce(avg(agrees::INTEGER) OVER (PARTITION BY domain) >= 0.5, contains(value, '.')) AS is_credible
        FROM compared
    ),
    seconded AS (
        SELECT *, list_filter(
            [
                if(domain = 'drug' OR choice[1] NOT LIKE 'ICD%', NULL, as_mapped),
                if(is_credible AND guess <> read_system(choice[1]), [guess, guessed_code, NULL], NULL),
                as_mapped,
                as_source,
                if(domain = 'drug' AND regexp_matches(value, '\pL{3}'), ['drug', value, value], NULL),
                if(standard > 0 AND as_mapped[2] IS NULL, ['OMOP', standard::VARCHAR, NULL], NULL),
                if(original > 0 AND as_source[2] IS NULL, ['OMOP', original::VARCHAR, NULL], NULL)
            ],
            lambda other: other[2] IS NOT NULL AND other[:2] <> choice[:2]
        )[1] AS alt
        FROM judged
    )
SELECT
    domain, standard, original, written, uses, people, by_shape, may_be_billed, billed, system, code,
    description, is_written, read_system(alt[1]) AS alt_system, alt[2] AS alt_code, alt[3] AS alt_description
FROM seconded;
