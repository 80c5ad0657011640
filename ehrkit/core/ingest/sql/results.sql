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

-- A currency is moved behind its number, where other units stand.
CREATE TEMP MACRO result_parts(text) AS regexp_extract(
    regexp_replace(text, '^(-?)([$£€])\s*([-\d.,]+)$', '\1\3 \2'),
    '(?i)^(?:(\(?[HL*]\)?)\s+)?(?:(<|>|≤|≥|less than|greater than|more than|below|above|under|over)\s*)?[=~]?\s*'
        || '([-+−]?[\d.,]*\d(?:e[-+]?\d+)?)(?:\s*([-–/:]|to)\s*([\d.,]*\d))?([^\d.,/:].*|/\D.*)?$',
    ['lead', 'bound', 'first', 'joint', 'second', 'rest']
);

CREATE TEMP MACRO with_plain_signs(text) AS regexp_replace(
    translate(text, '’′‘”″“º', $$'''"""°$$),
    '(?i)(?:°|\bdeg(?:rees?|\.)?)\s*([CF])(?:elsius|ahrenheit)?\b', '°\1'
);

CREATE TEMP MACRO plain_unit(text) AS replace(regexp_replace(lower(text), '[µμ]|micro|mc', 'u'), 'iu', 'u');

-- Whether a unit is the first half of a test's: mmol of mmol/L, or mm of mmHg.
CREATE TEMP MACRO is_half_of(unit, whole) AS plain_unit(unit) = regexp_extract(
    plain_unit(whole), '([^\s(\[_,/]+?)(?:[/_][dmu]?l|/m?mol|/hr?|/min|\W?hg|\W?h2o)\W*$', 1
);

-- What follows the first number of 7 lb 4 oz, 5 ft 10 or 11 st 4 lb.
CREATE TEMP MACRO compound_parts(text) AS regexp_extract(
    text,
    '(?i)^\s*(?:(lb|pound|#)|(f[eo]*t|'')|(st))(?:s|ones?)?[\s.,-]*(?:and\s+)?(\d+(?:\.\d+)?)\s*'
        || '(?:(oz|ounces?)|(ins?|inch|inches|"|''{2})|(lbs?|pounds?))?\.?(\s*[(\[].*|,?\s+[a-z]{3}\D*)?$',
    ['lb', 'ft', 'st', 'number', 'oz', 'inch', 'pound', 'words']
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
