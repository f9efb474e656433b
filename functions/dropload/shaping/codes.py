"""Why shaping refuses a file."""

from dropload.core.problems import Code


class ShapingCode(Code):
    LOOKUP_REPEATS = (
        "repeated-lookup-key",
        "A row matches several rows of a table that it joins, and would be multiplied. Load the reference data with "
        "one row for each key, or add columns to the join's `on`. Then `dropload retry`.",
    )
    NO_ROWS_LEFT = (
        "no-rows-left",
        "`filter` or an inner join left no row of a file that would replace the table. Check the file and the "
        "reference data, or set `allow_empty`.",
    )
    CHECK_FAILED = (
        "check-failed",
        "One of the integration's `checks` is FALSE for the file's rows. Send a corrected file, or change the check "
        "and `dropload retry`.",
    )
    EMPTY_KEY = (
        "empty-key",
        "A `key` column that is joined or derived is NULL in some row. Mend the row, or leave it out with `filter`.",
    )


FEWEST_ROWS_GUARDED = 100  # A smaller table may shrink as it likes.


class GuardCode(Code):
    REPEATS = (
        "repeats-earlier-file",
        "The file shares many rows with an earlier one. Send only the new rows, or take the remedy in the message, "
        "which fits the feed. If such rows really occur twice, `dropload retry FILE --force` loads both.",
    )
    SHRUNK = (
        "shrunk",
        "The file has under half as many rows as it would replace. Send the whole file, load it with "
        "`dropload retry FILE --force`, or raise `max_shrink`.",
    )
    OTHER_DAYS = (
        "other-days-rows",
        "The file would delete rows from outside its own span of time, because the sender's days are not those of "
        "`timezone`. Set `timezone` to the sender's, or load it with `dropload retry FILE --force`.",
    )
    RENAMED_KEY = (
        "renamed-key",
        "A JSON key that every row used to have is gone, and a new one has come. List both as the column's `source`, "
        "as `dropload fix` does. If the old key has just gone, `dropload retry FILE --force` loads the file.",
    )
    CHANGED_CURRENCY = (
        "changed-currency",
        "A column has another currency sign than in the last file. Send the same currency, "
        "or load the file with `dropload retry FILE --force`.",
    )
