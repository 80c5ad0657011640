-- Text to time. Every spelling is read by an explicit pattern; anything else gives null.

CREATE TEMP MACRO is_blank(text) AS
    text IS NULL OR lower(trim(text)) IN ('', 'na', 'n/a', '#n/a', 'nan', 'nat', 'none', 'null', '<na>', '-', '.');

-- Databases write year 9999, or 2999, 4000 or 4712, for "not yet", and zeros for "never".
-- SQL Server and spreadsheets show an empty date as their day zero.
CREATE TEMP MACRO is_no_time(text) AS
    is_blank(text) OR regexp_matches(text, '^\s*(9999|(2999|4000|4712)[-/.]|0000|0001-01-01|infinity)|[-/.](9999|2999|4000|4712)\b')
    OR regexp_matches(text, '(?i)^\s*(1900(\W0?1\W0?[01]|010[01])|0?[01](\W+0?[01]\W+|\W*jan\W*)1900|jan\W+0?1\W+1900|1899\W?12\W?3[01]|(12\W3[01]|3[01]\W(12|dec))\W1899|1753-01-01)(\b|T|0{4})');

CREATE TEMP MACRO full_year(year, earliest, file) AS CASE
    WHEN strlen(year) = 4 THEN year::INTEGER
    WHEN earliest IS NOT NULL THEN earliest + (year::INTEGER + 100 - earliest % 100) % 100
    ELSE error('ehrkit: ' || file || ' has dates with a two-digit year (''' || year || '), which have '
        || 'lost their century, as when a spreadsheet saves a file. Use the original files. Only if '
        || 'all dates lie within a hundred years, give the first of them with --earliest-year.')
END;

CREATE TEMP MACRO day_is_first(first, second, date_order, file) AS CASE
    WHEN date_order <> '' THEN date_order = 'dmy'
    WHEN first::INTEGER = second::INTEGER OR greatest(first::INTEGER, second::INTEGER) > 12
        THEN first::INTEGER > 12
    ELSE error('ehrkit: ' || file || ' has dates that start like ' || first || '/' || second
        || ', where either number could be the day. Give --date-order dmy or --date-order mdy.')
END;

-- 31/01/2020, 1.31.20
CREATE TEMP MACRO numeric_date(part, date_order, earliest, file) AS try_strptime(
    full_year(part[3], earliest, file) || CASE
        WHEN day_is_first(part[1], part[2], date_order, file) THEN '-' || part[2] || '-' || part[1]
        ELSE '-' || part[1] || '-' || part[2]
    END, '%Y-%m-%d');

CREATE TEMP MACRO spelled_date(text, date_order, earliest, file) AS CASE
    WHEN regexp_full_match(text, '\d{4}(\D+\d\d?){0,2}')
        THEN try_strptime(regexp_replace(text, '[-/. ]+', '-', 'g'), ['%Y-%m-%d', '%Y-%m', '%Y'])
    WHEN regexp_full_match(text, '\d{8}') THEN try_strptime(text, '%Y%m%d')
    WHEN regexp_full_match(text, '(\d\d?[-/.] ?){2}(\d\d){1,2}')
        THEN numeric_date(regexp_extract_all(text, '\d+'), date_order, earliest, file)
    -- 31-Jan-20, 31JAN20
    WHEN regexp_full_match(text, '\d\d?\W*[A-Za-z]{3}\W*\d\d') THEN try_strptime(
        regexp_replace(text[:-3], '\W', '', 'g') || full_year(text[-2:], earliest, file), '%d%b%Y')
    -- 31 January 2020, Friday, Jan 31st, 2020, January 2020, 01/2020
    WHEN regexp_matches(text, '\d{4}') THEN try_strptime(
        array_to_string(regexp_extract_all(
            regexp_replace(text, '(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(\d)(?:st|nd|rd|th)\b', '\1', 'g'),
            '\d+|[A-Za-z]+'), ' '),
        ['%m %Y', '%b %Y', '%B %Y', '%d %b %Y', '%d %B %Y', '%b %d %Y', '%B %d %Y'])
END;

-- A leap second is read as the second before it, so that it stays within its day.
CREATE TEMP MACRO time_of_day(part) AS CASE
    WHEN part.hour = '' THEN INTERVAL 0 SECOND
    WHEN (part.hour::INTEGER <= if(part.half = '', 23, 12) OR part.hour || part.minute = '2400')
        AND part.minute < '60' AND part.second < '61'
    THEN to_hours(CASE upper(part.half)
            WHEN '' THEN part.hour::INTEGER
            WHEN 'A' THEN part.hour::INTEGER % 12
            ELSE part.hour::INTEGER % 12 + 12
        END)
        + to_minutes(part.minute::INTEGER)
        + to_seconds(least(('0' || part.second)::INTEGER, 59))
        + to_microseconds(rpad(part.fraction, 6, '0')::INTEGER)
END;

-- HL7 writes 202001311345, with or without seconds, and Oracle 31-JAN-20 01.45.00.000000 PM.
CREATE TEMP MACRO with_colons(text) AS text
    .regexp_replace('^(\d{8})T?(\d\d)(\d\d)(\d\d)', '\1 \2:\3:\4')
    .regexp_replace('^(\d{8})T?(\d\d)(\d\d)', '\1 \2:\3')
    .regexp_replace('^((?:19|2\d)\d{6})T?(\d\d)($|[-+Z])', '\1 \2:59:59\3')
    .regexp_replace('(\d[ -]\d\d?)\.(\d\d)\.(\d\d)\b', '\1:\2:\3');

CREATE TEMP MACRO spelled_time(text, date_order, earliest, file) AS list_transform(
    [regexp_extract(
        with_colons(trim(text)),
        '(?i)^(.+?)(?:(?:,? +(?:at )?|[T:])(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?'
            || '(?:[\s\x{202f}]*([AP])\.?M\.?)? *(?:Z|UTC|GMT)? *(?:[-+][01]\d:?(?:[0-5]\d)?)?)?$',
        ['date', 'hour', 'minute', 'second', 'fraction', 'half']
    )],
    lambda part: spelled_date(part.date, date_order, earliest, file) + time_of_day(part)
)[1];

-- The usual ISO spellings are cast, which is many times faster than the patterns.
CREATE TEMP MACRO is_plain_iso(text) AS text < '2999' AND CASE strlen(text)
    WHEN 19 THEN text LIKE '____-__-__ __:__:__' AND NOT ends_with(text, '60')
    WHEN 10 THEN text LIKE '____-__-__'
END;

CREATE TEMP MACRO is_full_iso(text) AS
    regexp_full_match(text, '(1\d|2[0-8])\d\d-\d\d-\d\d[T ]\d\d:\d\d:[0-5]\d(\.\d{1,6})?(Z|[-+][01]\d(:[0-5]\d)?)?');

CREATE TEMP MACRO full_iso_time(text) AS
    try_cast(if(text[20] = '.', regexp_extract(text, '^[^.]*\.\d+'), text[:19]) AS TIMESTAMP);

-- The three that begin with iso_ take a tenth of the time to plan. They agree with written_time,
-- written_offset and period_end wherever iso_time is not null. It leaves out the years of day zero.
CREATE TEMP MACRO iso_time(text) AS CASE
    WHEN text IS NULL OR text < '1754' OR text BETWEEN '1899' AND '1901' THEN NULL
    WHEN is_plain_iso(text) THEN try_cast(text AS TIMESTAMP)
    WHEN is_full_iso(text) THEN full_iso_time(text)
END;

CREATE TEMP MACRO iso_offset(text) AS CASE
    WHEN text IS NULL OR strlen(text) <= 19 THEN NULL
    WHEN ends_with(text, 'Z') THEN 0
    WHEN text[-6] IN ('+', '-') THEN
        60 * try_cast(text[-6:-4] AS INTEGER) + try_cast(text[-6] || text[-2:] AS INTEGER)
    WHEN text[-3] IN ('+', '-') THEN 60 * try_cast(text[-3:] AS INTEGER)
END;

CREATE TEMP MACRO iso_end(text, start, midnight_is_bare) AS
    if(epoch_us(start) % 86400000000 = 0 AND (midnight_is_bare OR strlen(text) = 10), end_of_day(start), start);

-- The clock that the text shows, whatever its zone, or the start of its day, month or year.
CREATE TEMP MACRO written_time(text, date_order, earliest, file) AS CASE
    WHEN text IS NULL THEN NULL
    WHEN CASE WHEN text BETWEEN '1753' AND '1901' THEN is_no_time(text) END THEN NULL
    WHEN text > '1' AND is_plain_iso(text) THEN try_cast(text AS TIMESTAMP)
    WHEN is_full_iso(text) THEN full_iso_time(text)
    WHEN NOT is_no_time(text) THEN spelled_time(text, date_order, earliest, file)
END;

-- Minutes east of UTC, or null if the text names no zone.
CREATE TEMP MACRO written_offset(text) AS CASE
    WHEN text IS NULL OR strlen(text) <= 10 OR strlen(text) = 19 AND text LIKE '%:__:__' THEN NULL
    WHEN ends_with(text, 'Z') THEN 0
    WHEN text LIKE '%:__+__:00' OR text LIKE '%:__-__:00' THEN 60 * try_cast(text[-6:-4] AS INTEGER)
    WHEN is_full_iso(text) THEN iso_offset(text)
    ELSE list_transform(
        [regexp_extract(
            with_colons(trim(text)),
            '(?i):\d\d(?:[.,]\d+)?(?:[\s\x{202f}]*[AP]\.?M\.?)? *(Z|UTC|GMT)? *(?:([-+])([01]\d):?([0-5]\d)?)?\s*$',
            ['utc', 'sign', 'hours', 'minutes']
        )],
        lambda zone: CASE
            WHEN zone.sign <> '' THEN (zone.sign || '1')::INTEGER * (zone.hours::INTEGER * 60 + ('0' || zone.minutes)::INTEGER)
            WHEN zone.utc <> '' THEN 0
        END
    )[1]
END;

-- Both are replaced once the source's zone is known; see zones.py.
CREATE TEMP MACRO from_utc(moment) AS moment;
CREATE TEMP MACRO local_time(moment, text) AS moment;

-- `offsets` lists the moments from which each offset holds, in order.
CREATE TEMP MACRO with_offset(moment, offsets) AS
    moment + to_minutes(list_filter(offsets, lambda change: change.since <= moment)[-1].minutes);

-- The moment that the text names, on the local clock.
CREATE TEMP MACRO period_start(text, date_order, earliest, file) AS
    local_time(written_time(text, date_order, earliest, file), text);

-- The last moment of the same period. Only a period that starts at midnight can have a length.
CREATE TEMP MACRO period_end(text, start, midnight_is_bare) AS CASE
    WHEN start IS NULL OR epoch_us(start) % 86400000000 <> 0 THEN start
    WHEN contains(text, ':') OR regexp_matches(text, '\d{8}T?\d\d|\d[ -]\d\d?\.\d\d\.\d\d')
        THEN if(midnight_is_bare, end_of_day(start), start)
    WHEN day(start) > 1 THEN end_of_day(start)
    WHEN strlen(trim(text)) = 4 THEN end_of_day(make_date(year(start), 12, 31))
    WHEN regexp_full_match(trim(text), '\d{4}\W+\d\d?|(\d\d?|[A-Za-z]+)\W+\d{4}')
        THEN end_of_day(last_day(start))
    ELSE end_of_day(start)
END;
