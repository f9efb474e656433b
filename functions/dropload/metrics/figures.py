"""A question about an application, and the rows of its answer."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from typing import NamedTuple

from dropload.metrics.model import Per

Number = int | Decimal | float


@dataclass(frozen=True, kw_only=True)
class Scope:
    """Which rows count. Both days are included; with either, rows that have no time are left out."""

    first: date | None = None
    last: date | None = None
    within: Mapping[str, str | None] = field(default_factory=dict)  # a group's member; None: rows that have none


@dataclass(frozen=True, kw_only=True)
class FigureRequest:
    by: tuple[str, ...] = ()
    per: Per | None = None
    scope: Scope = Scope()


class Member(NamedTuple):
    id: str | None
    name: str | None = None


Path = tuple[Member, ...]  # a member of each of some groups


class FigureRow(NamedTuple):
    when: date | datetime | None  # the day, or the start of the interval
    members: Path
    values: dict[str, Number | None]


class Share(NamedTuple):
    """The rows that a member has under one set of parents, over all days."""

    path: Path  # the parents, and then the member
    first_day: date | None
    last_day: date | None


class Overview(NamedTuple):
    rows: list[FigureRow]
    total: FigureRow | None
    series: list[FigureRow]
    moves: dict[str | None, Path]  # where the members of some rows are now
    trail: Path  # the scope's members, with their names even if the scope has no rows
    shares: list[Share]  # of the scope's lowest member, wherever it has been


def in_order(path: Path) -> list[tuple[bool, str, str]]:
    """Return a key that sorts by name, with 2 before 10, and the rows that have no member last."""
    labels = (re.sub("[0-9]+", lambda digits: digits[0].zfill(20), member.name or member.id or "") for member in path)
    return [(member.id is None, label.casefold(), member.id or "") for member, label in zip(path, labels, strict=True)]
