"""Why a drop is refused for its name or its place. The codes of the other guards are in `shaping/codes.py`."""

from dropload.core.problems import Code
from dropload.shaping import days


class CellFormatCode(Code):
    READ_DIFFERENTLY = (
        "read-differently",
        "The table holds workbooks that were read without their cells' formats. Run `dropload reload`.",
    )


class OrderCode(Code):
    OUT_OF_ORDER = (
        days.OUT_OF_ORDER,
        "The table holds a newer file, whose rows this one could overwrite. See `dropload retry --force`.",
    )
    FUTURE_DAY = (
        "future-day",
        "The day in the name is over two days past the upload. Mend the name, or `dropload retry` on that day.",
    )
    SECOND_FILE_FOR_DAY = (
        "second-file-for-day",
        "Another file is already the snapshot of this day. If both belong, use `replace_file`.",
    )
    MIXED_DAYS = "mixed-days", "The parts under one `wait_for` marker have different days in their names."
    DELTA_TABLE = (
        "delta-table",
        "The file lies by a `_delta_log/`, and a Delta table keeps files whose rows it has removed.",
    )
    LOOKS_LIKE_A_PART = "looks-like-a-part", "One part of an export would replace another. See `wait_for`."


class UnusualCode(Code):
    """How a valid file differs from the deliveries before it."""

    ROW_COUNT = "unusual-row-count", "The file has far fewer or more rows than usual."
    EMPTY = "unusually-empty", "A column has far more empty or zero values than usual."
    SCALE = "unusual-scale", "A column's numbers are 10 times larger or smaller than usual."
    DATES = "unusual-dates", "A column's latest date is not at its usual distance from the file's day."
    UNCHANGED = "unchanged", "The rows are those of the file before, in a feed that always changes."
    SAME_DAY = "same-day-again", "A file of this name and day is already in the table."
