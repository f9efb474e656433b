"""`undo` and `reload`: finding what is meant, and committing it under the table's lease like any batch."""

from collections.abc import Callable, Sequence
from datetime import datetime

import msgspec
from msgspec import Struct

from dropload.buckets.port import UPLOADED
from dropload.config.model import Integration, Strategy
from dropload.core.clock import iso
from dropload.core.errors import ConfigError, Outage, QueryError, did_you_mean
from dropload.core.parallel import in_parallel
from dropload.core.problems import ProblemError
from dropload.core.results import FileResult, Report, Status
from dropload.core.text import counted
from dropload.guards.anonymize_key import key_print_of
from dropload.pipeline.context import UNLIMITED, Context, Deployment
from dropload.pipeline.imported import import_history
from dropload.pipeline.load import drop_side_tables, finish_earlier_work, finish_open_batches
from dropload.pipeline.record import settings_hash
from dropload.pipeline.table_work import Risk, TableWork
from dropload.replay.archive import refusal
from dropload.replay.codes import ReplayCode
from dropload.replay.table import Options, Rework, TableReplay
from dropload.state.batches import Batch, Replay, StagedDrop, StagedPart
from dropload.state.deliveries import Delivery
from dropload.state.delivery_log import DeliveryLog, delivery_logs
from dropload.state.drops import Drop, Part
from dropload.state.history import Record, record_id, work_id, write_record
from dropload.state.journal import BatchesChanged, Journal, journal_name, read_journals
from dropload.state.leases import LeaseLost
from dropload.state.table_lease import ReplayLease, TableLease

_WAIT_SECONDS = 120.0
_PULLED = (
    "'{name}' is pulled from a source, so there is no file to read again. Mend the source or the config. Under "
    "'upsert' or 'replace_partitions', `dropload savepoints clear {name}` has the next run pull everything over what "
    "is there, as 'replace' does on every run. Under 'append', or for another column type, set 'table' to a new name: "
    "the next run fills it afresh."
)


class TableChange(Struct, frozen=True, kw_only=True):
    """What an undo or a reload did to one table, or would do."""

    table: str
    files_read: int
    rows_removed: int
    rows_added: int
    notes: tuple[str, ...]


def find_delivery(deployment: Deployment, name: str) -> tuple[str, str, Delivery]:
    """The journal, the table and the delivery that an id, an archived name or a dropped name stands for."""
    config, bucket = deployment.config, deployment.bucket
    for journal, state in read_journals(bucket).items():
        import_history(deployment, _writers(deployment, journal), state)
    logs = delivery_logs(bucket)
    known = [
        (log, each)
        for log, all_of in zip(logs, in_parallel(lambda log: list(log.newest_first())[::-1], logs), strict=True)
        for each in all_of
    ]
    plain = name.removeprefix(bucket.locate(UPLOADED).rstrip("/") + "/")
    found = [(log, each) for log, each in known if _is_named(each, plain)]
    # A file that was taken from the archive leaves its name free for another.
    standing = [(log, each) for log, each in found if not each.undone]
    if len(standing) == 1:
        return standing[0][0].journal, standing[0][0].table_name, standing[0][1]
    if standing:
        lines = (
            f"\n  {each.id}  {each.label}  loaded into {log.table_name} at {iso(each.loaded)}" for log, each in standing
        )
        raise ConfigError(f"Several loads match '{name}'. Name one by its id or its archived name:{''.join(lines)}")
    if found:
        raise ConfigError(f"'{name}' has been undone already. To load it again, drop it again.")
    if name in config.integrations and config.integrations[name].source is not None:
        raise refusal(ReplayCode.NOT_REPLAYABLE, _PULLED.format(name=name))
    hint = did_you_mean(name, (each.name for _, each in known[-1000:]))
    raise ConfigError(f"No file named '{name}' has been loaded.{hint} `dropload history --file TEXT` finds loads.")


def undo(deployment: Deployment, journal: str, table: str, delivery: Delivery, options: Options) -> list[TableChange]:
    writers = sorted(_writers(deployment, journal), key=lambda each: each.name != delivery.integration)
    if not writers:
        raise refusal(
            ReplayCode.NOT_REPLAYABLE,
            f"No integration loads {table} any more. Put '{delivery.integration}' back as it was, with 'enabled' "
            "false if you like.",
        )

    def work_out(context: Context, lease: TableLease) -> list[Rework]:
        log = DeliveryLog(context.bucket, journal, table)
        target = next(each for each in log.newest_first() if each.id == delivery.id)
        return [] if target.undone else [TableReplay(context, lease, log, writers, options).undo(target)]

    return _carry_out(deployment, writers, options, work_out, delivery)


def reload(
    deployment: Deployment, name: str, options: Options, since: datetime | None = None, until: datetime | None = None
) -> list[TableChange]:
    """Every table of a family is worked out before the first is changed."""
    integration = deployment.config.integration(name)
    if integration.source is not None:
        raise refusal(ReplayCode.NOT_REPLAYABLE, _PULLED.format(name=name))
    journal = journal_name(integration)
    writers = sorted(_writers(deployment, journal), key=lambda each: each.name != name)

    def work_out(context: Context, lease: TableLease) -> list[Rework]:
        logs = delivery_logs(context.bucket, journal)
        reworks = (TableReplay(context, lease, log, writers, options).reload(name, since, until) for log in logs)
        return [each for each in reworks if each.plan or each.files_read]

    return _carry_out(deployment, writers, options, work_out, None)


def _writers(deployment: Deployment, journal: str) -> list[Integration]:
    return [each for each in deployment.config.integrations.values() if journal_name(each) == journal]


def _is_named(delivery: Delivery, name: str) -> bool:
    names = (each for file in delivery.files for each in (file.name, file.archived))
    return name == delivery.id or any(each in (name, UPLOADED + name) for each in names)


def _carry_out(
    deployment: Deployment,
    writers: list[Integration],
    options: Options,
    work_out: Callable[[Context, TableLease], list[Rework]],
    undone: Delivery | None,
) -> list[TableChange]:
    """Raises ProblemError if nothing was changed, and Outage if it is not known yet."""
    context = Context.of(deployment, UNLIMITED, Report())
    work = TableWork(name=journal_name(writers[0]), integrations=writers, risk=Risk.POISON_BATCHES)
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
            table=each.table.name,
            files_read=each.files_read,
            rows_removed=each.rows_going,
            rows_added=each.rows_coming,
            notes=tuple(each.notes),
        )
        for each in answer
    ]


def _commit(
    context: Context,
    lease: TableLease,
    work: TableWork,
    options: Options,
    work_out: Callable[[Context, TableLease], list[Rework]],
    undone: Delivery | None,
) -> list[Rework]:
    journal = lease.document.last_known()
    if any(not batch.record for batch in journal.batches):
        reasons = " ".join(error.message for each in context.report.files[-1:] for error in each.errors)
        raise Outage(f"An earlier load of this table has not ended, so nothing was changed. {reasons}".rstrip())
    reworks = work_out(context, lease)
    if options.dry_run:
        return reworks
    context.report.files.clear()
    context.forget_deliveries()
    batches = [_batch_of(context, lease, each, work.integrations, undone) for each in reworks if each.plan]
    lease.update(Journal.open_batches, lease.token, journal.revision, batches, {}, None)
    for each in reworks:
        if undone and not each.plan:
            _note_undone(context, each, undone)
    finish_open_batches(context, lease, work)
    _raise_unless_landed(context.report.files, len(batches))
    return reworks


def _batch_of(
    context: Context, lease: TableLease, rework: Rework, writers: Sequence[Integration], undone: Delivery | None
) -> Batch:
    with context.bucket.create(f"{lease.new_work_name()}.deliveries") as records:
        records.write(msgspec.json.encode(rework.records))
    now, name = context.clock(), undone.integration if undone else rework.owner.name
    label = undone.name if undone else f"({counted(rework.files_read, 'file')} from the archive)"
    drop = Drop(integration=name, parts=(Part(label),), uploaded=now, dated=now)
    replay = Replay(
        status=Status.UNDONE if undone else Status.RELOADED,
        records=records.stored,
        side_tables=tuple(rework.side_tables),
        settings={settings_hash(each): dict(each.row_settings) for each in writers},
        delivery=undone.id if undone else None,
        key_print=key_print_of(writers) if rework.is_whole and not undone else None,
    )
    return Batch(
        id=work_id(),
        integration=name,
        strategy=Strategy.REPLACE,  # so that it is ordered against every other batch for its table
        opened=now,
        plan=rework.plan,
        drops=[StagedDrop(drop=drop, table=rework.table, parts=[StagedPart(rows=rework.rows_coming)])],
        holder=lease.token,
        replay=replay,
    )


def _note_undone(context: Context, rework: Rework, undone: Delivery) -> None:
    """For a delivery that has no row in the table."""
    rework.log.add(rework.table, rework.records, {})
    result = FileResult(
        integration=undone.integration,
        file=undone.name,
        status=Status.UNDONE,
        table=rework.table.name,
        delivery=undone.id,
    )
    now = context.clock()
    write_record(context.bucket, Record(id=record_id(now, work_id()), name=undone.integration, at=now, files=(result,)))


def _raise_unless_landed(results: Sequence[FileResult], batches: int) -> None:
    landed = [each.table or "" for each in results if each.status in (Status.UNDONE, Status.RELOADED)]
    done = f" These tables have been changed: {', '.join(landed)}." if landed else ""
    for result in results:
        if result.status is Status.FAILED:
            problem = result.errors[0]
            raise ProblemError(msgspec.structs.replace(problem, message=problem.message + done))
    if len(landed) < batches:
        reasons = (text for each in results for text in (*each.notes, *(error.message for error in each.errors)))
        reason = next(reasons, "Another run has taken it over.").partition(" The file is not at fault")[0]
        raise Outage(f"{reason} The change is in the journal, and the next run finishes it.{done}")
