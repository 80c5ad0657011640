-- MEDS leaves codes free, so each is read by the conventions of the common conversions:
--   ehrkit         DIAGNOSIS//ICD9CM//311      VISIT_START//inpatient
--   MIMIC_IV_MEDS  DIAGNOSIS//ICD//9//311      HOSPITAL_ADMISSION//URGENT, as in eICU_MEDS
--   meds_etl       ICD9CM/311                  Visit/IP or MIMIC_IV_Admission/URGENT, with an end
--   OMOP_MEDS      ICD9CM//311//start          Visit//IP//start
-- `role` is event, note, birth, death, sex, start or end (of a visit), period start or end,
-- or a reason to skip the row: era, not given.
-- Each macro is called in a step of its own, because DuckDB expands it wherever its alias is used.
CREATE TEMP TABLE meanings AS
WITH
    stems AS (
        SELECT
            *,
            if({own}, '', regexp_extract(written, '//(start|end)$', 1)) AS edge,
            regexp_replace(if(edge = '', written, written[:-length(edge) - 3]), '^MIMIC_IV_', '') AS stem
        FROM used_codes
    ),
    split AS (
        SELECT
            stems.*, description, parents,
            string_split(
                CASE
                    WHEN {own} THEN stem
                    WHEN regexp_matches(stem, '^[\w -]+/[^/]') THEN regexp_replace(stem, '/', '//')
                    ELSE regexp_replace(stem, '(?i)\bICD//(9|10)//', 'ICD\1//')
                END, '//') AS part,
            upper(part[1]) AS head,
            -- A local code stands for its one parent, or for the ICD-10 form of its diagnosis.
            regexp_extract(CASE
                WHEN len(parents) = 1 THEN parents[1]
                ELSE list_min(list_filter(parents, lambda code: starts_with(code, 'ICD')))
            END, '^(\w+)//?(.+)', ['system', 'code']) AS parent
        FROM stems LEFT JOIN code_metadata USING (written)
    ),
    words AS (
        SELECT
            *,
            array_to_string(part[2:], '//') AS tail,
            -- The standard system, if any, that each of these names.
            list_transform(
                list_transform([part[1], part[2], parent.system], lambda name: read_system(name)),
                lambda name: if(is_standard_system(name) AND name <> 'drug', name, NULL)
            ) AS systems,
            list_transform([head, origin], lambda word: kind_by_word(word)) AS kinds,
            regexp_extract(head, '^(?:(HOSP|HOSPITAL|INPATIENT|OUTPATIENT|ICU|UNIT|ED|ER|EMERGENCY|VISIT|ENCOUNTER)_'
                || '(?:(ADMISSION|ADMIT|REGISTRATION|START|IN)|DISCHARGE|OUT|END)|(ADMISSION)|DISCHARGE)$',
                ['place', 'opens', 'admits']) AS mark,
            'discharge_summary' IN list_transform([description, stem, part[-1]], lambda name: read_category(name))
                AS is_summary,
            regexp_matches(head, 'DRG|^(HCFA|APR|MDC|APC|REVENUE CODE|UB04.*)$') OR contains(origin, 'drg')
                OR sums_up_stay(concat_ws(' ', stem, description)) AS sums_up,
            system_by_shape(part[-1], 'diagnosis') AS diagnosis_system
        FROM split
    ),
    placed AS (
        SELECT
            *,
            list_transform(
                [CASE
                    WHEN origin LIKE 'visit%' OR head = 'VISIT' OR mark.place IN ('VISIT', 'ENCOUNTER') THEN part[2]
                    WHEN mark.place IN ('', 'HOSP', 'HOSPITAL') THEN 'inpatient'
                    WHEN mark.place = 'UNIT' THEN 'icu'
                    ELSE mark.place
                END], lambda name: kind_of_visit(name))[1] AS visit_kind,
            -- A system is named first, or after a word such as DIAGNOSIS.
            CASE WHEN systems[1] IS NOT NULL THEN 1 WHEN systems[2] IS NOT NULL THEN 2 END AS named_at
        FROM words
    ),
    judged AS (
        -- Each list is the role, kind, system, code and unit.
        SELECT *, CASE
            WHEN written = 'MEDS_BIRTH' THEN ['birth']
            WHEN written IN ('MEDS_DEATH', 'DEATH') THEN ['death']
            WHEN head IN ('GENDER', 'SEX') AND len(part) = 2 THEN ['sex', NULL, NULL,
                CASE part[2] WHEN '8532' THEN 'F' WHEN '8507' THEN 'M' ELSE part[2] END]
            WHEN head = 'NOTE' THEN ['note', NULL, NULL, nullif(tail, '')]
            WHEN {own} AND mark.place <> 'VISIT' THEN ['event', lower(head),
                replace(replace(part[2], '%2F', '/'), '%25', '%'), array_to_string(part[3:], '//')]

            WHEN origin = 'observation_period' THEN ['period ' || edge]
            -- An era is derived from rows that are read, and its start counts those still to come.
            WHEN ends_with(origin, '_era') THEN ['era']
            WHEN origin IN ('visit', 'visit_occurrence') OR head = 'VISIT' AND origin = ''
                OR origin = 'visit_detail' AND visit_kind = 'icu'
                THEN [if(edge = 'end', 'end', 'start'), visit_kind, NULL, stem]
            WHEN mark.place <> '' OR head IN ('ADMISSION', 'DISCHARGE', 'DISCHARGE_LOCATION')
                THEN [if(mark.opens || mark.admits = '', 'end', 'start'), visit_kind, NULL, stem]

            WHEN origin = 'note' OR has_prose AND NOT starts_with(head, 'LAB') AND origin <> 'measurement'
                OR worded AND (regexp_matches(head, '(^|_)NOTES?$') OR is_summary)
                THEN ['note', NULL, NULL, if(is_summary, 'discharge_summary', coalesce(description, stem))]
            -- That a condition or an order ends is not a second one, and a specimen is no result.
            WHEN edge = 'end' OR head = 'MEDICATION' AND part[2] IN ('STOP', 'STOPPED')
                OR head = 'LAB' AND starts_with(part[2], 'SPECIMEN_') THEN ['event', 'other', 'MEDS', written]
            -- OMOP_MEDS writes a drug's concept id where its code should be.
            WHEN origin = 'drug_exposure' AND edge <> '' AND coalesce(systems[3], description) IS NOT NULL
                THEN ['event', 'medication', coalesce(systems[3], 'OMOP'), if(systems[3] IS NULL, part[2], parent.code)]
            WHEN NOT contains(part[named_at + 1], ' ')
                THEN ['event', if(named_at = 2, kinds[1], NULL), systems[named_at], part[named_at + 1], part[named_at + 2]]
            WHEN head = 'MEDICATION' AND regexp_matches(part[3], '^(Not |Hold|Delayed$)') THEN ['not given']
            WHEN kinds[1] = 'medication' AND len(part) > 1 AND NOT (part[2] ~ '\d+' AND systems[3] IS NOT NULL)
                THEN ['event', 'medication', 'drug', if(part[2] IN ('START', 'STARTED'), coalesce(part[3], part[2]), part[2])]
            WHEN systems[3] IS NOT NULL THEN ['event', NULL, systems[3], parent.code]
            WHEN kinds[1] = 'diagnosis' AND diagnosis_system IS NOT NULL THEN ['event', 'diagnosis', diagnosis_system, part[-1]]
            ELSE ['event', NULL, 'MEDS', written]
        END AS meaning
        FROM placed
    ),
    kinded AS (
        SELECT *, meaning[1] AS role, coalesce(meaning[2], CASE
            WHEN role <> 'event' THEN NULL
            WHEN kind_of_system(meaning[3]) <> 'other' THEN kind_of_system(meaning[3])
            WHEN sums_up THEN 'other'
            WHEN coalesce(kinds[2], kinds[1]) IS NOT NULL THEN coalesce(kinds[2], kinds[1])
            WHEN valued OR worded THEN 'measurement'
            WHEN meaning[3] = 'SNOMED' AND origin = '' THEN 'diagnosis'
            ELSE 'other'
        END) AS kind,
        -- A standard parent that is not the code itself.
        regexp_extract(
            list_min([one FOR one IN parents IF one ~ '(SNOMED|RxNorm|LOINC|ATC)/.+' AND NOT one ^@ meaning[3]]),
            '^(\w+)//?(.+)', ['system', 'code']
        ) AS alt
        FROM judged
    )
SELECT
    written, origin, description, role, kind,
    system_for_kind(meaning[3], kind) AS system,
    meaning[4] AS code,
    alt.system AS alt_system,
    alt.code AS alt_code,
    -- Intensive and emergency care carry the id of the stay that they are part of.
    origin = 'visit_detail' OR kind IN ('icu', 'emergency') AND mark.place NOT IN ('', 'VISIT', 'ENCOUNTER') AS is_part,
    CASE WHEN stem = 'SNOMED/371827001' THEN 'died' WHEN role = 'end' AND edge = '' THEN tail END AS destination,
    -- LAB//50912//mg/dL, LAB//RESULT//50912//mg/dL
    nullif(coalesce(meaning[5], CASE
        WHEN kind = 'measurement' AND (head IN ('LAB', 'SUBJECT_FLUID_OUTPUT') OR system <> 'MEDS')
        THEN part[if(part[2] = 'RESULT', 4, 3)]
    END), 'UNK') AS unit,
    CASE
        -- In OMOP, an observation may be any billing code.
        WHEN sums_up OR origin IN ('observation', 'condition_occurrence') AND NOT (valued OR system = 'LOINC') THEN true
        -- A procedure with a start and an end was charted.
        WHEN kind = 'procedure' AND part[2] IN ('START', 'END') THEN false
        ELSE is_billed(kind, head, meaning[3], meaning[4], valued OR worded)
    END AS billed
FROM kinded;
