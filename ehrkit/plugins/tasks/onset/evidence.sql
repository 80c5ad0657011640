CREATE OR REPLACE TEMP MACRO drug_in(words) AS
    {names}[regexp_replace(regexp_extract(words, {pattern}, 1), '[^a-z0-9]', '', 'g')];

-- Orders mostly carry a product's code, so the drug is looked for in the code's description too.
CREATE OR REPLACE TEMP TABLE listed_drugs AS
SELECT
    system,
    code,
    min(coalesce(
        {drug_codes}[system || ':' || code],
        drug_in(replace(lower(concat_ws(' ', code, description)), '_', ' '))
    )) AS drug
FROM (SELECT DISTINCT system, code FROM events WHERE kind = 'medication' AND {any_drugs})
LEFT JOIN codes USING (system, code)
GROUP BY system, code
HAVING drug IS NOT NULL;

-- Reading for negation is slow. One cheap pass finds the notes that name a drug, and of those
-- only the paragraphs that name it are read, with the short ones, which may be headings.
CREATE OR REPLACE TEMP TABLE mentions AS
SELECT patient_id, visit_id, time, known_at, drug_in({text}) AS drug
FROM (
    SELECT
        * EXCLUDE (text),
        lower(array_to_string([
            if(strlen(part) < 50 OR regexp_matches(part, {pattern}, 'i'), part, '.')
            FOR part IN string_split(replace(text, e'\r', ''), e'\n\n')
        ], e'\n\n')) AS passages
    FROM notes
    WHERE {notes_count} AND regexp_matches(text, {pattern}, 'i')
);

CREATE OR REPLACE TEMP TABLE evidence AS
WITH found AS (
    SELECT
        patient_id, visit_id, time, known_at, NULL::VARCHAR AS drug,
        if({coded}, 'code', 'phq9') AS criterion, kind = 'diagnosis' AS is_diagnosis
    FROM events
    WHERE {coded} OR {scored}
    UNION ALL
    SELECT patient_id, visit_id, time, known_at, drug, 'drug', false
    FROM events JOIN listed_drugs USING (system, code)
    WHERE kind = 'medication' AND {orders_count}
    UNION ALL
    SELECT *, 'note', false FROM mentions WHERE drug IS NOT NULL
)
SELECT
    found.patient_id,
    visit_id,
    coalesce(found.time, found.known_at, end_time, start_time) AS happened,
    coalesce(found.known_at, happened) AS known_at,
    -- A diagnosis is an outcome when it is recorded, however far back its onset is dated.
    if(is_diagnosis AND {by_recording}, coalesce(found.known_at, happened), happened) AS time,
    criterion,
    drug
FROM found LEFT JOIN visits USING (visit_id);

CREATE OR REPLACE TEMP TABLE onsets AS
SELECT patient_id, unnest(earliest), first_known, undated
FROM (
    SELECT
        patient_id,
        min(struct_pack(onset := time, criterion, drug)) AS earliest,
        min(known_at) AS first_known,
        bool_or(time IS NULL) AS undated
    FROM evidence
    GROUP BY patient_id
);
