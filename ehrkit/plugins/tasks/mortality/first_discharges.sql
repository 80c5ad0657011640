-- The first stay at whose end the patient left hospital: no other stay was going on then.
FROM stays AS stay
WHERE NOT EXISTS (
    FROM stays AS other
    WHERE other.patient_id = stay.patient_id
        AND other.admitted <= stay.discharged AND other.discharged > stay.discharged
        AND is_sound(other.admitted, other.discharged, other.died_by)
        AND is_sound(stay.admitted, stay.discharged, stay.died_by) AND NOT stay.died_in_stay
)
QUALIFY 1 = row_number() OVER (
    PARTITION BY patient_id
    ORDER BY coalesce(admitted, discharged), discharged DESC, died_in_stay DESC, stay
)
