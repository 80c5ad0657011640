CREATE TABLE store_format (version INTEGER NOT NULL);

CREATE TABLE sources (
    source VARCHAR NOT NULL,
    adapter VARCHAR NOT NULL,
    ingested_at TIMESTAMP NOT NULL,
    synthetic BOOLEAN NOT NULL,
    date_shifted BOOLEAN NOT NULL,
    data_until TIMESTAMP,
    summary JSON
);

CREATE TABLE patients (
    patient_id BIGINT NOT NULL,
    source VARCHAR NOT NULL,
    source_id VARCHAR NOT NULL,
    sex VARCHAR,
    birth_date DATE,
    deceased BOOLEAN,
    death_time TIMESTAMP,
    observed_until TIMESTAMP,
    vital_status_until TIMESTAMP,
    attributes MAP(VARCHAR, VARCHAR)
);

CREATE TABLE patient_ids (
    patient_id BIGINT NOT NULL,
    source VARCHAR NOT NULL,
    source_id VARCHAR NOT NULL
);

CREATE TABLE identifiers (
    patient_id BIGINT NOT NULL,
    digest VARCHAR NOT NULL
);

CREATE TABLE periods (
    patient_id BIGINT NOT NULL,
    start_time TIMESTAMP,
    end_time TIMESTAMP,
    kind VARCHAR NOT NULL
);

CREATE TABLE visits (
    visit_id BIGINT NOT NULL,
    patient_id BIGINT NOT NULL,
    source_id VARCHAR,
    parent_id BIGINT,
    start_time TIMESTAMP,
    end_time TIMESTAMP,
    kind VARCHAR NOT NULL,
    died BOOLEAN
);

CREATE TABLE events (
    patient_id BIGINT NOT NULL,
    visit_id BIGINT,
    time TIMESTAMP,
    known_at TIMESTAMP,
    kind VARCHAR NOT NULL,
    system VARCHAR NOT NULL,
    code VARCHAR NOT NULL,
    value DOUBLE,
    unit VARCHAR,
    result VARCHAR,
    comparator VARCHAR,
    alt_system VARCHAR,
    alt_code VARCHAR
);

CREATE TABLE notes (
    note_id VARCHAR,
    patient_id BIGINT NOT NULL,
    visit_id BIGINT,
    time TIMESTAMP,
    known_at TIMESTAMP,
    category VARCHAR,
    -- Quicker to write than DuckDB's own choice, and smaller.
    text VARCHAR NOT NULL USING COMPRESSION zstd
);

CREATE TABLE labels (
    patient_id BIGINT NOT NULL,
    label_set VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    value VARCHAR,
    time TIMESTAMP,
    split VARCHAR
);

CREATE TABLE codes (
    source VARCHAR NOT NULL,
    system VARCHAR NOT NULL,
    code VARCHAR NOT NULL,
    description VARCHAR,
    common_description VARCHAR
);

CREATE TABLE concepts (
    source VARCHAR NOT NULL,
    concept_id BIGINT NOT NULL,
    system VARCHAR,
    code VARCHAR,
    name VARCHAR,
    domain VARCHAR,
    class VARCHAR,
    standard BOOLEAN
);

CREATE TABLE concept_ancestors (
    source VARCHAR NOT NULL,
    ancestor_id BIGINT NOT NULL,
    descendant_id BIGINT NOT NULL,
    levels INTEGER
);

CREATE TABLE concept_mappings (
    source VARCHAR NOT NULL,
    concept_id BIGINT NOT NULL,
    standard_id BIGINT NOT NULL
);

CREATE TABLE cohort_entries (
    patient_id BIGINT NOT NULL,
    cohort VARCHAR NOT NULL,
    start_time TIMESTAMP NOT NULL,
    end_time TIMESTAMP
);

CREATE TABLE rejects (
    source VARCHAR NOT NULL,
    file VARCHAR NOT NULL,
    place VARCHAR,
    reason VARCHAR NOT NULL
);

CREATE SCHEMA cohorts;

CREATE TABLE saved_cohorts (
    name VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    task VARCHAR NOT NULL,
    options JSON NOT NULL,
    saved_at TIMESTAMP NOT NULL,
    stale BOOLEAN NOT NULL
);

CREATE MACRO end_of_day(t) AS CAST(t AS DATE) + INTERVAL 1 DAY - INTERVAL 1 MICROSECOND;

CREATE MACRO age_at(birth_date, t) AS date_sub('year', CAST(birth_date AS DATE), CAST(t AS DATE));

CREATE VIEW timeline AS
SELECT source, source_id, patient_id, visit_id, time, known_at, kind, system, code, description, value, unit, result, comparator,
    alt_system, alt_code
FROM events JOIN patients USING (patient_id) LEFT JOIN codes USING (source, system, code)
UNION ALL
SELECT source, source_id, patient_id, visit_id, time, known_at, 'note', NULL, NULL, category, NULL, NULL, NULL, NULL, NULL, NULL
FROM notes JOIN patients USING (patient_id)
UNION ALL
SELECT source, patients.source_id, patient_id, visit_id, start_time, start_time, 'visit', NULL, NULL, kind, NULL, NULL, NULL, NULL, NULL, NULL
FROM visits JOIN patients USING (patient_id);

COMMENT ON MACRO end_of_day IS 'The last microsecond of the day on which t falls.';
COMMENT ON MACRO age_at IS 'Age in completed years.';
COMMENT ON VIEW timeline IS 'Events with their descriptions, notes without their text, and visits.';

COMMENT ON TABLE store_format IS 'The version of this layout.';
COMMENT ON COLUMN store_format.version IS 'Rises when the layout changes.';

COMMENT ON TABLE sources IS 'One row for each ingest.';
COMMENT ON COLUMN sources.source IS 'The name given at ingest.';
COMMENT ON COLUMN sources.adapter IS 'The adapter that read it.';
COMMENT ON COLUMN sources.ingested_at IS 'In UTC.';
COMMENT ON COLUMN sources.synthetic IS 'Whether the patients are invented.';
COMMENT ON COLUMN sources.date_shifted IS 'Whether the dates of each patient are moved by an offset of their own.';
COMMENT ON COLUMN sources.data_until IS 'When the records end. Null if dates are shifted.';
COMMENT ON COLUMN sources.summary IS 'What became of every input row.';

COMMENT ON TABLE patients IS 'One row for each patient of each source.';
COMMENT ON COLUMN patients.patient_id IS 'The number in source_id, where that names nobody else in this store; else one of 16 digits.';
COMMENT ON COLUMN patients.source IS 'The source; see sources.';
COMMENT ON COLUMN patients.source_id IS 'The id as the source wrote it.';
COMMENT ON COLUMN patients.sex IS 'F, M or null.';
COMMENT ON COLUMN patients.birth_date IS 'The first day of the month or year, if only that is known.';
COMMENT ON COLUMN patients.deceased IS 'Null if the source does not say.';
COMMENT ON COLUMN patients.death_time IS 'Exact if known, else the end of the day.';
COMMENT ON COLUMN patients.observed_until IS 'When follow-up ends. Null means with the source.';
COMMENT ON COLUMN patients.vital_status_until IS 'Until when a death would have been recorded.';
COMMENT ON COLUMN patients.attributes IS 'For subgroup reports. Never a model input.';

COMMENT ON TABLE patient_ids IS 'The number of each patient, so that it survives a replacement of their source.';
COMMENT ON COLUMN patient_ids.patient_id IS 'The patient; see patients.';
COMMENT ON COLUMN patient_ids.source IS 'The source; see sources.';
COMMENT ON COLUMN patient_ids.source_id IS 'The id as the source wrote it. Empty if the patient has been removed.';

COMMENT ON TABLE identifiers IS 'Business identifiers, such as record numbers, by which a patient is recognised in another source.';
COMMENT ON COLUMN identifiers.patient_id IS 'The patient; see patients.';
COMMENT ON COLUMN identifiers.digest IS 'The SHA-256 hash of the system and the value, which is not stored.';

COMMENT ON TABLE periods IS 'Each span in which a patient was observed.';
COMMENT ON COLUMN periods.patient_id IS 'The patient; see patients.';
COMMENT ON COLUMN periods.start_time IS 'A bare date is its midnight. Null if the start is unknown.';
COMMENT ON COLUMN periods.end_time IS 'A bare date is the end of that day. Null if it has not ended.';
COMMENT ON COLUMN periods.kind IS 'enrolment, outside which nothing would be recorded; or records, if it merely spans the records of the patient.';

COMMENT ON TABLE visits IS 'Stays and encounters.';
COMMENT ON COLUMN visits.visit_id IS 'A number that is unique in this store.';
COMMENT ON COLUMN visits.patient_id IS 'The patient; see patients.';
COMMENT ON COLUMN visits.source_id IS 'The id as the source wrote it.';
COMMENT ON COLUMN visits.parent_id IS 'The enclosing visit, such as the admission of an ICU stay.';
COMMENT ON COLUMN visits.start_time IS 'A bare date is its midnight.';
COMMENT ON COLUMN visits.end_time IS 'A bare date is the end of that day.';
COMMENT ON COLUMN visits.kind IS 'inpatient, outpatient, emergency, icu or other.';
COMMENT ON COLUMN visits.died IS 'Whether the patient died during it.';

COMMENT ON TABLE events IS 'Coded facts: one row for each code that the source recorded.';
COMMENT ON COLUMN events.patient_id IS 'The patient; see patients.';
COMMENT ON COLUMN events.visit_id IS 'The visit, if the row belongs to one.';
COMMENT ON COLUMN events.time IS 'When it happened, on the local clock. A bare date is its midnight. Null if it cannot be dated.';
COMMENT ON COLUMN events.known_at IS 'When it could first be read. Model inputs are cut by this. Null hides the row from every cutoff.';
COMMENT ON COLUMN events.kind IS 'diagnosis, procedure, medication, measurement or other.';
COMMENT ON COLUMN events.system IS 'The OMOP name of the vocabulary, drug for a drug name, else that of the source.';
COMMENT ON COLUMN events.code IS 'ICD codes are in upper case, without the dot.';
COMMENT ON COLUMN events.value IS 'The number measured, if any.';
COMMENT ON COLUMN events.unit IS 'As the source wrote it.';
COMMENT ON COLUMN events.result IS 'A result in words, such as Detected; the flag after a value, such as H; or a range, titre or pair as written.';
COMMENT ON COLUMN events.comparator IS '< or >, if the value is only a bound.';
COMMENT ON COLUMN events.alt_system IS 'The system of alt_code.';
COMMENT ON COLUMN events.alt_code IS 'A second code of the same row, such as the SNOMED code beside an ICD code. Code sets match either.';

COMMENT ON TABLE notes IS 'Clinical text.';
COMMENT ON COLUMN notes.note_id IS 'The id as the source wrote it.';
COMMENT ON COLUMN notes.patient_id IS 'The patient; see patients.';
COMMENT ON COLUMN notes.visit_id IS 'The visit, if the row belongs to one.';
COMMENT ON COLUMN notes.time IS 'When it happened. A bare date is its midnight. Null if it cannot be dated.';
COMMENT ON COLUMN notes.known_at IS 'When it could first be read. Model inputs are cut by this. Null hides the row from every cutoff.';
COMMENT ON COLUMN notes.category IS 'discharge_summary for any note that sums up a stay, else as the source wrote it.';
COMMENT ON COLUMN notes.text IS 'The note.';

COMMENT ON TABLE labels IS 'Judgments that came with the data.';
COMMENT ON COLUMN labels.patient_id IS 'The patient; see patients.';
COMMENT ON COLUMN labels.label_set IS 'The group of labels, such as intuitive.';
COMMENT ON COLUMN labels.name IS 'What was judged.';
COMMENT ON COLUMN labels.value IS 'The judgment. Null if there is none.';
COMMENT ON COLUMN labels.time IS 'When it applies, if it is dated.';
COMMENT ON COLUMN labels.split IS 'train, validation or test, if the source says.';

COMMENT ON TABLE codes IS 'What codes mean.';
COMMENT ON COLUMN codes.source IS 'The source; see sources.';
COMMENT ON COLUMN codes.system IS 'As in events.';
COMMENT ON COLUMN codes.code IS 'As in events.';
COMMENT ON COLUMN codes.description IS 'As the source wrote it, or else as the vocabulary does.';
COMMENT ON COLUMN codes.common_description IS 'A description that is not the free text of a few patients. Models and reports use this one.';

COMMENT ON TABLE concepts IS 'The OMOP table CONCEPT, if one was ingested.';
COMMENT ON COLUMN concepts.source IS 'The name given at ingest: that of a source, or by default vocabulary.';
COMMENT ON COLUMN concepts.concept_id IS 'The OMOP id. Those above two billion are local to a site.';
COMMENT ON COLUMN concepts.system IS 'The OMOP name of the vocabulary.';
COMMENT ON COLUMN concepts.code IS 'As in events.';
COMMENT ON COLUMN concepts.name IS 'What the code means.';
COMMENT ON COLUMN concepts.domain IS 'Such as Condition or Drug.';
COMMENT ON COLUMN concepts.class IS 'Such as Ingredient or Clinical Drug.';
COMMENT ON COLUMN concepts.standard IS 'Whether it is a standard concept. Null if the file does not say.';

COMMENT ON TABLE concept_ancestors IS 'The OMOP table CONCEPT_ANCESTOR: every concept with each one above it.';
COMMENT ON COLUMN concept_ancestors.source IS 'The name given at ingest: that of a source, or by default vocabulary.';
COMMENT ON COLUMN concept_ancestors.ancestor_id IS 'The broader concept; see concepts.';
COMMENT ON COLUMN concept_ancestors.descendant_id IS 'The narrower concept, at any depth.';
COMMENT ON COLUMN concept_ancestors.levels IS 'The fewest steps between the two: 1 for a parent. Null if the file does not say.';

COMMENT ON TABLE concept_mappings IS 'The valid Maps to rows of the OMOP table CONCEPT_RELATIONSHIP, between different concepts.';
COMMENT ON COLUMN concept_mappings.source IS 'The name given at ingest: that of a source, or by default vocabulary.';
COMMENT ON COLUMN concept_mappings.concept_id IS 'A concept; see concepts.';
COMMENT ON COLUMN concept_mappings.standard_id IS 'A standard concept that it maps to.';

COMMENT ON TABLE cohort_entries IS 'The OMOP table COHORT. Tasks name its rows as cohort:17. Never a model input.';
COMMENT ON COLUMN cohort_entries.patient_id IS 'The patient; see patients.';
COMMENT ON COLUMN cohort_entries.cohort IS 'The id of the cohort definition. Its name is in codes, under the system cohort.';
COMMENT ON COLUMN cohort_entries.start_time IS 'When the patient entered the cohort. A bare date is its midnight.';
COMMENT ON COLUMN cohort_entries.end_time IS 'When the patient left it. A bare date is the end of that day.';

COMMENT ON TABLE rejects IS 'Input rows that could not be read. Holds no note text.';
COMMENT ON COLUMN rejects.source IS 'The source; see sources.';
COMMENT ON COLUMN rejects.file IS 'The input file.';
COMMENT ON COLUMN rejects.place IS 'Where in the file.';
COMMENT ON COLUMN rejects.reason IS 'What was wrong.';

COMMENT ON TABLE saved_cohorts IS 'The tables of the schema cohorts.';
COMMENT ON COLUMN saved_cohorts.name IS 'The name of the table.';
COMMENT ON COLUMN saved_cohorts.source IS 'The source; see sources.';
COMMENT ON COLUMN saved_cohorts.task IS 'The task that defined it.';
COMMENT ON COLUMN saved_cohorts.options IS 'The options of that task.';
COMMENT ON COLUMN saved_cohorts.saved_at IS 'When it was saved.';
COMMENT ON COLUMN saved_cohorts.stale IS 'Whether its source has been replaced since.';
