-- Results that are more than a number: <0.01, 7.2 H, 45%, 1:160, 3-5, 120/80, Detected.

-- NONE is a finding, as of bacteria in urine, but None is Python's word for a missing value.
-- De-identification leaves underscores.
CREATE TEMP MACRO is_no_result(text) AS
    text IS NULL OR regexp_full_match(text, '\s*(None|(?i:#?n/?a|nan|nat|null|<na>)|[-._?\s]*)\s*');

-- What is left to read, given a value as a number and as written, and any text beside it.
CREATE TEMP MACRO result_text(number, written, beside) AS CASE
    WHEN number IS NOT NULL THEN
        CASE WHEN beside <> written THEN if(number = try_cast(beside AS DOUBLE), NULL, tidy(beside)) END
    WHEN CASE WHEN written IS NOT NULL THEN NOT is_no_result(written) END THEN tidy(written)
    WHEN beside IS NOT NULL THEN tidy(beside)
END;

-- A sentence is a comment, and would be a different result each time.
CREATE TEMP MACRO is_comment(text) AS length(text) > 60 OR contains(text, e'\n');

-- After another test's number, F and C can mean final and corrected.
CREATE TEMP MACRO with_degree_sign(text, test, unit) AS CASE
    WHEN NOT regexp_matches(text, '(?i)\d\s*(deg|[°ºCF])') THEN text
    WHEN regexp_matches(test, '(?i)temp|8310-5') OR regexp_matches(unit, '(?i)^(\W|deg\w*)*([CF]|cel|celsius|fahrenheit)\W*$')
        THEN regexp_replace(text, '(?i)(\d)\s*(?:[°º]|deg(?:rees?|\.)?)?\s*([CF])(?:elsius|ahrenheit)?\b', '\1 °\2')
    ELSE text
END;

CREATE TEMP MACRO result_parts(text) AS regexp_extract(
    text,
    '(?i)^(?:(\(?[HL*]\)?)\s+)?(?:(<|>|≤|≥|less than|greater than|more than|below|above|under|over)\s*)?[=~]?\s*'
        || '([-+−]?[\d.,]*\d(?:e[-+]?\d+)?)(?:\s*([-–/:]|to)\s*([\d.,]*\d))?'
        || '(?:\s*(%|°[CF]?|[a-zµμ][^\s/]*/\S+|/[a-zµμ]\S*|(?-i:in|m)$'
        || '|(?:mmHg|kPa|torr|bpm|[km]?g|kgs|kilograms?|lbs?|pounds?|oz|ounces?|[cm]m|(?:centi)?met(?:re|er)s?'
        || '|inch(?:es)?|ft|feet|ml|fl|pg|secs?|seconds?|min|percent|IU)\b))?'
        || '(?:\s*([(\[*!↑↓].*|HH?|LL?)|\s+(\pL.*))?$',
    ['lead', 'bound', 'first', 'joint', 'second', 'unit', 'flag', 'words']
);

CREATE TEMP MACRO read_comparator(text) AS CASE
    WHEN text IS NULL OR text = '' THEN NULL
    WHEN regexp_matches(text, '(?i)^\s*(<|≤|less|below|under)') THEN '<'
    WHEN regexp_matches(text, '(?i)^\s*(>|≥|greater|more|above|over)') THEN '>'
END;

-- A range counts as its middle, and a titre as its dilution. A pair that can be a blood pressure
-- counts as its first number, and finish.sql adds the second. Any other, such as 20/40, is a word.
CREATE TEMP MACRO result_value(joint, first, second) AS CASE joint
    WHEN '' THEN first
    WHEN '/' THEN if(first BETWEEN 40 AND 320 AND second BETWEEN 10 AND first, first, NULL)
    WHEN ':' THEN if(first = 1, second, NULL)
    ELSE if(first <= second, (first + second) / 2, NULL)
END;
