"""What is wrong with a file, as data."""

import json
import re
import shlex
from enum import StrEnum
from typing import Self

from msgspec import Struct, field
from msgspec.structs import replace

# In these commands of an operator's remedy, FILE is a placeholder for the name in the archive.
_FILE = re.compile("(?<=retry )FILE|(?<=dismiss )FILE")
THIS_COLUMN = ""  # In an edit, this stands for the column of the problem that will carry it.


class Edit(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One change to an integration's config that a remedy proposes."""

    column: str | None = field(name="column", default=None)  # None for a setting of the integration itself
    setting: str = field(name="setting")
    value: str = field(name="value")  # As JSON text, so that a problem can be hashed. "null" removes the setting.
    adds: bool = field(name="adds", default=False)  # The setting is a list, and the value is one more item for it.


def setting_edit(setting: str, value: object, *, adds: bool = False) -> tuple[Edit, ...]:
    """Return the edit that gives a setting of the integration this value."""
    return (Edit(setting=setting, value=json.dumps(value, ensure_ascii=False), adds=adds),)


def column_edit(setting: str, value: object, *, adds: bool = False) -> tuple[Edit, ...]:
    """Return the edit that gives a setting of the problem's own column this value."""
    return (Edit(column=THIS_COLUMN, setting=setting, value=json.dumps(value, ensure_ascii=False), adds=adds),)


class Message(Struct, frozen=True):
    """What a problem says, before it has a code and a place. `Problem` describes the parts."""

    cause: str = ""
    for_sender: str = ""
    for_operator: str = ""
    edits: tuple[Edit, ...] = ()

    @property
    def text(self) -> str:
        return _joined(self.cause, self.for_sender, self.for_operator)

    def plus(self, other: "Message") -> "Message":
        """Add the other's sentences to each part. Its remedy is an alternative, so only the first edits are kept."""
        return Message(
            _joined(self.cause, other.cause),
            _joined(self.for_sender, other.for_sender),
            _joined(self.for_operator, other.for_operator),
            self.edits or other.edits,
        )

    def problem(
        self, code: str, *, line: int | None = None, column: str | None = None, value: str | None = None
    ) -> "Problem":
        return Problem(
            line=line,
            column=column,
            value=value,
            code=code,
            cause=self.cause,
            for_sender=self.for_sender,
            for_operator=self.for_operator,
            edits=tuple(replace(edit, column=column) if edit.column == THIS_COLUMN else edit for edit in self.edits),
        )


class Code(StrEnum):
    """Base of the stable error codes. A member is `NAME = "the-code", "What it means and how to mend it."`.

    The meaning may be given as a cause, a remedy for the sender and one for the operator. It can then stand in
    for a problem's own message, where that would cost too much to work out or would show a private value.
    """

    general: Message

    def __new__(cls, value: str, cause: str = "", for_sender: str = "", for_operator: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_ = value
        member.general = Message(cause, for_sender, for_operator)
        return member

    @property
    def meaning(self) -> str:
        return self.general.text


class Problem(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One thing that is wrong. Each reader is shown the parts that they can act on, and no code takes them apart."""

    line: int | None = field(name="line", default=None)  # physical, from 1
    column: str | None = field(name="column", default=None)
    # Cut short when long; never set where it could show an anonymized value.
    value: str | None = field(name="value", default=None)
    code: str = field(name="code")
    # Older releases stored one whole text and no parts. Read `message`, which serves for both.
    older_message: str = field(name="message", default="")
    cause: str = field(name="cause", default="")  # What was seen, in words that the file's sender knows.
    for_sender: str = field(name="for_sender", default="")  # Empty where no change to the file would help.
    for_operator: str = field(name="for_operator", default="")  # It may name settings and commands.
    edits: tuple[Edit, ...] = field(name="edits", default=())  # The operator's remedy, where that is a config change.

    @property
    def message(self) -> str:
        """Return the parts as one text, for operators and error reports."""
        return self.older_message or _joined(self.cause, self.for_sender, self.for_operator)

    @property
    def parts(self) -> Message:
        return Message(self.cause, self.for_sender, self.for_operator, self.edits)

    def saying(self, message: Message) -> "Problem":
        """Return the same problem in other words."""
        return message.problem(self.code, line=self.line, column=self.column, value=self.value)

    def message_about(self, archived: str | None) -> str:
        """Return the message with the archived file's name in its commands, ready to be pasted."""
        said, remedy = (_joined(self.cause, self.for_sender), self.for_operator) if self.cause else ("", self.message)
        if archived:
            remedy = _FILE.sub(lambda _: shlex.quote(archived), remedy)
        return _joined(said, remedy)


class Repeat(Struct, frozen=True, kw_only=True):
    """Many problems of one kind in one column."""

    code: str = field(name="code")
    column: str | None = field(name="column")
    count: int = field(name="count")
    summary: str = field(name="summary")  # "4,210 values in `born` look like dd/MM/yyyy"
    finding: str = field(name="finding", default="")  # "look like dd/MM/yyyy". Older releases did not store it.


class ProblemError(Exception):
    """Ends the reading of a whole source with a problem that no one row is to blame for."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.message)
        self.problem = problem


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
