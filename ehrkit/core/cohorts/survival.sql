-- Between two bare dates, which stand at either end of their days, lie whole days.
CREATE OR REPLACE TEMP MACRO days_to(cutoff, moment) AS if(
    cutoff = cutoff::DATE AND moment = end_of_day(moment),
    date_diff('day', cutoff, moment),
    round(epoch(moment - cutoff)) / 86400
);

CREATE OR REPLACE TEMP TABLE candidates AS
WITH stated AS (
    SELECT
        candidates.*,
        nullif({duration}, 'NaN'::DOUBLE) AS _stated,
        if(_died_by::DATE >= cutoff::DATE, days_to(cutoff, _died_by).greatest(0), NULL) AS _death,
        -- A duration in whole days may stop some hours short of the death that ended it.
        if({in_whole_days}, floor(_death), _death) <= _stated AS _dies,
        label = 0 AND coalesce({competing}, _dies, false) AS _competing,
        if(_competing AND {competing} IS NULL, least(_death, _stated), _stated) AS _ended,
        least(
            if(censored, days_to(cutoff, end_of_day(cutoff::DATE + followed_days::INTEGER)), NULL),
            days_to(cutoff, {data_until})
        ) AS _followed,
        -- Times are compared where there are some, since days_to rounds at either end of a day.
        coalesce(if(_competing, _died_by, {end}) > {data_until}, _followed < _ended) AS _is_late,
        _ended IS NOT NULL AND coalesce(censored OR _is_late, false) AS _lost
    FROM candidates
    JOIN (SELECT patient_id, died_by AS _died_by FROM ({lives})) USING (patient_id)
)
SELECT
    * EXCLUDE (_stated, _death, _dies, _competing, _ended, _followed, _is_late, _lost {replaced}) REPLACE (
        if(_lost AND label = 1, 0, label) AS label,
        false AS censored
    ),
    if(_lost, least(_followed, _ended), _ended) AS duration,
    _competing AND NOT _lost AS competing
FROM stated
