"""Guards fail a file whose every value is valid but which is wrong as a whole.

Those here hold a drop against earlier deliveries. The ones that need a table's rows are in `shaping/days.py`.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import islice
from typing import TYPE_CHECKING

from dropload.buckets.port import Bucket
from dropload.config.model import Config, Integration, Strategy
from dropload.core.names import path_of
from dropload.core.plan import LOADED_AT, SOURCE_FILE, Table
from dropload.core.problems import Problem
from dropload.core.scheme import ColumnType
from dropload.pipeline import evidence
from dropload.pipeline.context import Context
from dropload.pipeline.record import checksum_of, delivery_of
from dropload.shaping.codes import FEWEST_ROWS_GUARDED
from dropload.shaping.plan import reads_clock
from dropload.sql.names import table_sql
from dropload.state.batches import StagedDrop
from dropload.state.deliveries import Delivery, DeliveryLog, delivery_logs
from dropload.state.journal import Journal, journal_name

if TYPE_CHECKING:
    from dropload.guards.profile import Observer, Samples

DELIVERIES_COMPARED = 1000
_DAYS_LOOKED_BACK = 10
_CHANCE_OF_FALSE_ALARM = 1e-6  # for each pair of files


@dataclass(frozen=True)
class Objection:
    """A guard's reason to fail a drop. It is `final` unless it rests on a drop that may yet fail to land."""

    problem: Problem
    final: bool


def observers_for(config: Config, integration: Integration) -> Callable[[str], "Observer"]:
    """Gives an observer for a dropped name.

    Rows are not compared where the clock tells them apart, and only within one path where that does.
    """
    from dropload.guards.profile import Observer

    def derives_from(column: str) -> bool:
        shaping = integration.shaping
        texts = (*shaping.derive.values(), *shaping.conditions.values())
        return any(re.search(rf"\b{column}\b", text, re.IGNORECASE) for text in texts)

    compared = integration.refuses_repeats and not derives_from(LOADED_AT) and not reads_clock(config, integration)
    by_path = derives_from(SOURCE_FILE)
    return lambda name: Observer(hashes_rows=compared, salt=path_of(name) if by_path else "")


def is_beyond_chance(integration: Integration, rows: float, repeating: float, hits: int, tried: int) -> bool:
    """Whether two files, the smaller of `rows`, share too many rows for that to be chance.

    How often a file's own rows come twice, `repeating`, is a fair guess at how often another's will be among them.
    """
    if rows <= 2 and not any(column.type is ColumnType.TIMESTAMP for column in integration.layout.columns):
        return False
    odds = (math.comb(tried, n) * repeating**n * (1 - repeating) ** (tried - n) for n in range(hits, tried + 1))
    return sum(odds) < _CHANCE_OF_FALSE_ALARM


def recent_samples(bucket: Bucket, integration: Integration, table: Table) -> list[bytes]:
    """Of the deliveries that a drop is likely to be compared with."""
    logged = DeliveryLog(bucket, journal_name(integration), table.name).newest_first()
    ours = (each.traits.sample for each in logged if each.integration == integration.name and not each.undone)
    return list(islice(ours, DELIVERIES_COMPARED))


class Guards:
    """Judges drops in their order, from one reading of the journal. Any call may raise Outage."""

    def __init__(self, context: Context, journal: Journal) -> None:
        self._context, self._journal = context, journal
        # A batch is recorded before it is closed, so in logs read after the journal it shows in one or the other.
        context.forget_deliveries()
        self._pasts: dict[tuple[str, Table], _Past] = {}
        self._feeds: dict[tuple[str, Table | None], _Feed] = {}
        self.identity_of = cache(context.warehouse.identity)

    def objection_to(self, staged: StagedDrop, observer: "Observer") -> Objection | None:
        if staged.drop.is_forced:
            return None
        if swallowed := observer.swallowed_rows:
            return Objection(swallowed, final=True)
        return next(self._past_of(staged).objections(staged, observer), None)

    def replaced_by(self, staged: StagedDrop) -> Delivery | None:
        """The delivery whose place a drop takes under `replace_file`."""
        return self._past_of(staged).same_path(staged)

    def expect(self, staged: StagedDrop) -> None:
        """Count a drop that is about to be committed among those that later ones are held against."""
        self._past_of(staged).expect(staged)

    def _past_of(self, staged: StagedDrop) -> "_Past":
        assert staged.table
        name, table = staged.drop.integration, staged.table
        if (name, table) not in self._pasts:
            integration = self._context.config.integrations[name]
            dated = integration.append_date and not integration.use_file_name_as_table
            # The files of one family of dated tables follow each other, whichever table each goes to.
            feed = self._feeds.setdefault((name, None if dated else table), _Feed(dated))
            past = self._pasts[name, table] = _Past(self._context, integration, table, feed, self.identity_of)
            for batch in self._journal.batches:
                if batch.plan and not batch.replay and batch.integration == name and batch.plan.target.table == table:
                    for each in batch.drops:
                        past.expect(each)
        return self._pasts[name, table]


@dataclass
class _Feed:
    """What precedes a drop, as far as its keys and currencies go."""

    is_dated: bool
    expected: dict[str, Delivery] = field(default_factory=dict)  # one for each set of keys and currencies


class _Past:
    """One integration's deliveries to one table: those that stand, and those that are on their way."""

    def __init__(
        self,
        context: Context,
        integration: Integration,
        table: Table,
        feed: _Feed,
        identity_of: Callable[[Table], str | None],
    ) -> None:
        self._context, self._integration, self._table, self._feed = context, integration, table, feed
        self._identity_of = identity_of
        self._log = context.deliveries_to(journal_name(integration), table.name)
        self._expected: list[Delivery] = []
        self._largest_expected = self._landed_count = 0

    def expect(self, staged: StagedDrop) -> None:
        delivery = delivery_of(self._integration.strategy, staged, self._context.clock())
        self._expected.append(delivery)
        self._largest_expected = max(self._largest_expected, delivery.rows_read)
        if delivery.rows_read:
            traits = delivery.traits
            self._feed.expected[repr((traits.keys_in_all, traits.other_keys, traits.currencies))] = delivery

    def objections(self, staged: StagedDrop, observer: "Observer") -> Iterator[Objection]:
        """Those that are not final come first, since what is on its way would change the others."""
        found = [*self._shrunk(staged), *self._changed(staged, observer), *self._repeats(staged, observer)]
        return iter(sorted(found, key=lambda each: each.final))

    def same_path(self, staged: StagedDrop) -> Delivery | None:
        delivery = self._by_path.get(path_of(staged.drop.name))
        return delivery if delivery and self._is_in_table() else None

    @cached_property
    def _by_path(self) -> dict[str, Delivery]:
        ours = (each for each in self._ours() if each.strategy is Strategy.REPLACE_FILE)
        return {path_of(each.name): each for each in reversed(list(ours))}

    def _ours(self) -> Iterator[Delivery]:
        """The integration's deliveries that took effect and stand, newest first."""
        return (each for each in self._in_effect() if each.integration == self._integration.name)

    def _in_effect(self) -> Iterator[Delivery]:
        return (each for each in self._log.newest_first() if self._log.stands(each) and not each.superseded)

    def _is_in_table(self) -> bool:
        """False once the table has been dropped or recreated. It costs a call, so it is asked last."""
        return self._identity_of(self._table) == self._log.head.identity

    def _shrunk(self, staged: StagedDrop) -> Iterator[Objection]:
        integration = self._integration

        def is_shrunk(replaced: int) -> bool:
            return replaced >= FEWEST_ROWS_GUARDED and staged.rows < replaced * (1 - integration.max_shrink) - 1e-9

        if integration.max_shrink == 1:
            return
        if integration.strategy is Strategy.REPLACE_FILE:
            earlier = self.same_path(staged)
            if earlier and is_shrunk(earlier.rows_read):
                yield Objection(evidence.shrunk(staged, earlier.rows_read, f"of {earlier.label}"), final=True)
        elif integration.strategy is Strategy.REPLACE:
            if is_shrunk(self._largest_expected):
                yield Objection(evidence.shrunk(staged, self._largest_expected, "before it"), final=False)
            last = next(self._in_effect(), None)
            known = last.rows_read if last and last.strategy is Strategy.REPLACE else None
            if (known is None or is_shrunk(known)) and self._identity_of(self._table):
                # Where shaping leaves rows out, only two files can be compared.
                rows = (known or 0) * self._is_in_table() if integration.shaping.drops_rows else self._rows_in_table
                source = f"from {last.label}" if last and rows == known else f"in {self._table.name}"
                if is_shrunk(rows):
                    yield Objection(evidence.shrunk(staged, rows, source), final=not self._expected)

    @cached_property
    def _rows_in_table(self) -> int:
        (row,) = self._context.warehouse.query(f"SELECT COUNT(*) AS n FROM {table_sql(self._table)}")
        return int(row["n"])

    def _changed(self, staged: StagedDrop, observer: "Observer") -> Iterator[Objection]:
        if not staged.rows or not (observer.keys or staged.traits.currencies):
            return
        for earlier in self._feed.expected.values():
            if problem := self._difference(staged, observer, earlier):
                yield Objection(problem, final=False)
        last = next((each for each in self._ours() if each.rows_read), None)
        if last and not self._is_in_table():
            return
        last = last or self._last_of_earlier_days
        if last and (problem := self._difference(staged, observer, last)):
            yield Objection(problem, final=not self._feed.expected)

    @cached_property
    def _last_of_earlier_days(self) -> Delivery | None:
        logs = delivery_logs(self._context.bucket, self._log.journal) if self._feed.is_dated else []
        earlier = [log for log in logs if log.table_name < self._table.name][-_DAYS_LOOKED_BACK:]
        standing = (each for log in reversed(earlier) for each in log.newest_first() if log.stands(each))
        return next((it for it in standing if it.integration == self._integration.name and it.rows_read), None)

    def _difference(self, staged: StagedDrop, observer: "Observer", earlier: Delivery) -> Problem | None:
        from dropload.guards.profile import key_hash

        keys, then, layout = observer.keys, earlier.traits, self._integration.layout
        for column in layout.columns:
            now, before = staged.traits.currencies.get(column.name), then.currencies.get(column.name)
            if now and before and now != before and not column.unit:
                return evidence.changed_currency(column.name, now, before, earlier)
            if not keys or then.other_keys is None or column.may_be_absent or column.name in keys.declared_in_some:
                continue
            new = sorted(key for key in keys.others_in_all if key_hash(key) not in then.other_keys)
            if new and column.name in then.keys_in_all:
                return evidence.renamed_key(
                    column.name, column.source, [] if layout.anonymize_key or layout.pgp_key else new, earlier
                )
        return None

    def _repeats(self, staged: StagedDrop, observer: "Observer") -> Iterator[Objection]:
        if self._integration.strategy is Strategy.APPEND and (cut := self._read_too_early(staged)):
            yield Objection(evidence.grew(cut), final=True)
        if not staged.traits.sample:
            return
        compared, samples = self._compared
        for each in self._expected[len(compared) - self._landed_count :]:
            compared.append(each)
            samples.extend([each.traits.sample])
        samples.forget_before(len(compared) - DELIVERIES_COMPARED)
        replaces = self._integration.strategy is Strategy.REPLACE_FILE
        for place, hits, tried in reversed(list(observer.overlaps(samples))):
            earlier, landed = compared[place], place < self._landed_count
            if replaces and path_of(earlier.name) == path_of(staged.drop.name):
                continue
            if self._is_repeat(staged, earlier, hits, tried) and (not landed or self._is_in_table()):
                # Under `replace_file`, a drop that is on its way may take the earlier one's place.
                yield Objection(
                    evidence.repeats(earlier, hits, tried), final=landed and not (replaces and self._expected)
                )
                return

    @cached_property
    def _compared(self) -> tuple[list[Delivery], "Samples"]:
        from dropload.guards.profile import Samples

        ours: Iterable[Delivery] = self._ours()
        if self._integration.strategy is Strategy.REPLACE_FILE:
            ours = (it for it in ours if it.strategy is Strategy.APPEND or self._by_path.get(path_of(it.name)) is it)
        landed, samples = list(islice(ours, DELIVERIES_COMPARED))[::-1], Samples()
        samples.extend([each.traits.sample for each in landed])
        self._landed_count = len(landed)
        return landed, samples

    def _is_repeat(self, staged: StagedDrop, earlier: Delivery, hits: int, tried: int) -> bool:
        compared = self._compared[0][-DELIVERIES_COMPARED:]
        repeating = max(staged.traits.repeating, sum(each.traits.repeating for each in compared) / len(compared))
        rows = math.inf if staged.drop.retry else min(staged.rows, earlier.rows_read)
        return is_beyond_chance(self._integration, rows, max(repeating, earlier.traits.repeating), hits, tried)

    def _read_too_early(self, staged: StagedDrop) -> Delivery | None:
        """The delivery, if any, that is the start of this file: it was read while its sender was still writing."""
        stored = staged.drop.parts[0].stored
        if not stored or self._context.bucket.dates_uploads:
            return None
        earlier = self._recent.get(staged.drop.name)
        file = earlier.files[0] if earlier else None
        if file and file.changed_when_archived and file.rows_read and file.size < stored.size and self._is_in_table():
            return earlier if checksum_of(self._context.bucket, stored, file.size) == file.checksum else None
        return None

    @cached_property
    def _recent(self) -> dict[str, Delivery]:
        return {each.name: each for each in reversed(list(islice(self._ours(), DELIVERIES_COMPARED)))}
