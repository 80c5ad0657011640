-- The challenge's own label or, in any other source, how the hospital stay ended.
SELECT icu.*, coalesce(
    (
        SELECT max(try_cast(value AS DOUBLE)) FROM labels
        WHERE labels.patient_id = icu.patient_id AND {is_label}
    ),
    (
        SELECT max(died_in_stay::INTEGER) FROM stays
        WHERE stays.patient_id = icu.patient_id AND cutoff BETWEEN admitted AND discharged
            AND NOT coalesce(survival_unknown, false)
    )
) AS label
FROM ({icu_stays}) AS icu
