"""Why `undo` or `reload` may be refused."""

from dropload.core.problems import Code


class ReplayCode(Code):
    CHANGED_BY_OTHERS = (
        "changed-by-others",
        "The table's rows are not those that its deliveries gave, so `undo` or `reload` would discard someone's "
        "changes or bring back deleted rows. `--force` does so.",
    )
    WOULD_RECOMPUTE = (
        "would-recompute",
        "`undo` or `reload` would make rows from reference data, settings, a key or a clock that differ from when "
        "they were loaded. `--force` does so.",
    )
    FILE_ALTERED = (
        "archive-altered",
        "A file in `Uploaded/` is not as it was loaded. `--force` reads it as it is now.",
    )
    FILE_MISSING = (
        "archive-missing",
        "A file that `undo` or `reload` needs has gone from `Uploaded/`. Put it back, or give its rows up with "
        "`--discard-missing`.",
    )
    FILE_INVALID = (
        "archive-invalid",
        "A file in `Uploaded/` does not load under today's config. Mend the config, or `undo` the file.",
    )
    NOT_REPLAYABLE = (
        "not-replayable",
        "The table cannot be made again from the archive, as when a source feeds it. The message names the way on.",
    )
