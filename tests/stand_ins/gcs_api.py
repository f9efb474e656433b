"""The part of Cloud Storage's JSON API that google-cloud-storage, gcloud, gsutil and the BigQuery stand-in use."""

import base64
import gzip
import hashlib
import json
import re
import secrets
from dataclasses import dataclass, field
from email import message_from_bytes
from email.message import Message
from itertools import islice
from urllib.parse import unquote

import google_crc32c

from tests.stand_ins.gcs_store import Refusal

_BUCKET = r"/storage/v1/b/([^/]+)"
_ROUTES = (
    ("GET", _BUCKET, "bucket"),
    ("GET", _BUCKET + "/o", "list"),
    ("GET", "/download" + _BUCKET + "/o/(.+)", "download"),
    ("GET", _BUCKET + "/o/(.+)", "find"),
    ("DELETE", _BUCKET + "/o/(.+)", "delete"),
    ("POST", _BUCKET + "/o/([^/]+)/rewriteTo/b/[^/]+/o/([^/]+)", "rewrite"),
    ("POST", _BUCKET + "/o/([^/]+)/compose", "compose"),
    ("POST", "/upload" + _BUCKET + "/o", "upload"),
    ("POST", "/resumable/upload" + _BUCKET + "/o", "upload"),
    ("PUT", "/upload" + _BUCKET + "/o", "chunk"),
    ("DELETE", "/upload" + _BUCKET + "/o", "cancel"),
    ("GET", "/([^/]+)/(.+)", "download"),
)
_EDITABLE = ("contentType", "contentEncoding", "contentDisposition", "contentLanguage", "cacheControl", "metadata")
_CHUNK_MULTIPLE = 256 * 1024


@dataclass
class Call:
    operation: str  # a name in _ROUTES
    bucket: str
    names: tuple  # the objects in the path
    query: dict
    headers: Message = field(repr=False)
    body: bytes = field(repr=False)


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)


@dataclass
class _Session:
    described: dict
    if_generation: str | None
    data: bytearray = field(default_factory=bytearray)
    finished: Reply | None = None


def route(method, path, query, headers, body):
    for verb, pattern, operation in _ROUTES:
        if verb == method and (found := re.fullmatch(pattern, path)):
            bucket, *names = map(unquote, found.groups())
            media = operation == "find" and query.get("alt") == "media"
            return Call("download" if media else operation, bucket, tuple(names), query, headers, body)
    raise Refusal(501, "notImplemented", f"The stand-in has no {method} {path}")


def error_reply(refusal):
    detail = {"domain": "global", "reason": refusal.reason, "message": str(refusal)}
    return _json({"error": {"code": refusal.status, "message": str(refusal), "errors": [detail]}}, refusal.status)


class JsonApi:
    def __init__(self):
        self.buckets = {}
        self.scheme = "http"
        self.page_size = 1000
        self.rewrite_bytes = 1 << 30  # copied by one call
        self.listed = []  # the name of every object that a listing returned
        self._sessions = {}

    def answer(self, call):
        if call.bucket not in self.buckets:
            raise Refusal(404, "notFound", "The specified bucket does not exist.")
        return getattr(self, f"_{call.operation}")(self.buckets[call.bucket], call)

    def _bucket(self, bucket, call):
        settings = {"versioning": {"enabled": bucket.versioned}, "lifecycle": {"rule": bucket.lifecycle}}
        return _json({"name": bucket.name, "location": bucket.location, "storageClass": "STANDARD", **settings})

    def _list(self, bucket, call):
        filters = [call.query.get(key, "") for key in ("prefix", "delimiter", "startOffset", "endOffset")]
        entries = bucket.listing(*filters, versions=call.query.get("versions", "").lower() == "true")
        if token := call.query.get("pageToken"):
            last = json.loads(base64.urlsafe_b64decode(token))
            entries = (each for each in entries if _position(each) > last)
        size = min(self.page_size, int(call.query.get("maxResults", 1000)))
        page = list(islice(entries, size))
        objects = [each for each in page if not isinstance(each, str)]
        self.listed += [each.name for each in objects]
        answer = {
            "items": [_select(_resource(bucket, each), call.query.get("fields")) for each in objects],
            "prefixes": [each for each in page if isinstance(each, str)],
        }
        if len(page) == size:  # the next page may turn out empty, as the service's can
            answer["nextPageToken"] = base64.urlsafe_b64encode(json.dumps(_position(page[-1])).encode()).decode()
        return _json({key: value for key, value in answer.items() if value and key in call.query.get("fields", key)})

    def _find(self, bucket, call):
        return _json(_resource(bucket, bucket.pick(call.names[0], call.query.get("generation"))))

    def _download(self, bucket, call):
        found = bucket.pick(call.names[0], call.query.get("generation"))
        encoding = found.properties.get("contentEncoding", "identity")
        headers = {
            "Content-Type": found.properties.get("contentType", "application/octet-stream"),
            "X-Goog-Generation": found.generation,
            "X-Goog-Hash": f"crc32c={_crc32c(found.data)}",
            "X-Goog-Stored-Content-Encoding": encoding,
            "X-Goog-Stored-Content-Length": len(found.data),
        }
        if encoding == "gzip":
            wanted_zipped = "gzip" in call.headers.get("Accept-Encoding", "")
            if not wanted_zipped and "no-transform" not in found.properties.get("cacheControl", ""):
                return Reply(200, gzip.decompress(found.data), headers)
            headers["Content-Encoding"] = "gzip"
        if wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", call.headers.get("Range", "")):
            start = int(wanted[1])
            if start >= len(found.data):
                raise Refusal(416, "requestedRangeNotSatisfiable", "The requested range cannot be satisfied.")
            part = found.data[start : int(wanted[2]) + 1 if wanted[2] else None]
            return Reply(
                206, part, headers | {"Content-Range": f"bytes {start}-{start + len(part) - 1}/{len(found.data)}"}
            )
        return Reply(200, found.data, headers)

    def _delete(self, bucket, call):
        bucket.delete(call.names[0], call.query.get("generation"), call.query.get("ifGenerationMatch"))
        return Reply(204)

    def _rewrite(self, bucket, call):
        source = bucket.pick(call.names[0], call.query.get("sourceGeneration"))
        bucket.require(call.names[1], call.query.get("ifGenerationMatch"))
        done = min(len(source.data), int(call.query.get("rewriteToken", 0)) + self.rewrite_bytes)
        answer = {
            "totalBytesRewritten": str(done),
            "objectSize": str(len(source.data)),
            "done": done == len(source.data),
        }
        if not answer["done"]:
            return _json(answer | {"rewriteToken": str(done)})
        # Properties in the request take the place of all the source's.
        properties = _editable(json.loads(call.body or "{}")) or source.properties
        return _json(answer | {"resource": _resource(bucket, bucket.write(call.names[1], source.data, properties))})

    def _compose(self, bucket, call):
        request = json.loads(call.body)
        parts = [bucket.pick(each["name"], each.get("generation")) for each in request["sourceObjects"]]
        properties = _editable(request.get("destination", {})) | {"componentCount": len(parts)}
        data = b"".join(part.data for part in parts)
        return _json(
            _resource(bucket, bucket.write(call.names[0], data, properties, call.query.get("ifGenerationMatch")))
        )

    def _upload(self, bucket, call):
        if_generation = call.query.get("ifGenerationMatch")
        if call.query["uploadType"] == "multipart":
            boundary = b"--" + call.headers.get_boundary().strip("'").encode()
            _, described, media, _ = call.body.split(boundary)
            newline = b"\r\n" if media.startswith(b"\r") else b"\n"  # gcloud and gsutil send the second
            media_headers, data = media.removesuffix(newline).split(newline * 2, 1)
            content_type = {"contentType": message_from_bytes(media_headers.strip())["Content-Type"]}
            return _store(bucket, content_type | json.loads(described.split(newline * 2, 1)[1]), data, if_generation)
        described = json.loads(call.body)
        bucket.require(described["name"], if_generation)
        session = secrets.token_hex(8)
        self._sessions[session] = _Session(described, if_generation)
        address = f"{self.scheme}://{call.headers['Host']}/upload/storage/v1/b/{bucket.name}/o?upload_id={session}"
        return Reply(headers={"Location": address})

    def _chunk(self, bucket, call):
        session = self._sessions.get(call.query["upload_id"])
        if not session:
            raise Refusal(404, "notFound", "No such upload.")
        if session.finished:
            return session.finished
        start, total = re.fullmatch(r"bytes (?:(\d+)-\d+|\*)/(\d+|\*)", call.headers["Content-Range"]).groups()
        if start is not None:
            if int(start) > len(session.data) or (total == "*" and len(call.body) % _CHUNK_MULTIPLE):
                raise Refusal(400, "invalid", "The chunk leaves a gap, or is not a multiple of 256 KiB.")
            session.data += call.body[len(session.data) - int(start) :]
        if total != str(len(session.data)):
            return Reply(308, headers={"Range": f"bytes=0-{len(session.data) - 1}"} if session.data else {})
        session.finished = _store(bucket, session.described, bytes(session.data), session.if_generation)
        session.data.clear()
        return session.finished

    def _cancel(self, bucket, call):
        self._sessions.pop(call.query["upload_id"], None)
        return Reply(499)


def _store(bucket, described, data, if_generation):
    if described.get("crc32c", _crc32c(data)) != _crc32c(data):
        raise Refusal(400, "invalid", "The provided CRC32C does not match the calculated one.")
    return _json(_resource(bucket, bucket.write(described["name"], data, _editable(described), if_generation)))


def _resource(bucket, found):
    resource = {
        "bucket": bucket.name,
        "name": found.name,
        "generation": str(found.generation),
        "metageneration": "1",
        "etag": str(found.generation),
        "size": str(len(found.data)),
        "crc32c": _crc32c(found.data),
        "timeCreated": _time(found.created),
        "updated": _time(found.created),
        **found.properties,
    }
    if "componentCount" not in resource:
        resource["md5Hash"] = base64.b64encode(hashlib.md5(found.data).digest()).decode()
    if found.deleted:
        resource["timeDeleted"] = _time(found.deleted)
    return resource


def _select(resource, fields):
    wanted = re.search(r"items\((.*?)\)", fields or "")
    return {key: value for key, value in resource.items() if not wanted or key in wanted[1].split(",")}


def _position(entry):
    return [entry, 0] if isinstance(entry, str) else [entry.name, entry.generation]


def _editable(described):
    return {key: described[key] for key in _EDITABLE if described.get(key)}


def _crc32c(data):
    return base64.b64encode(google_crc32c.value(data).to_bytes(4)).decode()


def _time(moment):
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _json(value, status=200):
    return Reply(status, json.dumps(value).encode(), {"Content-Type": "application/json"})
