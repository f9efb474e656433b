"""A Cloud Storage server on loopback for the real client, with faults on demand.

with GcsServer() as server:
    server.create_bucket("drops")
    server.upload("drops", "stats.csv", b"...")
    bucket = GcsBucket(server.client(), "drops", "")

Other processes reach it with STORAGE_EMULATOR_HOST set to `server.url`.
"""

import threading
import time
from enum import Enum
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl

from google.auth.credentials import AnonymousCredentials
from google.cloud import storage

from tests.stand_ins.discovery import check_request
from tests.stand_ins.gcs_api import JsonApi, error_reply, route
from tests.stand_ins.gcs_store import Refusal, StoredBucket
from tests.stand_ins.serving import Listener, Served


class Fault(Enum):
    FORBIDDEN = 403
    THROTTLED = 429
    UNAVAILABLE = 503
    # The call takes effect, and then:
    LOST_REPLY = "the connection closes"
    CUT_REPLY = "half of the body arrives"
    DAMAGED_REPLY = "one bit of the body changes"


class GcsServer(JsonApi, Served):
    def __init__(self, port=0):
        super().__init__()
        self.calls = []
        self.connections = 0
        self.latency = 0.0  # seconds added to each call
        self.fault = lambda call: None  # returns a Fault to inject
        self._lock = threading.RLock()
        self.listen(Listener(_Handler, port))

    def use_tls(self, context):
        """Serve HTTPS, which is all that gsutil speaks. Call it before the `with` block."""
        self._listener.socket = context.wrap_socket(self._listener.socket, server_side=True)
        self.scheme, self.url = "https", self.url.replace("http:", "https:")

    def client(self, **options):
        return storage.Client("test", AnonymousCredentials(), client_options={"api_endpoint": self.url}, **options)

    def create_bucket(self, name, *, versioned=True, **settings):
        self.buckets[name] = StoredBucket(name, versioned, **settings)
        return self.buckets[name]

    def upload(self, bucket, name, data, **properties):
        """What `gsutil cp` does. Not counted among the calls."""
        with self._lock:
            return self.buckets[bucket].write(name, data.encode() if isinstance(data, str) else data, properties)

    def remove(self, bucket, name):
        """What `gsutil rm` does."""
        with self._lock:
            self.buckets[bucket].delete(name)

    def contents(self, bucket, prefix=""):
        """The live objects: name -> bytes."""
        with self._lock:
            return {each.name: each.data for each in self.buckets[bucket].listing(prefix)}

    def fail_next(self, fault, operation=None, *, skip=0):
        """Inject one fault into the next call, or the next of that operation, after `skip` such calls."""
        faults = iter([None] * skip + [fault])
        self.fault = lambda call: next(faults, None) if operation in (None, call.operation) else None

    def serve(self, method, target, headers, body):
        path, _, query = target.partition("?")
        if "/storage/v1/" in path:  # Other paths are the XML API's, which has no discovery document.
            check_request("storage.v1", method, target, body)
        fault = None
        with self._lock:
            try:
                call = route(method, path, dict(parse_qsl(query)), headers, body)
                self.calls.append(call)
                fault = self.fault(call)
                if fault and isinstance(fault.value, int):
                    raise _refusal(fault, call)
                return self.answer(call), fault
            except Refusal as refusal:
                return error_reply(refusal), fault


def _refusal(fault, call):
    if fault is not Fault.FORBIDDEN:
        return Refusal(fault.value, "backendError" if fault is Fault.UNAVAILABLE else "rateLimitExceeded", "Try again.")
    permission = {
        "bucket": "buckets.get",
        "list": "objects.list",
        "find": "objects.get",
        "download": "objects.get",
        "delete": "objects.delete",
    }.get(call.operation, "objects.create")
    return Refusal(403, "forbidden", f"The caller does not have storage.{permission} access to the bucket.")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.server.stand_in.connections += 1

    def respond(self):
        length = int(self.headers.get("Content-Length", 0))
        request = self.rfile.read(length)
        if len(request) < length:
            raise ConnectionResetError
        time.sleep(self.server.stand_in.latency)
        reply, fault = self.server.stand_in.serve(self.command, self.path, self.headers, request)
        self.close_connection |= fault in (Fault.LOST_REPLY, Fault.CUT_REPLY)
        if fault is Fault.LOST_REPLY:
            return
        body = reply.body
        self.send_response(reply.status)
        for name, value in (reply.headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if fault is Fault.CUT_REPLY:
            body = body[: len(body) // 2]
        elif fault is Fault.DAMAGED_REPLY:
            body = body[:-1] + bytes([body[-1] ^ 1])
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_DELETE = respond  # noqa: N815

    def log_message(self, *_):
        pass
