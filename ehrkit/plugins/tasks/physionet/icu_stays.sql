-- The first ICU stay of each admission, with its cutoff.
SELECT
    lives.*,
    icu.start_time AS start,
    icu.start_time + INTERVAL 48 HOUR AS cutoff,
    least(icu.end_time, died_by) <= cutoff AS gone
FROM visits AS icu JOIN lives USING (patient_id)
WHERE icu.kind = 'icu' AND icu.start_time IS NOT NULL
QUALIFY 1 = row_number() OVER (
    PARTITION BY patient_id, coalesce(icu.parent_id, icu.visit_id)
    ORDER BY icu.start_time, icu.end_time DESC NULLS FIRST
)
