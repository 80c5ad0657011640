-- Signs that the files number their patients otherwise than the source: how many, and of how many.
WITH old AS (FROM store.main.patients WHERE source = {source}), new AS (FROM staged_patients)
SELECT
    'other people',
    count(*) FILTER (new.sex <> old.sex OR abs(new.birth_date::DATE - old.birth_date::DATE) > 731),
    count(*) FILTER (new.sex IS NOT NULL AND old.sex IS NOT NULL OR new.birth_date IS NOT NULL AND old.birth_date IS NOT NULL)
FROM new JOIN old USING (source_id)
UNION ALL
SELECT
    'lost zeros',
    count(*) FILTER (ltrim(source_id, '0') IN (SELECT ltrim(source_id, '0') FROM old ANTI JOIN new USING (source_id))),
    count(*)
FROM new ANTI JOIN old USING (source_id)
