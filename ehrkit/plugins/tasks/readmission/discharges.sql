-- Stays that overlap, or follow each other on one day, are one spell in hospital.
WITH dated AS (
    SELECT
        *,
        coalesce(is_sound(admitted, discharged, died_by) AND admitted IS NOT NULL, false) AS sound,
        end_of_day(coalesce(discharged, admitted)) AS cutoff
    FROM stays
    WHERE admitted <= {now} IS NOT false
), marked AS (
    SELECT *, admitted > max(cutoff) OVER earlier IS NOT false AS opens_spell
    FROM dated
    WINDOW earlier AS (
        PARTITION BY patient_id, sound ORDER BY admitted, cutoff, stay
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
), numbered AS (
    SELECT
        *,
        sum(opens_spell::INTEGER) OVER (PARTITION BY patient_id, sound ORDER BY admitted) AS spell
    FROM marked
), spells AS (
    SELECT
        patient_id,
        spell,
        min(admitted) AS spell_start,
        bool_or(died_in_stay) AS died_in_spell,
        lead(spell_start) OVER (PARTITION BY patient_id ORDER BY spell) AS readmitted
    FROM numbered
    WHERE sound
    GROUP BY patient_id, spell
)
SELECT
    numbered.* REPLACE (died_in_stay OR died_in_spell AS died_in_stay),
    least(spell_start, cutoff - {history}) AS start,
    cutoff + {window} AS window_end,
    readmitted,
    coalesce(readmitted <= window_end, false) AS label,
    1 < row_number() OVER (
        PARTITION BY patient_id, sound, spell
        ORDER BY cutoff DESC, discharged DESC NULLS FIRST, admitted DESC, stay
    ) AS continued
FROM numbered LEFT JOIN spells USING (patient_id, spell)
