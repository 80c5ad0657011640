-- Where most periods end with a record, they were derived from the records, and a patient whose
-- period has ended may simply have stayed well. A death ends a period of either kind. Several that
-- run to the source's last day are a sign of enrolment, even if they have a record on that day.
INSERT INTO periods
WITH
    days AS (
        SELECT DISTINCT patient_id, time::DATE AS day FROM (
            SELECT patient_id, unnest([start_time, end_time]) AS time FROM visit_keys
            UNION ALL SELECT patient_id, time FROM events
            UNION ALL SELECT patient_id, time FROM notes
        ) SEMI JOIN staged_periods USING (patient_id)
    ),
    endings AS (
        SELECT coalesce(day >= end_time::DATE - 1, false) AS at_record,
            coalesce(end_time::DATE = max(end_time::DATE) OVER (), false) AS ends_with_source
        FROM (FROM staged_periods JOIN patients USING (patient_id)) AS period
        ASOF LEFT JOIN days ON days.patient_id = period.patient_id
            AND coalesce(end_time::DATE + 1, DATE '0001-01-01') >= day
        WHERE NOT coalesce(death_time::DATE <= end_time::DATE, false)
    )
SELECT DISTINCT patient_id, start_time, end_time, coalesce(
    {kind},
    kind,
    (
        SELECT if(
            if(
                count_if(ends_with_source) BETWEEN 2 AND count(*) - 1,
                count_if(at_record AND NOT ends_with_source),
                count_if(at_record)
            ) > count(*) / 2,
            'records', 'enrolment')
        FROM endings
    )
)
FROM staged_periods;

UPDATE patients
SET observed_until = least(observed_until, enrolled_until),
    vital_status_until = coalesce(vital_status_until, enrolled_until)
FROM (
    SELECT patient_id, max(end_time) AS enrolled_until
    FROM periods SEMI JOIN patient_keys USING (patient_id)
    WHERE kind = 'enrolment'
    GROUP BY patient_id
    HAVING count(end_time) = count(*)
) AS enrolled
WHERE enrolled.patient_id = patients.patient_id;
