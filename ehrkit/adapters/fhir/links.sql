-- What each reference in `read_links` points to. Only repeated ids and link targets are held in memory.

-- Copies of a Medication or Binary that say the same are one, wherever each was found.
CREATE TEMP TABLE repeated_ids AS
SELECT id_hash, min(home_hash) <> max(home_hash) AND coalesce(min(gist) <> max(gist), true) AS shared
FROM (SELECT hash(type, id) AS id_hash, if(home IS NULL, NULL, hash(home)) AS home_hash, gist FROM read_rows)
GROUP BY id_hash HAVING count(*) > 1;

-- An id is unique only on its server, so one that several homes use is given in full.
CREATE TEMP VIEW keyed AS
SELECT
    read_rows.*,
    id_hash IS NOT NULL AS id_repeats,
    if(shared AND home IS NOT NULL, concat_ws('/', home, type, id), id) AS key
FROM read_rows LEFT JOIN repeated_ids ON id_hash = hash(type, id);

CREATE TEMP TABLE links AS
WITH
    wanted AS MATERIALIZED (SELECT number, file, unnest(link) FROM read_links WHERE number IS NOT NULL),
    targets AS MATERIALIZED (
        FROM (SELECT type, unnest(addresses) AS address, server, file, key FROM keyed)
        SEMI JOIN (SELECT DISTINCT type, address FROM wanted) USING (type, address)
    ),
    -- The file that holds a reference is searched first, then all the others.
    near AS MATERIALIZED (
        SELECT number, type, key, wanted.server = targets.server AS same_server
        FROM wanted JOIN targets USING (type, address, file)
        WHERE coalesce(same_server, true)
    ),
    far AS (
        SELECT number, type, key, wanted.server = anywhere.server AS same_server
        FROM (FROM wanted ANTI JOIN near USING (number)) AS wanted
        -- Two keys are enough to show that an address is ambiguous.
        JOIN (
            SELECT type, address, server, unnest([min(key), nullif(max(key), min(key))]) AS key
            FROM targets GROUP BY type, address, server
        ) AS anywhere USING (type, address)
        WHERE key IS NOT NULL AND (coalesce(same_server, true) OR absolute IS NULL)
    )
SELECT number, type, if(first = last, first, NULL) AS key
FROM (
    SELECT
        number,
        type,
        coalesce(min(key) FILTER (same_server), min(key)) AS first,
        coalesce(max(key) FILTER (same_server), max(key)) AS last
    FROM (FROM near UNION ALL FROM far) GROUP BY number, type
);
