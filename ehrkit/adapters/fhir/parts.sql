-- Records that other resources complete: merged patients, drugs, notes, and diagnoses that a visit lists.

-- A death, in particular, may stand only in the record that was given up.
CREATE TEMP VIEW patient_rows AS
SELECT resources.* REPLACE (
    coalesce(resources.sex, former.sex) AS sex,
    coalesce(resources.birth_date, former.birth_date) AS birth_date,
    resources.deceased OR former.deceased IS true AS deceased,
    coalesce(resources.death_time, former.death_time) AS death_time,
    map_concat(former.attributes, resources.attributes) AS attributes
)
FROM resources
LEFT JOIN (
    SELECT
        patient, min(sex) AS sex, min(birth_date) AS birth_date, bool_or(deceased) AS deceased,
        min(death_time) AS death_time, max(attributes) AS attributes
    FROM judged WHERE type = 'Patient' AND unfit IS NULL AND key <> patient GROUP BY patient
) AS former USING (patient)
WHERE type = 'Patient';

CREATE TEMP TABLE drugs AS
WITH
    medications AS MATERIALIZED (
        SELECT number, system, code, name, alt_system, alt_code, alt_name, parts
        FROM (FROM links WHERE type = 'Medication')
        JOIN (FROM resources WHERE type = 'Medication' AND unfit IS NULL) USING (key)
    ),
    mixtures AS (
        SELECT mixture.number, string_agg(DISTINCT words, '; ' ORDER BY words) AS ingredients
        FROM (SELECT number, unnest(parts) AS part FROM medications) AS mixture
        JOIN (SELECT number, coalesce(name, code) AS words FROM medications) AS ingredient
            ON ingredient.number = part
        GROUP BY ALL
    )
SELECT
    number,
    if(code IS NULL, 'drug', system) AS system,
    coalesce(code, ingredients) AS code,
    nullif(concat_ws('; ', name, ingredients), '') AS name,
    alt_system, alt_code, alt_name
FROM medications LEFT JOIN mixtures USING (number)
WHERE coalesce(code, ingredients) IS NOT NULL;

CREATE TEMP TABLE listed_diagnoses AS
SELECT type, patient, links.key, arg_min(listing.visit, (started, listing.visit)) AS listed_in
FROM (
    SELECT patient, key AS visit, try_cast(time AS TIMESTAMPTZ) AS started, unnest(parts) AS part
    FROM resources WHERE type = 'Encounter' AND unfit IS NULL
) AS listing
JOIN links ON number = part
GROUP BY ALL;

CREATE TEMP VIEW event_rows AS
SELECT resources.* REPLACE (
    coalesce(visit, listed_in) AS visit,
    coalesce(drugs.system, resources.system) AS system,
    coalesce(drugs.code, resources.code) AS code,
    coalesce(drugs.name, resources.name) AS name,
    coalesce(drugs.alt_system, resources.alt_system) AS alt_system,
    coalesce(drugs.alt_code, resources.alt_code) AS alt_code,
    coalesce(drugs.alt_name, resources.alt_name) AS alt_name,
    CASE
        WHEN unfit IS NOT NULL OR coalesce(drugs.code, resources.code) IS NOT NULL THEN unfit
        WHEN parts IS NULL THEN 'has no code'
        ELSE 'its Medication is not in the files, or has no code'
    END AS unfit
)
FROM resources
LEFT JOIN drugs ON drugs.number = parts[1]
LEFT JOIN listed_diagnoses USING (type, patient, key)
WHERE type NOT IN ('Patient', 'Encounter', 'Medication', 'DocumentReference', 'DiagnosticReport', 'Binary');

-- The components of an Observation, and the further codes of a Condition or Procedure.
CREATE TEMP VIEW component_rows AS
SELECT * REPLACE (if(code IS NULL, 'has no code', NULL) AS unfit)
FROM (
    SELECT
        type || if(type = 'Observation', '.component', '.code') AS type,
        file, place, patient, coalesce(visit, listed_in) AS visit,
        time, known_at, billed, unfit, unnest(components, recursive := true)
    FROM resources LEFT JOIN listed_diagnoses USING (type, patient, key)
    WHERE type IN ('Observation', 'Condition', 'Procedure') AND components IS NOT NULL AND unfit IS NULL
);

-- Of several renderings, the plain one.
CREATE TEMP TABLE note_binaries AS
SELECT note.row, arg_min(file.row, (category NOT ILIKE 'text/plain%', key)) AS binary_row
FROM (SELECT row, unnest(parts) AS part FROM read_rows WHERE type IN ('DocumentReference', 'DiagnosticReport')) AS note
JOIN (FROM links WHERE type = 'Binary') ON number = part
JOIN (SELECT row, key, category FROM resources WHERE type = 'Binary' AND unfit IS NULL AND text IS NOT NULL) AS file USING (key)
GROUP BY note.row;

CREATE TEMP TABLE summaries AS
SELECT DISTINCT labels, read_category(label) AS summary
FROM (SELECT labels, unnest(labels) AS label FROM (SELECT DISTINCT labels FROM read_rows WHERE labels IS NOT NULL))
WHERE summary = 'discharge_summary';

CREATE TEMP VIEW note_texts AS
SELECT resources.* REPLACE (coalesce(resources.text, file.text) AS text, coalesce(summary, category) AS category)
FROM resources
LEFT JOIN summaries USING (labels)
LEFT JOIN note_binaries USING (row)
LEFT JOIN (SELECT row, text FROM read_rows WHERE type = 'Binary') AS file ON file.row = binary_row
WHERE type IN ('DocumentReference', 'DiagnosticReport');

-- A report often repeats a document. Without a visit, the same words on another day are a new note.
CREATE TEMP TABLE repeated_notes AS
SELECT row
FROM (
    SELECT
        row, type, key, patient, category, md5_number(trim(text, e' \t\r\n')) AS words,
        coalesce(visit, left(coalesce(time, known_at), 10)) AS occasion,
        try_cast(coalesce(known_at, time) AS TIMESTAMPTZ) AS written
    FROM note_texts WHERE unfit IS NULL AND text IS NOT NULL
)
QUALIFY 1 < row_number() OVER (
    PARTITION BY patient, occasion, words
    ORDER BY category IS DISTINCT FROM 'discharge_summary', type DESC, written, key
);

CREATE TEMP VIEW note_rows AS
SELECT note_texts.* REPLACE (CASE
    WHEN unfit IS NOT NULL THEN unfit
    WHEN repeated_notes.row IS NOT NULL THEN 'repeated note'
    WHEN text IS NULL THEN 'attachment is not text, or is not in the files'
END AS unfit)
FROM note_texts LEFT JOIN repeated_notes ON repeated_notes.row = note_texts.row;
