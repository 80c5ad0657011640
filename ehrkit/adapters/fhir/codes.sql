-- Of the names that a code is given, the longest is the likeliest to hold a drug's ingredient.
-- Reports show only a name that 11 patients have, since a rarer one may be one patient's own words.
CREATE TEMP TABLE code_names AS
SELECT
    system,
    code,
    arg_max(name, (strlen(name), name)) FILTER (name IS NOT NULL) AS description,
    CASE
        WHEN sum(patients) < 11 THEN description
        ELSE arg_max(name, (strlen(name), name)) FILTER (name IS NOT NULL AND patients >= 11)
    END AS common_description,
    bool_or(is_drug) AS is_drug,
    sum(uses) AS uses
FROM (
    SELECT
        system_for_kind(system, if(type ^@ 'Procedure', 'procedure', NULL)) AS system,
        code,
        name,
        count(DISTINCT patient) AS patients,
        bool_or(starts_with(type, 'Medication')) AS is_drug,
        count(*) AS uses
    FROM (
        SELECT type, patient, unfit, system, code, name FROM settled
        UNION ALL
        SELECT if(type ^@ 'Procedure', type, ''), patient, unfit, alt_system, alt_code, alt_name
        FROM settled WHERE alt_name IS NOT NULL
    )
    WHERE unfit IS NULL AND code IS NOT NULL
    GROUP BY 1, 2, 3
)
GROUP BY 1, 2;
