"""What the guards learn of a drop while it is read: samples of its rows, its profile, its JSON keys and currencies."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from functools import partial

import numpy as np
import pyarrow as pa
from xxhash import xxh3_128_hexdigest

from dropload.buckets.port import Bucket
from dropload.config.model import Config, Integration
from dropload.core.names import path_of
from dropload.core.plan import LOADED_AT, SOURCE_FILE
from dropload.core.problems import Problem
from dropload.core.scheme import ColumnType, Layout
from dropload.guards.profiler import Profiler
from dropload.guards.row_hashes import (
    LOWEST_KEPT,
    ROWS_KEPT_WHOLE,
    HashedRows,
    RowSampler,
    column_key,
    keys_of,
    picking_columns,
    split_keys,
)
from dropload.reading.hashes import Hashes
from dropload.reading.verdict import Keys, Verdict
from dropload.shaping.plan import output_fields
from dropload.state.deliveries import RowSample, Traits
from dropload.state.drops import digest
from dropload.state.samples import AS_IN_0_2, MoreHashes, samples_of, store_hashes

_MOST_KEYS = 100
_CLOCK = ("CURRENT_DATE", "CURRENT_DATETIME", "CURRENT_TIME", "CURRENT_TIMESTAMP", LOADED_AT)
_MOMENTS = (ColumnType.TIMESTAMP, ColumnType.DATETIME, ColumnType.TIME)


class Observer:
    """Watches the files of one drop being read. With no `layout` it ignores their rows.

    Rows are sampled over each list of names in `sampled`, of which the first has all the columns. With a `salt`, rows
    equal only those that have the same.
    """

    def __init__(self, layout: Layout | None = None, sampled: Sequence[Sequence[str]] = (), salt: str = "") -> None:
        self.keys: Keys | None = None
        self.swallowed_rows: Problem | None = None
        self.read_by_format: frozenset[str] = frozenset()
        self.profiler = Profiler(layout.columns, layout.timezone) if layout else None
        self._columns, self._sampled, self._salt = layout.columns if layout else (), sampled, salt
        self._currencies: dict[str, str] = {}
        self._earlier: Sequence[RowSample] = ()
        self._staged: Callable[[], Iterable[RowSample]] = tuple
        self._samplers: dict[bytes, RowSampler] = {}  # By the keys of their columns.
        self._schema: pa.Schema | None = None
        self._absent = {column.name for column in self._columns if column.may_be_absent}  # They have had no value.
        self._rows = self._sum_of_hashes = 0
        self.more_hashes: dict[str, bytes] = {}  # Those that the log has no room for, by the name of their document.

    def compare_with(self, earlier: Sequence[RowSample], staged: Callable[[], Iterable[RowSample]] = tuple) -> None:
        """Name the samples that the drop will be held against, before it is read. Only a large drop asks `staged`."""
        self._earlier, self._staged = earlier, staged

    def add_rows(self, rows: pa.RecordBatch) -> None:
        if not self.profiler or not len(rows):
            return
        if self._schema is None:
            self._start_sampling(rows.schema)
        self.profiler.add_rows(rows)
        self._absent = {name for name in self._absent if rows.column(name).null_count == len(rows)}
        whole = max(0, ROWS_KEPT_WHOLE - self._rows)
        self._rows += len(rows)
        if whole:
            first = HashedRows(rows.slice(0, whole))
            if self._rows <= ROWS_KEPT_WHOLE:
                self._sum_of_hashes += first.total(column.name for column in self._columns if not column.from_path)
            for sampler in self._samplers.values():
                sampler.add_first_rows(first)
        if whole < len(rows):
            later = HashedRows(rows.slice(whole))
            for sampler in self._samplers.values():
                sampler.add_later_rows(later)

    def add_verdict(self, verdict: Verdict) -> None:
        self.swallowed_rows = self.swallowed_rows or verdict.swallowed_rows
        self._currencies |= verdict.currencies
        self.read_by_format |= verdict.read_by_format
        if (new := verdict.keys) and verdict.rows:
            old = self.keys or new
            self.keys = Keys(
                old.declared_in_all & new.declared_in_all,
                old.declared_in_some | new.declared_in_some,
                old.others_in_all & new.others_in_all,
                old.others_in_some | new.others_in_some,
            )

    def traits(self, day: date | None = None) -> Traits:
        """Call it once, after the last file. `day` is the drop's day, or else that of its upload."""
        for sampler in self._samplers.values():
            sampler.finish()
        samplers = self._samplers_to_record()
        others = self.keys.others_in_some if self.keys else None
        return Traits(
            samples=tuple(self._recorded(columns, sampler) for columns, sampler in samplers.items()),
            repeating=next((sampler.repeating for sampler in samplers.values()), 0),
            rows_digest=f"{self._sum_of_hashes % 2**64:016x}" if 0 < self._rows <= ROWS_KEPT_WHOLE else "",
            profile=self.profiler.packed(day) if self.profiler else b"",
            keys_in_all=tuple(sorted(self.keys.declared_in_all)) if self.keys else (),
            other_keys=None if others is None or len(others) > _MOST_KEYS else tuple(sorted(map(key_hash, others))),
            currencies=self._currencies,
        )

    def store_hashes(self, bucket: Bucket) -> None:
        """Write the documents that the traits name."""
        for name, hashes in self.more_hashes.items():
            store_hashes(bucket, name, MoreHashes(hashes))

    def sampler_over(self, columns: bytes) -> RowSampler | None:
        return self._samplers.get(columns)

    def differs_from(self, recorded: Traits) -> bool:
        """Say whether a sample that was given to `compare_with` shows other rows than the drop has now."""
        for sample in samples_of(recorded):
            if sampler := self._samplers.get(sample.columns):
                return _stored(sampler.hashes[: len(sample.lowest) // 8]) != sample.lowest
        return False

    @property
    def bytes_held(self) -> int:
        held = sum(sampler.bytes_held for sampler in self._samplers.values())
        return held + sum(map(len, self.more_hashes.values()))

    def _start_sampling(self, schema: pa.Schema) -> None:
        self._schema = schema
        if not self._sampled:
            return
        # An earlier drop of the same run may lack the optional columns, and is not in the log yet.
        always_there = [name for name in self._sampled[0] if name not in self._absent]
        wanted = [keys_of(names) for names in (*self._sampled, always_there) if names]
        by_key = {column_key(name): name for name in schema.names}
        for columns in dict.fromkeys([*wanted, *(sample.columns for sample in self._earlier)]):
            if all(key in by_key for key in split_keys(columns)):
                names = [by_key[key] for key in split_keys(columns)] or schema.names
                sought = partial(self._sought, columns)
                self._samplers[columns] = RowSampler(schema, names, self._salt, sought, as_in_0_2=columns == AS_IN_0_2)

    def _sought(self, columns: bytes) -> Hashes:
        samples = (*self._earlier, *self._staged())
        return np.frombuffer(b"".join(sample.lowest for sample in samples if sample.columns == columns), "<u8")

    def _samplers_to_record(self) -> dict[bytes, RowSampler]:
        """Leave out of each sample the optional columns that the drop lacked, so that a later one may fill them."""
        if self._schema is None:
            return {}
        samplers = {}
        for names in self._sampled:
            filled = [name for name in names if name not in self._absent]
            still_picking = [name for name in picking_columns(self._schema, names) if name not in self._absent]
            has_same_hashes = filled and picking_columns(self._schema, filled) == still_picking
            samplers[keys_of(filled if has_same_hashes else names)] = self._samplers[keys_of(names)]
        return samplers

    def _recorded(self, columns: bytes, sampler: RowSampler) -> RowSample:
        hashes, name = sampler.hashes, ""
        if len(hashes) > LOWEST_KEPT:
            name = xxh3_128_hexdigest(_stored(hashes))
            self.more_hashes[name] = _stored(hashes)
        return RowSample(columns=columns, lowest=_stored(hashes[:LOWEST_KEPT]), more=name)


def observers_for(config: Config, integration: Integration) -> Callable[[str], Observer]:
    """Return a function that makes the observer of a drop from its name."""
    sampled = _sampled_columns(config, integration)
    is_told_apart_by_path = bool(_names_that_read(integration, [SOURCE_FILE]))
    return lambda name: Observer(integration.layout, sampled, path_of(name) if is_told_apart_by_path else "")


def key_hash(key: str) -> str:
    """Hash an undeclared key, since it may itself be somebody's data."""
    return digest(key)[:8]


def _sampled_columns(config: Config, integration: Integration) -> list[list[str]]:
    """Return all the integration's columns, and those of any other of its table that has only some of them."""
    writers = [writer for writer in config.integrations.values() if writer.table == integration.table]
    is_compared = integration.refuses_repeats
    if not integration.strategy.keeps_files_apart:
        is_compared = any(writer.refuses_repeats for writer in writers)
    if not is_compared or _clock_tells_rows_apart(config, integration):
        return []
    columns = sorted(integration.layout.columns, key=lambda column: column.may_be_absent)
    own = {column.name.lower(): column.name for column in columns}
    sampled = [list(own.values())]
    for writer in writers:
        writer_columns = {column.name.lower() for column in writer.layout.columns}
        if writer_columns and writer_columns < own.keys() and writer.refuses_repeats:
            sampled.append([name for lowered, name in own.items() if lowered in writer_columns])
    return sampled


def _clock_tells_rows_apart(config: Config, integration: Integration) -> bool:
    """Say whether the clock decides the filter, or a column that is more than the moment of loading."""
    readers = _names_that_read(integration, _CLOCK)
    if _mentions(integration.shaping.filter or "", [*_CLOCK, *readers]):
        return True
    fields = output_fields(config, integration) if readers else ()
    return any(field.name in readers and field.type not in _MOMENTS for field in fields)


def _names_that_read(integration: Integration, words: Sequence[str]) -> set[str]:
    """Return the derived columns and conditions that use one of these words, themselves or through others."""
    texts, readers = {**integration.shaping.conditions, **integration.shaping.derive}, set[str]()
    while more := {name for name, text in texts.items() if _mentions(text, [*words, *readers])} - readers:
        readers |= more
    return readers


def _mentions(text: str, words: Sequence[str]) -> bool:
    return any(re.search(rf"\b{re.escape(word)}\b", text, re.IGNORECASE) for word in words)


def _stored(hashes: Hashes) -> bytes:
    return hashes.astype("<u8").tobytes()
