-- The kind of event that a table's name or the first word of a code tells.
CREATE TEMP MACRO kind_by_word(word) AS CASE
    WHEN upper(word) = 'HCPCS' THEN 'procedure'
    ELSE nullif(read_event_kind(regexp_replace(word, '(?i)_(occurrence|exposure|icd)$', '')), 'other')
END;

-- By OMOP's concept code, place of service or concept id, else by the usual words.
CREATE TEMP MACRO kind_of_visit(code) AS CASE
    WHEN code IN ('ERIP', '21', '51', '9201', '262', '8717') THEN 'inpatient'
    WHEN code IN ('11', '19', '22', '24', '9202') THEN 'outpatient'
    WHEN code IN ('23', '9203') THEN 'emergency'
    WHEN code IN ('OMOP4822460', '32037') THEN 'icu'
    ELSE read_visit_kind(code)
END;

CREATE TEMP TABLE code_metadata (written VARCHAR, description VARCHAR, parents VARCHAR[]);
CREATE TEMP TABLE used_codes (written VARCHAR, origin VARCHAR, valued BOOLEAN, worded BOOLEAN, has_prose BOOLEAN);
CREATE TEMP TABLE subjects (subject VARCHAR);
CREATE TEMP TABLE splits (subject VARCHAR, split VARCHAR);

CREATE TEMP TABLE facts (
    subject VARCHAR,
    source_id VARCHAR,
    deceased BOOLEAN,
    observed_until VARCHAR,
    vital_status_until VARCHAR,
    attributes MAP(VARCHAR, VARCHAR)
);

CREATE TEMP TABLE landmarks (
    subject VARCHAR,
    role VARCHAR,
    kind VARCHAR,
    code VARCHAR,
    happened TIMESTAMP,
    ended TIMESTAMP,
    own_visit VARCHAR,
    parent VARCHAR,
    source_id VARCHAR,
    died BOOLEAN
);
