CREATE TEMP MACRO is_standard(system) AS is_standard_system(nullif(read_system(system), 'drug'));

CREATE TEMP TABLE code_metadata (written VARCHAR, description VARCHAR, parents VARCHAR[]);
CREATE TEMP TABLE used_codes (written VARCHAR, origin VARCHAR, valued BOOLEAN);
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
