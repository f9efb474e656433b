"""What became of a file and what to do about it, for its owners or for its sender. The console shows the same."""

import shlex

from dropload.alerts.plain_words import is_reading_problem, sender_can_mend
from dropload.config.model import Integration, Strategy
from dropload.core.problems import Edit, Problem
from dropload.core.results import FileResult, Status
from dropload.core.text import counted

_REPLACING = (Strategy.REPLACE, Strategy.REPLACE_PARTITIONS, Strategy.REPLACE_FILE)
_SEND_WHOLE = "Mend these rows and send the whole file again, because each file replaces what was there before."
_NOT_WHOLE = "Do not send the whole file again: its good rows are already loaded."
# What has happened to a feed, by the setting that a problem's remedy edits.
_CHANGES = {
    "source": "the column {column} was renamed",
    "may_be_absent": "the column {column} has gone",
    "type": "{column} holds another kind of value",
    "unit": "{column} is written with a unit",
    "date_format": "dates are written in another way",
    "locale": "dates are written in another language",
    "decimal": "numbers have another decimal mark",
    "delimiter": "the separator has changed",
    "encoding": "the encoding has changed",
    "format": "the format has changed",
    "records": "the rows have moved within the document",
}


def outcome_of(result: FileResult, *, for_sender: bool = False) -> str:
    match result.status:
        case Status.LOADED:
            table = "" if for_sender else f" into {result.table}"
            aside = f", and {counted(result.bad_rows, 'row')} set aside" if result.bad_rows else ""
            return f"{counted(result.rows, 'row')} loaded{table}{aside}."
        case Status.FAILED:
            return "None of its rows were loaded." if for_sender else "Failed. None of its rows were loaded."
        case Status.WAITING:
            return "Still waiting to be loaded after several tries."
        case Status.DUPLICATE if for_sender:
            return "It was skipped, because a file with the same name and contents has already been loaded."
        case Status.DUPLICATE:
            return "Skipped as a duplicate: these rows are already loaded."
        case _ if for_sender:
            return "It was not loaded, because a file with a later date has already been loaded."
        case _:
            return "Not loaded: the table holds a newer file."


def next_step(result: FileResult, integration: Integration | None) -> str | None:
    """Return what the integration's owners should do next, if anything."""
    if result.status is Status.WAITING:
        return "Do not send the file again. Pass this on to whoever runs dropload."
    steps = _step_for_errors(result, integration), step_for_warnings(result)
    return " ".join(filter(None, steps)) or None


def step_for_warnings(result: FileResult) -> str | None:
    if not result.warnings or not result.delivery:
        return None
    return (
        f"If this file is wrong, take it back with `dropload undo {result.delivery}`. "
        f"If it is right, end the warning with `dropload dismiss {shlex.quote(result.moved_to or result.file)}`."
    )


def _step_for_errors(result: FileResult, integration: Integration | None) -> str | None:
    if not result.errors:
        return None
    if integration and integration.source is not None:
        if result.status is Status.FAILED:
            return "Mend the rows in the source, or the scheme. The next run pulls them again."
        return "Mend these rows in the source."
    if not any(map(sender_can_mend, result.errors)):
        then = ", and then run `dropload retry`" if result.status is Status.FAILED else ""
        return f"Do not send the file again. Whoever runs dropload can mend what is described above{then}."
    if result.status is Status.FAILED:
        if _is_in_doubt(result, integration):
            return (
                "Find out whether this is the right file. "
                "Its sender or whoever runs dropload can then do as described above."
            )
        return (
            f"Mend what is listed above, then send {_whole(integration)} again under the same name. If the file is "
            f"right as it is, pass this on to whoever runs dropload: {_way_to_follow(result)}"
        )
    if integration and integration.strategy in _REPLACING:
        return _SEND_WHOLE
    rows = f"the rows in {result.rejects}" if result.rejects else "the lines that the error report lists"
    return f"Mend {rows} and resend only those, in a file named like {result.file}. {_last_steps(integration)}"


def senders_next_step(result: FileResult, integration: Integration | None, attached_rows: str | None) -> str:
    if result.status is Status.DUPLICATE:
        return "If you meant to send new data, check that you picked the right file, and send that one."
    if result.status is Status.SUPERSEDED:
        return "If this is the latest data, save a fresh copy of the file and send that."
    if integration and integration.source is not None:
        return "Correct these rows where they are kept."
    if result.status is Status.FAILED:
        ask = "If you think that the file is right as it is, tell the people who receive it."
        if _is_in_doubt(result, integration):
            return (
                "Check that this is the file that you meant to send, and do as described above. "
                f"If it is not, send the right one. {ask}"
            )
        return f"Correct what is listed above, then send {_whole(integration)} again, as you did before. {ask}"
    if integration and integration.strategy in _REPLACING:
        return _SEND_WHOLE
    rows = f"the rows in the attached {attached_rows}" if attached_rows else "the lines that are listed"
    return f"Correct {rows} and send only those, in a file named like {result.file}. {_last_steps(integration)}"


def _way_to_follow(result: FileResult) -> str:
    """Return how the operator follows a feed that has changed, with the change if the problems point to one."""
    by_hand = "change the settings and run `dropload retry`."
    if not result.integration or not any(map(is_reading_problem, result.errors)):
        return f"they can {by_hand}"
    edits = ((problem, edit) for problem in result.errors for edit in problem.edits)
    likely = next(filter(None, (_likely_change(problem, edit) for problem, edit in edits)), None)
    command = f"`dropload fix {shlex.quote(result.integration)}` shows how the config must change"
    return f"{f'it seems that {likely}, and ' if likely else ''}{command}. They can also {by_hand}"


def _likely_change(problem: Problem, edit: Edit) -> str | None:
    change = _CHANGES.get(edit.setting)
    return change.format(column=f"'{problem.column}'") if change else None


def _last_steps(integration: Integration | None) -> str:
    """Return what else a file of mended rows needs."""
    layout = integration.layout if integration else None
    if layout and layout.control and layout.control.file:
        return f"Send a control file with it that describes those rows alone. {_NOT_WHOLE}"
    if layout and (layout.control or layout.row_count):
        return f"Any count or sum that it states must be that of those rows, as you mend them. {_NOT_WHOLE}"
    return _NOT_WHOLE


def _whole(integration: Integration | None) -> str:
    return f"every part and then {integration.wait_for}" if integration and integration.wait_for else "the whole file"


def _is_in_doubt(result: FileResult, integration: Integration | None) -> bool:
    """Return whether the file could be read, and was then refused as a whole, so that it may be the wrong file."""
    first = result.errors[0]
    comes_in_parts = bool(integration and integration.wait_for)
    return not (is_reading_problem(first) or first.line or first.column or comes_in_parts)
