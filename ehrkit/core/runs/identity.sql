-- The marks by which a patient can be recognised in another extract. They rest on the earliest
-- records, which a refresh leaves alone. A telling mark is one that no stranger is likely to share.
WITH chosen AS MATERIALIZED (
    -- Where dates are invented, only an age and the days since the first stay say anything.
    SELECT
        patient_id, ltrim(lower(source_id), '0') AS id, sex,
        lead(id) OVER (ORDER BY strlen(id), id) AS next_id,
        if(first_day IS NULL, patients.birth_date, make_date(2000 - age_at(patients.birth_date, first_day), 1, 1))
            AS birth_date,
        coalesce(first_day - DATE '2000-01-01', 0)::INTEGER AS invented_days,
        first_day IS NULL OR patients.birth_date IS NULL AS by_visits
    FROM patients SEMI JOIN candidates USING (patient_id) LEFT JOIN unordered_patients USING (patient_id)
), first_event_days AS MATERIALIZED (
    SELECT *, row_number() OVER ()::INTEGER AS part
    FROM (SELECT patient_id, kind, min(time)::DATE AS day FROM events GROUP BY ALL)
    SEMI JOIN chosen USING (patient_id)
), first_items AS MATERIALIZED (
    SELECT DISTINCT part, code, value
    FROM events JOIN first_event_days AS first
        ON first.patient_id = events.patient_id AND first.kind = events.kind
        AND time::DATE IS NOT DISTINCT FROM day
), digests AS MATERIALIZED (
    SELECT
        code, value, md5_number_lower(concat_ws('=', code, value)) AS digest,
        md5_number_lower(value::VARCHAR) AS result
    FROM (SELECT DISTINCT code, value FROM first_items)
), first_results AS (
    SELECT part, result, item.value <> trunc(item.value) AS is_fraction, count(*) AS items, sum(digest) AS digest
    FROM first_items AS item
    JOIN digests ON digests.code = item.code AND digests.value IS NOT DISTINCT FROM item.value
    GROUP BY ALL
), first_events AS MATERIALIZED (
    FROM first_event_days JOIN (
        -- A sum ignores the order, without a sort.
        SELECT
            part, sum(items) AS items, sum(digest)::VARCHAR AS digest, sum(result)::VARCHAR AS results,
            count_if(is_fraction) AS fractions
        FROM first_results GROUP BY part
    ) USING (part)
), first_visits AS MATERIALIZED (
    SELECT patient_id, min(day, 4) AS days, minute(min(start)) AS start_minute
    FROM (
        SELECT patient_id, start_time::DATE AS day, min(start_time) AS start
        FROM visits WHERE day IS NOT NULL GROUP BY ALL
    )
    SEMI JOIN (FROM chosen WHERE by_visits) USING (patient_id)
    GROUP BY patient_id
), first_notes AS (
    SELECT
        patient_id,
        -- Formats wrap lines differently.
        min((
            md5(text.replace(' ', '').replace(e'\n', '').replace(e'\r', '').replace(e'\t', '')),
            strlen(text)
        )) AS note
    FROM notes JOIN (
        SELECT patient_id, min(time) AS first FROM notes SEMI JOIN chosen USING (patient_id) GROUP BY 1
    ) USING (patient_id)
    WHERE time IS NOT DISTINCT FROM first
    GROUP BY patient_id
), id_marks(patient_id, kind, telling, day, content, start_minute) AS (
    -- Where a mark holds no result, only the time of admission can tell two patients of a day apart.
    SELECT patient_id, 'id and first visit', false, days[1], '', start_minute FROM first_visits
    UNION ALL
    SELECT
        patient_id, 'id and first events', items > 1, day, digest,
        if(results IS NULL, start_minute, NULL)
    FROM first_events LEFT JOIN first_visits USING (patient_id)
), marks(patient_id, kind, telling, day, content) AS (
    SELECT patient_id, 'id', strlen(id) >= 16, NULL::DATE, id FROM chosen
    UNION ALL
    SELECT patient_id, 'identifier', true, NULL, digest::VARCHAR FROM store.main.identifiers
    UNION ALL
    -- A birth date on the first of a month may be only a year or a month.
    SELECT patient_id, 'birth and first visit', false, days[1], birth_date::VARCHAR
    FROM first_visits JOIN chosen USING (patient_id) WHERE day(birth_date) > 1
    UNION ALL
    SELECT patient_id, 'first visits', false, days[1], [each - days[1] FOR each IN days]::VARCHAR
    FROM first_visits WHERE len(days) = 4
    UNION ALL
    -- Every stay counts, so that an extract which starts later is recognised too. The hour is left
    -- out, since one of them may be in UTC.
    SELECT
        patient_id, 'stay', minute(start_time) % 30 > 0 AND minute(end_time) NOT IN (0, 30, 59),
        start_time::DATE, strftime(start_time, '%M ') || date_diff('minute', start_time, end_time)
    FROM visits WHERE kind = 'inpatient'
    UNION ALL
    SELECT patient_id, 'first events', items >= 8, day, digest FROM first_events
    UNION ALL
    -- Each kind of event may be commonplace, and yet all of them together one patient's.
    SELECT patient_id, 'all first events', true, min(day), sum(digest::HUGEINT)::VARCHAR
    FROM first_events GROUP BY patient_id HAVING count(*) > 1 AND sum(items) >= 16
    UNION ALL
    -- Results alone outlast both another format's codes and a shift of the dates.
    SELECT patient_id, 'first results', true, NULL, results FROM first_events WHERE fractions >= 6
    UNION ALL
    SELECT patient_id, 'first note', note[2] >= 80, NULL, note[1] FROM first_notes
), all_marks AS (
    FROM marks
    UNION ALL BY NAME
    SELECT
        patient_id, kind, telling, day, start_minute,
        id || rtrim(' ' || id_marks.content) AS content,
        next_id || rtrim(' ' || id_marks.content) AS under_next_id
    FROM id_marks JOIN chosen USING (patient_id)
)
SELECT DISTINCT
    patient_id,
    kind,
    telling,
    day - invented_days AS day,
    md5_number_lower(kind || content) AS content,
    md5_number_lower(kind || under_next_id) AS under_next_id,
    -- Zero is unknown. So is a time such as 12:00, 08:30 or 23:59, which may stand for a bare date.
    if(start_minute < 59, start_minute % 30, 0) AS start_minute,
    coalesce(list_position(['F', 'M'], sex), 0) AS sex,
    coalesce(year(birth_date), 0) AS birth_year
FROM all_marks JOIN chosen USING (patient_id)
WHERE content IS NOT NULL
