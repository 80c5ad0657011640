-- One row for each row of a wide file: whose it is, its stay, and its times as text.
CREATE TEMP TABLE {name}_rows AS
WITH given AS (
    -- As in a table of visits, the word marks an id that the file did not give.
    SELECT *, coalesce(_visit_id, 'visit ' || _start_time, {stay}) AS _stay FROM ({rows})
)
SELECT
    * REPLACE (tidy_id(_patient_id) AS _patient_id),
    -- A band, such as [70-80), counts as its middle.
    CASE WHEN NOT is_no_result(_age) THEN coalesce(
        read_number(_age, {decimal}, {file}),
        CASE WHEN regexp_full_match(_age, '(?i)\W*\d+(\s*(-|–|to|,)\s*\d+)?\W*(y|yrs?|years?)?\s*')
            THEN list_avg(regexp_extract_all(_age, '\d+')::DOUBLE[]) + contains(_age, '>')::INTEGER END,
        -1
    ) END AS _years,
    coalesce(read_number(_hours, {decimal}, {file}), 24 * read_number(_days, {decimal}, {file})) AS _offset
FROM given
