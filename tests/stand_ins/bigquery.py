"""BigQuery on loopback for the real client: local-bigquery behind a proxy that injects faults on demand.

with BigQueryServer(storage=gcs_server) as server:  # storage: only for loads from gs://
    warehouse = BigQueryWarehouse(server.client(), server.project, server.dataset, bucket)

Each server has an empty dataset of its own, in the EU. Other processes reach it with
BIGQUERY_EMULATOR_HOST set to `server.url`. The proxy also adds what local-bigquery lacks: job locations and owners,
`notFound` for a missing source, and the behaviours in bigquery_rules.py and bigquery_storage.py. The SQL of every
commit also goes through ZetaSQL's analyzer, whose refusal fails the job and is kept in `invalid_sql`.
"""

import json
import re
import threading
import time
from dataclasses import dataclass
from enum import Enum
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit
from uuid import uuid4

from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery

from tests.stand_ins.bigquery_process import local_bigquery
from tests.stand_ins.bigquery_rules import Rules
from tests.stand_ins.bigquery_storage import Storage
from tests.stand_ins.discovery import check_request
from tests.stand_ins.serving import Listener, Served
from tests.stand_ins.zetasql import ZetaSQLError

_PATH = re.compile(r"(?:/upload)?/bigquery/v2/projects/([^/]+)/(.*)")
_VERBS = {"GET": "get", "POST": "insert", "PATCH": "patch", "PUT": "upload", "DELETE": "delete"}
# local-bigquery is sound only one call at a time: its writes clash, and two jobs can get the same id.
_ALONE = threading.Lock()
_open_servers = set()
NO_JOB = re.compile("(?!)")  # For `analyzed`, where other tests have ZetaSQL analyze the same SQL.


class Fault(Enum):
    THROTTLED = 429, None  # with no error object
    UNAVAILABLE = 503, "backendError"
    RATE_LIMITED = 403, "rateLimitExceeded"
    FORBIDDEN = 403, "accessDenied"
    INVALID = 400, "invalid"
    NOT_FOUND = 404, "notFound"
    LOST_REPLY = "the call takes effect, and then the connection closes"
    SLOW_JOB = "the job is RUNNING until `finish_jobs`"


@dataclass(frozen=True)
class FailedJob:
    """A fault for jobs.insert: the job is accepted and ends with this error."""

    reason: str
    message: str = "The job failed."
    takes_effect: bool = False  # as a script does that is stopped just after its COMMIT


@dataclass(frozen=True)
class Call:
    operation: str  # jobs.insert, jobs.get, tables.get, tables.patch, datasets.get, queries.get, ...
    name: str  # the job's id, or the last part of the path
    job: dict | None  # what jobs.insert was sent


class BigQueryServer(Served):
    def __init__(self, storage=None):
        self.project = "dropload-test"  # shared: each further project slows local-bigquery
        self.dataset = f"test_{uuid4().hex[:12]}"
        self.calls = []
        self.fault = lambda call: None  # returns a Fault or a FailedJob to inject
        self.account = "function"  # who is calling
        self.job_readers = {"function"}  # the accounts that may read the jobs of others
        self.stopped = {}  # a table's name -> the reason for which statements on it fail
        self.analyzed = re.compile(r"dropload_(?!sql_)")  # the ids of the jobs whose SQL is analyzed
        self.invalid_sql = []
        self._owners = {}
        self.sees_masked_values = False  # Queries of tagged columns then report it. The values stay as they are.
        self._datasets = Storage(self._ask)
        self._rules = Rules(self._ask, self._datasets)
        self._storage = storage
        self._behind = local_bigquery()
        self._jobs = {}  # id -> the parts of the job's resource that the proxy overrides
        self._slow = set()
        self.listen(Listener(_Handler))

    def __enter__(self):
        with _ALONE:
            if not _open_servers:
                status, _, reply = self._forward("POST", "/empty", {}, None)
                assert status == 200, reply
        super().__enter__()
        self.create_dataset(self.dataset)
        self.calls.clear()
        _open_servers.add(self)
        return self

    def __exit__(self, *_):
        _open_servers.remove(self)
        super().__exit__()

    def create_dataset(self, name, location="EU", **settings):
        dataset = bigquery.Dataset(f"{self.project}.{name}")
        for setting, value in {"location": location, **settings}.items():
            setattr(dataset, setting, value)
        return self.client().create_dataset(dataset)

    def client(self):
        return bigquery.Client(self.project, AnonymousCredentials(), client_options={"api_endpoint": self.url})

    def fail_next(self, fault, operation=None, *, skip=0, name=""):
        """Inject one fault into a call, after `skip` others of that operation whose name matches the pattern."""
        faults = iter([None] * skip + [fault])
        self.fault = lambda call: (
            next(faults, None) if operation in (None, call.operation) and re.search(name, call.name) else None
        )

    def finish_jobs(self):
        self._slow.clear()

    def serve(self, method, target, headers, body):
        """The status, headers and body of the reply; None where it is lost."""
        check_request("bigquery.v2", method, target, body)
        call = _call(method, target, body)
        self.calls.append(call)
        fault = self.fault(call)
        if isinstance(fault, Fault) and isinstance(fault.value, tuple):
            return _error(*fault.value)
        if call.operation == "jobs.get" and call.name in self._jobs:
            asked = dict(parse_qsl(urlsplit(target).query)).get("location")
            if (asked or "EU") != self._jobs[call.name]["jobReference"]["location"]:
                return _error(404, "notFound")
            if self.account not in {self._owners[call.name], *self.job_readers}:
                return _error(403, "accessDenied")
        if "allusers=true" in target.lower() and self.account not in self.job_readers:
            return _error(403, "accessDenied")
        with _ALONE:
            if call.operation == "tables.insert":
                body = json.dumps(self._datasets.with_inherited_expiry(json.loads(body))).encode()
                headers = {"Content-Type": "application/json"}
            if call.job:
                reply = self._insert(call, fault, target, headers, body)
            else:
                reply = self._forward(method, target, headers, body)
            reply = self._once_done(reply)
            if call.operation == "tables.patch" and reply[0] == 200:
                self._rules.after_patch(json.loads(reply[2])["tableReference"])
            is_about_tables = call.operation == "tables.get" and reply[0] == 200
            if is_about_tables and "lastModifiedTime" in (table := json.loads(reply[2])):
                reply = *reply[:2], json.dumps(self._rules.as_bigquery_reports(table)).encode()
        if reply[0] == 412:
            return _error(412, "failedPrecondition")
        return None if fault is Fault.LOST_REPLY else self._overridden(*reply)

    def _insert(self, call, fault, target, headers, body):
        reference = {key: value for key, value in call.job["jobReference"].items() if value}
        reference["location"] = self._datasets.location_for(call.job)
        overrides = {"jobReference": reference, "configuration": call.job["configuration"]}
        if missing := self._fetch_sources(call.job):
            fault = FailedJob("notFound", f"Not found: URI {missing}")
        elif not isinstance(fault, FailedJob) and call.name not in self._jobs:
            refusal = (
                self._datasets.refusal(call.job) or self._analyze(call) or self._rules.refusal(call.job, self.stopped)
            )
            fault = FailedJob(*refusal) if refusal else fault
        if isinstance(fault, FailedJob):
            overrides["status"] = {"state": "DONE", "errorResult": {"reason": fault.reason, "message": fault.message}}
            if not fault.takes_effect:
                target = f"/bigquery/v2/projects/{reference['projectId']}/jobs"
                headers = {"Content-Type": "application/json"}
                body = json.dumps({"jobReference": reference, "configuration": {"query": {"query": "SELECT 1"}}})
        reply = self._once_done(self._forward("POST", target, headers, body))
        if reply[0] == 200:
            self._owners[call.name] = self.account
            self._follow_up(call, fault, json.loads(reply[2]), overrides)
            if (query := call.job["configuration"].get("query", {})).get("query") == "SELECT NULL":
                query["destinationTable"] = self._result_table(reference)
            elif "status" not in overrides:
                del overrides["configuration"]
            self._jobs[call.name] = overrides
            if fault is Fault.SLOW_JOB:
                self._slow.add(call.name)
        return reply

    def _result_table(self, job):
        """Place a query's result in the account's anonymous dataset, which local-bigquery would not let a load use."""
        dataset = {
            "projectId": self.project,
            "datasetId": f"_{self.dataset}_{self.account}_{job['location']}".replace("-", "_"),
        }
        self._ask("POST", f"{self.project}/datasets", {"datasetReference": dataset, "location": job["location"]})
        return dataset | {"tableId": "anon"}

    def _analyze(self, call):
        if (query := call.job["configuration"].get("query")) and self.analyzed.match(call.name):
            try:
                self._rules.analyze(query)
            except ZetaSQLError as error:
                self.invalid_sql.append(error)
                return "invalidQuery", f"ZetaSQL: {error}"
        return None

    def _follow_up(self, call, fault, job, overrides):
        if "errorResult" in job.get("status", {}) or (isinstance(fault, FailedJob) and not fault.takes_effect):
            return
        self._rules.after(call.job)
        sql = call.job["configuration"].get("query", {}).get("query", "")
        if sql.startswith("SELECT") and self._rules.has_row_policies(sql):
            applied = {"rowLevelSecurityStatistics": {"rowLevelSecurityApplied": True}}
            overrides["statistics"] = job["statistics"] | applied
        if self.sees_masked_values and sql.startswith("SELECT") and self._datasets.reads_tagged_columns(sql):
            masked = {"dataMaskingStatistics": {"dataMaskingApplied": True}}
            overrides["statistics"] = overrides.get("statistics", job["statistics"]) | masked

    def _ask(self, method, path, body=None):
        headers = {"Content-Type": "application/json"}
        status, _, reply = self._forward(method, f"/bigquery/v2/projects/{path}", headers, body and json.dumps(body))
        return json.loads(reply) if status == 200 else None

    def _once_done(self, reply):
        """local-bigquery answers after a second at most, which would leave a job's state to the machine's speed."""
        while reply[0] == 200 and b'"jobReference"' in reply[2]:
            job = json.loads(reply[2])
            if job.get("status", {}).get("state", "DONE") == "DONE":
                break
            time.sleep(0.05)
            target = "/bigquery/v2/projects/{projectId}/jobs/{jobId}".format(**job["jobReference"])
            reply = self._forward("GET", target, {}, None)
        return reply

    def _fetch_sources(self, job):
        """Put a load's objects where local-bigquery reads them. Returns a URI that is missing."""
        for uri in job["configuration"].get("load", {}).get("sourceUris", ()):
            bucket, _, name = uri.removeprefix("gs://").partition("/")
            content = self._storage.contents(bucket, name).get(name)
            if content is None:
                return uri
            path = self._behind.objects / bucket / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return None

    def _forward(self, method, target, headers, body):
        connection = HTTPConnection("127.0.0.1", self._behind.port, timeout=120)
        try:
            passed = {name: value for name, value in headers.items() if name.lower() != "accept-encoding"}
            connection.request(method, target, body, passed)
            reply = connection.getresponse()
            kept = {name: value for name, value in reply.getheaders() if name in ("content-type", "location", "range")}
            return reply.status, kept, reply.read()
        finally:
            connection.close()

    def _overridden(self, status, headers, body):
        if status == 200 and b'"jobReference"' in body and "configuration" in (job := json.loads(body)):
            name = job["jobReference"].get("jobId")
            job["jobReference"]["location"] = "EU"
            job |= self._jobs.get(name, {}) | ({"status": {"state": "RUNNING"}} if name in self._slow else {})
            body = json.dumps(job).encode()
        return status, headers, body


def _call(method, target, body):
    parts = _PATH.fullmatch(urlsplit(target).path)[2].split("/")
    collection = parts[-1] if len(parts) % 2 else parts[-2]
    operation = f"{collection}.{_VERBS[method]}"
    if operation != "jobs.insert":
        return Call(operation, parts[-1], None)
    job, _ = json.JSONDecoder().raw_decode(body[body.index(b"{") :].decode("latin-1"))  # an upload's data follows
    return Call(operation, job["jobReference"]["jobId"], job)


def _error(status, reason):
    if reason is None:
        return status, {"content-type": "text/plain"}, b"Too many requests."
    message = f"Injected fault: {reason}"
    error = {"code": status, "message": message, "errors": [{"reason": reason, "message": message}]}
    return status, {"content-type": "application/json"}, json.dumps({"error": error}).encode()


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def respond(self):
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if reply := self.server.stand_in.serve(self.command, self.path, self.headers, request):
            status, headers, body = reply
            self.send_response(status)
            for name, value in (headers | {"Content-Length": str(len(body))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond  # noqa: N815

    def log_message(self, *_):
        pass
