"""Why shaping refuses a file."""

from dropload.core.problems import Code


class ShapingCode(Code):
    LOOKUP_REPEATS = "repeated-lookup-key", "A row matches several rows of a `join`, and would be multiplied."
    NO_ROWS_LEFT = (
        "no-rows-left",
        "`filter` or an inner join left no row, which would empty the table. See `allow_empty`.",
    )
    CHECK_FAILED = "check-failed", "One of the integration's `checks` is FALSE."
    EMPTY_KEY = "empty-key", "A joined or derived `key` is NULL in some row."


FEWEST_ROWS_GUARDED = 100  # A smaller table may shrink as it likes.


class GuardCode(Code):
    REPEATS = "repeats-earlier-file", "The file shares many rows with an earlier one. See `duplicates`."
    SHRUNK = "shrunk", "The file has under half as many rows as it would replace. See `max_shrink`."
    OTHER_DAYS = (
        "other-days-rows",
        "The sender's days are not those of `timezone`, so the file would delete rows that it does not replace.",
    )
    RENAMED_KEY = (
        "renamed-key",
        "A JSON key that every row used to have is gone, and every row has a new one. See `source` and "
        "`may_be_absent`.",
    )
    CHANGED_CURRENCY = "changed-currency", "A column has another currency sign than in the last file. See `unit`."
