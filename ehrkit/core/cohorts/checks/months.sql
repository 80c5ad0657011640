-- Each month in which a sampled patient has a visit or one of the records, and which of the two.
CREATE OR REPLACE TEMP TABLE patient_months AS
WITH recorded AS (
    -- Days first: a month takes longer to work out, and a day often has hundreds of rows.
    SELECT DISTINCT patient_id, date_trunc('month', unnest([day, known_day])) AS month
    FROM (
        SELECT DISTINCT patient_id, time::DATE AS day, known_at::DATE AS known_day
        FROM ({records}) {of_sample}
    ) SEMI JOIN sampled USING (patient_id)
), active AS (
    SELECT DISTINCT patient_id, date_trunc('month', time) AS month
    FROM ({activity}) SEMI JOIN sampled USING (patient_id)
)
SELECT
    patient_id,
    month,
    active.month IS NOT NULL AS has_visit,
    recorded.month IS NOT NULL AS has_record
FROM (FROM active WHERE month IS NOT NULL) AS active
FULL JOIN (FROM recorded WHERE month IS NOT NULL) AS recorded USING (patient_id, month);

-- When an outcome could be missed: at a visit inside a window or, for those that need none, all through it.
CREATE OR REPLACE TEMP TABLE chances AS
WITH windows AS (
    SELECT patient_id, cutoff, window_end FROM candidates SEMI JOIN sampled USING (patient_id)
)
SELECT patient_id, date_trunc('month', start_time) AS month
FROM windows JOIN visits USING (patient_id)
WHERE {at_visits} AND (window_end IS NULL OR start_time > cutoff AND start_time <= window_end)
UNION ALL
SELECT patient_id, unnest(generate_series(date_trunc('month', cutoff), window_end, INTERVAL 1 MONTH))
FROM windows
WHERE NOT {at_visits};
