"""The savepoints that sources keep, by integration, for people to see, rewind and clear."""

from datetime import UTC, date, datetime, time
from typing import NamedTuple

from dropload.config.model import Config, Integration, Strategy
from dropload.core.errors import ConfigError, did_you_mean
from dropload.pipeline.context import Deployment
from dropload.pipeline.pull.renames import disown_others
from dropload.sources.cursor import Cursor, read_mark, stored_mark
from dropload.sources.genesys import tables
from dropload.sources.settings import Mode, parse_time, sources_of
from dropload.state.batches import Bookmark
from dropload.state.journal import Journal
from dropload.state.journal_store import journal_name, journal_of
from dropload.state.savepoints import Saved, Savepoint, Savepoints


class _Keeper(NamedTuple):
    """An integration that has a position."""

    integration: Integration
    mode: Mode
    tracks: str


class SavepointsWithPositions(Savepoints):
    """Savepoints as users see them: those that actions set, and under its name each pulled integration's position."""

    def __init__(self, deployment: Deployment) -> None:
        super().__init__(deployment.bucket, deployment.clock)
        self._deployment = deployment
        self._pulled = _keepers(deployment.config).keys()

    def list(self) -> dict[str, Savepoint]:
        plain = {name: savepoint for name, savepoint in super().list().items() if name not in self._pulled}
        return dict(sorted((plain | list_positions(self._deployment)).items()))

    def get(self, name: str) -> Saved | None:
        if name not in self._pulled:
            return super().get(name)
        position = list_positions(self._deployment).get(name)
        return position.value if position else None

    def set(self, name: str, value: Saved) -> None:
        if name in self._pulled:
            set_position(self._deployment, name, value)
        else:
            super().set(name, value)

    def clear(self, name: str) -> bool:
        if name in self._pulled:
            return clear_position(self._deployment, name)
        integration = self._deployment.config.integrations.get(name)
        if integration and integration.source is not None:  # it is read whole, and has no position
            document = journal_of(self._deployment.bucket, journal_name(integration))
            if document.update(disown_others, name, self._deployment.clock()):
                return True
        return super().clear(name)


def list_positions(deployment: Deployment) -> dict[str, Savepoint]:
    positions = {}
    for name, (integration, _, _) in _keepers(deployment.config).items():
        progress = journal_of(deployment.bucket, journal_name(integration)).read().progress_of(name)
        mark = read_mark(Cursor.of(progress.bookmark.position).mark)
        if isinstance(mark, date):
            mark = mark if isinstance(mark, datetime) else datetime.combine(mark, time())
            mark = mark if mark.tzinfo else mark.replace(tzinfo=integration.layout.timezone)
            mark = mark.astimezone(UTC) if mark.year > 1 else mark
        if mark is not None and progress.cursor_updated:
            positions[name] = Savepoint.of(mark, progress.cursor_updated)
    return positions


def set_position(deployment: Deployment, name: str, value: object) -> None:
    """Have the next pull go on from this id or time. Raises ConfigError."""
    keeper = _keeper(deployment.config, name)
    if isinstance(value, str):
        value = (
            int(value) if value.removeprefix("-").isdecimal() else parse_time(value, keeper.integration.layout.timezone)
        )
    if isinstance(value, datetime) and keeper.mode is not Mode.NEW_IDS:
        mark = stored_mark(value.astimezone(UTC).replace(microsecond=0))
    elif isinstance(value, int) and keeper.mode is not Mode.WINDOWS:
        mark = value
    else:
        kind = "an id, a whole number" if keeper.mode is Mode.NEW_IDS else "a time, such as 2024-01-31T14:30:00Z"
        raise ConfigError(f"The savepoint of '{name}' is {kind}.")
    _store(
        deployment,
        keeper.integration,
        Bookmark(position=Cursor(tracks=keeper.tracks, mark=mark).position(), by_hand=True),
    )


def clear_position(deployment: Deployment, name: str) -> bool:
    """Have the next pull start from the beginning. Return whether there was a position. Raises ConfigError."""
    return _store(deployment, _keeper(deployment.config, name).integration, None)


def catch_up(deployment: Deployment, name: str) -> int:
    """Have the next pull load the late rows that were found, and return their number. Raises ConfigError."""
    from dropload.sources.late_rows import ready_to_catch_up

    integration = _keeper(deployment.config, name).integration

    def ask_for_late_rows(journal: Journal) -> int:
        cursor = Cursor.of(journal.progress_of(name).bookmark.position)
        if late := sum(tally.late for tally in cursor.tallies):
            position = ready_to_catch_up(cursor, integration.strategy).position()
            set_bookmark(journal, name, Bookmark(position=position), deployment.clock())
        return late

    return journal_of(deployment.bucket, journal_name(integration)).update(ask_for_late_rows)


def _store(deployment: Deployment, integration: Integration, bookmark: Bookmark | None) -> bool:
    document = journal_of(deployment.bucket, journal_name(integration))
    return document.update(set_bookmark, integration.name, bookmark, deployment.clock())


def set_bookmark(journal: Journal, name: str, bookmark: Bookmark | None, now: datetime) -> bool:
    """Move or clear a bookmark in the journal for an operator. Return whether there was one."""
    if any(batch.integration == name and batch.plan for batch in journal.batches):
        raise ConfigError(f"A load of '{name}' has not ended, and would move the savepoint. Run it first.")
    progress = journal.progress_of(name)
    had_one = progress.cursor is not None or disown_others(journal, name, now)
    if had_one or bookmark:
        progress.cursor, progress.cursor_updated = bookmark.as_cursor() if bookmark else None, now
    return had_one


def _keeper(config: Config, name: str) -> _Keeper:
    keepers = _keepers(config)
    if name not in keepers:
        raise ConfigError(f"No source keeps a savepoint named '{name}'.{did_you_mean(name, keepers)}")
    return keepers[name]


def _keepers(config: Config) -> dict[str, _Keeper]:
    keepers = {}
    for name, integration in config.integrations.items():
        if integration.source is not None and integration.strategy is not Strategy.REPLACE:
            source = sources_of(config)[integration.name]
            if source.mode is not Mode.WHOLE:
                keepers[name] = _Keeper(integration, source.mode, source.tracks)
    for name, integration in tables.genesys_integrations(config).items():
        if name in (tables.QUERIED, tables.FROM_DATALAKE):
            keepers[name] = _Keeper(integration, Mode.WINDOWS, Mode.WINDOWS)
    return keepers
