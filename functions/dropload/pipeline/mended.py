"""Noticing that a delivery is the mended copy of a failed drop, so that the failure needs no more attention."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from dropload.buckets.port import Bucket, ObjectVersion, VersionNotFound
from dropload.config.variants import layout_for
from dropload.core.errors import ConfigError, Outage
from dropload.core.names import path_of
from dropload.core.parallel import in_parallel
from dropload.core.results import FileResult
from dropload.pipeline.context import Context
from dropload.state.batches import StagedDrop
from dropload.state.failures import Failure, failure_ids, note_mended, read_failure
from dropload.state.table_lease import TableLease

_HALF = 0.5


def note_mended_failures(
    context: Context, lease: TableLease, delivered: Sequence[tuple[StagedDrop, list[FileResult]]]
) -> set[str]:
    """Mark the failures that these deliveries mend. Return their names under which nothing is in `Failed/` any more.

    It is safe to repeat. The files themselves are compared, so nothing about their rows has to be stored.
    """
    bucket, records = context.bucket, failure_ids(context.bucket)
    failures = dict(zip(records, in_parallel(partial(read_failure, bucket), records), strict=True))
    cleared = set()
    for staged, results in delivered:
        namesakes = {
            record: (failure, files)
            for record, failure in failures.items()
            if failure.parts
            and path_of(failure.name) == path_of(staged.drop.name)
            and (files := _still_there(bucket, failure.parts))
        }
        if not namesakes:
            cleared.add(staged.drop.name)
        for record, (failure, files) in namesakes.items():
            # A file that cannot be read leaves the failure open, and must not hold up the load.
            with suppress(Outage, ConfigError, VersionNotFound):
                if _mends(context, lease, staged, results, failure, files):
                    assert staged.table
                    assert results[0].delivery
                    note_mended(bucket, record, results[0].delivery, staged.table.name)
    return cleared


def _mends(
    context: Context,
    lease: TableLease,
    staged: StagedDrop,
    results: Sequence[FileResult],
    failure: Failure,
    failed_files: Sequence[tuple[str, ObjectVersion]],
) -> bool:
    """Say whether the delivery came later, with most of the failed drop's rows and at least as many."""
    integration = context.config.integrations.get(staged.drop.integration)
    if not integration or failure.dismissed or staged.drop.dated < failure.dated:
        return False
    from dropload.pipeline.stage.raw_rows import RawRows, count_bad_rows  # Arrow is slow to import.

    new_files = _still_there(context.bucket, [(result.file, result.moved_to or result.file) for result in results])
    failed_layout = layout_for(integration, failure.name, failure.day, failure.dated)
    failed = RawRows(failed_layout)
    new = RawRows(layout_for(integration, staged.drop.name, staged.drop.day, staged.drop.dated))
    is_readable = all(failed.add_file(context.bucket, *file, lease.keep_alive) for file in failed_files)
    if not is_readable or not failed.count:
        return False
    if not all(new.add_file(context.bucket, *file, lease.keep_alive) for file in new_files):
        return False
    share = new.share_held_of(failed)
    if new.count < failed.count or share < _HALF:
        return False
    if share > _HALF:
        return True
    # Half will do if the other half had to change, as in a file of two rows with one mistake.
    bad_rows = sum(count_bad_rows(context.bucket, *file, failed_layout, context.clock()) for file in failed_files)
    return bad_rows == _HALF * failed.count


def _still_there(bucket: Bucket, names: Sequence[tuple[str, str]]) -> list[tuple[str, ObjectVersion]]:
    return [(dropped, stored) for dropped, archived in names if (stored := bucket.find(archived))]
