-- Some sources end the follow-up of the dead shortly before death, as OMOP allows for 60 days.
-- Taken as loss, that would censor the very outcome. True loss seldom comes so close to it.
CREATE TEMP TABLE ended_by_death AS
SELECT patient_id, observed_until AS ended, death_time
FROM (
    SELECT *, coalesce(death_time::DATE - observed_until::DATE BETWEEN 1 AND 60, false) AS is_close
    FROM patients WHERE source = {source} AND death_time IS NOT NULL
)
QUALIFY is_close AND count_if(is_close) OVER () >= greatest(10, 0.15 * count(*) OVER ());

UPDATE periods SET end_time = death_time FROM ended_by_death AS dead
WHERE periods.patient_id = dead.patient_id AND end_time = ended;

UPDATE patients
SET observed_until = dead.death_time,
    vital_status_until = if(vital_status_until = ended, dead.death_time, vital_status_until)
FROM ended_by_death AS dead
WHERE patients.patient_id = dead.patient_id;
