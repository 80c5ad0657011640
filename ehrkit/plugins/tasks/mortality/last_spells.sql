-- Stays that overlap, or follow each other on one day, are one spell in hospital. Each stay of
-- the spell in which a patient died ends in death, whichever of them the source has flagged.
WITH marked AS (
    SELECT
        patient_id,
        admitted,
        admitted > end_of_day(max(discharged) OVER earlier) IS NOT false AS opens_spell,
        min(admitted) FILTER (died_in_stay) OVER (PARTITION BY patient_id) AS fatal_admission,
        min(discharged) FILTER (died_in_stay) OVER (PARTITION BY patient_id) AS fatal_end
    FROM stays
    WHERE died_by IS NOT NULL AND admitted IS NOT NULL AND is_sound(admitted, discharged, died_by)
    WINDOW earlier AS (
        PARTITION BY patient_id ORDER BY admitted, discharged, stay
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
), last_spells AS (
    SELECT patient_id, max(admitted) AS spell_start, any_value(fatal_end) AS fatal_end
    FROM marked
    WHERE opens_spell AND admitted <= fatal_admission
    GROUP BY patient_id
)
SELECT first_stays.* REPLACE (
    died_in_stay
    OR coalesce(admitted >= spell_start, false)
    -- A death with a time of its own is no registry's guess.
    OR coalesce(died_from = died_by AND died_by <= discharged, false)
        AS died_in_stay
), if(admitted >= spell_start, greatest(discharged, fatal_end), discharged) AS spell_end
FROM first_stays LEFT JOIN last_spells USING (patient_id)
