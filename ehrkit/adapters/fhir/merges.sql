-- Records that Patient.link joins are one patient, under the key of the record that is in use.

-- A record that is not in the files still joins those that name it, and others may refer to it.
CREATE TEMP VIEW patient_links AS
SELECT number, if(links.number IS NULL, concat_ws('/', '?', link.server, link.address), key) AS key
FROM read_links LEFT JOIN links USING (number)
WHERE link.type = 'Patient' AND number IS NOT NULL;

CREATE TEMP TABLE merges AS
WITH RECURSIVE
    -- A later copy of a record may have undone a merge.
    records AS MATERIALIZED (
        SELECT key, unfit, inactive, sex, birth_date, same_person FROM keyed
        WHERE type = 'Patient' AND EXISTS (FROM read_rows WHERE type = 'Patient' AND same_person IS NOT NULL)
        QUALIFY rank() OVER (PARTITION BY key ORDER BY try_cast(updated AS TIMESTAMPTZ) DESC NULLS LAST) = 1
    ),
    pairs AS MATERIALIZED (
        SELECT own.key, other.key AS other, relation, CASE
            WHEN relation IN ('replaced-by', 'refer') THEN own.key
            WHEN relation = 'replaces' THEN other.key
        END AS retired
        FROM (SELECT key, sex, birth_date, unnest(same_person, recursive := true) FROM records WHERE unfit IS NULL) AS own
        JOIN patient_links AS other USING (number)
        LEFT JOIN records AS target ON target.key = other.key
        -- Some systems use "see also" for a mother and her child, or for twins.
        WHERE other.key <> own.key AND (relation <> 'seealso' OR target.key IS NOT NULL
            AND coalesce(target.sex = own.sex, true)
            AND coalesce(target.birth_date ^@ own.birth_date OR own.birth_date ^@ target.birth_date, true))
    ),
    edges AS MATERIALIZED (SELECT key, other FROM pairs UNION SELECT other, key FROM pairs),
    -- UNION ends a circle of links.
    reach(key, other) AS (
        SELECT key, key FROM edges
        UNION
        SELECT reach.key, edges.other FROM reach JOIN edges ON edges.key = reach.other
    )
SELECT reach.key, first(other ORDER BY
    records.key IS NULL, other IN (SELECT retired FROM pairs WHERE retired IS NOT NULL), inactive IS true, other
) AS survivor
FROM reach LEFT JOIN records ON records.key = other
GROUP BY reach.key;

CREATE TEMP TABLE subjects AS
SELECT number, coalesce(survivor, key) AS key
FROM patient_links LEFT JOIN merges USING (key)
WHERE survivor IS NOT NULL OR number IN (SELECT number FROM links);
