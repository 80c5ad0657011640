-- Patients and visits wait here until all are known, since other rows are resolved against them.
CREATE TEMP TABLE staged_patients AS SELECT * EXCLUDE (patient_id, source) FROM patients LIMIT 0;

CREATE TEMP TABLE staged_visits (
    patient_id BIGINT,
    key VARCHAR,
    source_id VARCHAR,
    parent_key VARCHAR,
    start_time TIMESTAMP,
    end_time TIMESTAMP,
    kind VARCHAR,
    died BOOLEAN
);

CREATE TEMP TABLE staged_periods AS FROM periods LIMIT 0;

-- Times that have an offset other than UTC's, as UTC.
CREATE TEMP TABLE offset_times (key VARCHAR, moment TIMESTAMP, minutes INTEGER);

CREATE TEMP TABLE staged_codes AS SELECT * EXCLUDE (source) FROM codes LIMIT 0;

CREATE TEMP TABLE staged_rejects (file VARCHAR, place VARCHAR, reason VARCHAR, value VARCHAR, input VARCHAR);
