"""Why `undo` or `reload` may be refused."""

from dropload.core.problems import Code


class ReplayCode(Code):
    CHANGED_BY_OTHERS = (
        "changed-by-others",
        "Someone else has added, deleted or changed rows, so `undo` or `reload` would discard their changes or bring "
        "back deleted rows. `--accept changed-by-others` does so.",
    )
    WOULD_RECOMPUTE = (
        "would-recompute",
        "`undo` or `reload` would make rows from reference data, a key, a clock or a reader that differs from when "
        "they were loaded. `--accept would-recompute` does so.",
    )
    FILE_ALTERED = (
        "archive-altered",
        "A file in `Uploaded/` is not as it was loaded. `--accept archive-altered` reads it as it is now.",
    )
    FILE_MISSING = (
        "archive-missing",
        "A file that `undo` or `reload` needs has gone from `Uploaded/`. Put it back, or give its rows up with "
        "`--accept archive-missing`.",
    )
    FILE_INVALID = (
        "archive-invalid",
        "A file in `Uploaded/` does not load under today's config. Mend the config, or `undo` the file.",
    )
    REPEATS_LOST_ROWS = (
        "repeats-lost-rows",
        "A file that was loaded after the table was lost has some of the rows of a lost file, so `reload` would "
        "double them. `undo` one of the two, or keep both with `--accept repeats-lost-rows`.",
    )
    VALUES_MASKED = (
        "values-masked",
        "This account sees masked values in the table or in one that it joins, and `undo` or `reload` could write "
        "them over real ones. Use an account with Fine-Grained Reader on the policy tags.",
    )
    NOT_REPLAYABLE = (
        "not-replayable",
        "The table cannot be made again from the archive, as when a source feeds it. The message names the way on.",
    )
