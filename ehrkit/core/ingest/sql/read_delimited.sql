(
    -- Everything is read as text, and nothing is guessed.
    FROM read_csv(
        [{paths}], columns = {{{columns}}}, auto_detect = false, header = false,
        delim = {delimiter}, quote = {quote}, escape = {quote}, new_line = '\n',
        nullstr = ['', 'NULL', '\N'], max_line_size = {max_row_bytes}, buffer_size = 2 * {max_row_bytes},
        parallel = {parallel}, store_rejects = true, rejects_line_size_limit = 1000
    )
    WHERE CASE
        -- Two stray quotes make one value of the end of a row, any whole rows, and the start of
        -- another. With the separators before and after it, such a value is a run of whole rows.
        WHEN CASE WHEN contains(concat({one_line_cells}), e'\n') THEN true IN [
            regexp_full_match(
                repeat({delimiter}, place - 1) || cell || repeat({delimiter}, {width} - place), {whole_rows}
            ) FOR cell, place IN [{one_line_cells}]
        ] END THEN error({complaint})
        -- Nearly every row of data has a number, which spares it the comparison with the header.
        WHEN {first} < 'A' THEN true
        WHEN regexp_matches(concat_ws(' ', {cells}), '(^|[ -])\d') THEN true
        WHEN list_transform([[coalesce(letters(cell), '') FOR cell IN [{cells}]]], lambda row:
            row <> {headings}
            AND len(list_intersect(row, {worded_headings})) >= {fewest_headings}
        )[1] THEN error({joined_files})
        ELSE true
    END
)
