"""Why a readable file can still fail."""

from collections.abc import Sequence

from dropload.core.plan import ABANDONED
from dropload.core.problems import Code, Problem
from dropload.state.attempts import Attempts


class LoadCode(Code):
    AMBIGUOUS_MATCH = "ambiguous-match", "The name matches the `file_name` of several integrations."
    BAD_TABLE_NAME = (
        "bad-table-name",
        "Under `use_file_name_as_table`, the name cannot be a table, or is another integration's.",
    )
    NO_ROWS = "no-rows", "The file has no good rows and would empty the table. See `allow_empty`."
    PART_FAILED = "part-failed", "Another file under the same `wait_for` marker failed."
    UNCLEAR_RENAME = (
        "unclear-rename",
        "An integration's name and `source` changed together, so its rows could load twice.",
    )
    OUTAGE = "outage", "A service failed. The file waits, and each run tries it again."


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
