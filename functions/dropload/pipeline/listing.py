"""The list stage: from the objects in the bucket to drops, in order."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from msgspec import Struct, field
from msgspec.structs import replace

from dropload.buckets.port import Bucket, ObjectVersion, Skipped
from dropload.config.matching import (
    DELTA_LOG,
    PatternIndex,
    day_time_of,
    delta_logs_above,
    is_marker_of,
    is_temporary,
    reaches,
)
from dropload.config.model import Config, Integration
from dropload.pipeline.companions import Companions, Unpaired
from dropload.state.documents import Document
from dropload.state.drops import Drop, Part, key_of
from dropload.state.journal import Journal


class LastScans(Struct):
    """When each integration last listed a folder bucket and left nothing behind."""

    at: dict[str, datetime] = field(name="at", default_factory=dict)

    def record(self, names: Iterable[str], now: datetime) -> None:
        self.at |= dict.fromkeys(names, now)


class Unfinished(Struct, frozen=True):
    """A file that is still being written, or a part whose set is."""

    integration: Integration
    stored: ObjectVersion
    reason: str


class Arrivals(Struct):
    """What a listing holds."""

    drops: list[Drop] = field(default_factory=list)  # in order
    unmarked: list[tuple[Integration, ObjectVersion]] = field(default_factory=list)  # waiting for their marker
    shared_markers: dict[ObjectVersion, list[Drop]] = field(default_factory=dict)  # so no one drop may archive them
    unmatched: list[ObjectVersion] = field(default_factory=list)
    ignored: list[ObjectVersion] = field(default_factory=list)  # Their names are those of temporary files.
    unfinished: list[Unfinished] = field(default_factory=list)
    unpaired: list[Unpaired] = field(default_factory=list)
    # Each folder that cannot be read, with the integrations whose files could lie in it.
    unreadable: list[tuple[Skipped, list[Integration]]] = field(default_factory=list)


def last_scans_of(bucket: Bucket) -> Document[LastScans]:
    return Document(bucket, "looks", LastScans)


def list_drops(bucket: Bucket, config: Config, journals: Mapping[str, Journal], now: datetime) -> Arrivals:
    """List the bucket, leaving out the files that an open batch has claimed."""
    scans = {} if bucket.dates_uploads else last_scans_of(bucket).read().at
    claimed = {key for journal in journals.values() for key in journal.claimed_keys()}
    skipped: list[Skipped] = []
    listing = [stored for stored in bucket.drops(skipped.append) if key_of(stored) not in claimed]
    arrivals, patterns = Arrivals(), PatternIndex(config.integrations.values() if listing or skipped else ())
    arrivals.ignored += [skip.unfinished for skip in skipped if skip.unfinished and is_temporary(skip.name)]
    for skip in (skip for skip in skipped if not is_temporary(skip.name)):
        if skip.unfinished:
            arrivals.unfinished += [
                Unfinished(integration, skip.unfinished, skip.reason) for integration in patterns.takers(skip.name)[:1]
            ]
        elif reaching := [
            integration for integration in config.integrations.values() if _looks_in(integration, skip.name)
        ]:
            arrivals.unreadable.append((skip, reaching))
    companions = Companions(config, listing)
    _gather(arrivals, config, patterns, companions.other_files, scans, now)
    arrivals.drops, arrivals.unpaired = companions.attach(arrivals.drops)
    return arrivals


def _looks_in(integration: Integration, folder: str) -> bool:
    return integration.enabled and integration.file_name is not None and reaches(integration.file_name, folder)


def _gather(
    arrivals: Arrivals,
    config: Config,
    patterns: PatternIndex,
    listing: Sequence[ObjectVersion],
    scans: Mapping[str, datetime],
    now: datetime,
) -> None:
    """Sort the listed files into drops, parts that wait for a marker, and files that match nothing.

    Where senders can set upload times, a drop is dated no earlier than its integration's last scan.
    """
    marker_names = {
        integration.wait_for.lower() for integration in config.integrations.values() if integration.wait_for
    }
    markers: dict[str, list[ObjectVersion]] = defaultdict(list)
    parts: dict[tuple[str, str], list[ObjectVersion]] = defaultdict(list)
    delta_logs = {stored.name.partition(DELTA_LOG)[0] + DELTA_LOG for stored in listing if DELTA_LOG in stored.name}

    def new_drop(
        integration: Integration, files: Sequence[ObjectVersion], last: ObjectVersion, rivals: Sequence[str] = ()
    ) -> Drop:
        latest = {stored.name: stored for stored in files}
        dated = min(max(last.uploaded, scans.get(integration.name, last.uploaded)), now)
        return Drop(
            integration=integration.name,
            parts=tuple(Part(name, latest[name]) for name in sorted(latest)),
            companions=tuple(Part(stored.name, stored) for stored in files if latest[stored.name] != stored),
            uploaded=last.uploaded,
            dated=dated.astimezone(integration.layout.timezone),
            day_time=day_time_of(integration, *latest),
            delta_log=min(delta_logs.intersection(delta_logs_above(files[0].name)), default=None)
            if delta_logs
            else None,
            rivals=tuple(rivals),
        )

    for stored in sorted(listing, key=lambda file: (file.uploaded, file.name)):
        folder, _, base = stored.name.rpartition("/")
        is_marker = base.lower() in marker_names
        if is_marker:
            markers[folder].append(stored)
            continue
        if is_temporary(stored.name):
            arrivals.ignored.append(stored)
            continue
        match sorted(patterns.takers(stored.name), key=lambda taker: not taker.enabled):
            case []:
                arrivals.unmatched.append(stored)
            case [only] if only.wait_for:
                parts[only.name, folder].append(stored)
            case [first, *others]:
                arrivals.drops.append(new_drop(first, [stored], stored, [rival.name for rival in others]))

    marked: dict[ObjectVersion, list[Drop]] = defaultdict(list)
    being_written = {(file.integration.name, file.stored.name.rpartition("/")[0]): file for file in arrivals.unfinished}
    for (name, folder), files in parts.items():
        integration = config.integrations[name]
        if part := being_written.get((name, folder)):
            reason = f"It loads only together with {part.stored.name}, which is still being written."
            arrivals.unfinished += [Unfinished(integration, stored, reason) for stored in files]
            continue
        for marker in markers[folder]:
            ready = [stored for stored in files if stored.uploaded <= marker.uploaded]
            if ready and is_marker_of(integration, marker.name.rpartition("/")[2]):
                marked[marker].append(new_drop(integration, ready, marker))
                files = files[len(ready) :]
        arrivals.unmarked += [(integration, stored) for stored in files]
    _add_marked(arrivals, marked)
    arrivals.drops.sort(key=lambda drop: drop.place)


def _add_marked(arrivals: Arrivals, marked: Mapping[ObjectVersion, list[Drop]]) -> None:
    for marker, drops in marked.items():
        if len(drops) > 1:
            arrivals.shared_markers[marker] = drops
            arrivals.drops += drops
        else:
            arrivals.drops.append(replace(drops[0], companions=(*drops[0].companions, Part(marker.name, marker))))
