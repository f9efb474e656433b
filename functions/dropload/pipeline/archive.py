"""The archive step: move files to `Uploaded/` or `Failed/`, with their reports. Every move is safe to repeat."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import count, islice

import msgspec
from msgspec.structs import replace

from dropload.alerts.notice import notice_to_owners
from dropload.buckets.port import FAILED, UPLOADED, Bucket, ObjectVersion, PreconditionFailed, VersionNotFound
from dropload.core.errors import Outage
from dropload.core.logs import logged_stage
from dropload.core.parallel import in_parallel
from dropload.core.problems import Problem
from dropload.core.results import MOST_ERRORS, FileResult, Report, Status
from dropload.core.text import inert
from dropload.pipeline.commit import Outcome
from dropload.pipeline.context import Context, Deployment
from dropload.state.attempts import after_outage
from dropload.state.batches import Batch, Findings, StagedDrop, StagedPart
from dropload.state.drops import Drop, Part, digest
from dropload.state.failures import Failure, forget_failure, record_failure
from dropload.state.journal import Journal
from dropload.state.journal_store import journal_of
from dropload.state.table_lease import TableLease

# A file system allows 255 bytes a name and Cloud Storage 1,024 in all; the rest is for dates and report suffixes.
_REPORT_ROWS = 10_000
_LONGEST_BASE = 200
_LONGEST_FOLDER = 450
_WATCHED_FOR = timedelta(days=1)
_UNMOVED = "It could not be moved to the archive yet. Each run tries again, and none reads it again."
_CONTROL = re.compile(r"[\x00-\x1f\x7f\\]")


def archive(context: Context, lease: TableLease, batch: Batch, outcome: Outcome) -> list[list[FileResult]]:
    """Archive the batch and return each drop's results. A file that cannot be moved holds up no other."""
    counts = outcome.landed.counts if outcome.landed else None
    marked = {staged.drop.id for staged in batch.unmoved}
    with logged_stage("archive", integration=batch.integration, batch=batch.id):
        to_move = [staged for staged in outcome.drops if staged.drop.id not in marked]
        tried = zip(to_move, try_to_archive(context.bucket, to_move, counts), strict=True)
        moved, stuck = {}, []
        for staged, files in tried:
            if isinstance(files, Outage):
                context.report.note_outage(files)
                stuck.append(staged)
                attempts = after_outage(None, str(files), context.clock())
            else:
                moved[staged.drop.id] = files
        if stuck:
            # Journalled first, so that whoever repeats this records the same, and the records are mended later.
            lease.update(Journal.mark_unmoved, batch.id, stuck, attempts)
        return [moved.get(staged.drop.id) or _left_in_place(context.bucket, staged, counts) for staged in outcome.drops]


def try_to_archive(
    bucket: Bucket, drops: Sequence[StagedDrop], counts: Mapping[int, int] | None
) -> list[list[FileResult] | Outage]:
    """Archive each drop, retrying once. Return its results, or the Outage."""

    def attempt(staged: StagedDrop) -> list[FileResult] | Outage:
        with suppress(Outage):
            return _archive_drop(bucket, staged, counts)
        try:
            return _archive_drop(bucket, staged, counts)
        except Outage as error:
            return error

    return in_parallel(attempt, drops)


def archive_shared_markers(bucket: Bucket, markers: Mapping[ObjectVersion, list[Drop]], report: Report) -> None:
    """Move each marker that several integrations wait for, once all their drops have gone."""
    failed = {result.file for result in report.files if result.status is Status.FAILED}
    for marker, drops in markers.items():
        if not any(bucket.holds(stored) for drop in drops for stored in drop.files):
            folder = FAILED if all(drop.name in failed for drop in drops) else UPLOADED
            move_to_free_name(bucket, marker, archive_names(folder, marker.name, drops[0].dated))


def read_findings(bucket: Bucket, part: StagedPart) -> Findings:
    found = bucket.get(part.findings.name) if part.findings else None
    return msgspec.json.decode(found[0], type=Findings) if found else Findings()


def _archive_drop(bucket: Bucket, staged: StagedDrop, counts: Mapping[int, int] | None) -> list[FileResult]:
    """Move one drop's files. `counts` holds the rows of each file that were left after shaping."""
    drop = staged.drop
    folder = FAILED if staged.status is Status.FAILED else UPLOADED
    for report in drop.retry.reports if drop.retry else ():
        bucket.delete(report)
    results = [
        _archive_part(bucket, staged, part, result, counts)
        for part, result in zip(drop.parts, staged.parts, strict=True)
    ]
    companions = [(part.name, _move(bucket, drop, part, StagedPart(), folder)) for part in drop.companions]
    archived = dict(companions)  # The last of a name is the one that was read.
    for result in staged.parts:
        result.companion_archived = archived.get(result.companion or "")
    if folder == FAILED and drop.files:
        failure = Failure(
            integration=drop.integration,
            uploaded=drop.uploaded,
            dated=drop.dated,
            parts=[(result.file, result.moved_to) for result in results if result.moved_to],
            companions=[(name, moved_to) for name, moved_to in companions if moved_to],
            reports=[result.report for result in results if result.report],
        )
        record_failure(bucket, drop, failure)
    elif drop.retry:
        forget_failure(bucket, drop.retry.record)
    return results


def _left_in_place(bucket: Bucket, staged: StagedDrop, counts: Mapping[int, int] | None) -> list[FileResult]:
    parts = zip(staged.drop.parts, staged.parts, strict=True)
    return [_archive_part(bucket, staged, part, result, counts, move=False) for part, result in parts]


def _archive_part(
    bucket: Bucket,
    staged: StagedDrop,
    part: Part,
    result: StagedPart,
    counts: Mapping[int, int] | None,
    *,
    move: bool = True,
) -> FileResult:
    assert staged.status
    drop, folder = staged.drop, FAILED if staged.status is Status.FAILED else UPLOADED
    findings = read_findings(bucket, result)
    problems = (staged.problem, *findings.problems) if staged.problem and result.ok else findings.problems
    moved_to = _move(bucket, drop, part, result, folder) if move else None
    notes = [*result.notes, *filter(None, [staged.note])]
    if part.stored and not move:
        notes.append(_UNMOVED)
    elif part.stored and not moved_to:
        notes.append("The file was overwritten or deleted before it could be archived.")
    outcome = FileResult(
        integration=drop.integration,
        file=part.name,
        status=staged.status,
        table=staged.table.name if staged.table else None,
        moved_to=moved_to,
        notes=tuple(notes),
    )
    if staged.status in (Status.LOADED, Status.RELOADED):
        rows = result.rows if counts is None else counts.get(result.number, 0)
        outcome = replace(outcome, rows=rows, rows_left_out=result.rows - rows)
    if staged.status not in (Status.LOADED, Status.FAILED) or not problems:
        return outcome
    beside = moved_to or next(archive_names(folder, part.name, drop.dated))
    rejects = None
    if result.rejects and staged.status is Status.LOADED:
        suffix = result.rejects.name[result.rejects.name.rindex(".rejected") :]
        rejects = move_to_free_name(bucket, result.rejects, names_beside(beside, suffix))
    names, whole = names_beside(beside, ".errors.csv"), result.report if staged.status is Status.LOADED else None
    report = (
        move_to_free_name(bucket, whole, names) if whole else put_under_free_name(bucket, error_report(problems), names)
    )
    return replace(
        outcome,
        errors=problems[:MOST_ERRORS],
        repeats=findings.repeats,
        bad_rows=result.bad_rows,
        report=report,
        rejects=rejects,
    )


def _move(bucket: Bucket, drop: Drop, part: Part, result: StagedPart, folder: str) -> str | None:
    if part.stored and part.stored.name.startswith(folder):
        return part.stored.name  # a retry that failed again
    for stored in filter(None, (part.stored, result.spare)):
        if moved_to := move_to_free_name(bucket, stored, archive_names(folder, part.name, drop.dated)):
            result.spare_archived = stored is result.spare
            return moved_to
    return None


def error_report(problems: Sequence[Problem]) -> bytes:
    return b"".join(report_pieces(lambda: problems))


def report_pieces(problems: Callable[[], Iterable[Problem]]) -> Iterator[bytes]:
    """Yield an error report, a few rows at a time."""
    # Excel reads UTF-8 only after a BOM, which trips other readers, so it is there only when it is needed.
    if not all(f"{problem.column}{problem.value}{problem.message}".isascii() for problem in problems()):
        yield codecs.BOM_UTF8
    yield b"line,column,value,code,message\r\n"
    cell = lru_cache(_REPORT_ROWS)(inert)
    rows = (
        (problem.line, cell(problem.column or ""), inert(problem.value or ""), problem.code, cell(problem.message))
        for problem in problems()
    )
    while some := list(islice(rows, _REPORT_ROWS)):
        text = io.StringIO()
        csv.writer(text).writerows(some)
        yield text.getvalue().encode()


def archive_names(root: str, name: str, dated: datetime) -> Iterator[str]:
    """Yield the names to try, in the order that every run tries them. None leads out of the archive."""
    *folders, base = (_CONTROL.sub("_", piece) for piece in name.split("/"))
    folder = "".join(f"{'_' if piece in ('', '.', '..') else piece}/" for piece in folders)
    if len(folder.encode()) > _LONGEST_FOLDER:
        folder = f"{digest(folder)}/"
    if len(base.encode()) > _LONGEST_BASE:
        base = f"{base[:30]}_{digest(base)}_{base[-10:]}"
    yield f"{root}{folder}{dated:%Y%m%d}_{base}"
    yield f"{root}{folder}{dated:%Y%m%d_%H%M%S}_{base}"
    for number in count(2):
        yield f"{root}{folder}{dated:%Y%m%d_%H%M%S}_{number}_{base}"


def names_beside(archived: str, suffix: str) -> Iterator[str]:
    yield archived + suffix
    for number in count(2):
        yield f"{archived}.{number}{suffix}"


def move_to_free_name(bucket: Bucket, stored: ObjectVersion, names: Iterable[str]) -> str | None:
    """Move the file and return its new name, or None if it is gone and under none of the names."""
    for name in names:
        try:
            return bucket.move(stored, name).name
        except PreconditionFailed:
            continue
        except VersionNotFound:
            break
    return None


def put_under_free_name(bucket: Bucket, content: bytes, names: Iterable[str]) -> str:
    for name in names:
        try:
            bucket.put(name, content, replacing=None)
        except PreconditionFailed:
            existing = bucket.get(name)
            if not existing or existing[0] != content:
                continue
        break
    return name


def report_grown_files(deployment: Deployment, journals: Mapping[str, Journal]) -> None:
    """Tell the owners of each file that its sender went on writing after it was archived."""
    bucket, now = deployment.bucket, deployment.clock()
    for name, journal in journals.items():
        done, notices = [], []
        watched = [(owner, file) for owner, progress in journal.progress.items() for file in progress.just_archived]
        for owner, archived in watched:
            stored, integration = bucket.find(archived.name), deployment.config.integrations.get(owner)
            if stored and stored.size > archived.size and integration:
                text = (
                    f"{archived.name} has grown from {archived.size:,} to {stored.size:,} bytes since it was loaded, "
                    "so it was read while its sender was still writing. Its later rows are missing, and its last "
                    f"loaded row may be cut short. Run `dropload undo {archived.delivery}`, then drop the whole "
                    "file again."
                )
                headline = "a file grew after it was loaded"
                notices += notice_to_owners(integration, f"grew-{archived.delivery}", headline, text, brief=text)
            elif now - archived.at < _WATCHED_FOR:
                continue
            done.append(archived)
        if done:
            journal.notices = journal_of(bucket, name).update(Journal.stop_watching, done, notices)
