"""A request that Google's discovery documents do not allow fails the test that sent it."""

import json

import pytest

from tests.stand_ins.discovery import faults_of, invalid_requests
from tests.stand_ins.gcs import GcsServer

JOBS = "/bigquery/v2/projects/p/jobs"
JOB = "/v2/projects/p/locations/l/jobs/j"


def query_job(**settings):
    return {"configuration": {"query": {"query": "SELECT 1", **settings}}}


@pytest.mark.parametrize(
    ("api", "method", "target", "body", "fault"),
    [
        ("bigquery.v2", "POST", JOBS, query_job(useLegacySql=False, maximumBytesBilled="10"), None),
        ("bigquery.v2", "POST", JOBS, query_job(useLegacySQL=False), "no field body.configuration.query.useLegacySQL"),
        ("bigquery.v2", "POST", JOBS, query_job(useLegacySql="no"), "must be of the type boolean"),
        ("bigquery.v2", "POST", JOBS, query_job(maximumBytesBilled="1e9"), "must be of the type int64"),
        ("bigquery.v2", "POST", "/bigquery/v2/projects/p/queries", {"jobCreationMode": "NEVER"}, "must be one of"),
        ("bigquery.v2", "PUT", JOBS, None, "no such method"),
        ("storage.v1", "GET", "/storage/v1/b/b/o?maxResults=all", None, "maxResults cannot be"),
        ("storage.v1", "GET", "/storage/v1/b/b/o?projection=some", None, "must be one of"),
        ("storage.v1", "GET", "/storage/v1/b", None, "project is missing"),
        ("run.v2", "POST", f"{JOB}:run", {"overrides": {"taskCount": 2}}, None),
        ("run.v2", "POST", f"{JOB}:start", {}, "no such method"),
    ],
)
def test_each_kind_of_fault_is_found(api, method, target, body, fault):
    faults = faults_of(api, method, target, json.dumps(body).encode() if body else b"")
    assert [fault in found for found in faults] == ([True] if fault else [])


def test_a_request_that_the_stand_in_answers_is_still_caught():
    with GcsServer() as server:
        server.create_bucket("drops")
        server.upload("drops", "a.csv", "id\n")
        reply, _ = server.serve("DELETE", "/storage/v1/b/drops/o/a.csv?ifGenerationMatches=1", {}, b"")
    assert reply.status == 204
    assert invalid_requests.pop().endswith("there is no query parameter ifGenerationMatches")
