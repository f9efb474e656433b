"""Why a source that answers still cannot be loaded."""

from dropload.core.problems import Code, Problem, ProblemError


class SourceCode(Code):
    BAD_ID_COLUMN = "bad-id-column", "The `id_column` is missing, or does not hold whole numbers."
    BAD_UPDATED_COLUMN = "bad-updated-column", "The `updated_column` is missing, or is no time, date or number."
    ROWS_BEHIND = (
        "rows-behind-savepoint",
        "The source has gained rows whose ids are NULL or not above the savepoint. Use `upsert` or `replace`.",
    )
    WOULD_REPEAT = (
        "would-repeat-rows",
        "A source that is read whole has changed, and `append` would add its rows again. See `duplicates`.",
    )
    OTHER_SAVEPOINT = (
        "other-savepoint",
        "The savepoint was made under other `source` settings. Set it again, or clear it.",
    )
    OTHER_TIME_ZONE = "other-time-zone", "A MySQL query gives a TIMESTAMP in a zone that is not `timezone`."
    CUT_OFF = "cut-off", "More rows share one id, or one second, than the service returns at once."


class Unloadable(ProblemError):
    """The source answered, and the answer will not do until someone mends it."""

    def __init__(self, code: SourceCode, cause: str, for_operator: str, column: str | None = None) -> None:
        super().__init__(Problem(code=code.value, cause=cause, for_operator=for_operator, column=column))


def withheld(code: str) -> str:
    """Return what stands for a service's own words where the source has anonymized columns."""
    return f"{code}. Its words are not shown, as they may quote an anonymized value; run the query there to see them"
