-- For each kind of event of which the files repeat over half: how many stored rows they lack.
-- A row that they correct is accounted for.
SELECT kind, stored - matched
FROM (
    SELECT kind, count(*) AS stored FROM store.main.events SEMI JOIN stored_patients USING (patient_id)
    GROUP BY kind
) JOIN (
    SELECT kind, sum(rows) AS matched FROM (
        SELECT kind, 1 AS rows FROM given_events
        UNION ALL SELECT kind, -1 FROM new_events WHERE NOT is_correction
    ) GROUP BY kind
) USING (kind)
WHERE matched BETWEEN stored / 2 AND stored - 1
ORDER BY kind
