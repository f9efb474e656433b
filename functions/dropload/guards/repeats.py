"""A file that shares many rows with an earlier delivery would put them in the table twice."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from dropload.config.model import Strategy
from dropload.core.names import path_of
from dropload.core.parallel import in_parallel
from dropload.core.scheme import ColumnType
from dropload.guards.observer import Observer
from dropload.guards.past import Objection, Past
from dropload.guards.repeats_advice import Overlap, problem_of
from dropload.guards.row_hashes import LOWEST_KEPT, ROWS_KEPT_WHOLE, RowSampler
from dropload.guards.stored_hashes import StoredHashes, Wanted
from dropload.reading.hashes import Hashes
from dropload.state.batches import StagedDrop
from dropload.state.deliveries import Delivery, RowSample
from dropload.state.samples import AS_IN_0_2, DELIVERIES_COMPARED, samples_of

_FEWEST_SHARED = 5
_FEWEST_IF_ALL = 3
_LEAST_SHARE = 0.1
_CHANCE_OF_FALSE_ALARM = 1e-6  # For each pair of files.
_HASHES_KEPT_BY_0_2 = 32
_MOST_SUSPECTS = 20  # So many of the deliveries with matching hashes are compared in full,
_LATEST_READ = 10  # and so many of the latest.
# Up to this ratio of sizes, the hashes in the log find a tenth of the smaller file 99 times in 100.
_RATIO_THAT_THE_LOG_COVERS = 1.4
_DOCUMENTS_CACHED = 100


class Repeats:
    """Compares each drop of one run with the table's deliveries in effect, and with the drops before it."""

    def __init__(self, past: Past) -> None:
        self._past = past
        self._compared: list[Delivery] = []  # Oldest first: those that have landed, and then the expected ones.
        self._rows_read: list[int] = []  # Of each of those.
        self._landed_count: int | None = None
        self._lowest: dict[bytes, _LowestHashes] = {}  # By the columns that they were taken over.
        self._documents: dict[str, bytes] = {}
        self._stored = StoredHashes(lambda name: self._documents.get(name) or past.read_hashes(name))

    def objections(self, staged: StagedDrop, observer: Observer) -> Iterator[Objection]:
        if not staged.traits.samples or not self._past.integration.refuses_repeats:
            return
        landed_count = self._catch_up()
        self._documents = dict(list(self._documents.items())[-_DOCUMENTS_CACHED:]) | observer.more_hashes
        pairs = {
            position: pair
            for position in self._candidates(staged, observer)
            if self._counts_against(staged, self._compared[position], has_landed=position < landed_count)
            and (pair := _comparable(self._compared[position], observer))
        }
        unread = list({sample.more for sample, _ in pairs.values() if sample.more} - self._documents.keys())
        self._documents |= zip(unread, in_parallel(self._past.read_hashes, unread), strict=True)
        for position, (sample, sampler) in pairs.items():
            overlap = overlap_of(
                self._compared[position], sample, self._documents.get(sample.more, b""), sampler, staged.rows
            )
            has_landed = position < landed_count
            if overlap and self._is_repeat(staged, overlap, sampler) and (not has_landed or self._past.is_in_table()):
                # A drop that is on its way may take the earlier one's place, unless it only appends.
                may_go = any(delivery.strategy is not Strategy.APPEND for delivery in self._past.expected_in_table)
                is_only_one = has_landed and len(self._compared) == 1
                problem = problem_of(overlap, staged, observer, self._past, is_only_one=is_only_one)
                yield Objection(problem, final=has_landed and not may_go)
                return

    def _catch_up(self) -> int:
        """Add the samples that are not there yet. Return how many of the compared deliveries have landed."""
        new: list[Delivery] = []
        if self._landed_count is None:
            new = list(islice(self._past.in_effect(), DELIVERIES_COMPARED))[::-1]
            self._landed_count = len(new)
        new += self._past.expected_in_table[len(self._compared) + len(new) - self._landed_count :]
        by_columns: dict[bytes, list[tuple[int, bytes]]] = {}
        for position, delivery in enumerate(new, len(self._compared)):
            for sample in samples_of(delivery.traits):
                by_columns.setdefault(sample.columns, []).append((position, sample.lowest))
        self._compared += new
        self._rows_read += [delivery.rows_read for delivery in new]
        for columns, samples in by_columns.items():
            self._lowest.setdefault(columns, _LowestHashes()).extend(samples, len(self._compared) - DELIVERIES_COMPARED)
        return self._landed_count

    def _candidates(self, staged: StagedDrop, observer: Observer) -> list[int]:
        """Return the positions of the deliveries to compare in full, newest first."""
        hits = np.zeros(len(self._compared), np.intp)
        for columns, lowest in self._lowest.items():
            if sampler := observer.sampler_over(columns):
                hits += np.bincount(lowest.positions[sampler.holds(lowest.hashes)], minlength=len(hits))
        newest_first = range(len(self._compared))[::-1][:DELIVERIES_COMPARED]
        for position, count in self._hits_in_larger(newest_first, staged, observer):
            hits[position] = max(hits[position], count)
        suspects = np.flatnonzero(hits)
        suspects = suspects[np.argsort(hits[suspects], kind="stable")][-_MOST_SUSPECTS:]
        others = newest_first[:_LATEST_READ]
        with_more = (at for at in others if any(sample.more for sample in self._compared[at].traits.samples))
        return sorted({*suspects.tolist(), *with_more}, reverse=True)

    def _hits_in_larger(self, positions: range, staged: StagedDrop, observer: Observer) -> Iterator[tuple[int, int]]:
        """Yield the position of each larger delivery, and how many of its hashes the drop has.

        A small piece of it can slip between the hashes in the log. So if it is ten times as large as the drop, ten
        times as many of its hashes are tried.
        """
        rows = max(staged.rows, 1)
        wanted: dict[RowSampler, dict[int, Wanted]] = defaultdict(dict)
        for position in positions:
            if self._rows_read[position] > max(_RATIO_THAT_THE_LOG_COVERS * rows, LOWEST_KEPT):
                sample, sampler = _comparable(self._compared[position], observer) or (None, None)
                if sample and sampler and sample.more:
                    wanted[sampler][position] = Wanted(sample.more, LOWEST_KEPT * self._rows_read[position] // rows)
        for sampler, by_position in wanted.items():
            yield from zip(by_position, self._stored.hits(list(by_position.values()), sampler), strict=True)

    def _counts_against(self, staged: StagedDrop, earlier: Delivery, *, has_landed: bool) -> bool:
        """Say whether the earlier delivery's rows would stay in the table, and be like the drop's."""
        integration = self._past.integration
        if earlier.integration == integration.name:
            replaces_file = integration.strategy is Strategy.REPLACE_FILE
            has_same_path = path_of(earlier.name) == path_of(staged.drop.name)
            return earlier.id != staged.replaces if has_landed else not (replaces_file and has_same_path)
        # Two integrations can each mark their own rows, as with "derive": {"shop": "'north'"}.
        other, own = self._past.writers.get(earlier.integration), integration.shaping.derive
        return not other or all(own.get(name, text) == text for name, text in other.shaping.derive.items())

    def _is_repeat(self, staged: StagedDrop, overlap: Overlap, sampler: RowSampler) -> bool:
        # A row or two can match by chance, unless they hold a time or have already been refused once.
        is_telling = bool(staged.drop.retry) or any(
            column.type is ColumnType.TIMESTAMP for column in self._past.integration.layout.columns
        )
        if not (shares_too_much(overlap) or (is_telling and overlap.hits == overlap.earlier_rows)):
            return False
        recent = self._compared[-DELIVERIES_COMPARED:]
        usually_repeating = sum(delivery.traits.repeating for delivery in recent) / len(recent)
        return _is_beyond_chance(overlap, max(sampler.repeating, overlap.earlier.traits.repeating, usually_repeating))


class _LowestHashes:
    """The hashes that the log holds of several deliveries, laid out to be searched at once."""

    def __init__(self) -> None:
        self.hashes: Hashes = np.empty(0, np.uint64)
        self.positions = np.empty(0, np.intp)  # Of the delivery that each hash belongs to.

    def extend(self, samples: Sequence[tuple[int, bytes]], first_kept: int) -> None:
        start = np.searchsorted(self.positions, first_kept)
        positions = np.repeat([position for position, _ in samples], [len(lowest) // 8 for _, lowest in samples])
        hashes = np.frombuffer(b"".join(lowest for _, lowest in samples), "<u8")
        self.hashes = np.concatenate([self.hashes[start:], hashes])
        self.positions = np.concatenate([self.positions[start:], positions])


def overlap_of(earlier: Delivery, sample: RowSample, more: bytes, sampler: RowSampler, rows: int) -> Overlap | None:
    """Measure what a drop of `rows` rows shares with an earlier one. `more` holds the sample's document, if any."""
    hashes = np.frombuffer(more or sample.lowest, "<u8")
    found = sampler.holds(hashes)
    if not found.any():
        return None
    if sample.columns == AS_IN_0_2:
        has_all_hashes = len(hashes) < _HASHES_KEPT_BY_0_2
    else:
        has_all_hashes = earlier.rows_read <= ROWS_KEPT_WHOLE and bool(more or not sample.more)
    return Overlap(
        earlier=earlier,
        earlier_rows=len(hashes) if has_all_hashes else earlier.rows_read,
        rows=len(sampler.hashes) if sampler.is_whole else rows,
        hits=int(found.sum()),
        tried=int(sampler.can_tell(hashes).sum()),
    )


def shares_too_much(overlap: Overlap) -> bool:
    """Apply the rule: at least 5 rows and a tenth of either file, or else all the rows of either, from 3 up."""
    fewer_rows = min(overlap.rows, overlap.earlier_rows)
    enough = min(fewer_rows, max(_FEWEST_SHARED, math.ceil(round(_LEAST_SHARE * fewer_rows, 6))))
    return overlap.hits >= _FEWEST_IF_ALL and overlap.shared >= enough


def _comparable(earlier: Delivery, observer: Observer) -> tuple[RowSample, RowSampler] | None:
    """Return the delivery's widest sample whose columns the drop has too, and the drop's own over the same columns."""
    for sample in samples_of(earlier.traits):
        if sampler := observer.sampler_over(sample.columns):
            return sample, sampler
    return None


def _is_beyond_chance(overlap: Overlap, repeating: float) -> bool:
    """Say whether so many shared rows would be unlikely in a feed whose rows repeat anyway.

    How often a file's own rows come twice, `repeating`, is a fair guess at how often another's will be among them.
    """
    hits = overlap.hits
    trials = max(hits, round(overlap.tried * min(1, overlap.rows / overlap.earlier_rows)))
    if not repeating:
        return True
    if hits <= repeating * trials:
        return False
    # Above the mean, the first term of the binomial tail is close to the whole of it.
    ways = math.lgamma(trials + 1) - math.lgamma(hits + 1) - math.lgamma(trials - hits + 1)
    odds = ways + hits * math.log(repeating) + (trials - hits) * math.log1p(-repeating)
    return odds < math.log(_CHANCE_OF_FALSE_ALARM)
