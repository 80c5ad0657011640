-- Text to ids, numbers, flags, kinds and codes. The usual spelling is always tested first,
-- because CASE spares the rows that it settles from the patterns below.

-- macOS stores an accent as a character of its own, and word processors bring no-break spaces.
-- nfc_normalize would end the text at a NUL.
CREATE TEMP MACRO plain_text(text) AS
    if(strlen(text) = length(text), text, replace(nfc_normalize(replace(text, chr(0), ' ')), chr(160), ' '));

CREATE TEMP MACRO tidy(text) AS CASE
    WHEN text >= '!' AND strlen(text) = length(text) AND NOT (ends_with(text, ' ') OR ends_with(text, e'\t'))
        THEN text
    WHEN text IS NOT NULL THEN nullif(trim(plain_text(text), e' \t\n'), '')
END;

-- A column of whole numbers with gaps is saved as 10006.0 by pandas and spreadsheets.
CREATE TEMP MACRO tidy_id(text) AS CASE
    WHEN text >= '0' AND text < ':' AND NOT (contains(text, '.') OR contains(text, ',') OR contains(text, ' '))
        THEN text
    WHEN text IS NULL THEN NULL
    -- No blank is as long, and only a mark can be followed by zeros to drop.
    WHEN strlen(text) > 4 AND NOT (contains(text, '.') OR contains(text, ',') OR contains(text, ' '))
        AND strlen(text) = length(text) AND text >= '!' AND NOT ends_with(text, e'\t') THEN text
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
        regexp_replace(trim(text, e' \t\n' || chr(160)), '(\d)[ ''’\x{a0}\x{202f}](\d{3})', '\1\2', 'g'), '−', '-'), mark, file)
END;

CREATE TEMP MACRO read_flag(text) AS CASE
    WHEN text IS NULL THEN NULL
    WHEN text IN ('false', '0') THEN false
    WHEN text IN ('true', '1') THEN true
    WHEN regexp_full_match(text, '(?i)[\s\x{a0}]*(1([.,]00?)?|t(rue)?|y(es)?)[\s\x{a0}]*') THEN true
    WHEN regexp_full_match(text, '(?i)[\s\x{a0}]*(0([.,]00?)?|f(alse)?|no?)[\s\x{a0}]*') THEN false
END;

CREATE TEMP MACRO letters(text) AS regexp_replace(lower(text), '[^a-z0-9]', '', 'g');

CREATE TEMP MACRO read_sex(text) AS CASE
    WHEN letters(text) IN ('f', 'female', 'w', 'woman') THEN 'F'
    WHEN letters(text) IN ('m', 'male', 'man') THEN 'M'
END;

-- The two-letter kinds include PCORnet's.
CREATE TEMP MACRO read_visit_kind(text) AS CASE
    WHEN text IN ('inpatient', 'outpatient', 'emergency', 'icu', 'other') THEN text
    ELSE list_transform([regexp_replace(letters(text), '(visit|stay|encounter)$', '')], lambda name: CASE
        WHEN regexp_full_match(name, 'inpatient.*|i|ip|imp|inpt|ei|acute|hospitali[sz]ation'
            || '|(hospital|emergency|elective|urgent)?admission|(emergency|ed|er).*inpatient.*') THEN 'inpatient'
        WHEN regexp_full_match(name, 'outpatient.*|ambulatory.*|o|op|outpt|amb|av|th|office|clinic|gp|primarycare'
            || '|wellness|checkup|followup|urgentcare|tele(health|medicine|phone)|virtual|video') THEN 'outpatient'
        WHEN regexp_full_match(name, 'e|ed|er|ae|emer|emergency(room|department|dept)?') THEN 'emergency'
        WHEN regexp_full_match(name, '[mscnp]?icu|ccu|(intensive|critical)care(unit)?') THEN 'icu'
        WHEN name = 'other' THEN 'other'
    END)[1]
END;

CREATE TEMP MACRO read_period_kind(text) AS CASE
    WHEN letters(text) IN ('enrolment', 'enrollment') THEN 'enrolment'
    WHEN letters(text) = 'records' THEN 'records'
END;

CREATE TEMP MACRO read_event_kind(text) AS CASE
    WHEN text IN ('diagnosis', 'procedure', 'medication', 'measurement', 'other') THEN text
    WHEN lower(text) IN ('dx', 'diagnosis') THEN 'diagnosis'
    WHEN lower(text) = 'lab' THEN 'measurement'
    ELSE list_transform([letters(text)], lambda name: CASE
        WHEN regexp_full_match(name, '(.*diagnos[ei]s|.*dx|diag|conditions?|problems?(list)?)(codes?)?') THEN 'diagnosis'
        WHEN regexp_full_match(name, '(.*procedures?|px|proc)(codes?)?') THEN 'procedure'
        WHEN regexp_full_match(name, 'rx|(med|medication|drug|prescription)s?') THEN 'medication'
        WHEN regexp_full_match(name, '(measurement|lab|laboratory|labresult|vital|vitalsign)s?') THEN 'measurement'
        WHEN name = 'other' THEN 'other'
    END)[1]
END;

-- Every note that sums up a stay is a discharge summary, whether it has a name or a LOINC code.
CREATE TEMP MACRO read_category(text) AS CASE
    WHEN regexp_full_match(letters(text), 'ds|dcs|avs|death|(e|ed|hospital|inpatient|patient|physician|nursing)?discharge|.*('
        || '(discharge|disch|dischg|dsch|dc)(sum|note|report|letter|addend|instruction|document|diagnos|narrative)'
        || '|(death|deceased|expiration|expiry|transfer)(patient)?(summar|note|report|certificate|pronouncement)'
        || '|(hospital|hospitali[sz]ation|inpatient|stay|final|separation|aftervisit)summar|autopsy|mortalityreview'
        || '|(discharge|death).*summ|summar.*discharge|(narrative|episode)summar|pronouncement'
        || '|(hosp|hospital|clinical|icu)course|courseinhospital'
        || '|summar(y|i[sz]ation)of(death|discharge|episode|hospital|stay)'
        || '|epi[ck]ris|entlass|arztbrief|ontslagbrief|lettredesortie|informedealta'
        || '|compterendu.*hospitalisation|dimissione).*')
        OR regexp_matches(text, '(^|[^\d-])(18842-5|11490-0|28655-9|28574-2|29761-4|34105-7|34106-5|34745-0'
        || '|8648-8|11535-2|47046-8|64297-5|18761-7|28616-1|34133-9|373942005)($|\D)')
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

-- A value that a message may quote: short, and with one word at most, so never a piece of a note.
CREATE TEMP MACRO quotable(text) AS
    CASE WHEN strlen(text) <= 36 AND regexp_full_match(text, '[\w\-+:./]+( [\d:.+\-]+)?( ?[A-Z]{1,4})?') THEN text END;
