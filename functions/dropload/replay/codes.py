"""Why `undo` or `reload` may be refused."""

from dropload.core.problems import Code


class ReplayCode(Code):
    CHANGED_BY_OTHERS = "changed-by-others", "Someone else has added, deleted or changed rows. See `--accept`."
    WOULD_RECOMPUTE = (
        "would-recompute",
        "Rows would be made from other reference data, or another key, clock or reader. See `--accept`.",
    )
    FILE_ALTERED = "archive-altered", "A file in `Uploaded/` is not as it was loaded."
    FILE_MISSING = "archive-missing", "A file that is needed has gone from `Uploaded/`."
    FILE_INVALID = "archive-invalid", "A file in `Uploaded/` does not load under today's config."
    REPEATS_LOST_ROWS = (
        "repeats-lost-rows",
        "A lost file shares rows with one that came since, so `reload` would double them.",
    )
    VALUES_MASKED = (
        "values-masked",
        "This account sees masked values, which `undo` or `reload` could write over real ones.",
    )
    NOT_REPLAYABLE = "not-replayable", "The table cannot be made again from the archive, as when a source feeds it."
