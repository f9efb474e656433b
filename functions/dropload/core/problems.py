"""What is wrong with a file, as data."""

from enum import StrEnum
from typing import Self

from msgspec import Struct, field
from msgspec.structs import force_setattr


class Code(StrEnum):
    """Base of the stable error codes. A member is `NAME = "the-code", "What it means and how to mend it."`."""

    meaning: str

    def __new__(cls, value: str, meaning: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_ = value
        member.meaning = meaning
        return member


class Edit(Struct, frozen=True, kw_only=True):
    """One change to an integration's config that a remedy proposes."""

    column: str | None = field(name="column", default=None)  # None for a setting of the integration itself
    setting: str = field(name="setting")
    value: str = field(name="value")  # As JSON text, so that a problem can be hashed.


class Problem(Struct, frozen=True, kw_only=True):
    """One thing that is wrong. Each reader is shown the parts that they can act on, and no code takes them apart."""

    line: int | None = field(name="line", default=None)  # physical, from 1
    column: str | None = field(name="column", default=None)
    # Cut short when long; never set where it could show an anonymized value.
    value: str | None = field(name="value", default=None)
    code: str = field(name="code")
    # The three parts below as one text, for operators and error reports. It fills itself in.
    message: str = field(name="message", default="")
    cause: str = field(name="cause", default="")  # What was seen, in words that the file's sender knows.
    for_sender: str = field(name="for_sender", default="")  # Empty where no change to the file would help.
    for_operator: str = field(name="for_operator", default="")  # It may name settings and commands.
    edits: tuple[Edit, ...] = field(name="edits", default=())  # The operator's remedy, where that is a config change.

    def __post_init__(self) -> None:
        if not self.message:
            force_setattr(self, "message", " ".join(filter(None, (self.cause, self.for_sender, self.for_operator))))


class Repeat(Struct, frozen=True, kw_only=True):
    """Many problems of one kind in one column."""

    code: str = field(name="code")
    column: str | None = field(name="column")
    count: int = field(name="count")
    summary: str = field(name="summary")  # "4,210 values in `born` look like dd/MM/yyyy"


class ProblemError(Exception):
    """Ends the reading of a whole source with a problem that no one row is to blame for."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.message)
        self.problem = problem
