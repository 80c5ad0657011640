-- Follow-up is counted in whole days.
WITH spans AS ({enrolment}), people AS (
    SELECT
        patient_id,
        died_by::DATE AS death_day,
        {until}::DATE AS last_followed,
        -- A register of deaths, with an end of its own, goes on between periods of enrolment.
        {until} IS NOT DISTINCT FROM observed_until AND (
            patient_id IN (SELECT patient_id FROM spans)
            OR {states_enrolment} AND observed_until IS NULL
                AND patient_id NOT IN (SELECT patient_id FROM periods)
        ) AS needs_enrolment
    FROM ({lives})
), days AS (
    SELECT
        given.*,
        least(
            people.last_followed, if(people.needs_enrolment, coalesce(spans.last_day, _day - 1), NULL)
        ) - _day AS _lost,
        least(_last_needed, people.death_day) - _day AS _settled
    FROM (
        SELECT *, cutoff::DATE AS _day, least(window_end, {outcome_time})::DATE AS _last_needed
        FROM ({candidates})
    ) AS given
    JOIN people USING (patient_id)
    LEFT JOIN spans
        ON spans.patient_id = given.patient_id AND _day BETWEEN spans.first_day AND spans.last_day
)
SELECT
    * EXCLUDE (_day, _last_needed, _lost, _settled, followed_days, censored),
    least(_lost, greatest(_settled, 0))::DOUBLE AS followed_days,
    coalesce(_lost < _settled, false) AS censored
FROM days
