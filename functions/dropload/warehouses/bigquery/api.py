"""Calls to BigQuery: each has a time limit, and each fault is told by its reason, not its HTTP status."""

import random
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime
from decimal import Decimal
from itertools import count
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

import requests
from google.api_core.exceptions import GoogleAPICallError, GoogleAPIError
from google.api_core.retry import Retry
from google.auth.exceptions import GoogleAuthError, TransportError
from google.cloud import bigquery
from google.resumable_media import DataCorruption, InvalidResponse

from dropload.core.errors import Outage, QueryError
from dropload.warehouses.port import StillRunning

T = TypeVar("T")
Job = Any  # a load, a copy or a query job
Start = Callable[[str], Job]  # sends a job under the id it is given

JOB_READER = "roles/bigquery.resourceViewer"
REQUEST_SECONDS = 30.0
_LONGEST_POLL_SECONDS = 2.0
_REPEATS = 5

_PASSING = {"backendError", "internalError", "rateLimitExceeded", "badGateway"}
_PASSING_FOR_JOBS = _PASSING | {"jobBackendError", "jobInternalError", "jobRateLimitExceeded", "conflict"}
_FINAL = {"invalid", "invalidQuery", "resourcesExceeded", "timeout", "responseTooLarge", "notImplemented"}
# A script gives one reason for whatever stopped a statement, so the true one is read from the message. Only from its
# beginning, for further on it may quote a cell.
_PREFIXES = "(?:(?:Query error|Invalid value|Error|Resources exceeded during query execution): )*"
_TRUE_REASONS = {
    "Access Denied: |VPC Service Controls: |Permission denied ": "accessDenied",
    "Not found: ": "notFound",
    "(?:Custom )?quota exceeded: ": "quotaExceeded",
    "(?:Job )?exceeded rate limits: ": "rateLimitExceeded",
    "Billing has not been enabled": "billingNotEnabled",
    "Transaction is aborted due to concurrent|Could not serialize access|Too many DML statements": "conflict",
    r"UPDATE or DELETE statement over table \S+ would affect rows in the streaming buffer": "tableUnavailable",
    r"Cannot query over table \S+ without a filter": "partitionFilterRequired",
}
_REMEDIES = {
    "accessDenied": " The service account needs roles/bigquery.jobUser on the project, roles/bigquery.dataEditor on "
    "the dataset and read access to the bucket; `dropload doctor` names what is missing.",
    "billingNotEnabled": " Turn on billing for the project.",
    "quotaExceeded": " The load is tried again on a later run.",
    "partitionFilterRequired": " Turn off the table's require_partition_filter.",
}
_REASON_OF_STATUS = {404: "notFound", 408: "backendError", 409: "duplicate", 429: "rateLimitExceeded"}
_CLIENT_ERRORS = (GoogleAPIError, GoogleAuthError, requests.RequestException, InvalidResponse, DataCorruption)


class BigQueryFault(NamedTuple):
    reason: str
    message: str

    @property
    def passing(self) -> bool:
        """Worth another job straight away."""
        return self.reason in _PASSING_FOR_JOBS

    @property
    def final(self) -> bool:
        """The same input would fail again."""
        return self.reason in _FINAL


class BigQueryOutage(Outage):
    def __init__(self, fault: BigQueryFault) -> None:
        super().__init__(f"BigQuery: {fault.message.rstrip('.')} ({fault.reason}).{_REMEDIES.get(fault.reason, '')}")
        self.fault = fault


def fault_of(job: Job) -> BigQueryFault | None:
    """Return the fault of a job that is done. Its `errors` alone do not mean that it failed."""
    result = job.error_result
    return _fault(result.get("reason", "unknown"), result.get("message", "")) if result else None


def _fault(reason: str, message: str) -> BigQueryFault:
    if reason in _FINAL:
        meant = (true for words, true in _TRUE_REASONS.items() if re.match(f"{_PREFIXES}(?:{words})", message, re.I))
        reason = next(meant, reason)
    return BigQueryFault(reason, message)


class Api:
    """BigQuery's client, with retries.

    Jobs run in `project`, which pays for them. The pauses between repeats add up to `retry_seconds` at most.
    """

    def __init__(self, client: bigquery.Client, project: str, retry_seconds: float) -> None:
        self.client = client
        self.project = project
        self._retry_seconds = retry_seconds
        self.bytes_processed = 0  # By the query jobs whose end has been awaited.

    def call(self, method: Callable[..., T], *arguments: Any, **options: Any) -> T:
        return self.retrying(lambda: method(*arguments, **options, retry=None, timeout=REQUEST_SECONDS))

    def call_unless(self, reason: str, method: Callable[..., T], *arguments: Any, **options: Any) -> T | None:
        """Make the call, and return None if it fails for this reason."""
        try:
            return self.call(method, *arguments, **options)
        except BigQueryOutage as outage:
            if outage.fault.reason != reason:
                raise
            return None

    def retrying(self, call: Callable[[], T], also: str | None = None) -> T:
        """Repeat the call by count and not by the clock, so that a slow one is repeated as often as a quick one."""
        failures = count(1)

        def again(error: Exception) -> bool:
            passing = isinstance(error, _CLIENT_ERRORS) and _read(error).reason in {*_PASSING, also}
            return passing and next(failures) <= _REPEATS

        with _outages():
            return Retry(again, initial=self._retry_seconds / 2**_REPEATS, timeout=None)(call)()

    def find_job(self, job_id: str, location: str) -> Job | None:
        with self._reading_job(job_id):
            return self.call_unless("notFound", self.client.get_job, job_id, self.project, location)

    def pause(self, share: float, deadline: float | None) -> bool:
        """Sleep for up to this share of `retry_seconds`, at random so that rivals part. False if there is no time."""
        seconds = self._retry_seconds * share * random.uniform(0.5, 1)
        if deadline is not None and time.monotonic() + seconds > deadline:
            return False
        time.sleep(seconds)
        return True

    def start(self, job_id: str, location: str | None, start: Start) -> Job:
        """Return the job that holds the id: this one, or whichever got there first."""
        try:
            return self.retrying(lambda: start(job_id))
        except BigQueryOutage as outage:
            if outage.fault.reason != "duplicate":
                raise
            return self._known_job(job_id, location)

    def finished(self, job: Job, deadline: float | None) -> Job:
        pause = 0.05
        while job.state != "DONE":
            left = pause if deadline is None else deadline - time.monotonic()
            if left <= 0:
                raise StillRunning(f"BigQuery is still working on the job {job.job_id}.")
            time.sleep(min(pause, left))
            pause = min(pause * 2, _LONGEST_POLL_SECONDS)
            job = self._known_job(job.job_id, job.location)
        self.bytes_processed += getattr(job, "total_bytes_processed", None) or 0
        return job

    def query_job(self, sql: str, location: str | None, config: bigquery.QueryJobConfig | None = None) -> Start:
        none: Any = None
        return lambda job_id: self.client.query(
            sql, config, job_id, None, location, self.project, retry=none, timeout=REQUEST_SECONDS, job_retry=None
        )

    def run(self, sql: str, location: str | None, config: bigquery.QueryJobConfig | None = None) -> Job:
        """Run SQL once, even if the reply is lost. Raises QueryError."""
        try:
            job = self.start(f"dropload_sql_{uuid4().hex}", location, self.query_job(sql, location, config))
            if not job.dry_run:
                job = self.finished(job, None)
            if fault := fault_of(job):
                raise BigQueryOutage(fault)
        except BigQueryOutage as outage:
            if outage.fault.final or outage.fault.reason in ("notFound", "duplicate"):
                raise QueryError(outage.fault.message) from None
            raise
        return job

    def rows(self, job: Job) -> list[dict[str, Any]]:
        return self.retrying(
            lambda: [dict(row.items()) for row in job.result(retry=None, job_retry=None, timeout=REQUEST_SECONDS)]
        )

    def _known_job(self, job_id: str, location: str | None) -> Job:
        """Fetch a job that exists, although one that was just made can be "not found" for a moment."""
        none: Any = None
        with self._reading_job(job_id):
            return self.retrying(
                lambda: self.client.get_job(job_id, self.project, location, retry=none, timeout=REQUEST_SECONDS),
                also="notFound",
            )

    @contextmanager
    def _reading_job(self, job_id: str) -> Iterator[None]:
        """Turn any failure to read a job into a plain Outage, since it says nothing about the job's own SQL."""
        try:
            yield
        except BigQueryOutage as outage:
            if outage.fault.reason != "accessDenied":
                raise Outage(str(outage)) from outage
            raise Outage(
                f"BigQuery: {outage.fault.message.rstrip('.')} (accessDenied). If another account began the job "
                f"{job_id}, only it can finish this load until this one has {JOB_READER} on {self.project}."
            ) from outage


def bound(parameters: Mapping[str, object] | None) -> list[Any]:
    return [
        bigquery.ArrayQueryParameter(name, _parameter_type(value[0] if value else ""), value)
        if isinstance(value, list | tuple)
        else bigquery.ScalarQueryParameter(name, _parameter_type(value), value)  # type: ignore[arg-type]
        for name, value in (parameters or {}).items()
    ]


def _parameter_type(value: object) -> str:
    types = {bool: "BOOL", int: "INT64", float: "FLOAT64", Decimal: "NUMERIC", datetime: "TIMESTAMP", date: "DATE"}
    return next((name for kind, name in types.items() if isinstance(value, kind)), "STRING")


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except (*_CLIENT_ERRORS, TimeoutError) as error:
        raise BigQueryOutage(_read(error)) from error


def _read(error: Exception) -> BigQueryFault:
    if not isinstance(error, GoogleAPICallError):
        lost = isinstance(error, requests.RequestException | TransportError | InvalidResponse | TimeoutError)
        return BigQueryFault("backendError" if lost else type(error).__name__, str(error))
    status = int(error.code or 0)
    if status == 412:  # a stale etag, which comes under several reasons
        return BigQueryFault("conditionNotMet", error.message)
    details = next((entry for entry in error.errors if isinstance(entry, dict) and "reason" in entry), None)
    if details:
        return _fault(details["reason"], details.get("message", error.message))
    return BigQueryFault(
        _REASON_OF_STATUS.get(status, "backendError" if status >= 500 else f"HTTP {status}"), error.message
    )
