WITH tests AS (
    SELECT
        system,
        code,
        coalesce(unit, '') AS unit,
        list(DISTINCT alt_code) FILTER (alt_system = 'LOINC') AS loincs,
        sum(n) AS n,
        min(least) AS least,
        max(most) AS most
    FROM (
        -- Plain columns and aggregates, since this part reads every row.
        SELECT
            system, code, unit, alt_system, alt_code,
            count(value) AS n, min(value) AS least, max(value) AS most
        FROM ({rows}) GROUP BY ALL
    )
    GROUP BY ALL
), described AS (
    -- Two codes of one name differ in something that it leaves out, such as the specimen.
    SELECT system, code, description, count(*) OVER (PARTITION BY system, description) > 1 AS shared
    FROM (
        SELECT system, code, min(description) AS description
        FROM ({codes}) SEMI JOIN tests USING (system)
        WHERE trim(description) <> ''
        GROUP BY ALL
    )
)
SELECT
    system, code, unit,
    if(shared, NULL, coalesce(description, code)),
    if(len(loincs) = 1, loincs[1], NULL),
    n, least, most
FROM tests LEFT JOIN described USING (system, code)
ORDER BY ALL
