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
FROM used_codes WHERE kind = 'medication' AND {any_drugs}
GROUP BY system, code
HAVING drug IS NOT NULL;

CREATE OR REPLACE TEMP TABLE evidence AS
WITH found AS (
    SELECT
        patient_id, visit_id, time, known_at, NULL::VARCHAR AS drug,
        'code' AS criterion, kind = 'diagnosis' AS is_diagnosis
    FROM ({coded})
    UNION ALL
    SELECT patient_id, visit_id, time, known_at, NULL, 'phq9', false FROM events WHERE {scored}
    UNION ALL
    SELECT patient_id, visit_id, time, known_at, coalesce(drug, ingredient), 'drug', false
    FROM (FROM events WHERE {orders_count} AND {ordered})
    LEFT JOIN listed_drugs USING (system, code) LEFT JOIN ({ingredients}) USING (system, code)
    UNION ALL
    SELECT *, 'note', false FROM ({mentions}) WHERE drug IS NOT NULL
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
