"""Check requests against Google's discovery documents, which google-api-python-client ships.

The stand-ins share this project's assumptions, and the documents do not. A stand-in calls `check_request`, and a
fixture fails the test during which an invalid request came, even if the product swallowed the reply.
"""

import json
import re
from contextlib import suppress
from functools import cache
from importlib.resources import files
from urllib.parse import parse_qsl

invalid_requests = []

_JSON_TYPES = {"string": str, "boolean": bool, "integer": int, "number": int | float, "array": list, "object": dict}
_PARAMETER_FORMS = {"boolean": "(?i)true|false", "integer": r"-?\d+", "int64": r"-?\d+", "uint64": r"\d+"}
# Google's own clients always send these, though the documents leave them out.
_SENT_BY_GOOGLE = {
    ("bigquery.jobs.get", "projection", "full"),
    ("bigquery.jobs.cancel", "projection", "full"),
    ("storage.objects.get", "alt", "media"),
}
# Google's Python client sends a FLOAT64 query parameter as a number, where the document asks for text.
_QUERY_PARAMETER = re.compile(r"\.parameterValue(\.arrayValues\[\d+\])?\.value$")


def check_request(api, method, target, body):
    """Record what is wrong with a request to an API such as "bigquery.v2"."""
    invalid_requests.extend(f"{method} {target}: {fault}" for fault in faults_of(api, method, target, body))


def faults_of(api, method, target, body):
    path, _, query = target.partition("?")
    parameters = parse_qsl(query, keep_blank_values=True)
    if "upload_id" in dict(parameters):
        return []  # The server chose this address, and the body is a piece of a file.
    document, routes = _routes(api)
    described = next((found for verb, pattern, found in routes if verb == method and pattern.fullmatch(path)), None)
    if not described:
        return ["the API has no such method and path"]
    parameters = [parameter for parameter in parameters if (described["id"], *parameter) not in _SENT_BY_GOOGLE]
    faults = list(_parameter_faults(document["parameters"] | described.get("parameters", {}), parameters))
    upload_type = dict(parameters).get("uploadType")
    if upload_type == "multipart":
        body = body[body.index(b"{") :]
    if upload_type == "media" or not body:
        return faults
    try:
        value, _ = json.JSONDecoder().raw_decode(body.decode(errors="replace"))
    except ValueError:
        return [*faults, "the body is not JSON"]
    schema = described.get("request", {"type": "object"})
    return [*faults, *_value_faults(document["schemas"], schema, value, "body")]


@cache
def _routes(api):
    text = (files("googleapiclient") / "discovery_cache" / "documents" / f"{api}.json").read_text(encoding="utf-8")
    document, routes = json.loads(text), []
    for method in _methods(document):
        paths = [f"/{document['servicePath']}{method.get('flatPath', method['path'])}"]
        if method.get("supportsMediaDownload"):
            paths.append(f"/download{paths[0]}")
        paths += [protocol["path"] for protocol in method.get("mediaUpload", {}).get("protocols", {}).values()]
        for path in paths:
            pattern = "[^/]+".join(map(re.escape, re.split(r"\{.*?\}", path)))
            routes.append((method["httpMethod"], re.compile(pattern), method))
    return document, routes


def _methods(resource):
    yield from resource.get("methods", {}).values()
    for child in resource.get("resources", {}).values():
        yield from _methods(child)


def _parameter_faults(known, parameters):
    for name, value in parameters:
        described = known.get(name)
        if not described or described["location"] != "query":
            yield f"there is no query parameter {name}"
            continue
        form = _PARAMETER_FORMS.get(described["type"]) or _PARAMETER_FORMS.get(described.get("format"))
        if form and not re.fullmatch(form, value):
            yield f"the query parameter {name} cannot be {value!r}"
        elif value not in described.get("enum", [value]):
            yield f"the query parameter {name} must be one of {described['enum']}"
    for name, described in known.items():
        if described.get("required") and described["location"] == "query" and name not in dict(parameters):
            yield f"the query parameter {name} is missing"


def _value_faults(schemas, schema, value, place):
    schema = schemas[schema["$ref"]] if "$ref" in schema else schema
    kind = schema["type"]
    if value is None or kind == "any":  # A null clears a field.
        return
    if isinstance(value, float) and _QUERY_PARAMETER.search(place):
        return
    if not _has_type(schema, value):
        yield f"{place} must be of the type {schema.get('format', kind)}, not {value!r}"
    elif value not in schema.get("enum", [value]):
        yield f"{place} must be one of {schema['enum']}, not {value!r}"
    elif kind == "array":
        for number, element in enumerate(value):
            yield from _value_faults(schemas, schema["items"], element, f"{place}[{number}]")
    elif kind == "object":
        for name, member in value.items():
            if described := schema.get("properties", {}).get(name, schema.get("additionalProperties")):
                yield from _value_faults(schemas, described, member, f"{place}.{name}")
            else:
                yield f"there is no field {place}.{name}"


def _has_type(schema, value):
    if isinstance(value, bool):
        return schema["type"] == "boolean"
    if schema.get("format") in ("int32", "uint32", "int64", "uint64"):
        # Google's JSON takes a whole number with or without quotes.
        with suppress(TypeError, ValueError):
            return str(int(value)) == str(value)
        return False
    return isinstance(value, _JSON_TYPES[schema["type"]])
