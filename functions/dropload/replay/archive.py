"""Reading deliveries again from `Uploaded/`."""

import csv
import io
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cache

from msgspec import structs

from dropload.buckets.port import ObjectVersion, VersionNotFound
from dropload.config.model import Integration
from dropload.config.variants import for_file
from dropload.core.errors import Outage
from dropload.core.parallel import in_parallel, read_each
from dropload.core.plan import SOURCE_LINE, Field, Plan
from dropload.core.scheme import READER_VERSION, ColumnType
from dropload.core.text import counted, place_of
from dropload.guards.observer import Observer, observers_for
from dropload.pipeline.archive import read_findings
from dropload.pipeline.context import Context
from dropload.pipeline.record import checksum_of, settings_hash
from dropload.pipeline.stage.companions import read_archived_companion
from dropload.pipeline.stage.files import Origin, stage_file
from dropload.reading.tally import Rereading
from dropload.replay.codes import ReplayCode
from dropload.replay.recorded import RecordedSettings
from dropload.replay.refusals import Consent, refusal
from dropload.replay.set_aside import Position, RowPicker, line_of
from dropload.state.batches import StagedPart
from dropload.state.deliveries import DeliveredFile, Delivery, Traits
from dropload.state.samples import samples_of
from dropload.state.table_lease import TableLease

_LINES_ONLY = (Field(SOURCE_LINE, ColumnType.INTEGER),)  # What is staged where the values are not needed.


@dataclass(frozen=True)
class Reread:
    """A delivery's rows, staged again."""

    parts: list[StagedPart]
    files: tuple[DeliveredFile, ...]  # As they are now.
    traits: Traits
    newly_bad: int  # The rows that once loaded and are now invalid.
    was_altered: bool
    has_other_rows: bool = False  # Another version of the reader recorded a sample that these rows do not give.


@dataclass(frozen=True)
class _FileToRead:
    """One file of a delivery, and how it is to be read."""

    context: Context
    delivery: Delivery
    file: DeliveredFile
    origin: Origin
    integration: Integration
    plan: Plan


class Archive:
    """Reads one table's deliveries, each at most once under the same settings. Raises ProblemError to refuse."""

    def __init__(
        self,
        context: Context,
        lease: TableLease,
        ordered: Sequence[Delivery],
        recorded: RecordedSettings,
        consent: Consent,
    ) -> None:
        self._context, self._lease, self._recorded, self._consent = context, lease, recorded, consent
        # Plans order rows by these numbers, so they follow the deliveries and not the order of reading.
        self.numbers, files = {}, 0
        for delivery in ordered:
            self.numbers[delivery.id], files = files, files + len(delivery.files)
        self.remedy_for_invalid: Callable[[str], str] = _mend_or_undo  # From the name of a file that does not load.
        self.readmitted: frozenset[str] = frozenset()  # As `Options.readmit`.
        self._find = cache(context.bucket.find)
        self._read: dict[tuple[str, date | None, object], Reread] = {}

    @property
    def deliveries_read(self) -> int:
        return len({delivery_id for delivery_id, *_ in self._read})

    def missing(self, deliveries: Sequence[Delivery]) -> list[Delivery]:
        """Return those that lack a file, or an error report that is the only record of their set-aside rows."""

        def is_missing(delivery: Delivery) -> bool:
            names = [file.archived for file in delivery.files]
            for file in delivery.files:
                if isinstance(file.set_aside, str) and not _set_aside_under(delivery, file):
                    names.append(file.set_aside)
            return not all(name and self._find(name) for name in names)

        answers = zip(deliveries, in_parallel(is_missing, deliveries), strict=True)
        return [delivery for delivery, is_gone in answers if is_gone]

    def read(self, deliveries: Sequence[Delivery], integration: Integration, plan: Plan) -> list[Reread]:
        # Shaping comes later, and changes nothing that is staged.
        settings = integration.layout, integration.variants, plan.staged
        unread = [delivery for delivery in deliveries if (delivery.id, delivery.day, settings) not in self._read]
        total = sum(map(self._size_of, unread))
        label = f"{len(unread):,} from Uploaded/ for {integration.name}"
        context = replace(self._context, on_progress=lambda _, done, __: self._context.on_progress(label, done, total))
        observer_for = observers_for(context.config, integration)

        def read(delivery: Delivery) -> None:
            self._read[delivery.id, delivery.day, settings] = self._reread(
                context, delivery, integration, plan, observer_for
            )

        read_each(read, unread, self._size_of)
        return [self._read[delivery.id, delivery.day, settings] for delivery in deliveries]

    def _reread(
        self,
        context: Context,
        delivery: Delivery,
        integration: Integration,
        plan: Plan,
        observer_for: Callable[[str], Observer],
        altered: frozenset[int] = frozenset(),
    ) -> Reread:
        """Stage a delivery's files. A file that turns out to be altered is added to `altered`, and read afresh."""
        observer = observer_for(delivery.name)
        if delivery.basis.reader != READER_VERSION:
            observer.compare_with(samples_of(delivery.traits))
        first, parts, files, newly_bad = self.numbers[delivery.id], [], [], 0
        for index, file in enumerate(delivery.files):
            varied = _for_delivered(integration, delivery, file)
            companion = read_archived_companion(context.bucket, varied, file.companion)
            origin = Origin(file.name, first, first + index, delivery.id, delivery.loaded, delivery.day, companion)
            reading = _FileToRead(context, delivery, file, origin, varied, plan)
            if index in altered:
                self._consent.require(
                    ReplayCode.FILE_ALTERED,
                    f"{file.archived} has been altered since its {counted(file.rows_read, 'row')} loaded.",
                    other_remedy="Put the original back.",
                    in_order_to="read it as it is now, and discard any row that it no longer has",
                )
                reading = replace(reading, file=structs.replace(file, edited=True))
            part, picker, settings = self._stage_without_set_aside(reading, observer)
            if index not in altered and self._is_altered(file, part):
                return self._reread(context, delivery, integration, plan, observer_for, altered | {index})
            if self._readmits(reading):
                still_bad = tuple(sorted(set(map(line_of, picker.bad))))
                reading = replace(reading, file=structs.replace(reading.file, set_aside=still_bad))
                picker = RowPicker(picker.bad)  # These rows are not newly bad.
            self._refuse_if_invalid(reading, part, picker)
            parts.append(part)
            newly_bad += picker.newly_bad
            files.append(
                structs.replace(
                    reading.file,
                    checksum=part.checksum,
                    size=self._stored(file).size,
                    rows=part.rows,
                    rows_read=part.rows,
                    set_aside_under=settings,
                )
            )
        traits = observer.traits(delivery.day or (delivery.dated or delivery.uploaded).date())
        observer.store_hashes(context.bucket)
        return Reread(parts, tuple(files), traits, newly_bad, bool(altered), observer.differs_from(delivery.traits))

    def _is_altered(self, file: DeliveredFile, part: StagedPart) -> bool:
        stored = self._stored(file)
        if file.checksum:
            # The reading of a file that fails may have stopped short of its end.
            checksum = part.checksum if part.ok else checksum_of(self._context.bucket, stored, stored.size)
            return checksum != file.checksum
        # Loads by version 0.1.0 have no checksum. If the operator says that files were edited, the rows can show it.
        return self._consent.covers(ReplayCode.FILE_ALTERED) and (not part.ok or part.rows < file.rows_read)

    def _stage_without_set_aside(
        self, reading: _FileToRead, observer: Observer
    ) -> tuple[StagedPart, RowPicker, str | None]:
        """Stage the file. Also return the hash of the settings under which its set-aside rows can be found again."""
        file, allowance = reading.file, reading.integration.layout.max_bad_rows
        if not file.set_aside:
            picker = RowPicker()
            return self._stage(reading, observer, picker, allowance), picker, None
        if self._readmits(reading):
            picker = RowPicker()
            return self._stage(reading, observer, picker, allowance), picker, settings_hash(reading.integration)
        positions, lines, settings = self._find_set_aside(reading)
        picker = RowPicker(positions, lines)
        part = self._stage(reading, observer, picker, allowance + len(positions) + len(lines))
        if any(rows > 1 for rows in picker.rows_on_lines.values()):
            raise refusal(
                ReplayCode.FILE_INVALID,
                f"Rows of {file.archived} that were set aside cannot be told from others on the same lines.",
                f"Put back the settings that it was loaded under, or run `dropload undo {reading.delivery.id}` and "
                "drop it again.",
            )
        return part, picker, settings

    def _readmits(self, reading: _FileToRead) -> bool:
        """Say whether set-aside rows may load now. Under the settings that they were loaded with, they stay out."""
        delivery = reading.delivery
        return delivery.id in self.readmitted and settings_hash(reading.integration) != delivery.basis.settings

    def _find_set_aside(self, reading: _FileToRead) -> tuple[set[Position], set[int], str]:
        """Return the positions of the set-aside rows, the lines of any that are known no better, and the settings."""
        file, settings = reading.file, _set_aside_under(reading.delivery, reading.file)
        earlier = self._recorded.under(reading.delivery, settings) if settings else reading.integration
        earlier = _for_delivered(earlier, reading.delivery, file)
        picker, lines = RowPicker(), self._lines_set_aside(file)
        only_reading = replace(reading, integration=earlier, plan=structs.replace(reading.plan, staged=_LINES_ONLY))
        part = self._stage(only_reading, Observer(), picker, sys.maxsize)
        if not file.edited:
            # A later reader may take a row that an earlier one set aside, so the recorded lines still count.
            valid_now = lines - set(map(line_of, picker.bad))
            if settings:
                return picker.bad, valid_now, settings
            if part.rows != file.rows_read or valid_now:
                return set(), lines, ""
        elif not settings and len(picker.bad) < len(lines):
            self._consent.require(
                ReplayCode.WOULD_RECOMPUTE,
                f"{counted(len(lines), 'row')} of {file.archived} had been set aside, and its lines have since moved. "
                f"Only {len(picker.bad):,} are invalid now, so the others were either erased or would load.",
                in_order_to="load them even if their sender has sent them again",
            )
        return picker.bad, set(), settings or settings_hash(reading.integration)

    def _stage(self, reading: _FileToRead, observer: Observer, picker: RowPicker, max_bad_rows: int) -> StagedPart:
        stored = self._stored(reading.file)
        lenient = replace(reading.integration, layout=replace(reading.integration.layout, max_bad_rows=max_bad_rows))
        try:
            return stage_file(
                reading.context,
                self._lease,
                lenient,
                reading.plan,
                stored,
                reading.origin,
                observer,
                rereading=Rereading(reading.file.edited, picker.see_block),
                rows_kept=picker.rows_kept if reading.file.set_aside else None,
            )
        except VersionNotFound:
            raise Outage(f"{stored.name} changed while it was being read.") from None

    def _refuse_if_invalid(self, reading: _FileToRead, part: StagedPart, picker: RowPicker) -> None:
        if part.ok and picker.newly_bad <= reading.integration.layout.max_bad_rows:
            return
        problems, set_aside = read_findings(self._context.bucket, part).problems, self._lines_set_aside(reading.file)
        problem = next((problem for problem in problems if problem.line not in set_aside), problems[0])
        name = reading.file.archived or reading.file.name
        raise refusal(
            ReplayCode.FILE_INVALID,
            f"{name} does not load. {place_of(problem) or 'The file'}: {problem.message}",
            self.remedy_for_invalid(name),
        )

    def _lines_set_aside(self, file: DeliveredFile) -> set[int]:
        if not isinstance(file.set_aside, str):
            return set(file.set_aside)
        if not (report := self._find(file.set_aside)):
            return set()
        with self._context.bucket.open(report) as stream:
            rows = csv.DictReader(io.TextIOWrapper(stream, "utf-8-sig", newline=""))
            return {int(row["line"]) for row in rows if row.get("line", "").isdecimal()}

    def _size_of(self, delivery: Delivery) -> int:
        return sum(self._stored(file).size for file in delivery.files)

    def _stored(self, file: DeliveredFile) -> ObjectVersion:
        stored = self._find(file.archived or "")
        assert stored
        return stored


def _for_delivered(integration: Integration, delivery: Delivery, file: DeliveredFile) -> Integration:
    return for_file(integration, file.name, delivery.day, delivery.dated or delivery.uploaded)


def _mend_or_undo(name: str) -> str:
    return f"Mend the config, or take the file out with `dropload undo {name}`."


def _set_aside_under(delivery: Delivery, file: DeliveredFile) -> str:
    return delivery.basis.settings if file.set_aside_under is None else file.set_aside_under
