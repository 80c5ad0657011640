-- Results that are more than a number: <0.01, 7.2 H, 45%, 1:160, 3-5, 120/80, Detected.

-- NONE is a finding, as of bacteria in urine, but None is Python's word for a missing value.
-- De-identification leaves underscores.
CREATE TEMP MACRO is_no_result(text) AS
    text NOT IN ('NONE', 'none') AND is_blank(text) OR text IS NULL OR regexp_full_match(text, '[_?\s]+');

-- What is left to read, from a value as a number and as written, and any text beside it.
CREATE TEMP MACRO result_text(number, written, beside) AS CASE
    WHEN number IS NOT NULL THEN nullif(beside, written)
    WHEN written IS NULL THEN beside
    ELSE if(is_no_result(written), beside, written)
END;

-- A sentence is a comment, and would be a different result each time.
CREATE TEMP MACRO is_comment(text) AS length(text) > 60 OR contains(text, e'\n');

CREATE TEMP MACRO result_parts(text) AS regexp_extract(
    text,
    '(?i)^(?:(<|>|≤|≥|less than|greater than|more than|below|above|under|over)\s*)?[=~]?\s*'
        || '([-+−]?[\d.,]*\d(?:e[-+]?\d+)?)(?:\s*([-–/:]|to)\s*([\d.,]*\d))?'
        || '(?:\s*(%|°[CF]?|[a-zµμ][^\s/]*/\S+|/[a-zµμ]\S*|(?:mmHg|bpm|[km]?g|[cm]m|ml|fl|pg|sec|min|lbs?|IU)\b))?'
        || '(?:\s*([(\[*!↑↓].*|HH?|LL?)|\s+(\pL.*))?$',
    ['bound', 'first', 'joint', 'second', 'unit', 'flag', 'words']
);

CREATE TEMP MACRO read_comparator(text) AS CASE
    WHEN regexp_matches(text, '(?i)^\s*(<|≤|less|below|under)') THEN '<'
    WHEN regexp_matches(text, '(?i)^\s*(>|≥|greater|more|above|over)') THEN '>'
END;

-- A range counts as its middle, and a titre as its dilution. A pair that can be a blood pressure
-- counts as its first number, and finish.sql adds the second. Any other, such as 20/40, is a word.
CREATE TEMP MACRO read_result(text, mark, file) AS list_transform(
    list_transform([result_parts(text)], lambda part: {
        'part': part,
        'numbers': list_transform(
            [nullif(part.first, ''), nullif(part.second, '')],
            lambda number: spelled_number(replace(number, '−', '-'), mark, file)
        )
    }),
    lambda found: {
        'value': CASE found.part.joint
            WHEN '' THEN found.numbers[1]
            WHEN '/' THEN if(
                found.numbers[1] BETWEEN 40 AND 320 AND found.numbers[2] BETWEEN 10 AND found.numbers[1],
                found.numbers[1], NULL)
            WHEN ':' THEN if(found.numbers[1] = 1, found.numbers[2], NULL)
            ELSE if(found.numbers[1] <= found.numbers[2], list_avg(found.numbers), NULL)
        END,
        'comparator': read_comparator(found.part.bound),
        'unit': nullif(found.part.unit, ''),
        'result': CASE
            WHEN found.numbers[1] IS NULL THEN text
            WHEN found.part.joint <> '' THEN text
            ELSE nullif(trim(found.part.flag || found.part.words, '()[] '), '')
        END
    }
)[1];
