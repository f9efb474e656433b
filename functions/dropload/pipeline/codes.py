"""Why a readable file can still fail."""

from collections.abc import Sequence

from dropload.core.plan import ABANDONED
from dropload.core.problems import Code, Problem
from dropload.state.attempts import Attempts


class LoadCode(Code):
    AMBIGUOUS_MATCH = (
        "ambiguous-match",
        "The file's name matches several integrations. Narrow their `file_name` patterns, or rename the file.",
    )
    BAD_TABLE_NAME = (
        "bad-table-name",
        "Under `use_file_name_as_table`, the file's name cannot be a table or names another integration's. Rename it.",
    )
    NO_ROWS = (
        "no-rows",
        "The file has no good rows and would empty a `replace` table. Send the full file, or set `allow_empty`.",
    )
    PART_FAILED = (
        "part-failed",
        "Another file under the same `wait_for` marker failed. Mend that one, then send every part and the marker.",
    )
    UNCLEAR_RENAME = (
        "unclear-rename",
        "The table holds rows of an integration that has left the config, and a new one may pull the same. Rename an "
        "integration with no change to its `source`, or clear the new one's savepoint if its rows are others.",
    )
    OUTAGE = (
        "outage",
        "A service failed, which is not the file's fault. The file stays where it is and is tried again on each run.",
    )


NO_ROWS = Problem(
    code=LoadCode.NO_ROWS,
    cause="The file has no good rows, and loading it would empty the table.",
    for_sender="Send the full file.",
    for_operator="If empty files are expected, set 'allow_empty'.",
)


def part_failed(bad_part: str) -> Problem:
    return Problem(
        code=LoadCode.PART_FAILED,
        cause=f"Nothing is wrong with this part, but it loads only together with {bad_part}, which failed.",
        for_sender="Mend that one.",
    )


def ambiguous(names: Sequence[str]) -> Problem:
    return Problem(
        code=LoadCode.AMBIGUOUS_MATCH,
        cause=f"The file's name matches more than one integration: {', '.join(names)}.",
        for_operator="Rename the file, or narrow their 'file_name' patterns and run `dropload retry`.",
    )


def gave_up(attempts: Attempts) -> Problem:
    return Problem(
        code=ABANDONED.code,
        cause=f"{attempts.count} runs could not load this file, and none of it was loaded. {attempts.reason}",
        for_operator="The file may be fine: once the cause is mended, run `dropload retry`.",
    )
