"""Cloud Storage's access control, for the grants that Terraform made. Set `server.fault` to a `Policy`.

A listing is a right on the bucket, or on a managed folder that holds its prefix. A condition sees only the bucket's
name for it.
"""

import json
import re

from tests.stand_ins.gcs import Fault

MEMBER = "X-Member"

_ROLES = {
    "roles/storage.objectUser": {"list", "find", "download", "upload", "compose", "delete"},
    "roles/storage.objectViewer": {"list", "find", "download"},
    "roles/storage.legacyBucketReader": {"bucket", "list"},
    "roles/storage.bucketViewer": {"bucket"},
}


class Policy:
    def __init__(self, resources, member=None):
        """Every call is `member`'s or, with none, that of the member in its header."""
        self._member = member
        self._grants = [values for address, values in resources.items() if re.match(r"google_storage\w+_iam_", address)]

    def __call__(self, call):
        if call.operation in ("chunk", "cancel"):
            return None  # The address of a resumable upload is its own permission.
        member = self._member or call.headers[MEMBER]
        return None if any(_allows(grant, member, call) for grant in self._grants) else Fault.FORBIDDEN


def _allows(grant, member, call):
    if (grant["member"], grant["bucket"]) != (member, call.bucket):
        return False
    if call.operation not in _ROLES[grant["role"]]:
        return False
    name = _object_name(call)
    if folder := grant.get("managed_folder"):
        return (name or call.query.get("prefix", "")).startswith(folder)
    resource = f"projects/_/buckets/{call.bucket}" + (f"/objects/{name}" if name else "")
    return all(_holds(each["expression"], resource) for each in grant["condition"])


def _object_name(call):
    if call.operation == "upload":
        return json.JSONDecoder().raw_decode(call.body[call.body.index(b"{") :].decode())[0]["name"]
    return call.names[0] if call.names else None


def _holds(expression, resource):
    """The part of CEL that the module writes is Python but for its spelling."""
    spellings = {"&&": "and", "||": "or", "!resource": "not resource", "resource.name": "name", "sWith": "swith"}
    for cel, python in spellings.items():
        expression = expression.replace(cel, python)
    return eval(expression, {"name": resource})
