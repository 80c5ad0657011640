-- The Aalen-Johansen risk at the horizon, and how the examples' follow-up ended.
WITH steps AS (
    SELECT
        duration,
        sum(label) AS events,
        events + count(*) FILTER (competing) AS ended,
        sum(count(*)) OVER (ORDER BY duration DESC) AS at_risk
    FROM {table}
    GROUP BY duration
), rises AS (
    SELECT events / at_risk * coalesce(product(1 - ended / at_risk) OVER earlier, 1) AS rise
    FROM steps
    WHERE duration <= {horizon}
    WINDOW earlier AS (ORDER BY duration ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
)
SELECT {{
    prevalence: (SELECT round(coalesce(sum(rise), 0), 12) FROM rises),
    follow_up: {{
        horizon: {horizon}::DOUBLE,
        median_days: median(duration),
        censored: count(*) FILTER (label = 0 AND NOT competing AND duration < {horizon}),
        competing: count(*) FILTER (competing)
    }}
}}
FROM {table}
