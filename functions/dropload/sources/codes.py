"""Why a source that answers still cannot be loaded."""

from dropload.core.problems import Code, Problem, ProblemError


class SourceCode(Code):
    BAD_ID_COLUMN = (
        "bad-id-column",
        "The `id_column` is missing from the source, or holds something other than whole numbers. Name another.",
    )
    BAD_UPDATED_COLUMN = (
        "bad-updated-column",
        "The `updated_column` is missing from the source, or is no time, date or number. Name another, or cast it.",
    )
    ROWS_BEHIND = (
        "rows-behind-savepoint",
        "The source has gained rows whose ids are NULL or not above the savepoint, which `append` cannot tell from "
        "those it has loaded. Use `upsert` or `replace`, or set the savepoint again to go on without them.",
    )
    WOULD_REPEAT = (
        "would-repeat-rows",
        "A source with no `id_column` or time window is read whole, so `append` would add its rows again. "
        "Use `replace` or `upsert`, set `id_column`, or set `duplicates` to `load` to collect snapshots.",
    )
    OTHER_SAVEPOINT = (
        "other-savepoint",
        "The savepoint was made under other `source` settings. Set it again, or clear it to read everything.",
    )
    OTHER_TIME_ZONE = (
        "other-time-zone",
        "A MySQL query that cannot be a subquery gives a TIMESTAMP in the session's zone. Set `timezone` to that zone.",
    )
    CUT_OFF = (
        "cut-off",
        "More rows share one id, or one second, than the service returns at once. Narrow what is selected.",
    )


class Unloadable(ProblemError):
    """The source answered, and the answer will not do until someone mends it."""

    def __init__(self, code: SourceCode, cause: str, for_operator: str, column: str | None = None) -> None:
        super().__init__(Problem(code=code.value, cause=cause, for_operator=for_operator, column=column))


def withheld(code: str) -> str:
    """Return what stands for a service's own words where the source has anonymized columns."""
    return f"{code}. Its words are not shown, as they may quote an anonymized value; run the query there to see them"
