"""Matching the names in a file to the declared columns."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

from dropload.core.problems import Message, Problem, column_edit, setting_edit
from dropload.core.scheme import Column, Layout
from dropload.core.text import counted
from dropload.reading import limits
from dropload.reading.codes import FileCode, Refusal, refusal, too_many_columns
from dropload.reading.rules.renames import if_missing, if_renamed, most_alike
from dropload.reading.verdict import listed, shortened

_RULE = re.compile(r"[+|:]?[-=_─═][-=_─═┼+|: \t]*")
_INVISIBLE = re.compile("[\u034f\u115f\u1160\ufe00-\ufe0f]")  # those that Unicode classes as marks or letters
_FULL_TITLES = 5
_FULL_NARROW_TITLES = 50  # a list of "label, value" lines fills a narrow table's width
_MOST_SUGGESTIONS = 20  # each compares a missing name with every name in the file
_IF_HEADERLESS = Message(
    for_operator="If these files never have one, set `header` to false.", edits=setting_edit("header", False)
)


class Names:
    """Finds the declared columns by name. Letter case and spaces count only where they alone tell two names apart."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._by_folded: dict[str, list[tuple[int, str]]] = defaultdict(list)
        self._placed: dict[int, int] = {}
        for index, column in enumerate(layout.columns):
            if column.position:
                self._placed[index] = column.position - 1
            if not column.from_path:
                for source in sources_of(column):
                    self._by_folded[fold(source)].append((index, source))

    def columns_named(self, name: str) -> list[int]:
        named = self._by_folded.get(fold(name), [])
        if len(named) > 1 and len({index for index, _ in named}) > 1 < len({source for _, source in named}):
            named = [(index, source) for index, source in named if visible(source) == visible(name)]
        return list(dict.fromkeys(index for index, _ in named))

    def header(self, cells: Sequence[str], line: int | None) -> "Header":
        placed = self._places_among(cells) if self.layout.header and self._placed else {}
        taken = set(placed.values())
        places: dict[int, list[int]] = defaultdict(list)
        for place, cell in enumerate(cells):
            for index in self.columns_named(cell):
                if index not in placed and place not in taken:
                    places[index].append(place)
        return Header(self.layout, cells, line, dict(places), placed)

    def _places_among(self, cells: Sequence[str]) -> dict[int, int]:
        """Return the places of the columns with a `position`.

        One is followed to the header's only free cell with no name, if another declared column has taken its place.
        """
        placed = dict(self._placed)
        last_named = max((at for at, cell in enumerate(cells) if visible(cell)), default=0)
        free = [at for at, cell in enumerate(cells) if not visible(cell) and at not in placed.values()]
        free = [at for at in free if at < last_named] or free
        displaced = [index for index, at in placed.items() if self._is_anothers(cells, at)]
        if len(free) == len(displaced) == 1:
            placed[displaced[0]] = free[0]
        return placed

    def _is_anothers(self, cells: Sequence[str], place: int) -> bool:
        """Return whether this is the only cell with the name of a column that is found by its name."""
        if place >= len(cells) or not any(index not in self._placed for index in self.columns_named(cells[place])):
            return False
        return sum(fold(cell) == fold(cells[place]) for cell in cells) == 1


@dataclass(frozen=True)
class Header:
    """A row that may be the header."""

    layout: Layout
    cells: Sequence[str]
    line: int | None
    found: dict[int, list[int]]  # the places among the cells of each column that was found by name
    placed: dict[int, int]  # the place of each column that has a `position`
    line_count: int = 1

    @property
    def complete(self) -> bool:
        """Return whether it has every name that is needed, and at least one if any is looked for."""
        columns = self.layout.columns
        sought = [index for index, column in enumerate(columns) if not column.from_path and index not in self.placed]
        if not sought:
            return len(self.cells) >= self.width  # which a title does not
        return bool(self.found) and all(index in self.found or columns[index].may_be_absent for index in sought)

    @property
    def width(self) -> int:
        """Return the width up to the last name or `position`."""
        named = (place for place, cell in enumerate(self.cells) if visible(cell))
        return max((*named, *self._present_places.values()), default=-1) + 1

    @property
    def extra(self) -> dict[str, int | None]:
        declared = {place for places in self.found.values() for place in places} | set(self.placed.values())
        return {cell.strip(): self.line for at, cell in enumerate(self.cells) if visible(cell) and at not in declared}

    @property
    def _present_places(self) -> dict[int, int]:
        columns, given = self.layout.columns, len(self.cells)
        return {index: at for index, at in self.placed.items() if at < given or not columns[index].may_be_absent}

    def _moved_to(self, place: int) -> int | None:
        """Return where a column with no name is, from 1, if an undeclared name has taken this place."""
        declared = {fold(source) for column in self.layout.columns for source in sources_of(column)}
        if place >= len(self.cells) or fold(self.cells[place]) in ("", *declared):
            return None
        nameless = (at for at, cell in enumerate(self.cells[: self.width]) if not visible(cell))
        return next((at + 1 for at in nameless if at not in self.placed.values()), None)

    def remedy_for_missing(self, index: int) -> Message:
        column, is_secret = self.layout.columns[index], self.layout.anonymize_key is not None
        if not is_secret and index in self._likely_renames:
            return if_renamed(column, self._likely_renames[index])
        blanks = [unnamed(at) for at in range(self.width) if not visible("".join(self.cells[at : at + 1]))]
        free_blanks = blanks if len(blanks) > len(self.placed) else []
        return if_missing(column, [*self.extra, *free_blanks], is_secret=is_secret)

    @cached_property
    def _likely_renames(self) -> dict[int, str]:
        """Return for each missing column the undeclared name that is spelt like it, or else stands in its place."""
        held = [index for index, column in enumerate(self.layout.columns) if not column.from_path]
        missing = [index for index in held if index not in self.found and index not in self.placed]
        missing.sort(key=lambda index: self.layout.columns[index].may_be_absent)
        free, renames = list(self.extra), {}
        for index in missing[:_MOST_SUGGESTIONS]:
            if name := most_alike(self.layout.columns[index].source, free):
                renames[index] = name
                free.remove(name)
        places = {index: at[0] for index, at in self.found.items()} | self.placed
        place = -1
        for index in held:
            following = self.cells[place + 1].strip() if place + 1 < len(self.cells) else ""
            if index in places:
                place = places[index]
            elif renames.get(index) == following:
                place += 1
            elif index not in renames and following in free and not self.layout.columns[index].may_be_absent:
                renames[index], place = following, place + 1
                free.remove(following)
        return renames

    def locate(self) -> list[int | None]:
        """Return where each declared column is, if it is in the file.

        Refuses a header that lacks one or repeats one.
        """
        if self.width > limits.COLUMNS:
            raise too_many_columns(self.line)
        problems: list[Problem] = []
        excused = bool(self.found) or self.complete
        for index, column in enumerate(self.layout.columns):
            places = self.found.get(index, [])
            if len(places) > 1:
                code = FileCode.REPEATED_COLUMN
                where = " and ".join(str(place + 1) for place in places[:5])
                message = Message(
                    f"The header has {names_of(column)} more than once, as columns {where}.",
                    "Keep only one.",
                    f"To read the first, set `position` to {places[0] + 1} for this column.",
                    column_edit("position", places[0] + 1),
                )
            elif not (places or column.from_path or column.position or (column.may_be_absent and excused)):
                code = FileCode.MISSING_COLUMN
                message = Message(f"The header has no column {names_of(column)}.", "Add it or correct its name.")
                message = message.plus(self.remedy_for_missing(index))
            elif index in self.placed and (moved_to := self._moved_to(self.placed[index])):
                code = FileCode.MISSING_COLUMN
                message = Message(
                    f"The column with no name is expected as column {column.position}, but is column {moved_to}.",
                    "Move it back.",
                    "If a new column has taken its place, declare that one by its name, with `may_be_absent`. "
                    "The column with no name is then found wherever it is, in earlier files too.",
                )
            else:
                continue
            problems.append(message.problem(code, line=self.line, column=column.name))
        if problems:
            raise Refusal(*problems)
        where_is = {index: places[0] for index, places in self.found.items()} | self._present_places
        return [where_is.get(index) for index in range(len(self.layout.columns))]


def visible(name: str) -> str:
    """Return the name as it looks: in one normal form, with plain single spaces and no invisible characters."""
    if not (name.isascii() and name.isprintable()):
        shown = (
            character
            for character in name
            if character.isspace() or unicodedata.category(character) not in ("Cf", "Cc")
        )
        name = unicodedata.normalize("NFC", _INVISIBLE.sub("", "".join(shown)))
    return " ".join(name.split())


def fold(name: str) -> str:
    return unicodedata.normalize("NFKC", visible(name)).casefold()


def sources_of(column: Column) -> tuple[str, ...]:
    return column.source, *column.other_sources


def names_of(column: Column) -> str:
    return " or ".join(f"'{source}'" for source in sources_of(column))


def is_comment(line: str, layout: Layout) -> bool:
    return bool(layout.comment and line.startswith(layout.comment))


def is_rule(cells: Sequence[str]) -> bool:
    """Return whether a row is the line of dashes that database clients draw under the names. Lone dashes are values."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    return all(map(_RULE.fullmatch, filled)) and any(len(cell) > (1 if len(filled) > 1 else 2) for cell in filled)


def no_header(layout: Layout, first_row: str, line: int, hint: Message | None = None) -> Refusal:
    expected = listed(names_of(column) for column in layout.columns if not (column.from_path or column.position))
    message = Message(
        f"No header was found: no line near the top holds the column names {expected}.", "Add a line with those names."
    )
    value = None if layout.anonymize_key else shortened(first_row)
    return Refusal(
        message.plus(hint or Message()).plus(_IF_HEADERLESS).problem(FileCode.NO_HEADER, line=line, value=value)
    )


def positions(layout: Layout) -> list[int | None]:
    """Return where each declared column is in a file without a header."""
    in_order = count(1)
    return [None if column.from_path else (column.position or next(in_order)) - 1 for column in layout.columns]


def refuse_header_as_data(first_row: Header) -> None:
    if first_row.complete and len(first_row.found) > 1:
        raise refusal(
            FileCode.UNEXPECTED_HEADER,
            Message(
                "This line holds the column names, which would be loaded as data.",
                "Remove the line.",
                "If these files have a header, set `header` to true.",
                setting_edit("header", True),
            ),
            first_row.line,
        )


def passed_over(above: Sequence[Sequence[str]], header: Header) -> list[str]:
    """Return a note on the titles.

    Many full rows are no titles: sorting a sheet can leave its header among the data.
    """
    width = sum(bool(cell.strip()) for cell in header.cells)
    full = sum(3 * sum(bool(cell.strip()) for cell in cells) > 2 * width for cells in above)
    if full >= (_FULL_TITLES if width > 2 else _FULL_NARROW_TITLES):
        raise refusal(
            FileCode.ROWS_ABOVE_HEADER,
            Message(
                f"The header is on this line, and {full:,} lines above it look like rows of data, which would be lost.",
                "Move the header to the top.",
                f"If those lines are not data, set `skip_rows` to {(header.line or 1) - 1}.",
                setting_edit("skip_rows", (header.line or 1) - 1),
            ),
            header.line,
        )
    return [f"Passed over {counted(len(above), 'line')} above the header."] if above else []


def unnamed(place: int) -> str:
    return f"(column {place + 1})"
