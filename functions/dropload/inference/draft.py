"""The files of one feed, and the settings that are being worked out for them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.arrays import matches
from dropload.columns.codes import ValueCode
from dropload.columns.parser import NO_VALUE
from dropload.config.columns import DATED_TYPES, entries_in
from dropload.config.file_days import has_day
from dropload.config.load import LocalFolder, parse_config
from dropload.config.model import Integration
from dropload.config.variants import for_file, settings_under
from dropload.core.errors import ConfigError
from dropload.core.problems import Problem
from dropload.core.scheme import Column, ColumnType, Layout
from dropload.inference.outline import Settings
from dropload.reading.codes import FileCode
from dropload.reading.file import read_file
from dropload.reading.verdict import Verdict

OnProgress = Callable[[str, int, int], None]

# These say that a value breaks a rule, which no proposal may loosen.
_RULE_CODES = (
    ValueCode.NOT_ALLOWED, ValueCode.BELOW_MINIMUM, ValueCode.ABOVE_MAXIMUM, ValueCode.WRONG_PATTERN,
    ValueCode.MISSING_VALUE,
)  # fmt: skip
_TYPE_CODES = {code.value for code in ValueCode if code not in _RULE_CODES} | {FileCode.NESTED_VALUE.value}
_BAD_ROWS_COUNTED = 1000
_PROBLEMS_KEPT = 5
_TEXTS_KEPT = 10
_NARROWEST_TABLE_WITH_NOTES = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class FeedFile:
    name: str  # Its path in the bucket, as it was or would be dropped.
    label: str  # Where a person finds it.
    open: Callable[[], AbstractContextManager[BinaryIO]]
    size: int
    day: date | None = None  # The day in its name.
    uploaded: datetime | None = None  # None for a sample.
    is_loaded: bool = False


@dataclass
class Reading:
    """What came of reading one file. It is small enough to keep for every file of a feed."""

    loads: bool = False
    is_readable: bool = False  # At worst it has some bad rows.
    rows: int = 0
    bad_rows: int = 0
    problems: list[Problem] = field(default_factory=list)  # Only the first few.
    codes: frozenset[str] = frozenset()
    refused: Counter[str] = field(default_factory=Counter)  # By column: the values that do not fit its type.
    refused_texts: dict[str, set[str]] = field(default_factory=dict)
    filled: Counter[str] = field(default_factory=Counter)  # By column.
    days: dict[str, tuple[date, date]] = field(default_factory=dict)  # The first and last of each dated column.
    undeclared: tuple[str, ...] = ()
    ends_in_note: bool = False  # Its last good row is some words in the first column, and nothing else.
    swallowed_rows: Problem | None = None

    @property
    def badness(self) -> tuple[bool, bool, int, bool]:
        """Order readings from good to bad."""
        return not self.is_readable, not (self.is_readable or self.bad_rows), self.bad_rows, self.ends_in_note


class Draft:
    """An integration's settings, which are valid after every change, with a sentence for each change."""

    def __init__(self, name: str, settings: Mapping[str, Any], document: Mapping[str, Any], now: datetime) -> None:
        self.name, self.now = name, now
        self._top = {key: document[key] for key in ("timezone", "anonymize_key") if key in document}
        self.settings: Settings = {**settings, "scheme": entries_in(settings["scheme"])}
        self.integration = self._parsed(self.settings)
        self.changes: list[str] = []
        self.doubts: list[str] = []
        self.guessed: set[str] = set()  # The new columns that are STRING only because they have had no value.
        self._readings: dict[FeedFile, tuple[Layout, Reading]] = {}
        self._original: Draft | None = None

    def copy(self) -> "Draft":
        """Return a draft to change, which shares this one's reading of each file that both read alike."""
        copied = Draft(self.name, self.settings, self._top, self.now)
        copied._original = self
        return copied

    @property
    def is_private(self) -> bool:
        layout = self.integration.layout
        return bool(layout.anonymize_key or layout.pgp_key or layout.pgp_passphrase)

    def entries(self) -> dict[str, Settings]:
        """Return a copy of the scheme's entries, by name."""
        return {entry["name"]: entry for entry in deepcopy(self.settings["scheme"])}

    def change(self, edit: Mapping[str, Any]) -> bool:
        """Apply the edit and return True, unless the config would be wrong. None removes a setting."""
        settings = {name: value for name, value in {**self.settings, **edit}.items() if value is not None}
        try:
            self.integration = self._parsed(settings)
        except ConfigError:
            return False
        self.settings = settings
        return True

    def change_column(self, name: str, edit: Mapping[str, Any]) -> bool:
        entries = self.entries()
        entries[name] = {key: value for key, value in {**entries[name], **edit}.items() if value is not None}
        return self.change({"scheme": list(entries.values())})

    def checkpoint(self) -> Callable[[], None]:
        """Return a function that takes back every later change."""
        saved = self.settings, self.integration, list(self.changes), set(self.guessed)

        def take_back() -> None:
            self.settings, self.integration, self.changes, self.guessed = saved[0], saved[1], [*saved[2]], {*saved[3]}

        return take_back

    def day_for_variants(self, file: FeedFile) -> date | None:
        if file.day and has_day(self.integration):
            return file.day
        return file.uploaded.astimezone(self.integration.layout.timezone).date() if file.uploaded else None

    def layout_of(self, file: FeedFile) -> Layout:
        return self._for_file(file).layout

    def variant_of(self, file: FeedFile) -> Settings:
        """Return the entry of `variants` that applies to the file, which is empty if none does."""
        variant = self._for_file(file).chosen_variant
        return self.settings["variants"][variant.index] if variant else {}

    def settings_of(self, file: FeedFile) -> Settings:
        return settings_under(self.variant_of(file), self.settings)

    def read(self, file: FeedFile) -> Reading:
        layout = self.layout_of(file)
        earlier, reading = self._readings.get(file, (None, None))
        if not (earlier and reading and (earlier == layout or _only_widens(earlier, layout, reading))):
            if self._original and self._original.layout_of(file) == layout:
                reading = self._original.read(file)
            else:
                reading = self.read_under(layout, file)
        self._readings[file] = layout, reading
        return reading

    def read_under(
        self, layout: Layout, file: FeedFile, on_rows: Callable[[pa.RecordBatch], None] = lambda _: None
    ) -> Reading:
        """Read the file as a run would, but go on past its bad rows."""
        reading = Reading()
        dated = [column.name for column in layout.columns if column.stored_type in (*DATED_TYPES, ColumnType.DATETIME)]

        def see(batch: pa.RecordBatch, _lines: object) -> None:
            if batch.num_rows:
                self._count(reading, batch, dated)
                on_rows(batch)

        lenient = replace(layout, max_bad_rows=max(layout.max_bad_rows, _BAD_ROWS_COUNTED))
        with file.open() as stream:
            verdict = read_file(stream, file.name, lenient, now=self.now, on_rows=see)
        if verdict.rejects:
            verdict.rejects.close()
        _take_in(reading, verdict)
        reading.loads = verdict.ok and verdict.bad_rows <= layout.max_bad_rows
        return reading

    def _count(self, reading: Reading, batch: pa.RecordBatch, dated: Iterable[str]) -> None:
        for name, values in zip(batch.schema.names, batch.columns, strict=True):
            filled = len(values) - values.null_count
            if filled and name in self.guessed and pa.types.is_string(values.type):
                filled = int((~matches(values.drop_null(), rf"\s*(?:{NO_VALUE})?\s*")).sum())
            reading.filled[name] += filled
        for name in dated:
            if batch[name].null_count < batch.num_rows:
                days = [*pc.min_max(batch[name].cast(pa.date32(), safe=False)).as_py().values()]
                days += reading.days.get(name, ())
                reading.days[name] = min(days), max(days)
        first, *others = (values[-1] for values in batch.columns)
        reading.ends_in_note = (
            batch.num_columns >= _NARROWEST_TABLE_WITH_NOTES
            and not any(cell.is_valid and cell.as_py() != "" for cell in others)
            and isinstance(first.as_py(), str)
            and " " in first.as_py()
        )

    def _for_file(self, file: FeedFile) -> Integration:
        return for_file(self.integration, file.name, file.day, file.uploaded or self.now)

    def _parsed(self, settings: Settings) -> Integration:
        document = {**self._top, "integrations": {self.name: settings}}
        return parse_config(document, LocalFolder(Path())).integrations[self.name]


def _only_widens(old: Layout, new: Layout, reading: Reading) -> bool:
    """Say whether the new layout only adds names that the file does not have, so that it need not be read again."""
    if not (reading.is_readable and new.header) or reading.undeclared or len(new.columns) < len(old.columns):
        return False
    kept, added = new.columns[: len(old.columns)], new.columns[len(old.columns) :]
    return (
        replace(new, columns=old.columns) == old
        and all(column.may_be_absent and not column.position and "." not in column.source for column in added)
        and all(
            before == after or _only_gains_names(before, after) for before, after in zip(old.columns, kept, strict=True)
        )
    )


def _only_gains_names(old: Column, new: Column) -> bool:
    is_no_stricter = set(old.other_sources) <= set(new.other_sources) and old.may_be_absent <= new.may_be_absent
    return is_no_stricter and replace(new, other_sources=old.other_sources, may_be_absent=old.may_be_absent) == old


def _take_in(reading: Reading, verdict: Verdict) -> None:
    reading.is_readable, reading.rows, reading.bad_rows = verdict.ok, verdict.rows, verdict.bad_rows
    reading.undeclared, reading.swallowed_rows = verdict.undeclared, verdict.swallowed_rows
    reading.problems = verdict.problems[:_PROBLEMS_KEPT]
    reading.codes = frozenset(problem.code for problem in verdict.problems)
    for problem in verdict.problems:
        if problem.column and problem.code in _TYPE_CODES:
            reading.refused[problem.column] += 1
            texts = reading.refused_texts.setdefault(problem.column, set())
            if problem.value and len(texts) < _TEXTS_KEPT:
                texts.add(problem.value.strip())


def with_short_scheme(settings: Settings) -> Settings:
    """Return the settings with `scheme` as one text, if its columns have only names and types."""
    entries = entries_in(settings["scheme"])
    if any(len(entry) > 2 for entry in entries):
        return settings
    return {**settings, "scheme": ", ".join(f"{entry['name']}:{entry['type'].strip()}" for entry in entries)}
