"""One commit on BigQuery, where a job id can be used only once.

Attempt n is the job `dropload_<commit>_<n>`. Attempt n + 1 begins only once n is known to have failed, and what a
finished job means depends on nothing else. So every process that walks the attempts stops at the same answer.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count
from typing import Any
from uuid import uuid4

from google.cloud import bigquery
from msgspec.structs import replace

from dropload.buckets.port import Bucket, ObjectVersion
from dropload.core.errors import QueryError
from dropload.core.plan import ABANDONED, Field, Landed, Plan, Refused, RowCounts, Table
from dropload.warehouses.bigquery import scripts, swap
from dropload.warehouses.bigquery.api import Api, BigQueryFault, BigQueryOutage, Job, fault_of
from dropload.warehouses.bigquery.loads import load_config, load_job
from dropload.warehouses.bigquery.protection import place_for_scratch
from dropload.warehouses.bigquery.tables import (
    SCRATCH_LIFE,
    Tables,
    columns_of,
    identity_of,
    partitions_expire,
    row_count_of,
    schema_of,
)
from dropload.warehouses.fit import CommitRefusal, check_side_table

_PAUSES = (1 / 7, 2 / 7, 4 / 7)  # before each further attempt in one call, as shares of the time for repeats

# A job's labels keep what was known when it began, for whichever process reads its outcome.
_IDENTITY = "dropload-table"
_ROWS_BEFORE = "dropload-rows-before"  # Absent where partitions expire, and from the jobs of release 0.2.0.
_REHEARSED = "dropload-rehearsed"  # The job leaves a scratch table, and perhaps a new table, to tidy.

_Rows = list[dict[str, Any]]


class _Stopped(Exception):
    """A job that prepares an attempt has failed."""

    def __init__(self, fault: BigQueryFault) -> None:
        self.fault = fault


class BigQueryCommit:
    def __init__(self, api: Api, tables: Tables, commit_id: str, plan: Plan, deadline: float | None) -> None:
        self._api = api
        self._tables = tables
        self._id = commit_id
        self._plan = plan
        self._deadline = deadline
        self._specs = (plan.target, *plan.others)
        self._location = tables.location(plan.target.table)

    def make(self, bucket: Bucket, files: Sequence[ObjectVersion]) -> Landed | Refused:
        job_ids, pauses = self._job_ids(), iter(_PAUSES)
        while True:
            job_id = next(job_ids)
            earlier = self._api.find_job(job_id, self._location)
            outcome = self._outcome(earlier or self._attempt(job_id, bucket, files))
            if not isinstance(outcome, BigQueryFault):
                return outcome
            if earlier is not None:
                continue
            share = next(pauses, None) if outcome.passing else None
            if share is None or not self._api.pause(share, self._deadline):
                raise BigQueryOutage(outcome)

    def abandon(self) -> Landed | Refused:
        job_ids = self._job_ids()
        while True:
            job_id = next(job_ids)
            outcome = self._outcome(self._api.find_job(job_id, self._location) or self._note(job_id, ABANDONED))
            if not isinstance(outcome, BigQueryFault):
                return outcome

    def _job_ids(self) -> Iterator[str]:
        return (f"dropload_{self._id}_{attempt}" for attempt in count())

    def _attempt(self, job_id: str, bucket: Bucket, files: Sequence[ObjectVersion]) -> Job:
        """Take the id, with the real job or with a note of why there can be none."""
        try:
            side = self._plan.swap_in
            return self._begin_swap(job_id, side) if side else self._begin(job_id, bucket, files)
        except CommitRefusal as refusal:
            why: Refused | BigQueryFault = refusal.answer
        except _Stopped as stopped:
            why = scripts.judge(self._plan, stopped.fault)
        except BigQueryOutage as outage:
            if not outage.fault.final:
                raise
            why = scripts.judge(self._plan, outage.fault)
        return self._note(job_id, why)

    def _begin(self, job_id: str, bucket: Bucket, files: Sequence[ObjectVersion]) -> Job:
        plan = self._plan
        for spec in plan.others:
            self._tables.location(spec.table)
        surveys = [self._tables.survey(spec) for spec in self._specs]
        # No transaction takes back a new table or column, so these wait until the rows have passed a rehearsal.
        rehearse = not all(survey.ready for survey in surveys)
        rows = self._fill_scratch(job_id, bucket, files) if plan.staged and (plan.steps or rehearse) else 0
        if plan.steps and rehearse:
            existing = {survey.spec.table: columns_of(survey.found) for survey in surveys if survey.found is not None}
            self._run(f"{job_id}_rehearsal", scripts.rehearsal(plan, self._scratch(job_id), rows, existing))
        ready = [self._tables.make_ready(survey) for survey in surveys]
        target = ready[0]
        labels = _labels_for(target)
        if rehearse:
            labels[_REHEARSED] = "yes"
        if plan.steps:
            self._tables.ensure_columns(scripts.receipts_table(plan), scripts.RECEIPT_FIELDS)
            # BigQuery refuses even a COUNT(*) of a table that requires a partition filter.
            count_rows = _ROWS_BEFORE in labels and not target.require_partition_filter
            sql = scripts.transaction(plan, self._scratch(job_id), rows, job_id, count_rows=count_rows)
        elif files:
            config = load_config(target.schema, labels)
            with load_job(self._api, bucket, files, plan.target.table, self._location, config) as load:
                return self._api.start(job_id, self._location, load)
        else:
            sql = "SELECT 1"
        script = self._api.query_job(sql, self._location, bigquery.QueryJobConfig(labels=labels))
        return self._api.start(job_id, self._location, script)

    def _begin_swap(self, job_id: str, side: Table) -> Job:
        plan, twin, found = self._plan, self._scratch(job_id), self._tables.find(side)
        check_side_table(plan.target, None if found is None else columns_of(found))
        old = self._tables.make_ready(self._tables.survey(plan.target, any_columns=True))
        if self._api.find_job(f"{job_id}_rows", self._location) is None:
            swap.make_twin(self._api, self._tables, plan.target, old, twin)
        self._run(f"{job_id}_rows", scripts.fill_twin(plan.target, side, twin))
        # Under a new id each time, for the checks must be fresh when the copy begins.
        self._run(f"{job_id}_checks_{uuid4().hex}", scripts.checks_before_swap(plan, side, twin))
        swap.match_clustering(self._tables, plan.target, old)
        swap.match_expiries(self._tables, old, twin)
        # Filling the twin can take minutes, so the rows that the copy replaces are counted afresh.
        labels = _labels_for(self._tables.find(plan.target.table) or old)
        copy = swap.copy_job(self._api, twin, old, self._location, labels)
        return self._api.start(job_id, self._location, copy)

    def _fill_scratch(self, job_id: str, bucket: Bucket, files: Sequence[ObjectVersion]) -> int:
        plan, scratch, load_id = self._plan, self._scratch(job_id), f"{job_id}_rows"
        job = self._api.find_job(load_id, self._location)
        if job is None:
            fields = [Field(field.name, field.type.staged) for field in plan.staged]
            # For a plain append this load is the rehearsal, so it has to meet the limit on partitions.
            partition_by = None if plan.steps else plan.target.partition_by
            key = self._tables.key_of(plan.target.side_of or plan.target.table)
            self._tables.create(scratch, fields, partition_by, life=SCRATCH_LIFE, key=key)
            if not files:
                return 0
            config = load_config(schema_of(fields), {})
            if key:
                config.destination_encryption_configuration = key
            with load_job(self._api, bucket, files, scratch, self._location, config) as load:
                job = self._api.start(load_id, self._location, load)
        return int(self._await(job).output_rows or 0)

    def _run(self, job_id: str, sql: str) -> None:
        self._await(self._api.start(job_id, self._location, self._api.query_job(sql, self._location)))

    def _await(self, job: Job) -> Job:
        job = self._api.finished(job, self._deadline)
        if fault := fault_of(job):
            raise _Stopped(fault)
        return job

    def _note(self, job_id: str, why: Refused | BigQueryFault) -> Job:
        return self._api.start(job_id, self._location, self._api.query_job(scripts.note(why), self._location))

    def _outcome(self, job: Job) -> Landed | Refused | BigQueryFault:
        if noted := scripts.read_note(getattr(job, "query", "")):
            self._remove_scratch(job)
            return noted
        job = self._api.finished(job, self._deadline)
        fault, plan = fault_of(job), self._plan
        if plan.steps or plan.swap_in or _REHEARSED in job.labels:
            self._remove_scratch(job)
        if plan.swap_in:
            return scripts.judge(plan, fault) if fault else self._swapped(job)
        receipt = self._receipt(job.job_id) if plan.steps and (fault or plan.counts) else []
        if fault and not receipt:
            return scripts.judge(plan, fault)
        if _REHEARSED in job.labels:
            for spec in self._specs:
                self._tables.mark_born(spec.table)
        counts = None
        if plan.counts and receipt:
            counts = {row["file_number"]: row["rows_left"] for row in receipt if row["file_number"] is not None}
        return Landed(job.labels[_IDENTITY], counts, self._row_counts(job, receipt))

    def _row_counts(self, job: Job, receipt: _Rows) -> RowCounts | None:
        """Return the target's rows around a job that has landed. Only facts that never change are read."""
        if _ROWS_BEFORE not in job.labels:
            return None
        before = int(job.labels[_ROWS_BEFORE])
        if self._plan.swap_in:
            return RowCounts(before, swap.copied_rows(job))
        if self._plan.steps:
            return self._counted_by_script(job, receipt)
        loaded = job.output_rows if job.job_type == "load" else 0
        return RowCounts(before, before + (loaded or 0))

    def _counted_by_script(self, job: Job, receipt: _Rows) -> RowCounts | None:
        """Read the counts from the receipt if it is at hand, or else from the script's result, which needs no job."""
        try:
            rows = receipt or self._api.rows(job)
        except BigQueryOutage:
            # A result lasts for a day, and only the account that began the job may read it.
            rows = self._receipt(job.job_id)
        if not rows or rows[0]["rows_before"] is None:
            return None
        return RowCounts(rows[0]["rows_before"], rows[0]["rows_after"])

    def _swapped(self, job: Job) -> Landed:
        """Return the answer to a swap that has landed. The copy may have given the table a new creation time."""
        self._tables.mark_born(self._plan.target.table)
        found = self._tables.find(self._plan.target.table)
        identity = job.labels[_IDENTITY]
        if found is not None and found.created <= job.ended:
            identity = identity_of(found)
        return Landed(identity, rows=self._row_counts(job, []))

    def _remove_scratch(self, job: Job) -> None:
        # The twin of a swap loses its expiry just before the copy, so its removal must not fail unnoticed.
        remove = self._tables.delete if self._plan.swap_in else self._tables.discard
        scratch = self._scratch(job.job_id)
        if job.job_type == "copy":  # The account that began it may have had another place for it.
            scratch = replace(scratch, project=job.sources[0].project, dataset=job.sources[0].dataset_id)
        remove(scratch)

    def _receipt(self, job_id: str) -> _Rows:
        """Return the rows of the job's receipt. There are none unless its transaction was committed."""
        if self._tables.find(scripts.receipts_table(self._plan)) is None:
            return []
        try:
            return self._api.rows(self._api.run(scripts.receipt_query(self._plan, job_id), self._location))
        except QueryError as error:
            raise BigQueryOutage(
                BigQueryFault("invalidQuery", f"The table _dropload_commits is unusable: {error}")
            ) from None

    def _scratch(self, job_id: str) -> Table:
        """Name the job's scratch table. Its prefix is reserved, so no wildcard over dated tables takes it in.

        If two accounts disagree on its dataset, the second finds it missing and moves on to the next attempt.
        """
        return replace(self._scratch_place, name=job_id.replace("dropload_", "_dropload_scratch_", 1))

    @cached_property
    def _scratch_place(self) -> Table:
        target = self._plan.target
        if self._plan.staged and not target.side_of:
            return place_for_scratch(self._api, self._tables, target.table, self._location)
        # A replay has already been refused if its table is protected and there is no work dataset.
        return self._tables.in_work_dataset(target.table, self._location) or target.table


def _labels_for(target: bigquery.Table) -> dict[str, str]:
    labels = {_IDENTITY: identity_of(target)}
    if not partitions_expire(target):
        labels[_ROWS_BEFORE] = str(row_count_of(target))
    return labels
