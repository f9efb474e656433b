"""Pull an integration's `source`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from dropload.config.columns import parse_scheme
from dropload.config.model import Config, Integration, Strategy
from dropload.core.errors import at_setting
from dropload.core.plan import Table
from dropload.core.problems import Problem
from dropload.core.scheme import Layout, joined_fingerprints
from dropload.pipeline.context import Context, Deployment
from dropload.pipeline.pull.attempt import PullNotes, pull_notes_of
from dropload.pipeline.pull.port import Checkpoint, Pull, PullSource, Stream
from dropload.pipeline.routing import table_for
from dropload.sources.arrays import Batcher
from dropload.sources.codes import SourceCode, Unloadable
from dropload.sources.connecting import open_reader
from dropload.sources.cursor import Cursor, Reached
from dropload.sources.late_rows import LateRows
from dropload.sources.new_ids import read_new_ids
from dropload.sources.port import Page, Reader, Selection, WaitBudget
from dropload.sources.row_prints import RowPrints
from dropload.sources.schemes import scheme_entries
from dropload.sources.settings import ConnectionKind, Mode, SourceSettings, connections_of, sources_of, written_settings
from dropload.sources.sweeps import read_changes, read_whole
from dropload.sources.windows import full_window, read_windows
from dropload.state.batches import Position
from dropload.state.drops import digest

_WOULD_REPEAT = Problem(
    code=SourceCode.WOULD_REPEAT,
    cause="The source has changed, but it is read whole, so 'append' would add every row a second time.",
    for_operator="Set 'insert_strategy' to 'replace' or 'upsert', or name an 'id_column', or set 'duplicates' to "
    "'load' to keep a snapshot from every run.",
)


def source_for(config: Config, integration: Integration) -> PullSource:
    settings = sources_of(config)[integration.name]
    selects = (settings.label, " ".join((settings.query or "").split()), " ".join((settings.filter or "").split()))
    return PullSource(
        integration,
        settings.label,
        partial(_opened, integration, settings),
        fingerprint=digest(*selects),
        may_have_been=partial(_may_have_been, config, settings),
    )


def as_stream(pages: Iterable[Page | Reached], layout: Layout) -> Stream:
    batcher = Batcher(layout)
    for source_page in pages:
        if isinstance(source_page, Reached):
            yield Checkpoint(source_page.cursor.position(), source_page.last, source_page.window)
        elif len(source_page):
            yield batcher.batch(source_page)


def _may_have_been(config: Config, source: SourceSettings, label: str) -> bool:
    """Return False where the label names another of the config's connections, or another table.

    A query may read any.
    """
    connection = label.partition(".")[0]
    if connection != source.connection.name and connection in connections_of(config):
        return False
    tables = {full_label.rpartition(".")[2].casefold() for full_label in (label, source.label)}
    return len(tables - {"", "query"}) < 2


@contextmanager
def _opened(
    integration: Integration, source: SourceSettings, context: Context, keep_alive: Callable[[], None]
) -> Iterator[Pull | None]:
    now = context.clock()
    with open_reader(context.config, integration, source, WaitBudget(keep_alive, context.limits.deadline)) as reader:
        described = integration if integration.layout.columns else _described(context, integration, source, reader)
        if described is None:
            yield None
            return
        layout = described.layout
        if source.connection.kind is ConnectionKind.ORACLE:
            layout = replace(layout, decimal=layout.decimal or ".")  # it sends numbers as text
        snapshots = source.mode is Mode.WHOLE and source.strategy is Strategy.APPEND
        guarded = snapshots and integration.skip_duplicates and not integration.load_once
        overwrites = source.strategy in (Strategy.UPSERT, Strategy.REPLACE_PARTITIONS)
        columns = joined_fingerprints([column.fingerprint for column in layout.columns])
        late_rows = LateRows(reader, integration, source, RowPrints(context.bucket, integration, source), now)
        yield Pull(
            integration=replace(described, layout=layout),
            stream=lambda position: as_stream(_read(reader, integration, source, position, late_rows), layout),
            review=late_rows.recount,
            whole=source.strategy is Strategy.REPLACE
            or (source.mode is Mode.WHOLE and source.strategy is not Strategy.UPSERT),
            definition=f"({integration.source!r}, {source.query!r}, {columns})",
            rereads=guarded or (overwrites and source.mode is not Mode.WHOLE),
            if_changed=_WOULD_REPEAT if guarded else None,
        )


def _read(
    reader: Reader, integration: Integration, source: SourceSettings, position: Position, late_rows: LateRows
) -> Iterator[Page | Reached]:
    cursor, name, now = Cursor.of(position), integration.name, late_rows.now
    if cursor.tracks != source.tracks:
        if position and source.strategy is Strategy.APPEND:
            raise Unloadable(
                SourceCode.OTHER_SAVEPOINT,
                "The savepoint was made under other 'source' settings, and starting again would append rows twice.",
                f"Say where to go on with `dropload savepoints set {name} VALUE`, or set 'table' to a new name to "
                "load every row afresh.",
            )
        cursor = Cursor(tracks=source.tracks)
    if source.mode is Mode.NEW_IDS:
        discreet = integration.layout.anonymize_key is not None
        return read_new_ids(reader, Selection(changed_since=source.first_time(now)), cursor, name, discreet=discreet)
    if source.mode is Mode.WINDOWS:
        return _read_chunks(reader, source, cursor, late_rows)
    if source.mode is Mode.WHOLE:
        return read_whole(reader, source, cursor, now)
    return read_changes(reader, source, cursor, now, late_rows.prints)


def _read_chunks(
    reader: Reader, source: SourceSettings, cursor: Cursor, late_rows: LateRows
) -> Iterator[Page | Reached]:
    if cursor.catch_up and source.strategy is Strategy.APPEND:
        cursor = yield from late_rows.append_missing(cursor)
    yield from read_windows(reader, source, cursor, late_rows.now, late_rows.prints)


def _described(
    deployment: Deployment, integration: Integration, source: SourceSettings, reader: Reader
) -> Integration | None:
    """Return the integration with the source's own columns. None while there are neither types nor a row to tell by."""
    selection = Selection(window=full_window(source, deployment.clock()) if source.mode is Mode.WINDOWS else None)
    columns = reader.columns(selection)
    if any(column.kept or not column.type for column in columns):
        existing = _existing_types(deployment, integration)
        columns = [
            column._replace(type=column.kept)
            if column.kept and existing.get(entry["name"].lower()) == column.kept
            else column
            for column, entry in zip(columns, scheme_entries(columns), strict=True)
        ]
        if untyped := [column.name for column in columns if not column.type]:
            # A guess is kept, or a page of NULLs could change a column's type from one run to the next.
            notes = pull_notes_of(deployment.bucket, integration.name)
            guessed = {} if integration.has_one_table and not existing else notes.read().guessed
            if new := [name for name in untyped if name not in guessed]:
                guessed |= reader.guess(selection, new)
                if not guessed.keys() >= set(new):
                    return None
                notes.update(PullNotes.keep_guesses, guessed)
            columns = [column._replace(type=column.type or guessed[column.name]) for column in columns]
    settings = written_settings(deployment.config, integration) | {"scheme": scheme_entries(columns)}
    with at_setting(f"integrations.{integration.name}"):
        parsed = parse_scheme({"lineage": integration.lineage, "header": True} | settings)
    return replace(integration, layout=replace(integration.layout, columns=parsed))


def _existing_types(deployment: Deployment, integration: Integration) -> dict[str, str]:
    """Return the types of the table that a pull would now load, by lower-case name."""
    table = table_for(deployment.config, integration, "", deployment.clock().astimezone(integration.layout.timezone))
    assert isinstance(table, Table)
    return {column.name.lower(): column.type for column in deployment.warehouse.columns(table) or ()}
