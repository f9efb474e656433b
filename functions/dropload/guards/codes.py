"""Why a drop is refused for its name or its place. The codes of the other guards are in `shaping/codes.py`."""

from dropload.core.problems import Code
from dropload.shaping import days


class CellFormatCode(Code):
    READ_DIFFERENTLY = (
        "read-differently",
        "The table holds workbooks that a release before 0.3.0 read without their cells' formats, so 72% was 0.72. "
        "Run `dropload reload` to read them as today, and then `dropload retry`.",
    )


class OrderCode(Code):
    OUT_OF_ORDER = (
        days.OUT_OF_ORDER,
        "The table already holds a newer file, whose rows this one could overwrite. With a day in `file_name`, "
        "`dropload retry FILE --force` puts it in its place. Without one, drop a fresh copy.",
    )
    FUTURE_DAY = (
        "future-day",
        "The day in the file's name is over two days past its upload, so the files of the days between would count "
        "as late. Mend the name, or run `dropload retry` when the day has come.",
    )
    SECOND_FILE_FOR_DAY = (
        "second-file-for-day",
        "Each file is the snapshot of its day, and one of another name or integration already holds this day. If both "
        "belong in the table, use `replace_file`. If this one corrects the other, `dropload retry FILE --force`.",
    )
    MIXED_DAYS = (
        "mixed-days",
        "The parts under one `wait_for` marker have different days in their names. Give each day its own folder and "
        "marker.",
    )
    DELTA_TABLE = (
        "delta-table",
        "The file lies beside a `_delta_log/`, so it may hold rows that were removed from that Delta table. Export the "
        "table as plain Parquet or CSV.",
    )
    LOOKS_LIKE_A_PART = (
        "looks-like-a-part",
        "The file seems to be one part of an export, and would replace another part. Set `wait_for`, and send all the "
        "parts again with that marker.",
    )


_IF_UNUSUAL = (
    "The file loads with this warning. Take it back with `dropload undo`, or end the warning with `dropload dismiss`. "
    'Under `"unusual": "fail"` it fails instead, and `dropload retry FILE --force` loads it.'
)


class UnusualCode(Code):
    """How a valid file differs from the deliveries before it."""

    ROW_COUNT = "unusual-row-count", "It has under half the fewest rows, or over twice the most.", "", _IF_UNUSUAL
    EMPTY = "unusually-empty", "A column has far more empty or zero values than usual.", "", _IF_UNUSUAL
    SCALE = "unusual-scale", "A column's numbers are 10 times larger or smaller than usual.", "", _IF_UNUSUAL
    DATES = "unusual-dates", "A column's latest date is not at its usual distance from the file's day.", "", _IF_UNUSUAL
    UNCHANGED = "unchanged", "It has the same rows as the file before, in a feed that always changes.", "", _IF_UNUSUAL
    SAME_DAY = "same-day-again", "A file of this name and day is already in the table.", "", _IF_UNUSUAL
