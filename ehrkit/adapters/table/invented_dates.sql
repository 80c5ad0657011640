-- Dates for a file that has none. Every patient is born on the same day, and each stay is placed at
-- their age. Stays begin at noon, since a midnight would be taken for a bare date.
UPDATE {name}_rows AS rows SET
    _birth_date = if(years IS NULL, NULL, '2000-01-01'),
    _start_time = start_time::VARCHAR,
    _end_time = (start_time + to_days(days))::VARCHAR
FROM (
    SELECT
        *,
        coalesce(own_years, avg(own_years) OVER (PARTITION BY patient)) AS years,
        TIMESTAMP '2000-01-01 12:00' + to_days((
            ceil(coalesce(years, 50) * 365.25) + 1 + coalesce(sum(days + 2) OVER (
                PARTITION BY patient ORDER BY own_years, stay ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
            ), 0)
        )::INTEGER) AS start_time
    FROM (
        SELECT
            _patient_id AS patient, _stay AS stay, min(_years) AS own_years,
            greatest(ceil(max(_offset) / 24), 1)::INTEGER AS days
        FROM {name}_rows GROUP BY ALL
    )
)
WHERE _patient_id = patient AND _stay = stay
