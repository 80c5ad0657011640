-- Many exports give an admission the class with which the patient arrived, so the class alone
-- would lose most hospital stays.
CREATE TEMP TABLE decided_visits AS
WITH
    evidence AS MATERIALIZED (
        SELECT *, list_filter(
            list_transform(codes, lambda code: ({overrides}::MAP(VARCHAR, VARCHAR))[lower(code)]),
            lambda kind: kind IS NOT NULL
        )[1] AS chosen
        FROM ({evidence})
    ),
    children AS (
        SELECT
            patient,
            parent AS key,
            list(coalesce(chosen, kind_by_type, kind_by_class)) AS child_kinds,
            max(ended) AS last_child_ended
        FROM evidence WHERE parent IS NOT NULL GROUP BY ALL
    ),
    judged AS (
        SELECT evidence.*, CASE
            WHEN chosen IS NOT NULL THEN [chosen, '--visit-kind']
            -- Intensive care that is part of no other visit is itself the admission.
            WHEN coalesce(kind_by_type, kind_by_class) = 'icu' AND parent IS NULL
                THEN ['inpatient', 'intensive care outside any other visit']
            WHEN kind_by_type IN ('inpatient', 'icu') THEN [kind_by_type, 'by its type']
            WHEN kind_by_class IN ('inpatient', 'icu') THEN [kind_by_class, 'by its class']
            WHEN coalesce(ended >= last_child_ended, true) AND ('icu' IN child_kinds
                OR 'inpatient' IN child_kinds AND (admitted OR kind_by_class IS DISTINCT FROM 'outpatient')
                OR 'emergency' IN child_kinds AND admitted AND kind_by_type IS NULL)
                THEN ['inpatient', 'by the visits inside it']
            WHEN kind_by_type IS NOT NULL THEN [kind_by_type, 'by its type']
            WHEN admitted AND ended > started + INTERVAL 24 HOURS
                THEN ['inpatient', 'has an admission source and lasts over 24 hours']
            WHEN kind_by_class IS NOT NULL THEN [kind_by_class, 'by its class']
            ELSE ['other', 'unknown code; see --visit-kind']
        END AS verdict
        FROM evidence LEFT JOIN children USING (patient, key)
    )
SELECT * EXCLUDE (verdict), verdict[1] AS kind, verdict[2] AS reason FROM judged;
