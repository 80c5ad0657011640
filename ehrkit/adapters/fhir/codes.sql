-- Of the names that a code is given, the longest is the likeliest to hold a drug's ingredient.
CREATE TEMP TABLE code_names AS
SELECT
    system_for_kind(system, if(type ^@ 'Procedure', 'procedure', NULL)) AS system,
    code,
    arg_max(name, (strlen(name), name)) FILTER (name IS NOT NULL) AS description,
    bool_or(starts_with(type, 'Medication')) AS is_drug,
    count(*) AS uses
FROM settled WHERE unfit IS NULL AND code IS NOT NULL
GROUP BY 1, 2;
