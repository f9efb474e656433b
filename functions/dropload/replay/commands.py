"""`undo` and `reload`: finding what is meant, and committing it under the table's lease like any batch."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec import Struct

from dropload.buckets.port import UPLOADED
from dropload.config.model import Integration, Strategy
from dropload.core.clock import iso
from dropload.core.errors import ConfigError, Outage, QueryError, did_you_mean
from dropload.core.parallel import in_parallel
from dropload.core.problems import Problem, ProblemError
from dropload.core.results import Decision, FileResult, Report, Status
from dropload.core.text import counted
from dropload.guards.anonymize_key import key_print_of
from dropload.pipeline.context import UNLIMITED, Context, Deployment
from dropload.pipeline.load import drop_side_tables, finish_earlier_work, finish_open_batches
from dropload.pipeline.table_work import Risk, TableWork
from dropload.replay.codes import ReplayCode
from dropload.replay.erase import erase_quoted_cells
from dropload.replay.placing import work_out_placing
from dropload.replay.refusals import refusal
from dropload.replay.reload import work_out_period, work_out_reload
from dropload.replay.table import Options, Rework, TableReplay
from dropload.replay.undo import work_out_undo
from dropload.state.batches import Batch, Replay, StagedDrop, StagedPart
from dropload.state.deliveries import Delivery
from dropload.state.delivery_log import DeliveryLog, delivery_logs
from dropload.state.drops import Drop, Part
from dropload.state.history import work_id
from dropload.state.journal import BatchesChanged, Journal
from dropload.state.journal_store import journal_name, journal_of
from dropload.state.leases import LeaseLost
from dropload.state.samples import delete_outdated_hashes
from dropload.state.table_lease import ReplayLease, TableLease

_WAIT_SECONDS = 120.0
_NAMES_SUGGESTED_FROM = 1000

WorkOut = Callable[[Context, TableLease], list[Rework]]


class TableChange(Struct, frozen=True, kw_only=True):
    """What an undo or a reload did to one table, or would do."""

    table: str
    files_read: int
    rows_removed: int
    rows_added: int
    notes: tuple[str, ...]
    accepted: tuple[str, ...]  # The codes of the refusals that were overruled.
    estimated_bytes: int | None = None  # In a dry run on BigQuery: what the command itself would be billed for.


class Found(NamedTuple):
    """A delivery, and where its log is."""

    journal: str
    table_name: str
    delivery: Delivery


def find_delivery(deployment: Deployment, name: str) -> Found:
    """Return the delivery that an id, an archived name or a dropped name stands for. Raises ConfigError."""
    config, bucket = deployment.config, deployment.bucket

    def oldest_first(log: DeliveryLog) -> list[Found]:
        return [Found(log.journal, log.table_name, delivery) for delivery in log.newest_first()][::-1]

    known = [found for of_table in in_parallel(oldest_first, delivery_logs(bucket)) for found in of_table]
    plain = name.removeprefix(bucket.locate(UPLOADED).rstrip("/") + "/")
    matches = [found for found in known if _is_named(found.delivery, plain)]
    # A file that was taken from the archive leaves its name free for another.
    standing = [found for found in matches if not found.delivery.undone]
    if len(standing) == 1:
        return standing[0]
    if standing:
        lines = (
            f"\n  {delivery.id}  {delivery.label}  loaded into {table} at {iso(delivery.loaded)}"
            for _, table, delivery in standing
        )
        raise ConfigError(f"Several loads match '{name}'. Name one by its id or its archived name:{''.join(lines)}")
    if matches:
        raise ConfigError(f"'{name}' has been undone already. To load it again, drop it again.")
    if name in config.integrations and config.integrations[name].source is not None:
        raise _pulled(name)
    hint = did_you_mean(name, (found.delivery.name for found in known[-_NAMES_SUGGESTED_FROM:]))
    raise ConfigError(f"No file named '{name}' has been loaded.{hint} `dropload history --file TEXT` finds loads.")


def undo(deployment: Deployment, found: Found, options: Options) -> list[TableChange]:
    delivery = found.delivery
    if delivery.pulled:
        raise _pulled(delivery.integration)
    writers = writers_of(deployment, found.journal, first=delivery.integration)

    def work_out(context: Context, lease: TableLease) -> list[Rework]:
        replay = TableReplay(
            context, lease, DeliveryLog(context.bucket, found.journal, found.table_name), writers, options
        )
        target = next(logged for logged in replay.logged if logged.id == delivery.id)
        return [] if target.undone else [replay.with_estimate(work_out_undo(replay, target))]

    return _carry_out(deployment, _work_on(found.journal, writers), options, work_out, delivery)


def reload(
    deployment: Deployment, name: str, options: Options, since: datetime | None = None, until: datetime | None = None
) -> list[TableChange]:
    """Reload the integration's table. Every table of a family is worked out before the first is changed."""
    integration = deployment.config.integration(name)
    if integration.source is not None:
        raise _pulled(name)
    journal = journal_name(integration)
    writers = writers_of(deployment, journal, first=name)

    def work_out(context: Context, lease: TableLease) -> list[Rework]:
        replays = (TableReplay(context, lease, log, writers, options) for log in delivery_logs(context.bucket, journal))
        reworks = (
            replay.with_estimate(
                work_out_period(replay, name, since, until) if since or until else work_out_reload(replay)
            )
            for replay in replays
        )
        return [rework for rework in reworks if rework.plan or rework.files_read]

    return _carry_out(deployment, _work_on(journal, writers), options, work_out, None)


def put_in_place(deployment: Deployment, journal: str, table_name: str, delivery_ids: Sequence[str]) -> None:
    """Give a table the rows that it would have if these late deliveries had come in their order."""
    writers, options = writers_of(deployment, journal, first=""), Options(reason="A late file was put in its place.")

    def work_out(context: Context, lease: TableLease) -> list[Rework]:
        log = DeliveryLog(context.bucket, journal, table_name)
        return [work_out_placing(TableReplay(context, lease, log, writers, options), delivery_ids)]

    _carry_out(deployment, _work_on(journal, writers), options, work_out, None)


def erase_traces(deployment: Deployment, name: str) -> None:
    """Remove quoted cells and outdated hashes from the state, and deleted values from the warehouse."""
    journal = journal_name(deployment.config.integration(name))
    names = {writer.name for writer in writers_of(deployment, journal, first=name)}
    for log in delivery_logs(deployment.bucket, journal):
        names.update(delivery.integration for delivery in log.newest_first())
        delete_outdated_hashes(deployment.bucket, log)
    erase_quoted_cells(deployment.bucket, names)
    if journal_of(deployment.bucket, journal).read().side_tables:
        raise Outage("Working tables that may hold erased values could not be dropped. Run the command again.")
    deployment.warehouse.purge_deleted()


def _pulled(name: str) -> ProblemError:
    return refusal(
        ReplayCode.NOT_REPLAYABLE,
        f"'{name}' is pulled from a source, so there is no file to read again.",
        f"Mend the source or the config. Under 'upsert' or 'replace_partitions', `dropload savepoints clear {name}` "
        "has the next run pull everything over what is there, as 'replace' does on every run. Under 'append', or for "
        "another column type, set 'table' to a new name: the next run fills it afresh.",
    )


def writers_of(deployment: Deployment, journal: str, *, first: str) -> list[Integration]:
    """Return the integrations that load the journal's tables, starting with the named one."""
    writers = (writer for writer in deployment.config.integrations.values() if journal_name(writer) == journal)
    return sorted(writers, key=lambda writer: writer.name != first)


def _work_on(journal: str, writers: list[Integration]) -> TableWork:
    return TableWork(name=journal, integrations=writers, risk=Risk.POISON_BATCHES)


def _is_named(delivery: Delivery, name: str) -> bool:
    names = (known for file in delivery.files for known in (file.name, file.archived))
    return name == delivery.id or any(known in (name, UPLOADED + name) for known in names)


def _carry_out(
    deployment: Deployment, work: TableWork, options: Options, work_out: WorkOut, undone: Delivery | None
) -> list[TableChange]:
    """Work out and commit a change under the table's lease.

    Raises ProblemError if nothing was changed, and Outage if that is not known yet.
    """
    context = Context.of(deployment, UNLIMITED, Report())
    try:
        with ReplayLease(context, work.name).acquire(wait=_WAIT_SECONDS) as lease:
            lease.update(Journal.begin_replay, lease.token)
            finish_earlier_work(context, lease, work)
            try:
                answer: list[Rework] | Exception = _commit(context, lease, work, options, work_out, undone)
            except (ProblemError, ConfigError, QueryError) as error:
                answer = error  # Raised under the lease, it would count as a crash.
            finally:
                drop_side_tables(context, lease)
    except (LeaseLost, BatchesChanged):
        raise Outage("Another run is loading this table. Try again when it has finished.") from None
    if isinstance(answer, Exception):
        raise answer
    return [
        TableChange(
            table=rework.table.name,
            files_read=rework.files_read,
            rows_removed=rework.rows_to_delete,
            rows_added=rework.rows_to_insert,
            notes=tuple(rework.notes),
            accepted=rework.accepted,
            estimated_bytes=rework.estimated_bytes,
        )
        for rework in answer
    ]


def _commit(
    context: Context, lease: TableLease, work: TableWork, options: Options, work_out: WorkOut, undone: Delivery | None
) -> list[Rework]:
    journal = lease.document.last_known()
    if journal.batches_to_commit:
        reasons = " ".join(error.message for result in context.report.files[-1:] for error in result.errors)
        raise Outage(f"An earlier load of this table has not ended, so nothing was changed. {reasons}".rstrip())
    options.precondition()
    reworks = work_out(context, lease)
    if options.dry_run:
        return reworks
    context.report.files.clear()
    context.forget_deliveries()
    batches = [_batch_of(context, lease, rework, work.integrations, options, undone) for rework in reworks]
    lease.update(Journal.open_batches, lease.token, journal.revision, batches, {}, None)
    finish_open_batches(context, lease, work)
    _raise_unless_done(context.report.files, len(batches))
    return reworks


def _batch_of(
    context: Context,
    lease: TableLease,
    rework: Rework,
    writers: Sequence[Integration],
    options: Options,
    undone: Delivery | None,
) -> Batch:
    with context.bucket.create(f"{lease.new_work_name()}.deliveries") as records:
        records.write(msgspec.json.encode(rework.records))
    now, name = context.clock(), undone.integration if undone else writers[0].name
    label = undone.name if undone else f"({counted(rework.files_read, 'file')} from the archive)"
    status = Status.UNDONE if undone else Status.RELOADED
    staged = StagedDrop(
        drop=Drop(integration=name, parts=(Part(label),), uploaded=now, dated=now),
        table=rework.table,
        parts=[StagedPart(rows=rework.rows_to_insert)],
        status=None if rework.plan else status,
    )
    replay = Replay(
        status=status,
        records=records.stored,
        side_tables=tuple(rework.side_tables),
        settings=rework.settings,
        delivery=undone.id if undone else None,
        key_print=key_print_of(writers) if rework.is_whole else None,
        settles_gap=rework.settles_gap,
        placed=rework.placed,
        decision=Decision(actor=options.actor, reason=options.reason, accepted=rework.accepted),
    )
    return Batch(
        id=work_id(),
        integration=name,
        strategy=Strategy.REPLACE,  # So that it is ordered against every other batch for its table.
        opened=now,
        plan=rework.plan,
        drops=[staged],
        holder=lease.token,
        replay=replay,
    )


def _raise_unless_done(results: Sequence[FileResult], batches: int) -> None:
    done = [result.table or "" for result in results if result.status in (Status.UNDONE, Status.RELOADED)]
    changed = f" These tables have been changed: {', '.join(done)}." if done else ""
    for result in results:
        if result.status is Status.FAILED:
            problem = result.errors[0]
            raise ProblemError(
                Problem(code=problem.code, cause=problem.cause + changed, for_operator=problem.for_operator)
            )
    if len(done) < batches:
        causes = [error.cause for result in results for error in result.errors]
        notes = [note for result in results for note in result.notes]
        reason = next(iter(causes or notes), "Another run has taken it over.")
        raise Outage(f"{reason} The change is in the journal, and the next run finishes it.{changed}")
