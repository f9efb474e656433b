"""Reading deliveries again from `Uploaded/`."""

import csv
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from msgspec import structs

from dropload.buckets.port import ObjectVersion, VersionNotFound
from dropload.config.model import Integration
from dropload.core.errors import Outage
from dropload.core.parallel import in_parallel, read_each
from dropload.core.plan import Plan
from dropload.core.problems import Problem, ProblemError
from dropload.core.text import place_of
from dropload.guards.profile import Observer, Samples
from dropload.guards.repeats import is_beyond_chance, observers_for
from dropload.pipeline.archive import read_findings
from dropload.pipeline.context import Context
from dropload.pipeline.stage.files import Origin, stage_file
from dropload.replay.codes import ReplayCode
from dropload.state.batches import StagedPart
from dropload.state.deliveries import DeliveredFile, Delivery, Traits
from dropload.state.table_lease import TableLease


def refusal(code: ReplayCode, message: str) -> ProblemError:
    return ProblemError(Problem(code=code, message=message))


@dataclass(frozen=True)
class Reread:
    """A delivery's rows, staged again."""

    parts: list[StagedPart]
    files: tuple[DeliveredFile, ...]  # as they are now
    traits: Traits
    observer: Observer | None
    newly_bad: int  # rows that once loaded and are now set aside


class Archive:
    """Reads one table's deliveries, each at most once under the same settings. Raises ProblemError to refuse."""

    def __init__(self, context: Context, lease: TableLease, ordered: Sequence[Delivery], *, force: bool) -> None:
        self._context, self._lease, self._force = context, lease, force
        # Plans order rows by these numbers, so they follow the deliveries and not the order of reading.
        self._numbers, files = {}, 0
        for delivery in ordered:
            self._numbers[delivery.id], files = files, files + len(delivery.files)
        self._find = cache(context.bucket.find)
        self._read: dict[tuple[str, object], Reread] = {}

    def missing(self, deliveries: Sequence[Delivery]) -> list[Delivery]:
        """Those that lack a file, or the report that lists the lines which were set aside."""

        def is_missing(delivery: Delivery) -> bool:
            reports = (file.set_aside for file in delivery.files if isinstance(file.set_aside, str))
            return not all(name and self._find(name) for name in (*(it.archived for it in delivery.files), *reports))

        return [each for each, gone in zip(deliveries, in_parallel(is_missing, deliveries), strict=True) if gone]

    def read(
        self, deliveries: Sequence[Delivery], integration: Integration, plan: Plan, *, keep_hashes: bool = False
    ) -> list[Reread]:
        settings = integration.layout, plan.staged  # Shaping comes later, and changes nothing that is staged.
        unread = [each for each in deliveries if (each.id, settings) not in self._read]
        total = sum(map(self._size_of, unread))
        label = f"{len(unread):,} from Uploaded/ for {integration.name}"
        context = replace(self._context, on_progress=lambda _, done, __: self._context.on_progress(label, done, total))
        observer_for = observers_for(context.config, integration)

        def read(delivery: Delivery) -> None:
            found = self._reread(context, delivery, integration, plan, observer_for)
            self._read[delivery.id, settings] = found if keep_hashes else replace(found, observer=None)

        read_each(read, unread, self._size_of)
        return [self._read[each.id, settings] for each in deliveries]

    def loaded_again(self, deliveries: Sequence[Delivery], integration: Integration, plan: Plan) -> set[str]:
        """The ids of those whose rows one that went to a later table has too."""
        missing = {each.id for each in self.missing(deliveries)}
        there = [each for each in deliveries if each.id not in missing]
        read = dict(zip((it.id for it in there), self.read(there, integration, plan, keep_hashes=True), strict=True))
        now = [
            structs.replace(each, files=read[each.id].files, traits=read[each.id].traits) if each.id in read else each
            for each in deliveries
        ]
        samples, again = Samples(), set()
        samples.extend([each.traits.sample for each in now])
        last_with = {tuple(file.checksum for file in each.files): each for each in now}
        for place, delivery in enumerate(now):
            checksums = tuple(file.checksum for file in delivery.files)
            if all(checksums) and last_with[checksums].lost != delivery.lost:
                again.add(delivery.id)
            observer = read[delivery.id].observer if delivery.id in read else None
            for other, hits, tried in observer.overlaps(samples) if observer else ():
                earlier = now[other]
                rows = min(earlier.rows_read, delivery.rows_read)
                repeating = max(earlier.traits.repeating, delivery.traits.repeating)
                is_earlier = other < place and earlier.lost != delivery.lost
                if is_earlier and is_beyond_chance(integration, rows, repeating, hits, tried):
                    again.add(earlier.id)
        return again

    def _size_of(self, delivery: Delivery) -> int:
        return sum(self._stored(file).size for file in delivery.files)

    def _stored(self, file: DeliveredFile) -> ObjectVersion:
        stored = self._find(file.archived or "")
        assert stored
        return stored

    def _reread(
        self,
        context: Context,
        delivery: Delivery,
        integration: Integration,
        plan: Plan,
        observer_for: Callable[[str], Observer],
    ) -> Reread:
        first = self._numbers[delivery.id]
        aside = [self._lines_set_aside(file) for file in delivery.files]

        def stage(without: Sequence[Sequence[int]]) -> tuple[list[StagedPart], Observer]:
            observer, parts = observer_for(delivery.name), []
            for place, file in enumerate(delivery.files):
                layout = replace(integration.layout, max_bad_rows=integration.layout.max_bad_rows + len(aside[place]))
                origin = Origin(file.name, first, first + place, delivery.id, delivery.loaded)
                lenient, stored = replace(integration, layout=layout), self._stored(file)
                try:
                    parts.append(
                        stage_file(context, self._lease, lenient, plan, stored, origin, observer, without[place])
                    )
                except VersionNotFound:
                    raise Outage(f"{stored.name} changed while it was being read.") from None
            return parts, observer

        parts, observer = stage([()] * len(aside))
        judged = [self._judged(*each, integration) for each in zip(delivery.files, parts, aside, strict=True)]
        mended = [lines for _, lines, _ in judged]
        if any(mended):
            before, (parts, observer) = parts, stage(mended)
            for file, whole, part, lines in zip(delivery.files, before, parts, mended, strict=True):
                if whole.rows - part.rows > len(lines):
                    raise refusal(
                        ReplayCode.FILE_INVALID,
                        f"Rows of {file.archived} that were set aside are valid now, and cannot be told from those on "
                        f"the same lines of its other parts. Run `dropload undo {delivery.id}` and drop it again.",
                    )
        files = tuple(
            structs.replace(file, rows=part.rows, rows_read=part.rows)
            for (file, _, _), part in zip(judged, parts, strict=True)
        )
        return Reread(parts, files, observer.traits(), observer, sum(newly_bad for _, _, newly_bad in judged))

    def _judged(
        self, file: DeliveredFile, part: StagedPart, aside: set[int], integration: Integration
    ) -> tuple[DeliveredFile, list[int], int]:
        """The file as it is now, the lines that must stay aside though they are valid, and the rows that went bad."""
        size = self._stored(file).size
        altered = bool(file.checksum) and (size != file.size or (part.ok and part.checksum != file.checksum))
        if altered and not self._force:
            raise refusal(
                ReplayCode.FILE_ALTERED,
                f"{file.archived} has been altered since it was loaded. Put the original back, or read it as it is "
                "now with --force.",
            )
        problems = read_findings(self._context.bucket, part).problems
        bad = self._lines_in(part.report) if part.report else {problem.line for problem in problems if problem.line}
        if altered:
            # Its lines have moved, so those that are bad now are taken for the ones that were.
            aside = set(sorted(bad)[: len(aside)])
            file = structs.replace(file, set_aside=tuple(sorted(aside)))
        if not part.ok or len(bad - aside) > integration.layout.max_bad_rows:
            problem = next((each for each in problems if each.line not in aside), problems[0])
            raise refusal(
                ReplayCode.FILE_INVALID,
                f"{file.archived} does not load under today's config. {place_of(problem) or 'The file'}: "
                f"{problem.message} Mend the config, or take the file out with `dropload undo {file.archived}`.",
            )
        return structs.replace(file, checksum=part.checksum, size=size), sorted(aside - bad), len(bad - aside)

    def _lines_set_aside(self, file: DeliveredFile) -> set[int]:
        if not isinstance(file.set_aside, str):
            return set(file.set_aside)
        return self._lines_in(self._stored(DeliveredFile(name="", archived=file.set_aside)))

    def _lines_in(self, report: ObjectVersion) -> set[int]:
        with self._context.bucket.open(report) as stream:
            rows = csv.DictReader(io.TextIOWrapper(stream, "utf-8-sig", newline=""))
            return {int(row["line"]) for row in rows if row.get("line", "").isdecimal()}
