"""Cloud Run on loopback: the two calls of its Admin API that start a job, behind the front end's check of a POST.

Other processes reach it with CLOUD_RUN_EMULATOR_HOST set to `server.url`.
"""

import json
from http.server import BaseHTTPRequestHandler

from tests.stand_ins.discovery import check_request
from tests.stand_ins.serving import Listener, Served


class CloudRunServer(Served):
    def __init__(self):
        self.calls = []  # (method, path)
        self.jobs = {}  # A job's path -> its executions, oldest first.
        self.refusal = None  # A status for every call.
        self.listen(Listener(_Handler))

    def finish(self, job, status="EXECUTION_SUCCEEDED"):
        self.jobs[job][-1] |= {"completionTime": "2026-08-23T12:00:00Z", "completionStatus": status}

    def serve(self, method, path, headers):
        if method == "POST" and "Content-Length" not in headers:
            return 411, {}
        self.calls.append((method, path))
        job, _, verb = path.removeprefix("/v2/").partition(":")
        if self.refusal or job not in self.jobs or (method, verb) not in (("GET", ""), ("POST", "run")):
            return self.refusal or 404, {}
        executions = self.jobs[job]
        if method == "GET":
            return 200, {"name": job} | ({"latestCreatedExecution": executions[-1]} if executions else {})
        executions.append({"name": f"execution-{len(executions)}", "completionStatus": "EXECUTION_PENDING"})
        return 200, {"name": "operation"}


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.path.startswith("/doctor"):  # That is the function's own path, not the Admin API's.
            check_request("run.v2", self.command, self.path, request)
        status, body = self.server.stand_in.serve(self.command, self.path, self.headers)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_GET = do_POST = respond  # noqa: N815

    def log_message(self, *_):
        pass
