FROM (
    SELECT system, code, min(alt_code) AS loinc
    FROM events WHERE alt_system = 'LOINC'
    GROUP BY ALL HAVING min(alt_code) = max(alt_code)
) FULL JOIN (
    SELECT system, code, string_agg(ingredient, '|' ORDER BY ingredient) AS ingredients,
        string_agg(parent, '|' ORDER BY parent) AS parents
    FROM ({listed}) GROUP BY ALL
) USING (system, code)
