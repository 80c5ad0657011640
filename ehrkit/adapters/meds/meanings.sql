-- MEDS leaves codes free, so each is read by the conventions of the common conversions:
--   ehrkit         DIAGNOSIS//ICD9CM//311      VISIT_START//inpatient
--   MIMIC_IV_MEDS  DIAGNOSIS//ICD//9//311      HOSPITAL_ADMISSION//URGENT, as in eICU_MEDS
--   meds_etl       ICD9CM/311                  Visit/IP or MIMIC_IV_Admission/URGENT, with an end
--   OMOP_MEDS      ICD9CM//311//start          Visit//IP//start
-- `role` is event, note, birth, death, sex, start or end (of a visit), period start or end,
-- or a reason to skip the row: era, not given.
CREATE TEMP TABLE meanings AS
WITH
    split AS (
        SELECT
            *,
            if({own}, '', regexp_extract(written, '//(start|end)$', 1)) AS edge,
            regexp_replace(if(edge = '', written, written[:-length(edge) - 3]), '^MIMIC_IV_', '') AS stem,
            string_split(
                CASE
                    WHEN {own} THEN stem
                    WHEN regexp_matches(stem, '^[\w -]+/[^/]') THEN regexp_replace(stem, '/', '//')
                    ELSE regexp_replace(stem, '(?i)\bICD//(9|10)//', 'ICD\1//')
                END, '//') AS part,
            upper(part[1]) AS head,
            array_to_string(part[2:], '//') AS tail,
            -- Where a standard system is named, first or after a word such as DIAGNOSIS.
            CASE WHEN is_standard(part[1]) THEN 1 WHEN is_standard(part[2]) THEN 2 END AS named_at,
            regexp_extract(head, '^(?:(HOSP|HOSPITAL|INPATIENT|OUTPATIENT|ICU|UNIT|ED|ER|EMERGENCY|VISIT|ENCOUNTER)_'
                || '(?:(ADMISSION|ADMIT|REGISTRATION|START|IN)|DISCHARGE|OUT|END)|(ADMISSION)|DISCHARGE)$',
                ['place', 'opens', 'admits']) AS mark
        FROM used_codes
    ),
    described AS (
        SELECT
            split.*, description,
            -- A local code stands for its one parent, or for the ICD-10 form of its diagnosis.
            regexp_extract(CASE
                WHEN len(parents) = 1 THEN parents[1]
                ELSE list_min(list_filter(parents, lambda code: starts_with(code, 'ICD')))
            END, '^(\w+)//?(.+)', ['system', 'code']) AS parent
        FROM split LEFT JOIN code_metadata
            -- OMOP_MEDS writes a drug as its concept id, and describes it under that.
            ON code_metadata.written = if(origin = 'drug_exposure' AND edge <> '', stem, split.written)
    ),
    judged AS (
        SELECT *, CASE
            WHEN written = 'MEDS_BIRTH' THEN ['birth']
            WHEN written = 'MEDS_DEATH' OR written = 'DEATH' THEN ['death']
            WHEN head IN ('GENDER', 'SEX') AND len(part) = 2 THEN ['sex', NULL, NULL, part[2]]
            WHEN head IN ('VISIT_START', 'VISIT_END') AND {own} THEN [lower(head[7:]), part[2]]
            WHEN head = 'NOTE' THEN ['note', NULL, NULL, nullif(tail, '')]
            WHEN {own} THEN ['event', lower(head), replace(replace(part[2], '%2F', '/'), '%25', '%'),
                array_to_string(part[3:], '//')]

            WHEN origin = 'observation_period' THEN ['period ' || edge]
            -- An era is derived from rows that are read, and its start counts those still to come.
            WHEN ends_with(origin, '_era') THEN ['era']
            WHEN origin IN ('visit', 'visit_occurrence') OR head = 'VISIT' AND origin = ''
                THEN [if(edge = 'end', 'end', 'start'), kind_of_visit(part[2]), NULL, stem]
            WHEN origin = 'visit_detail' AND kind_of_visit(part[2]) = 'icu'
                THEN [if(edge = 'end', 'end', 'start'), 'icu', NULL, stem]
            WHEN head = 'DISCHARGE_LOCATION' THEN ['end', 'inpatient', NULL, stem]
            WHEN mark.place <> '' OR head IN ('ADMISSION', 'DISCHARGE') THEN [
                if(mark.opens || mark.admits = '', 'end', 'start'),
                CASE
                    WHEN mark.place IN ('', 'HOSP', 'HOSPITAL') THEN 'inpatient'
                    WHEN mark.place IN ('VISIT', 'ENCOUNTER') THEN kind_of_visit(part[2])
                    WHEN mark.place = 'UNIT' THEN 'icu'
                    ELSE read_visit_kind(mark.place)
                END, NULL, stem]

            WHEN origin = 'note' OR has_prose AND NOT regexp_matches(head, '^LAB|LOINC')
                OR worded AND (regexp_matches(head, '(^|_)NOTES?$') OR read_category(stem) = 'discharge_summary')
                THEN ['note', NULL, NULL, if(
                    'discharge_summary' IN list_transform([description, stem, part[-1]], lambda name: read_category(name)),
                    'discharge_summary', coalesce(description, stem))]
            -- That a condition or an order ends is not a second one.
            WHEN edge = 'end' THEN ['event', 'other', 'MEDS', written]
            WHEN head = 'MEDICATION' AND part[2] IN ('STOP', 'STOPPED') THEN ['event', 'other', 'MEDS', written]
            WHEN head = 'LAB' AND starts_with(part[2], 'SPECIMEN_') THEN ['event', 'other', 'MEDS', written]
            WHEN origin = 'drug_exposure' AND edge <> '' AND is_standard(parent.system)
                THEN ['event', 'medication', parent.system, parent.code]
            WHEN NOT contains(part[named_at + 1], ' ')
                THEN ['event', if(named_at = 2, kind_by_word(head), NULL), part[named_at], part[named_at + 1], part[named_at + 2]]
            WHEN head = 'MEDICATION' AND regexp_matches(part[3], '^(Not |Hold|Delayed$)') THEN ['not given']
            WHEN kind_by_word(head) = 'medication' AND len(part) > 1 AND NOT (part[2] ~ '\d+' AND parent.code <> '' IS TRUE)
                THEN ['event', 'medication', 'drug', if(part[2] IN ('START', 'STARTED'), coalesce(part[3], ''), part[2])]
            WHEN is_standard(parent.system) THEN ['event', NULL, parent.system, parent.code]
            WHEN kind_by_word(head) = 'diagnosis' AND system_by_shape(part[-1], 'diagnosis') IS NOT NULL
                THEN ['event', 'diagnosis', system_by_shape(part[-1], 'diagnosis'), part[-1]]
            ELSE ['event', NULL, 'MEDS', written]
        END AS meaning
        FROM described
    )
SELECT
    written, origin, description,
    meaning[1] AS role,
    regexp_matches(head, 'DRG|^(HCFA|APR|MDC|APC|REVENUE CODE|UB04.*)$') OR contains(origin, 'drg')
        OR sums_up_stay(concat_ws(' ', stem, description)) AS sums_up,
    coalesce(meaning[2], CASE
        WHEN role <> 'event' THEN NULL
        WHEN kind_of_system(read_system(meaning[3])) <> 'other' THEN kind_of_system(read_system(meaning[3]))
        WHEN sums_up THEN 'other'
        WHEN kind_by_word(origin) IS NOT NULL THEN kind_by_word(origin)
        WHEN kind_by_word(head) IS NOT NULL THEN kind_by_word(head)
        WHEN valued OR worded THEN 'measurement'
        WHEN read_system(meaning[3]) = 'SNOMED' AND origin = '' THEN 'diagnosis'
        ELSE 'other'
    END) AS kind,
    system_for_kind(read_system(meaning[3]), kind) AS system,
    meaning[4] AS code,
    -- Intensive and emergency care carry the id of the stay that they are part of.
    origin = 'visit_detail' OR kind IN ('icu', 'emergency') AND mark.place NOT IN ('', 'VISIT', 'ENCOUNTER') AS is_part,
    CASE
        WHEN stem = 'SNOMED/371827001' THEN 'died'
        WHEN role = 'end' AND edge = '' THEN tail
    END AS destination,
    -- LAB//50912//mg/dL, LAB//RESULT//50912//mg/dL
    nullif(coalesce(meaning[5], CASE
        WHEN kind = 'measurement' AND (head IN ('LAB', 'SUBJECT_FLUID_OUTPUT') OR meaning[3] <> 'MEDS')
        THEN part[if(part[2] = 'RESULT', 4, 3)]
    END), 'UNK') AS unit,
    -- A procedure with a start and an end was charted. In OMOP, an observation may be any billing code.
    sums_up OR kind = 'diagnosis' OR kind = 'procedure' AND coalesce(part[2], '') NOT IN ('START', 'END')
        OR origin IN ('observation', 'condition_occurrence') AND NOT (valued OR system = 'LOINC')
        AS billed
FROM judged;
