"""Why a drop is refused for its name or its place. The codes of the other guards are in `shaping/codes.py`."""

from dropload.core.problems import Code
from dropload.shaping import days


class OrderCode(Code):
    OUT_OF_ORDER = (
        days.OUT_OF_ORDER,
        "The table already holds a newer file, whose rows this one could overwrite. With a day in `file_name`, "
        "`dropload retry FILE --force` and then `dropload reload` put it in its place. Without one, drop a fresh copy.",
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
