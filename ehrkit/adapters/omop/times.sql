-- The model gives each time as a date and, optionally, a datetime. Both stay text, for the core to read.

-- The days from which databases and spreadsheets count, with which loaders fill an unknown date.
CREATE TEMP MACRO is_dummy_date(text) AS
    regexp_matches(text, '^(0001|1753|1899|1900|1904)|^19[67]0-?01-?01|^\d\d?\W?\w{1,3}\W?(0001|1753|1899|1900|1904)\b|^0?1\W?(0?1|(?i:jan))\W?19[67]0');

-- The time of day with whatever follows it, such as PM or an offset. Midnight stands for none.
CREATE TEMP MACRO clock_of(text) AS CASE
    WHEN NOT regexp_matches(text, '(?i)(^|[ T]|\d{4}:)(0?0:00(:00(\.0*)?)?([^:.\d]|$)|12:00(:00(\.0*)?)?\W*AM)')
    THEN nullif(regexp_extract(text, '(?:^|[ T]|\d{4}:)(\d\d?:\d\d.*)', 1), '')
END;

CREATE TEMP MACRO date_with_clock(day, clock) AS
    concat_ws(' ', regexp_replace(day, '[ T:]\d\d?:\d\d.*', ''), clock_of(clock));

-- The date is the required column, so it decides where the two disagree by more than a time zone
-- explains. `clock` is a third column with the time of day alone.
CREATE TEMP MACRO reconciled(day, exact, clock) AS CASE
    WHEN is_no_time(day) OR is_dummy_date(day) THEN if(is_no_time(exact), day, exact)
    WHEN is_no_time(exact) OR is_dummy_date(exact) OR regexp_matches(exact, '^\d\d?:')
        OR contains(exact, ':') AND clock_of(exact) IS NULL
        OR abs(try_cast(exact[:10] AS DATE) - try_cast(day[:10] AS DATE)) > 1 AND day LIKE '____-%'
        THEN date_with_clock(day, if(clock_of(exact) IS NULL, clock, exact))
    ELSE exact
END;

CREATE TEMP MACRO date_or_datetime(day, exact, clock) AS CASE
    WHEN starts_with(exact, day) AND exact LIKE '____-__-__ __:__:__' AND NOT ends_with(exact, '00:00:00')
        THEN exact
    WHEN coalesce(exact, clock) IS NULL OR clock IS NULL AND exact = day || ' 00:00:00' THEN day
    ELSE list_transform([[trim(day), trim(exact), trim(clock)]], lambda text: reconciled(text[1], text[2], text[3]))[1]
END;
