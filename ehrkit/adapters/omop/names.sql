-- A description taken from a source value may be one patient's own words. It is common if at least
-- 11 patients have it, or if the code itself is too rare ever to be shown.
WITH named AS (
    SELECT system, code, description, is_written, people FROM codings
    UNION ALL SELECT alt_system, alt_code, alt_description, false, people FROM codings
), counted AS (
    SELECT system, code, description, bool_and(is_written) AS is_written, bit_or(people) AS people
    FROM named WHERE code IS NOT NULL GROUP BY system, code, description
), judged AS (
    SELECT system, code, description, people, CASE
        WHEN NOT is_written OR bit_count(people) >= 11
            OR bit_count(bit_or(people) OVER (PARTITION BY system, code)) < 6 THEN description
    END AS common_description
    FROM counted
)
SELECT
    system, code, arg_min(description, (-bit_count(people), description)) AS description,
    arg_min(common_description, (-bit_count(people), description)) AS common_description
FROM judged GROUP BY system, code
