-- An identifier that different people hold, such as a family's policy or 999-99-9999, names nobody.
-- Two or three records of one birth date and sex may be one person whom no link joins.
CREATE TEMP VIEW patient_identifiers AS
WITH held AS (
    SELECT patient, sex, birth_date, unnest(identifiers, recursive := true)
    FROM judged SEMI JOIN (FROM owners WHERE kept) USING (patient)
    WHERE type = 'Patient' AND (unfit IS NULL OR unfit = 'repeated resource')
)
SELECT unnest(list(DISTINCT patient)) AS patient, system, value
FROM held
GROUP BY system, value
HAVING count(DISTINCT patient) = 1 OR count(DISTINCT patient) <= 3 AND count(DISTINCT (sex, birth_date)) = 1;
