-- The names of code systems, and the shapes of their codes.

CREATE TEMP MACRO system_of_oid(oid) AS CASE
    WHEN regexp_full_match(oid, '2\.16\.840\.1\.113883\.6\.(3\.\d+|94|135)')
        OR oid IN ('2.16.578.1.12.4.1.1.7110', '1.2.752.116.1.1.1.1.3', '1.2.246.537.6.1') THEN 'ICD10'
    WHEN oid = '2.16.578.1.12.4.1.1.7180' THEN 'ATC'
    ELSE MAP {
        '1': 'LOINC', '2': 'ICD9CM', '3': 'ICD10CM', '4': 'ICD10PCS', '5': 'SNOMED', '12': 'CPT4',
        '14': 'HCPCS', '42': 'ICD9CM', '69': 'NDC', '73': 'ATC', '88': 'RxNorm', '90': 'ICD10CM',
        '96': 'SNOMED', '103': 'ICD9CM', '104': 'ICD9Proc', '285': 'HCPCS'
    }[regexp_extract(oid, '^2\.16\.840\.1\.113883\.6\.(\d+)$', 1)]
END;

-- `name` is a name or a URL with only its letters and digits. Those of two characters are PCORnet's.
CREATE TEMP MACRO system_of_name(name) AS CASE
    WHEN regexp_matches(name, 'icd0?9.*(icd|or|and)10|^icd910|^0$') THEN 'ICD'
    WHEN regexp_matches(name, 'icd0?9.*(proc|pcs|px|sg|vol(ume)?3)|procedures?icd0?9|cmsgov.*icd9$') THEN 'ICD9Proc'
    WHEN regexp_matches(name, 'icd10.*(proc|pcs|px)|procedures?icd10|cmsgov.*icd10$') THEN 'ICD10PCS'
    WHEN regexp_matches(name, 'icd0?9|^(0?9|i9|i9cdx)$') THEN 'ICD9CM'
    WHEN regexp_matches(name, 'icd10(cm|us|dx|diag|clinical)|(^|sid|diagnosis|dx)icd10(codes?|\d*)$|^(10|i10|i10c)$')
        THEN 'ICD10CM'
    -- National editions, such as ICD-10-GM, share the WHO's codes as far as code lists reach.
    WHEN regexp_matches(name, '(icd|cim|cie|icdrelease)10') THEN 'ICD10'
    WHEN regexp_matches(name, '^snomed|snomedinfosct|^(sct|sm)$') THEN 'SNOMED'
    WHEN regexp_matches(name, '^(loinc(codes?)?|ln|lc)$|loincorg$') THEN 'LOINC'
    WHEN regexp_matches(name, '^(rxnorm(codes?|cui)?|rxcui)$|umlsrxnorm$') THEN 'RxNorm'
    WHEN regexp_matches(name, '^ndc(11|codes?)?$|(sid|medication)ndc$') THEN 'NDC'
    WHEN regexp_matches(name, '^(who)?atc(codes?)?$') THEN 'ATC'
    WHEN contains(name, 'hcpcs') THEN 'HCPCS'
    WHEN regexp_matches(name, '^(cpt4?(codes?)?|c4)$|gocpt$') THEN 'CPT4'
    WHEN ends_with(name, 'mimicdlabitems') THEN 'MIMIC-LAB'
    WHEN name = 'drug' OR ends_with(name, 'mimicmedicationname') THEN 'drug'
END;

CREATE TEMP MACRO is_standard_system(system) AS system IN (
    'ICD9CM', 'ICD9Proc', 'ICD10CM', 'ICD10PCS', 'ICD10', 'CPT4', 'HCPCS', 'SNOMED', 'RxNorm', 'NDC',
    'LOINC', 'ATC', 'drug'
);

CREATE TEMP MACRO read_system(text) AS CASE
    WHEN text IN ('ICD-10', 'ICD10', 'ICD-10-CM', '10') THEN 'ICD10CM'
    WHEN text IN ('ICD-9', 'ICD9', 'ICD-9-CM', '9', '09') THEN 'ICD9CM'
    WHEN text IS NULL OR text = 'OMOP' OR is_standard_system(text) THEN text
    -- A system of the user's own is spared the patterns below.
    WHEN NOT regexp_matches(text, '(?i)i\W*c\W*d|ci[me]|snomed|sct|loinc|rx|ndc|atc|cpt|hcpcs|mimic.*-.*-|drug|\d|^\W*\w\w\W*$')
        THEN CASE WHEN strlen(text) > 4 OR NOT is_blank(text) THEN tidy(text) END
    WHEN regexp_matches(text, '(?i)^\s*(urn:oid:)?\d+\.\d+\.')
        THEN coalesce(system_of_oid(regexp_extract(text, '[\d.]{5,}')), tidy(text))
    WHEN regexp_matches(text, '(?i)/.*\batc\b') THEN 'ATC'
    WHEN NOT is_blank(text) THEN coalesce(
        list_transform([letters(regexp_replace(text, '\|.*|\.0$', ''))], lambda name: system_of_name(name))[1],
        tidy(text)
    )
END;

-- A name that leaves the system, or the revision of ICD, to be told from the code.
CREATE TEMP MACRO is_vague_system(system) AS
    regexp_full_match(system, '(?i)unknown|icd.?(cm|dx|code)?|dx|diag|diagnos[ei]s|NI|UN|OT');

-- "ICD-9" names two systems, whose codes collide: diagnosis 311 is depression, procedure 311 is not.
CREATE TEMP MACRO system_for_kind(system, kind) AS CASE
    WHEN kind = 'procedure' AND system = 'ICD9CM' THEN 'ICD9Proc'
    WHEN kind = 'procedure' AND system = 'ICD10CM' THEN 'ICD10PCS'
    ELSE coalesce(system, 'unknown')
END;

CREATE TEMP MACRO kind_of_system(system) AS CASE
    WHEN system IN ('ICD9CM', 'ICD10CM', 'ICD10') THEN 'diagnosis'
    WHEN system IN ('ICD9Proc', 'ICD10PCS', 'CPT4', 'HCPCS') THEN 'procedure'
    WHEN system IN ('RxNorm', 'NDC', 'ATC', 'drug') THEN 'medication'
    WHEN system = 'LOINC' THEN 'measurement'
    ELSE 'other'
END;

-- A fact about a whole stay, which is often dated at its start.
CREATE TEMP MACRO sums_up_stay(name) AS regexp_matches(replace(name, '_', ' '),
    '(?i)\b(ms|apr?|ar)?-?drgs?(\b|\d)|diagnosis.related.group|severity of illness|risk of mortality'
    || '|length of (hospital )?stay|discharge (disp|dest|detail|status|location|diagnos)');

-- Whether an event is coded after its visit. One that may be, for all that the source says, waits too.
CREATE TEMP MACRO is_billed(kind, written_kind, system, code, has_result) AS CASE
    WHEN kind IN ('diagnosis', 'procedure', 'medication') THEN kind <> 'medication'
    -- Discharge disposition, in two forms, and the length of the stay.
    WHEN system = 'LOINC' THEN code IN ('52523-8', '55128-3', '78033-8')
    WHEN sums_up_stay(system) THEN true
    WHEN CASE WHEN code >= 'A' THEN sums_up_stay(code) END THEN true
    WHEN kind = 'measurement' THEN false
    WHEN kind_of_system(system) <> 'other' THEN kind_of_system(system) IN ('diagnosis', 'procedure')
    WHEN regexp_matches(
        concat_ws(' ', written_kind, system, code), '(?i)drg|hrg|diagnos|billing|claim|(^|[^a-z])(icd|dx|ccsr?|ops|opcs|ccam|achi|cci)([^a-z]|$)'
    ) THEN true
    WHEN has_result THEN regexp_full_match(code, '(?i)[A-Z]\d\d\.\w+|\d{3}\.\d\d?')
    ELSE regexp_matches(code, '^\W*([A-Za-z]?\d\d|\d[0-9A-Z]{6}$)')
END;

-- V codes and some E codes exist in both revisions of ICD, and bare digits are a diagnosis only if
-- their kind says so.
CREATE TEMP MACRO system_by_shape(code, kind) AS CASE
    WHEN kind <> 'diagnosis' THEN NULL
    WHEN regexp_full_match(code,
        '(?i)([A-DF-UW-Z]\d[\dAB]|E0[4-9]|E[1-7]\d)(\.?[0-9A-Z]{1,4})?|E\d\d(\.\w{1,4})?|V\d\d\.?\w{0,3}[A-Z]')
        THEN 'ICD10CM'
    WHEN regexp_full_match(code, '(?i)\d{3}\.\d\d?|E\d{3}\.\d|E9\d\d\d?')
        OR kind = 'diagnosis' AND regexp_full_match(code, '\d{3,5}|\d\d?\.\d\d?') THEN 'ICD9CM'
END;

-- A concept's id ends in 00 or 10 and a Verhoeff check digit. The two strings are Verhoeff's tables
-- of multiplication and of permutation, row by row.
CREATE TEMP MACRO is_snomed(code) AS CASE
    WHEN regexp_full_match(code, '[1-9]\d{2,14}[01]0\d') THEN 0 = list_reduce(
        list_transform(string_split(reverse(code), ''), lambda digit, place: (
            '0123456789' || '1576283094' || '5803796142' || '8916043527'
            || '9453126870' || '4286573901' || '2793806415' || '7046913258'
        )[(place - 1) % 8 * 10 + digit::INTEGER + 1]::INTEGER),
        lambda product, factor: (
            '0123456789' || '1234067895' || '2340178956' || '3401289567' || '4012395678'
            || '5987604321' || '6598710432' || '7659821043' || '8765932104' || '9876543210'
        )[product * 10 + factor + 1]::INTEGER
    )
    ELSE false
END;

-- The dot shows how many zeros a spreadsheet took from the front of an ICD-9 code: 38.9 is 038.9.
-- It never follows four digits, so 4019.0 is a dotless code that was saved as a number.
CREATE TEMP MACRO undotted(code, width) AS CASE
    WHEN regexp_full_match(code, '\d{4,}[.,]0') THEN code[:-3]
    WHEN regexp_full_match(code, '\d+[.,]\d*') THEN
        repeat('0', width - strlen(regexp_extract(code, '^\d+'))) || translate(code, '.,', '')
    ELSE translate(code, '.,', '')
END;

CREATE TEMP MACRO is_one_code(text) AS regexp_full_match(text, '[\w.]+|\w{1,3},\d\d?|\d{4,},0');

-- A cell of several codes, or a code of the other revision, keeps its dots for recode.sql to see.
CREATE TEMP MACRO read_code(system, code) AS CASE
    WHEN system = 'drug' THEN lower(code)
    WHEN system IN ('ICD9CM', 'ICD9Proc', 'ICD10CM', 'ICD10PCS', 'ICD10') THEN CASE
        WHEN NOT (contains(code, '.') OR contains(code, ',')) OR NOT is_one_code(code) THEN upper(code)
        WHEN starts_with(system, 'ICD10') THEN
            if(code < 'A' OR code LIKE 'E___._', upper(code), translate(upper(code), '.,', ''))
        WHEN code LIKE 'E__.%' THEN upper(code)
        ELSE undotted(upper(code), if(system = 'ICD9CM', 3, 2))
    END
    -- A code that was saved as a number. In a system of the user's own, 250.0 may be meant.
    WHEN ends_with(code, '.0') AND (system IN ('RxNorm', 'CPT4') OR regexp_full_match(code, '\d{5,}\.0'))
        THEN code[:-3]
    ELSE code
END;

CREATE TEMP MACRO cell_words(cell) AS regexp_extract_all(
    regexp_replace(cell, '\.-', '', 'g'), '[^\s,;|/+&\[\]{}()"''†*!#=]+');

-- The codes in `I10; F32.9` or ['I10', 'F32.9']. A diagnosis may come with its description.
CREATE TEMP MACRO codes_in(cell, is_diagnosis) AS CASE
    WHEN is_one_code(cell) THEN [cell]
    WHEN list_bool_and(list_transform(cell_words(cell), lambda word: regexp_full_match(word, '[A-Za-z]\d[\w.]+|\d[\w.-]{2,}')))
        THEN cell_words(cell)
    WHEN is_diagnosis THEN coalesce(nullif(regexp_extract_all(
        cell, '(?:^|[;|,(\[\n])\s*([A-Z]\d\d(?:\.?\w{1,4})?|\d{3}(?:\.?\d\d?)?)\b', 1), []), [cell])
    ELSE [cell]
END;

CREATE TEMP MACRO read_concept_id(text) AS try_cast(text AS BIGINT);
