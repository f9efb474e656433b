"""What keeps rows out of a table without failing a file, and the words in which people hear of it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from dropload.alerts.notice import Notice, notice_to_operators, notice_to_owners, notice_to_sender
from dropload.buckets.port import ObjectVersion
from dropload.config.matching import PatternIndex
from dropload.config.model import Config, Integration, Strategy
from dropload.core.clock import iso
from dropload.core.results import Status
from dropload.core.text import counted, one_line, with_end_spaces
from dropload.pipeline.companions import Unpaired
from dropload.pipeline.listing import Arrivals
from dropload.pipeline.notify.once import Concern, short_key
from dropload.pipeline.table_work import TableWork

UNMATCHED_FOR = timedelta(hours=1)
LONG_WAIT = timedelta(days=1)
# A part that comes this soon after a marker may have belonged to that marker's set.
_LATE_PART_WITHIN = timedelta(minutes=15)
_QUIET_FOR = timedelta(minutes=5)
_FILES_NAMED = 50
WRONG_CONFIG = "config-"  # how the ids of those notices start

_UNMATCHED, _WAITING, _FAULTS, _CONFIG = "unmatched", "waiting", "faults", "config"


def concerns_of(
    config: Config, arrivals: Arrivals, tables: Sequence[TableWork], now: datetime
) -> Iterator[Concern[Any]]:
    if config.notify or config.alerts:
        strays = {_key(file): file for file in arrivals.unmatched if now - file.uploaded >= UNMATCHED_FOR}
        yield Concern(_UNMATCHED, strays, partial(_unmatched, config))
    yield from _unmarked(config, arrivals, tables, now)
    yield from _unpaired(config, arrivals, tables, now)
    yield from _long_waits(config, arrivals, tables, now)
    for work in tables:
        if work.damage:
            consequence = "Until then nothing loads into this table. Its files wait where they are, and none is failed."
            yield fault(work.integrations, "state is damaged", work.damage, consequence)
    for folder, integrations in arrivals.unreadable:
        consequence = "Whatever is dropped there is not loaded. Let the account that runs dropload read and write it."
        yield fault(integrations, "a folder cannot be read", one_line(f"{folder.name}: {folder.reason}"), consequence)


def lasting_keys(arrivals: Arrivals, all_found: Sequence[Concern[Any]] | None) -> dict[str, Collection[str]]:
    """Return the keys whose causes are still there. Faults are left out unless the pass looked at every table."""
    waiting = [
        *(stored for drop in arrivals.drops for stored in drop.files),
        *(stored for _, stored in arrivals.unmarked),
        *(file.stored for file in arrivals.unfinished),
        *(file.stored for file in arrivals.unpaired),
    ]
    lasting: dict[str, Collection[str]] = {
        _UNMATCHED: set(map(_key, arrivals.unmatched)),
        _WAITING: set(map(_key, waiting)),
        _CONFIG: (),
    }
    if all_found is not None:
        lasting[_FAULTS] = {key for concern in all_found if concern.kind == _FAULTS for key in concern.subjects}
    return lasting


def fault(integrations: Sequence[Integration], headline: str, cause: str, consequence: str) -> Concern[str]:
    """Describe a fault for the owners of the integrations that it holds up, or else for the operators."""

    def notices(notice_id: str, _: object) -> list[Notice]:
        words = (notice_id, headline, f"{cause} {consequence}")
        to_owners = [notice for owner in integrations for notice in notice_to_owners(owner, *words, brief=cause)]
        return to_owners or notice_to_operators(*words, brief=cause)

    return Concern(_FAULTS, {short_key(cause): cause}, notices)


def rebuilt_documents(copies: Iterable[str]) -> Concern[str]:
    def notices(notice_id: str, names: list[str]) -> list[Notice]:
        fact = "Some state was damaged, and dropload has rebuilt it."
        text = (
            f"{fact} Loading goes on, but a duplicate or a late file that it would have recognised may load. "
            f"Find out what else writes to _dropload/, and then delete these copies of what it held:\n\n{_list(names)}"
        )
        return notice_to_operators(notice_id, "state was damaged", text, brief=fact)

    return Concern("rebuilt", {short_key(name): name for name in copies}, notices)


def wrong_config(message: str) -> Concern[str]:
    def notices(notice_id: str, _: object) -> list[Notice]:
        fact = "Nothing is loaded until the config is mended. Files wait where they are, and none is lost."
        text = f"{message}\n\n{fact} `dropload check` tries a config before it is deployed."
        return notice_to_operators(WRONG_CONFIG + notice_id, "the config is wrong", text, brief=fact)

    return Concern(_CONFIG, {short_key(message): message}, notices)


def _unmatched(config: Config, notice_id: str, files: list[ObjectVersion]) -> list[Notice]:
    patterns = PatternIndex(config.integrations.values())

    def line(stored: ObjectVersion) -> str:
        near = patterns.nearest(stored.name)
        hint = f". The nearest pattern is {near.file_name}, of '{near.name}'." if near else ""
        return f"{with_end_spaces(stored.name)}, dropped at {iso(stored.uploaded)}{hint}"

    lines = _list(list(map(line, files[:_FILES_NAMED])), len(files))
    text = (
        f"No integration takes what is listed here, so it is not loaded:\n\n{lines}\n\n"
        "Rename each file or change a `file_name`, and the next run loads it. Delete what does not belong."
    )
    headline = f"no integration takes {counted(len(files), 'file')}"
    return notice_to_operators(notice_id, headline, text, brief=_names(files))


def _unmarked(config: Config, arrivals: Arrivals, tables: Sequence[TableWork], now: datetime) -> Iterator[Concern[Any]]:
    sets: dict[tuple[str, str], list[ObjectVersion]] = defaultdict(list)
    for integration, stored in arrivals.unmarked:
        sets[integration.name, _folder(stored.name)].append(stored)
    work_of = {writer.name: work for work in tables for writer in work.integrations}
    waiting: dict[str, dict[str, ObjectVersion]] = defaultdict(dict)
    for (name, _), parts in sets.items():
        integration, work = config.integrations[name], work_of[name]
        if not integration.enabled or (integration.load_once and work.journal.progress_of(name).completed):
            continue
        subjects = {_key(part): part for part in parts}
        if _came_late(integration, work, parts, now):
            yield Concern(_WAITING, subjects, partial(_late_parts, integration))
        elif now - parts[0].uploaded >= LONG_WAIT:
            waiting[name] |= subjects
    for name, subjects in waiting.items():
        yield Concern(_WAITING, subjects, partial(_missing_marker, config.integrations[name]))


def _came_late(integration: Integration, work: TableWork, parts: Sequence[ObjectVersion], now: datetime) -> bool:
    """Say whether the set that has just replaced rows may have lacked these parts."""
    if integration.strategy not in (Strategy.REPLACE, Strategy.REPLACE_PARTITIONS):
        return False
    folder, progress = _folder(parts[0].name), work.journal.progress_of(integration.name)
    loaded = {result.file for result in work.report.files if result.status is Status.LOADED}
    markers = [drop.uploaded for drop in work.listed if drop.name in loaded and _folder(drop.name) == folder]
    # A marker that an earlier run took is known only by that run's time, so the sender must also have stopped.
    if progress.last_load and _folder(progress.last_file or "") == folder and now - parts[-1].uploaded >= _QUIET_FOR:
        markers.append(progress.last_load)
    return any(parts[0].uploaded <= marker + _LATE_PART_WITHIN for marker in markers)


def _late_parts(integration: Integration, notice_id: str, parts: list[ObjectVersion]) -> list[Notice]:
    marker = integration.wait_for
    headline = f"{counted(len(parts), 'part')} came after {marker}"
    facts = (
        f"What is listed here came after {marker}, so the parts before it were loaded without it:\n\n"
        f"{_list([part.name for part in parts])}\n\n"
        f"If it starts a new set, nothing is wrong: it is loaded when the next {marker} comes. If it belongs to the "
        f"earlier set, only half of that set is loaded. Then send every part again, and {marker} last of all."
    )
    undo = "`dropload undo FILE` takes the half set out, and brings back what it replaced."
    return [
        *notice_to_owners(integration, notice_id, headline, f"{facts} {undo}", brief=_names(parts)),
        *notice_to_sender(integration, notice_id, headline, facts),
    ]


def _missing_marker(integration: Integration, notice_id: str, parts: list[ObjectVersion]) -> list[Notice]:
    marker = integration.wait_for
    headline = f"{counted(len(parts), 'file')} waiting for {marker}"
    text = (
        f"What is listed here is not loaded until a file named {marker} is put beside it, and for a day none has "
        f"come:\n\n{_list([part.name for part in parts])}\n\n"
        f"Check that every part of the set is there, and then send {marker}, which may be empty."
    )
    return [
        *notice_to_owners(integration, notice_id, headline, text, brief=_names(parts)),
        *notice_to_sender(integration, notice_id, headline, text),
    ]


def _unpaired(config: Config, arrivals: Arrivals, tables: Sequence[TableWork], now: datetime) -> Iterator[Concern[Any]]:
    journals = {writer.name: work.journal for work in tables for writer in work.integrations}
    alone: dict[str, dict[str, Unpaired]] = defaultdict(dict)
    for file in arrivals.unpaired:
        integration = file.integration
        is_done = integration.load_once and journals[integration.name].progress_of(integration.name).completed
        if integration.enabled and not is_done and now - file.stored.uploaded >= LONG_WAIT:
            alone[integration.name][_key(file.stored)] = file
    for name, subjects in alone.items():
        yield Concern(_WAITING, subjects, partial(_alone_for_a_day, config.integrations[name]))


def _alone_for_a_day(integration: Integration, notice_id: str, files: list[Unpaired]) -> list[Notice]:
    headline = f"{counted(len(files), 'file')} alone for a day"
    lines = _list([f"{file.stored.name}: {file.reason}" for file in files])
    paragraphs = [f"A data file loads only together with its companion. These have waited for a day:\n\n{lines}"]
    if any(file.wanted for file in files):
        paragraphs.append("Where a companion is missing, check that the data file is whole, and send the companion.")
    if not all(file.wanted for file in files):
        paragraphs.append(
            "Where a data file is missing, send it and then its companion again, since one this old serves no new "
            "file. If no data file is to come, delete the companion."
        )
    text = "\n\n".join(paragraphs)
    return [
        *notice_to_owners(integration, notice_id, headline, text, brief=_names([file.stored for file in files])),
        *notice_to_sender(integration, notice_id, headline, text),
    ]


def _long_waits(
    config: Config, arrivals: Arrivals, tables: Sequence[TableWork], now: datetime
) -> Iterator[Concern[Any]]:
    waits = [(file.integration.name, file.stored, file.stored.uploaded, file.reason) for file in arrivals.unfinished]
    for work in tables:
        for deferred in work.queue.deferred():
            if deferred.reason.may_never_end:
                drop = deferred.drop
                waits.append((drop.integration, drop.files[0], drop.dated, deferred.reason.text))
    by_integration: dict[str, dict[str, tuple[ObjectVersion, str]]] = defaultdict(dict)
    for name, stored, since, reason in waits:
        if now - since >= LONG_WAIT and config.integrations[name].enabled:
            by_integration[name][_key(stored)] = stored, reason
    for name, subjects in by_integration.items():
        yield Concern(_WAITING, subjects, partial(_waited_a_day, config.integrations[name]))


def _waited_a_day(integration: Integration, notice_id: str, waits: list[tuple[ObjectVersion, str]]) -> list[Notice]:
    lines = _list([f"{stored.name}: {reason}" for stored, reason in waits])
    text = f"What is listed here has waited for a day:\n\n{lines}\n\nIt loads by itself once the cause has gone."
    headline = f"{counted(len(waits), 'file')} waiting for a day"
    return notice_to_owners(integration, notice_id, headline, text, brief=f"{waits[0][0].name}: {waits[0][1]}")


def _key(stored: ObjectVersion) -> str:
    return short_key(stored.name, stored.version)


def _folder(name: str) -> str:
    return name.rpartition("/")[0]


def _list(lines: Sequence[str], count: int = 0) -> str:
    shown = [f"- {one_line(line)}" for line in lines[:_FILES_NAMED]]
    rest = max(count, len(lines)) - len(shown)
    return "\n".join([*shown, f"and {rest:,} more"] if rest else shown)


def _names(files: Sequence[ObjectVersion]) -> str:
    return one_line(", ".join(file.name for file in files[:10]))
