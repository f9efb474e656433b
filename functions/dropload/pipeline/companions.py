"""Pairing data files with the companion files that `control.file` asks for. A companion serves one upload."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta

from msgspec import Struct
from msgspec.structs import replace

from dropload.buckets.port import ObjectVersion
from dropload.config.companions import companion_name, companion_template, comparable, is_companion_of
from dropload.config.matching import is_marker_of, is_temporary, matches
from dropload.config.model import Config, Integration
from dropload.state.drops import Drop, Part

# A companion that came longer than this before its data file was left over, perhaps from yesterday's upload.
STALE_AFTER = timedelta(hours=12)


class Unpaired(Struct, frozen=True):
    """A data file that waits for a companion, or a companion that has no data file."""

    integration: Integration
    stored: ObjectVersion
    wanted: str | None  # The name of the missing companion. None if this file is itself a companion.

    @property
    def reason(self) -> str:
        if self.wanted:
            return f"It waits for the companion {self.wanted}."
        return "It is a companion, and waits for its data file."


class Companions:
    """The companion files in one listing."""

    def __init__(self, config: Config, listing: Sequence[ObjectVersion]) -> None:
        self._config = config
        self._owners: dict[ObjectVersion, Integration] = {}
        self._wanted: set[str] = set()  # The companions of the data files that are there.
        for integration in filter(companion_template, config.integrations.values()):
            self._find(integration, listing)
        self.other_files = [stored for stored in listing if stored not in self._owners]

    def attach(self, drops: Sequence[Drop]) -> tuple[list[Drop], list[Unpaired]]:
        """Return the drops that have every companion they need, with those attached, and the files that must wait."""
        if not (self._owners or self._wanted):
            return list(drops), []
        served = self._served(drops)
        ready, waiting = [], []
        for drop in drops:
            integration = self._config.integrations[drop.integration]
            lacking = [part for part in drop.parts if part.stored not in served]
            if not companion_template(integration):
                ready.append(drop)
            elif lacking:
                for part in drop.parts:
                    assert part.stored
                    wanted = companion_name(integration, (lacking[0] if part.stored in served else part).name)
                    waiting.append(Unpaired(integration, part.stored, wanted))
            else:
                extra = [stored for part in _data_files(drop) if part.stored for stored in served.get(part.stored, ())]
                ready.append(replace(drop, companions=(*drop.companions, *(Part(file.name, file) for file in extra))))
        taken = {stored for files in served.values() for stored in files}
        for stored, owner in self._owners.items():
            has_part_that_waits = owner.wait_for and comparable(stored.name) in self._wanted
            if stored not in taken and not has_part_that_waits:
                waiting.append(Unpaired(owner, stored, None))
        archived = {stored for drop in ready for stored in drop.files}
        return ready, [file for file in waiting if file.stored not in archived]

    def _served(self, drops: Sequence[Drop]) -> dict[ObjectVersion, list[ObjectVersion]]:
        uploads: dict[str, list[ObjectVersion]] = defaultdict(list)
        for drop in drops:
            for part in _data_files(drop):
                if part.stored and (name := companion_name(self._config.integrations[drop.integration], part.name)):
                    uploads[comparable(name)].append(part.stored)
        companions: dict[str, list[ObjectVersion]] = defaultdict(list)
        for stored in sorted(self._owners, key=_place):
            companions[comparable(stored.name)].append(stored)
        served: dict[ObjectVersion, list[ObjectVersion]] = {}
        for name, versions in uploads.items():
            served |= _serve(sorted(versions, key=_place), companions[name])
        return served

    def _find(self, integration: Integration, listing: Sequence[ObjectVersion]) -> None:
        # A pattern that ends in `*` takes any extension, which only the data file itself can show.
        wanted = {
            comparable(companion_name(integration, stored.name) or "")
            for stored in listing
            if matches(integration.file_name or "", stored.name)
            and not (is_temporary(stored.name) or is_companion_of(integration, stored.name))
        }
        self._wanted |= wanted
        for stored in listing:
            is_companion = comparable(stored.name) in wanted or is_companion_of(integration, stored.name)
            if is_companion and not is_marker_of(integration, stored.name.rpartition("/")[2]):
                self._owners[stored] = integration


def companions_of(integration: Integration, drop: Drop) -> list[Part | None]:
    """Return the companion that speaks for each of a drop's files. Any earlier ones of its name were overwritten."""
    latest = {comparable(companion.name): companion for companion in drop.companions}
    return [latest.get(comparable(companion_name(integration, part.name) or "")) for part in drop.parts]


def _data_files(drop: Drop) -> list[Part]:
    """Return the versions of a drop's parts that were overwritten before its marker came, and then the parts."""
    names = {part.name for part in drop.parts}
    return [*(part for part in drop.companions if part.name in names), *drop.parts]


def _serve(
    uploads: Sequence[ObjectVersion], companions: Sequence[ObjectVersion]
) -> dict[ObjectVersion, list[ObjectVersion]]:
    """Return the files that go with each upload that has a companion, which comes last among them.

    The others are never read: earlier companions that serve nothing, and versions of the data file that were
    overwritten before any companion came for them. Both arguments are in order of upload, and share a companion's name.
    """
    pairs = dict(_pairs(uploads, companions))
    spare = [stored for stored in uploads if stored not in pairs]
    spare += [stored for stored in companions if stored not in pairs.values()]
    served = {}
    for upload, companion in pairs.items():
        overwritten = [
            stored
            for stored in spare
            if any(stored.name == later.name and stored.uploaded <= later.uploaded for later in (upload, companion))
        ]
        spare = [stored for stored in spare if stored not in overwritten]
        served[upload] = [*overwritten, companion]
    return served


def _pairs(
    uploads: Sequence[ObjectVersion], companions: Sequence[ObjectVersion]
) -> Iterator[tuple[ObjectVersion, ObjectVersion]]:
    """Yield uploads with their companions. There are several of either only where a bucket keeps old versions."""
    if len(uploads) == len(companions) and all(map(_is_fresh, uploads, companions)):
        yield from zip(uploads, companions, strict=True)
        return
    unused = [stored for stored in companions if _is_fresh(uploads[0], stored)]
    # If companions outnumber uploads, some were sent again. If not, some uploads still lack theirs.
    were_sent_again = len(unused) > len(uploads)
    for upload, following in zip(uploads, [*uploads[1:], None], strict=True):
        before = [stored for stored in unused if stored.uploaded <= upload.uploaded and _is_fresh(upload, stored)]
        after = [stored for stored in unused if stored.uploaded > upload.uploaded]
        after = [stored for stored in after if not following or stored.uploaded < following.uploaded]
        if candidates := (after or before) if were_sent_again else (before or after):
            yield upload, candidates[-1]
            unused = unused[unused.index(candidates[-1]) + 1 :]


def _is_fresh(upload: ObjectVersion, companion: ObjectVersion) -> bool:
    return upload.uploaded - companion.uploaded <= STALE_AFTER


def _place(stored: ObjectVersion) -> tuple[object, ...]:
    return stored.uploaded, stored.name
