-- Every row with its patient and visit, and with the rule, if any, by which it is skipped.

CREATE TEMP TABLE deletions AS
SELECT DISTINCT link.type, link.address AS id, link.server FROM read_links WHERE number IS NULL;

CREATE TEMP VIEW linked AS
SELECT
    keyed.*,
    if(keyed.type = 'Patient', coalesce(survivor, keyed.key), person.key) AS patient,
    person.number IS NOT NULL AND person.key IS NULL AS ambiguous,
    -- A reference that finds nothing stays, so that the core holds a discharge code back.
    coalesce(visit.key, '?' || encounter) AS visit
FROM keyed
LEFT JOIN subjects AS person ON person.number = subject
LEFT JOIN merges ON merges.key = if(keyed.type = 'Patient', keyed.key, NULL)
LEFT JOIN (FROM links WHERE type = 'Encounter') AS visit ON visit.number = encounter;

-- Of the copies of a resource the latest counts; if none is dated, a retraction or the fullest.
-- Copies of a Patient that contradict each other are all passed on, for the core to reject.
CREATE TEMP TABLE dropped AS
WITH copies AS (
    SELECT
        row, type, key, patient, sex, birth_date, unfit, deceased, death_time, end_time, name,
        try_cast(updated AS TIMESTAMPTZ) AS stamp,
        hash(time, known_at, end_time, visit, code, value, result, text, category, labels, codes, attributes) AS content,
        max(stamp) OVER same_id IS NULL AS undated,
        min(sex) OVER same_id <> max(sex) OVER same_id
            OR min(birth_date) OVER same_id <> max(birth_date) OVER same_id AS contradictory
    FROM linked WHERE id_repeats
    WINDOW same_id AS (PARTITION BY type, key)
)
SELECT row, 'repeated resource' AS rule
FROM copies
QUALIFY 1 < row_number() OVER (
    PARTITION BY type, key, if(undated, patient, NULL), if(undated AND contradictory, (sex, birth_date), NULL)
    ORDER BY stamp DESC NULLS LAST, unfit, death_time, deceased DESC, birth_date, sex, end_time DESC NULLS LAST,
        name IS NULL, content
);

INSERT INTO dropped
SELECT DISTINCT row, 'deleted'
FROM (FROM read_rows WHERE EXISTS (FROM deletions)) AS resource JOIN deletions USING (type, id)
WHERE coalesce(resource.server = deletions.server, true) AND row NOT IN (SELECT row FROM dropped);

CREATE TEMP VIEW judged AS
SELECT linked.* REPLACE (coalesce(rule, unfit) AS unfit) FROM linked LEFT JOIN dropped USING (row);

CREATE TEMP TABLE owners AS
SELECT patient, bool_or(unfit IS NULL AND key = patient) AS kept FROM judged WHERE type = 'Patient' GROUP BY patient;

CREATE TEMP VIEW resources AS
SELECT judged.* REPLACE (CASE
    WHEN unfit IS NOT NULL THEN unfit
    WHEN type = 'Patient' AND key <> patient THEN 'merged into another patient'
    WHEN type IN ('Medication', 'Binary') OR kept THEN NULL
    WHEN ambiguous THEN 'its subject matches several patients'
    WHEN subject IS NULL THEN 'not about a patient'
    WHEN kept IS NULL THEN 'its patient is not in the files'
    ELSE 'its patient is left out'
END AS unfit)
FROM judged LEFT JOIN owners USING (patient);
