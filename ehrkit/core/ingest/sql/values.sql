-- Text to ids, numbers, flags, kinds and codes. The usual spelling is always tested first,
-- because CASE spares the rows that it settles from the patterns below.

-- macOS stores an accent as a character of its own, and word processors bring no-break spaces.
-- nfc_normalize would end the text at a NUL.
CREATE TEMP MACRO plain_text(text) AS
    if(strlen(text) = length(text), text, replace(nfc_normalize(replace(text, chr(0), ' ')), chr(160), ' '));

CREATE TEMP MACRO tidy(text) AS CASE
    WHEN text >= '!' AND strlen(text) = length(text) AND NOT (ends_with(text, ' ') OR ends_with(text, e'\t'))
        THEN text
    ELSE nullif(trim(plain_text(text), e' \t\n'), '')
END;

-- A column of whole numbers with gaps is saved as 10006.0 by pandas and spreadsheets.
CREATE TEMP MACRO tidy_id(text) AS CASE
    WHEN text >= '0' AND text < ':' AND NOT (contains(text, '.') OR contains(text, ',') OR contains(text, ' '))
        THEN text
    WHEN NOT is_blank(text) THEN regexp_replace(tidy(text), '^(-?\d+)[.,]00?$', '\1')
END;

CREATE TEMP MACRO is_rounded_id(id) AS regexp_full_match(id, '(?i)-?\d([.,]\d+)?e\+\d+');

CREATE TEMP MACRO spelled_number(text, mark, file) AS try_cast(CASE
    -- One mark before three digits: 1,234 and 1.234 are each a thousand somewhere.
    WHEN regexp_full_match(text, '[-+]?[1-9]\d{0,2}[.,]\d{3}') THEN CASE
        WHEN mark = 'comma' THEN replace(replace(text, '.', ''), ',', '.')
        WHEN mark = 'point' THEN replace(text, ',', '')
        WHEN mark = 'probably point' AND contains(text, '.') THEN text
        ELSE error('ehrkit: ' || file || ' has numbers like ' || text || ', where the mark could '
            || 'separate either decimals or thousands. Give --decimal point or --decimal comma.')
    END
    WHEN regexp_full_match(text, '[-+]?\d*[.,]?\d*([eE][-+]?\d+)?') THEN replace(text, ',', '.')
    WHEN regexp_full_match(text, '[-+]?\d{1,3}(,\d{3})+(\.\d+)?') THEN replace(text, ',', '')
    WHEN regexp_full_match(text, '[-+]?\d{1,3}(\.\d{3})+(,\d+)?')
        THEN replace(replace(text, '.', ''), ',', '.')
END AS DOUBLE);

CREATE TEMP MACRO read_number(text, mark, file) AS CASE
    WHEN text IS NULL THEN NULL
    WHEN mark LIKE '%point' AND isfinite(try_cast(text AS DOUBLE)) THEN try_cast(text AS DOUBLE)
    -- Spaces and apostrophes group thousands; typeset text has a minus sign of its own.
    ELSE spelled_number(replace(
        regexp_replace(tidy(text), '(\d)[ ''’\x{a0}\x{202f}](\d{3})', '\1\2', 'g'), '−', '-'), mark, file)
END;

CREATE TEMP MACRO read_flag(text) AS CASE
    WHEN lower(tidy_id(text)) IN ('1', 'true', 't', 'yes', 'y') THEN true
    WHEN lower(tidy_id(text)) IN ('0', 'false', 'f', 'no', 'n') THEN false
END;

CREATE TEMP MACRO letters(text) AS regexp_replace(lower(text), '[^a-z0-9]', '', 'g');

CREATE TEMP MACRO read_sex(text) AS CASE
    WHEN letters(text) IN ('f', 'female', 'w', 'woman') THEN 'F'
    WHEN letters(text) IN ('m', 'male', 'man') THEN 'M'
END;

CREATE TEMP MACRO read_visit_kind(text) AS CASE
    WHEN text IN ('inpatient', 'outpatient', 'emergency', 'icu', 'other') THEN text
    ELSE MAP {
        'inpatient': 'inpatient', 'ip': 'inpatient', 'imp': 'inpatient', 'i': 'inpatient',
        'admission': 'inpatient', 'outpatient': 'outpatient', 'op': 'outpatient', 'o': 'outpatient',
        'ambulatory': 'outpatient', 'amb': 'outpatient', 'emergency': 'emergency', 'ed': 'emergency',
        'er': 'emergency', 'emer': 'emergency', 'e': 'emergency', 'icu': 'icu',
        'intensivecare': 'icu', 'other': 'other', 'hospitalization': 'inpatient',
        'hospitalisation': 'inpatient', 'hospitaladmission': 'inpatient', 'office': 'outpatient',
        'clinic': 'outpatient', 'emergencyroom': 'emergency', 'emergencydepartment': 'emergency'
    }[regexp_replace(letters(text), '^(inpatient|outpatient).+|(visit|stay|encounter)$', '\1')]
END;

CREATE TEMP MACRO read_period_kind(text) AS CASE
    WHEN letters(text) IN ('enrolment', 'enrollment') THEN 'enrolment'
    WHEN letters(text) = 'records' THEN 'records'
END;

CREATE TEMP MACRO read_event_kind(text) AS CASE
    WHEN text IN ('diagnosis', 'procedure', 'medication', 'measurement', 'other') THEN text
    ELSE MAP {
        'diagnosis': 'diagnosis', 'diagnoses': 'diagnosis', 'dx': 'diagnosis', 'diag': 'diagnosis',
        'condition': 'diagnosis', 'procedure': 'procedure', 'procedures': 'procedure',
        'px': 'procedure', 'proc': 'procedure', 'medication': 'medication', 'rx': 'medication',
        'medications': 'medication', 'med': 'medication', 'drug': 'medication',
        'prescription': 'medication', 'measurement': 'measurement', 'lab': 'measurement',
        'labs': 'measurement', 'vital': 'measurement', 'other': 'other'
    }[letters(text)]
END;

CREATE TEMP MACRO read_system(text) AS CASE
    WHEN text IN ('ICD9CM', 'ICD9Proc', 'ICD10CM', 'ICD10PCS', 'CPT4', 'HCPCS', 'SNOMED', 'RxNorm',
        'NDC', 'LOINC', 'drug') THEN text
    -- National editions, such as ICD-10-GM, share the WHO's codes as far as code lists reach.
    WHEN regexp_full_match(letters(text), 'icd10(who|gm|am|ca|se)|cim10|cie10') THEN 'ICD10'
    ELSE coalesce(MAP {
        'icd9cm': 'ICD9CM', 'icd9': 'ICD9CM', 'icd09': 'ICD9CM', '9': 'ICD9CM',
        'icd9proc': 'ICD9Proc', 'icd9pcs': 'ICD9Proc', 'icd10cm': 'ICD10CM', 'icd10': 'ICD10CM',
        '10': 'ICD10CM', 'icd10pcs': 'ICD10PCS', 'cpt4': 'CPT4', 'cpt': 'CPT4', 'hcpcs': 'HCPCS',
        'snomed': 'SNOMED', 'snomedct': 'SNOMED', 'sct': 'SNOMED', 'rxnorm': 'RxNorm', 'ndc': 'NDC',
        'loinc': 'LOINC', 'drug': 'drug', 'icd9dx': 'ICD9CM', 'icd9diagnosis': 'ICD9CM',
        'icd9procedure': 'ICD9Proc', 'icd10dx': 'ICD10CM', 'icd10diagnosis': 'ICD10CM',
        'icd10procedure': 'ICD10PCS'
    }[letters(text)], tidy(text))
END;

-- "ICD-9" names two systems, whose codes collide: diagnosis 311 is depression, procedure 311 is not.
CREATE TEMP MACRO system_for_kind(system, kind) AS CASE
    WHEN kind = 'procedure' AND system = 'ICD9CM' THEN 'ICD9Proc'
    WHEN kind = 'procedure' AND system = 'ICD10CM' THEN 'ICD10PCS'
    ELSE coalesce(system, 'unknown')
END;

CREATE TEMP MACRO kind_of_system(system) AS CASE
    WHEN system IN ('ICD9CM', 'ICD10CM', 'ICD10') THEN 'diagnosis'
    WHEN system IN ('ICD9Proc', 'ICD10PCS', 'CPT4', 'HCPCS') THEN 'procedure'
    WHEN system IN ('RxNorm', 'NDC', 'drug') THEN 'medication'
    WHEN system = 'LOINC' THEN 'measurement'
    ELSE 'other'
END;

-- Whether an event is coded after its visit. One that may be, for all that the source says, waits too.
CREATE TEMP MACRO is_billed(billed, kind, system, code, value) AS CASE
    WHEN billed IS NOT NULL THEN billed
    WHEN kind IS NOT NULL THEN kind IN ('diagnosis', 'procedure')
    WHEN system IN ('RxNorm', 'NDC', 'drug', 'LOINC') THEN false
    ELSE kind_of_system(system) <> 'other' OR value IS NULL AND regexp_matches(code, '^[A-Za-z]?\d\d')
END;

-- For files that name no system. V codes and some E codes exist in both revisions, and bare digits
-- are a diagnosis only if their kind says so.
CREATE TEMP MACRO system_by_shape(code, kind) AS CASE
    WHEN kind <> 'diagnosis' THEN NULL
    WHEN regexp_full_match(code, '(?i)([A-DF-UW-Z]\d\d|E0[4-9]|E[1-7]\d)(\.?[0-9A-Z]{1,4})?|E\d\d\.\w{1,4}')
        THEN 'ICD10CM'
    WHEN regexp_full_match(code, '\d{3}\.\d\d?|E\d{3}\.\d')
        OR kind = 'diagnosis' AND regexp_full_match(code, '\d{3,5}|\d\d?\.\d\d?') THEN 'ICD9CM'
END;

-- The dot shows how many zeros a spreadsheet took from the front of an ICD-9 code: 38.9 is 038.9.
-- It never follows four digits, so 4019.0 is a dotless code that was saved as a number.
CREATE TEMP MACRO undotted(code, width) AS CASE
    WHEN regexp_full_match(code, '\d{4,}[.,]0') THEN code[:-3]
    WHEN regexp_full_match(code, '\d+[.,]\d*') THEN
        repeat('0', width - strlen(regexp_extract(code, '^\d+'))) || translate(code, '.,', '')
    ELSE replace(code, '.', '')
END;

CREATE TEMP MACRO read_code(system, code) AS CASE
    WHEN system = 'drug' THEN lower(code)
    WHEN system IN ('ICD9CM', 'ICD9Proc', 'ICD10CM', 'ICD10PCS', 'ICD10') THEN CASE
        WHEN NOT (contains(code, '.') OR contains(code, ',')) THEN upper(code)
        ELSE undotted(upper(code), CASE system WHEN 'ICD9CM' THEN 3 WHEN 'ICD9Proc' THEN 2 ELSE 0 END)
    END
    -- A code that was saved as a number. In a system of the user's own, 250.0 may be meant.
    WHEN ends_with(code, '.0') AND (system IN ('RxNorm', 'CPT4') OR regexp_full_match(code, '\d{5,}\.0'))
        THEN code[:-3]
    ELSE code
END;

CREATE TEMP MACRO read_category(text) AS CASE
    WHEN regexp_full_match(letters(text), 'ds|discharge|.*(discharge|dc)(summar|note|report|letter|addend).*')
        THEN 'discharge_summary'
    ELSE tidy(text)
END;

-- "None" can be a class, as in none, mild and severe.
CREATE TEMP MACRO read_label(text) AS if(letters(text) = 'none', tidy(text), tidy_id(text));

CREATE TEMP MACRO read_split(text) AS CASE
    WHEN letters(text) IN ('train', 'training') THEN 'train'
    WHEN letters(text) IN ('validation', 'valid', 'val', 'dev', 'tuning') THEN 'validation'
    WHEN letters(text) IN ('test', 'testing', 'heldout', 'holdout') THEN 'test'
END;

CREATE TEMP MACRO has_shape(text, lines) AS
    CASE WHEN contains(text, e'\n') THEN regexp_full_match(text, lines) ELSE false END;

-- A value that a message may quote: short, and with one word at most, so never a piece of a note.
CREATE TEMP MACRO quotable(text) AS
    CASE WHEN strlen(text) <= 36 AND regexp_full_match(text, '[\w\-+:./]+( [\d:.+\-]+)?( ?[A-Z]{1,4})?') THEN text END;
