-- Dates for a file that has none. Each stay is placed at its age, or as soon after as there is room.
-- Stays begin at noon, since a midnight would be taken for a bare date.
UPDATE {name}_rows AS rows SET
    _birth_date = if(years IS NULL, NULL, born::VARCHAR),
    _start_time = start_time::VARCHAR,
    _end_time = (start_time + to_days(days))::VARCHAR
FROM (
    WITH stays AS (
        SELECT
            _patient_id AS patient, _stay AS stay,
            coalesce(min(_years), avg(min(_years)) OVER (PARTITION BY patient)) AS years,
            greatest(ceil(max(_offset) / 24), 1)::INTEGER AS days,
            greatest(ceil(-min(_offset) / 24), 0)::INTEGER AS days_early
        FROM {name}_rows GROUP BY patient, stay
    ), packed AS (
        SELECT
            *,
            -- Equal gaps would pass for predictions at regular times.
            days_early + days + 2 + md5_number_lower(patient || stay) % 3 AS room,
            sum(room) OVER (PARTITION BY patient ORDER BY years, stay) - room + days_early AS earliest,
            -- With one birthday for all, the calendar would show which stays were moved to make room.
            DATE '2000-01-01' + if(
                count(*) OVER () > count(DISTINCT patient) OVER (), md5_number_lower(patient) % 14610, 0
            )::INTEGER AS born
        FROM stays
    )
    SELECT *, born + TIME '12:00' + to_days((
        earliest + max(ceil(coalesce(years, 50) * 365.25) + 1 - earliest)
            OVER (PARTITION BY patient ORDER BY earliest)
    )::INTEGER) AS start_time
    FROM packed
)
WHERE _patient_id = patient AND _stay = stay
