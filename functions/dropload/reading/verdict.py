"""What reading a file found, and how its messages quote and list things."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO

import msgspec

from dropload.core.problems import Problem, Repeat
from dropload.reading import limits

LONGEST_VALUE = 100
_MOST_LISTED = 20

# Many bad rows share their words. Each is kept as its line, its value and the index of the problem that has the words.
Place = tuple[int, str | None, int]


@dataclass(frozen=True)
class Keys:
    """Which keys the rows of a JSON file have. A declared key goes by its column's name, any other as written."""

    declared_in_all: frozenset[str]
    declared_in_some: frozenset[str]
    others_in_all: frozenset[str]
    others_in_some: frozenset[str]

    def merge(self, later: "Keys") -> "Keys":
        """Return the keys of both runs of rows. Past the limit on columns, no further undeclared keys are kept."""
        has_room = len(self.others_in_some) < limits.COLUMNS
        return Keys(
            self.declared_in_all & later.declared_in_all,
            self.declared_in_some | later.declared_in_some,
            self.others_in_all & later.others_in_all,
            self.others_in_some | later.others_in_some if has_room else self.others_in_some,
        )


@dataclass
class Verdict:
    ok: bool  # false: discard the rows that were handed over
    rows: int = 0  # good rows
    bad_rows: int = 0
    problems: list[Problem] = field(default_factory=list)  # what failed the whole file first, then by line
    # A file that loads has a problem for each row that is set aside, so those past the first ones are kept packed.
    packed_problems: Sequence[bytes] = field(default=(), repr=False)
    repeats: list[Repeat] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # worth knowing, not wrong: ignored columns, repeated local times
    rejects: IO[bytes] | None = None  # when ok with bad rows: those rows as a file to mend and drop, rewound
    rejects_extension: str = ".csv"
    # The ignored columns or keys, which are not to be shown where a column is anonymized.
    undeclared: tuple[str, ...] = field(default=(), repr=False)
    came_unencrypted: bool = False  # although the integration has a PGP key or passphrase
    # What the guards judge. None of it makes the file fail here, since `retry --force` loads it regardless.
    keys: Keys | None = None
    currencies: dict[str, str] = field(default_factory=dict)  # the sign that a column's amounts carry, by its name
    read_by_format: frozenset[str] = frozenset()  # as in `Block`
    swallowed_rows: Problem | None = None  # the first quoted value whose lines would each pass as a row

    def every_problem(self) -> Iterator[Problem]:
        yield from self.problems
        for pack in self.packed_problems:
            kinds, places = msgspec.msgpack.decode(zlib.decompress(pack), type=tuple[list[Problem], list[Place]])
            yield from placed(kinds, places)


def placed(kinds: Sequence[Problem], places: Iterable[Place]) -> Iterator[Problem]:
    """Yield a problem for each place, in the words of its kind."""
    return (msgspec.structs.replace(kinds[kind], line=line, value=value) for line, value, kind in places)


def packed(kinds: Sequence[Problem], places: Sequence[Place]) -> bytes:
    return zlib.compress(msgspec.msgpack.encode((kinds, places)), 1)


def shortened(text: str) -> str:
    return text if len(text) <= LONGEST_VALUE else text[: LONGEST_VALUE - 1] + "…"


def excerpt(data: bytes) -> str:
    """Return enough of some UTF-8 to fill a problem's value."""
    return data[: 4 * LONGEST_VALUE + 4].decode(errors="ignore")


def listed(items: Iterable[str]) -> str:
    every = list(items)
    rest = len(every) - _MOST_LISTED
    return ", ".join(every[:_MOST_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")
