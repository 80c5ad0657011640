-- The patients of `keyed` whom a model has seen. `seen` holds the keys of its own patients.
WITH matches AS MATERIALIZED (
    SELECT
        patient_id, key, kind, telling, decoy, ours.sex, ours.birth_year,
        xor(seen.person, pad) & 3 AS their_sex,
        (xor(seen.person, pad) & 65535) >> 2 AS their_year,
        xor(seen.person, pad) >> 16 AS their_minute,
        (ours.sex = their_sex OR 0 IN (ours.sex, their_sex))
            -- A birth year worked out from an age can be one off.
            AND (abs(ours.birth_year - their_year) <= 1 OR 0 IN (ours.birth_year, their_year))
            AND (start_minute = their_minute OR 0 IN (start_minute, their_minute))
            AS could_be
    FROM keyed AS ours JOIN seen USING (key)
), judged AS (
    -- A decoy is a mark that was altered a little, so it counts how often a kind matches by chance.
    SELECT
        kind, telling,
        count(*) FILTER (could_be AND decoy IS NULL) - if(telling, 0, 4) AS hits,
        hits > 4 * count(*) FILTER (could_be AND decoy = 'next week')
            AND hits > 4 * count(*) FILTER (could_be AND decoy = 'same week')
            -- Ids that are dealt out in order of admission give strangers the same id on the same
            -- day. The next id then matches too, and only agreement in most ids is beyond chance.
            AND (
                hits > 4 * count(*) FILTER (could_be AND decoy = 'next id')
                OR count(DISTINCT patient_id) FILTER (could_be AND decoy IS NULL)
                    >= 0.75 * (SELECT count(*) FROM matches WHERE kind = 'id')
            )
            -- Record numbers that name no hospital match strangers, whose sex or age mostly differs.
            AND (kind <> 'identifier' OR avg(could_be::INTEGER) > 0.6) AS counts
    FROM matches WHERE telling OR kind <> 'id'
    GROUP BY kind, telling
), recognised AS MATERIALIZED (
    SELECT patient_id, kind, telling FROM matches JOIN judged USING (kind, telling)
    WHERE could_be AND counts AND decoy IS NULL
    QUALIFY telling OR count(*) OVER (PARTITION BY key) = 1
), shared_ids AS (
    -- Many hospitals number their patients from 1, so an id counts only where others bear it out.
    SELECT avg((
        could_be AND birth_year > 0 AND birth_year = their_year
        OR patient_id IN (SELECT patient_id FROM recognised WHERE kind LIKE 'id and %')
    )::INTEGER) >= 0.25 AS shared
    FROM matches WHERE kind = 'id'
)
-- Where both sides number their patients alike, one weak mark under another id is a coincidence.
SELECT patient_id FROM recognised, shared_ids
GROUP BY patient_id, shared
HAVING bool_or(telling OR kind LIKE 'id and %') OR count(DISTINCT kind) > 1 OR shared IS NOT true
UNION
SELECT patient_id FROM matches, shared_ids WHERE kind = 'id' AND could_be AND shared
