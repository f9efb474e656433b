"""The engine of `init` and `fix`: change a draft until it describes all of a feed's files.

Each file is read as a run would read it. Only one that does not fit is looked at afresh, as `init` looks at a single
sample, and the draft takes on what that file needs. This is repeated until a whole round changes nothing, so the
result has been tried on every file.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from dropload.core.errors import ConfigError
from dropload.core.scheme import Column, ColumnType
from dropload.core.text import one_line
from dropload.inference.date_order import order_in, settle_date_orders, with_day_and_month_swapped
from dropload.inference.decide import Ask, Choice, Question
from dropload.inference.draft import Draft, FeedFile, OnProgress, Reading
from dropload.inference.follow_columns import declared_columns, follow_columns
from dropload.inference.follow_settings import follow_settings, follow_to_utf8
from dropload.inference.follow_values import (
    AS_TEXT,
    as_chosen,
    follow_null_words,
    follow_writing,
    retype,
    runs_through,
    widen,
)
from dropload.inference.guessed_types import mark_guesses, type_guessed_columns
from dropload.inference.left_open import advice_on_unread
from dropload.inference.outline import Settings
from dropload.inference.propose import Proposal, Proposer

_MOST_ROUNDS = 6
_KEYS = ("pgp_key", "pgp_passphrase")
_OPENING = ("format", "encoding", "sheet", "records")
_FEW_BAD_ROWS = 0.02
_RECURRING_FILES, _RECURRING_SHARE = 3, 0.001  # Refused values in so many files, and such a share of all rows.


class Follower:
    """`files` are in the order of their days or uploads. `stated` are reading settings that the user has given.

    `replaced` returns that many of the files before them, which count only to show that odd values recur.
    """

    def __init__(
        self,
        draft: Draft,
        files: Sequence[FeedFile],
        *,
        ask: Ask,
        stated: Mapping[str, Any],
        has_table: bool,
        on_progress: OnProgress,
        replaced: Callable[[int], Sequence[FeedFile]] = lambda count: (),
    ) -> None:
        self._draft, self._files, self._ask, self._stated = draft, files, ask, stated
        self._has_table, self._on_progress = has_table, on_progress
        self._replaced = replaced
        # Any other column's type is this follower's own proposal, and must take every value.
        self._in_table = set(draft.entries()) if has_table else set()
        self.strangers: set[FeedFile] = set()  # Those with too few of the feed's columns to be taken for its own.
        self.is_order_assumed = False  # Dates were read day first only to get on, and the files have yet to show it.
        self._order_is_open = False
        self._dated_on_trust: dict[str, Settings] = {}  # How to take back each edit that rests on an assumed order.
        self._orders_settled = False
        self._looked_in_vain: set[object] = set()
        self._fitting: list[FeedFile] = []  # The files of this round that could be read.
        self._last_look: tuple[FeedFile, Proposal | None] | None = None

    def follow(self) -> None:
        draft = self._draft
        if self.is_order_assumed:
            self._trust([column.name for column in draft.integration.layout.columns], as_text=True)
        total = sum(file.size for file in self._files)
        for number in range(1, _MOST_ROUNDS + 1):
            before, self._fitting = draft.settings, []
            for file in self._files:
                self._follow(file)
                self._on_progress(f"{draft.name}: reading {len(self._files):,} files, round {number}", file.size, total)
            self._settle_orders()
            self._widen_for_recurring_values()
            if draft.settings == before:
                break
        type_guessed_columns(draft, self._files, self._look_at)
        mark_guesses(draft)
        draft.doubts += advice_on_unread(draft, self._files)

    def types_for_guessed_columns(self) -> list[str]:
        """Name the type that would fit each STRING column which the first file left empty, as the last file shows."""
        draft = self._draft
        files = [file for file in self._files if draft.read(file).is_readable and draft.read(file).rows]
        names = [
            column.name
            for column in draft.integration.layout.columns
            if files and column.type is ColumnType.STRING and column.name in self._in_table
            if not draft.entries()[column.name].get("guessed")  # These have been tried, and need to stay text.
            if draft.read(files[-1]).filled[column.name] and not draft.read(files[0]).filled[column.name]
        ]
        fresh = self._look_at(files[-1]) if names and not draft.is_private else None
        found = declared_columns(draft.layout_of(files[-1]), fresh) if fresh else {}
        return [
            f"`{name}` is STRING and was empty at first, but holds {found[name].type} in {one_line(files[-1].label)}. "
            f"If STRING was only a guess, change its type and run `dropload reload {draft.name}`."
            for name in names
            if name in found and found[name].type is not ColumnType.STRING and not found[name].patterns
        ]

    def assume_order(self, question: Question, file: FeedFile | None = None) -> str | None:
        """Answer a question about one file. The order of day and month is settled later, from all of them."""
        answers = [answer for answer, _ in question.answers]
        if question.option != "--date-order" or not {"dmy", "mdy"} <= set(answers):
            return self._ask(question)
        if file and (order := order_in(self._draft.layout_of(file))):
            return order
        if self._orders_settled:
            return None
        self.is_order_assumed = True
        return "dmy"

    def _follow(self, file: FeedFile) -> None:
        draft = self._draft
        follow_to_utf8(draft, self._files, file)
        if draft.read(file).refused:
            follow_null_words(draft, file)
        reading = draft.read(file)
        symptoms = self._symptoms(file, reading)
        if symptoms and symptoms not in self._looked_in_vain:
            before = draft.settings
            if fresh := self._look_at(file):
                self._take_on(file, fresh)
            if draft.settings == before:
                self._looked_in_vain.add(symptoms)
        if draft.read(file).is_readable and draft.read(file).rows:
            self._fitting.append(file)

    def _symptoms(self, file: FeedFile, reading: Reading) -> object:
        """Return what calls for a fresh look at the file, or None. Files with the same slips get the same answer."""
        newly_filled = frozenset(name for name in self._draft.guessed if reading.filled[name])
        undeclared = reading.undeclared if self._may_add else ()
        has_lost_keys = bool(reading.undeclared) and not all(reading.filled.values())
        is_second_opinion = not self._has_table and file is self._files[-1] and len(self._files) > 1
        if not (any(reading.badness) or undeclared or has_lost_keys or newly_filled or is_second_opinion):
            return None
        has_slips = reading.is_readable and reading.bad_rows <= _FEW_BAD_ROWS * reading.rows and not reading.refused
        own = None if has_slips and not (is_second_opinion or newly_filled or reading.ends_in_note) else file
        return own, reading.codes, frozenset(reading.refused), reading.undeclared, newly_filled

    @property
    def _may_add(self) -> bool:
        """A new column of an anonymized feed may be personal too, and one who wrote "ignore" has chosen."""
        draft = self._draft
        return not draft.integration.layout.anonymize_key and draft.settings.get("extra_columns") != "ignore"

    def _look_at(self, file: FeedFile) -> Proposal | None:
        """Return what `init` makes of the file alone, if it can make anything of it."""
        if self._last_look and self._last_look[0] is file:
            return self._last_look[1]
        draft = self._draft
        layout, present = draft.layout_of(file), draft.settings_of(file)
        stated = self._stated if any(draft.read(file).badness) else {}
        keys = {name: present[name] for name in _KEYS if name in present}
        proposer = Proposer(
            open_file=file.open,
            name=file.name,
            given={},
            header=layout.header,
            positions=[f"{column.at[0]}-{column.at[1]}" for column in layout.columns if column.at],
            timezone=layout.timezone.key,
            ask=lambda question: self.assume_order(question, file),
            now=draft.now,
        )
        proposal = None
        for opening in (_OPENING, _OPENING[:2], ()):
            given = {name: present[name] for name in opening if name in present}
            with suppress(ConfigError):
                proposal = proposal or replace(proposer, given={**given, **keys, **stated}).propose()
        self._last_look = file, proposal
        return proposal

    def _look_back(self, files: int) -> Proposal | None:
        return self._look_at(self._fitting[-files]) if len(self._fitting) >= files else None

    def _take_on(self, file: FeedFile, fresh: Proposal) -> None:
        draft = self._draft
        take_back, before, known = draft.checkpoint(), draft.read(file), set(draft.entries())
        has_other_header = bool(before.undeclared) or not (before.is_readable or before.bad_rows)
        earlier = self._look_back(1) if has_other_header else None
        found: dict[str, Choice] | None = declared_columns(draft.layout_of(file), fresh)
        if has_other_header or not draft.layout_of(file).header:
            found = follow_columns(
                draft, self._files, file, fresh, earlier, lambda: self._look_back(2), may_add=self._may_add
            )
        if found is None:
            self.strangers.add(file)
            return
        self._trust(found.keys() - known, as_text=True)
        self._type_guessed_columns(found)
        follow_settings(draft, self._files, file, fresh, earlier)
        follow_null_words(draft, file)
        for name in list(draft.read(file).refused):
            self._follow_values(file, self._column(file, name), found.get(name))
        self._keep_codes_as_text(file, {name: found[name] for name in found if name not in self._in_table})
        after = draft.read(file)
        gained_nothing = after.badness > before.badness or (after.badness[1] and not after.refused)
        if gained_nothing:
            take_back()

    def _column(self, file: FeedFile, name: str) -> Column:
        return next(column for column in self._draft.layout_of(file).columns if column.name == name)

    def _type_guessed_columns(self, found: Mapping[str, Choice]) -> None:
        for name in self._draft.guessed & found.keys():
            if found[name].evidence.has_values or found[name].evidence.stored:
                self._draft.guessed.discard(name)
                retype(self._draft, name, as_chosen(found[name]))
                self._trust([name], as_text=True)

    def _keep_codes_as_text(self, file: FeedFile, found: Mapping[str, Choice]) -> None:
        """Make a column of codes STRING, since 04101 loads as an INTEGER without an error, and loses its zero."""
        for name, choice in found.items():
            has_zeros = any(text[:1] == "0" and text[1:].isdigit() for text in choice.evidence.examples)
            is_code = has_zeros and choice.type is ColumnType.STRING
            if is_code and self._column(file, name).type is ColumnType.INTEGER and retype(self._draft, name, AS_TEXT):
                self._draft.changes.append(f"`{name}` is STRING: {one_line(file.label)} has codes with leading zeros.")

    def _follow_values(self, file: FeedFile, column: Column, choice: Choice | None) -> None:
        draft = self._draft
        if self._is_other_order(file, column.name):
            self._order_is_open = True
            return
        as_before = {"type": column.type.value, "date_format": draft.entries()[column.name].get("date_format")}
        if choice and follow_writing(draft, self._files, file, column, choice):
            if self._trust([column.name], as_text=not self._has_table) and self._has_table:
                self._dated_on_trust[column.name] = as_before
        elif column.name not in self._in_table or runs_through(draft.read(file), column, choice):
            is_date_in_doubt = choice and choice.type is ColumnType.STRING and choice.evidence.dates.is_open
            if not (is_date_in_doubt and self._has_table):
                widen(draft, file, column, choice, has_table=column.name in self._in_table)

    def _is_other_order(self, file: FeedFile, name: str) -> bool:
        layout = self._draft.layout_of(file)
        if not order_in(layout) or not self._column(file, name).date_formats:
            return False
        swapped = self._draft.read_under(with_day_and_month_swapped(layout), file)
        return not swapped.refused.keys() - (self._draft.read(file).refused.keys() - {name})

    def _trust(self, names: Sequence[str] | set[str], *, as_text: bool) -> bool:
        """Note the columns whose patterns rest on an assumed order, and return whether there are any."""
        layout = self._draft.integration.layout
        resting = [
            column.name
            for column in layout.columns
            if self.is_order_assumed and column.name in names and order_in(replace(layout, columns=(column,)))
        ]
        if as_text:
            self._dated_on_trust |= dict.fromkeys(resting, AS_TEXT)
        return bool(resting)

    def _settle_orders(self) -> None:
        if self._orders_settled or not (self._order_is_open or self._dated_on_trust):
            return
        draft, self._orders_settled = self._draft, True
        take_back = draft.checkpoint()
        is_declared = self._has_table and not self._dated_on_trust
        if settle_date_orders(draft, self._files, self._ask, is_declared=is_declared) or is_declared:
            return
        take_back()
        layout = draft.integration.layout
        doubtful = {column.name: AS_TEXT for column in layout.columns if order_in(replace(layout, columns=(column,)))}
        for name, edit in (self._dated_on_trust if self._has_table else doubtful).items():
            if name in doubtful and retype(draft, name, edit) and edit is AS_TEXT:
                draft.doubts.append(f"Until then `{name}` is STRING.")
        self.is_order_assumed = False

    def _widen_for_recurring_values(self) -> None:
        """Widen a column that has a few odd values in file after file, since those are no slips."""
        draft = self._draft
        files_by_column, rows = defaultdict(list), 0
        if not self._has_table or not any(draft.read(file).refused for file in self._files):
            return
        for file in (*self._replaced(_RECURRING_FILES - 1), *self._files):
            reading = draft.read(file)
            rows += reading.rows + reading.bad_rows
            for name, count in reading.refused.items():
                files_by_column[name].append((file, count))
        for name, refusals in files_by_column.items():
            file = refusals[-1][0]
            recurs = (
                len(refusals) >= _RECURRING_FILES and sum(count for _, count in refusals) >= _RECURRING_SHARE * rows
            )
            if (
                recurs
                and file in self._files
                and name not in self._dated_on_trust
                and not self._is_other_order(file, name)
            ):
                widen(draft, file, self._column(file, name), None, has_table=True)
