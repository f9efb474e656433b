"""What uploaders and senders can do with the real client, under the grants that the module makes."""

import pytest
from google.api_core.exceptions import Forbidden

from dropload.config.matching import matches
from tests.cloud.terraform import Module
from tests.stand_ins.gcs import GcsServer
from tests.stand_ins.gcs_iam import MEMBER, Policy

pytestmark = pytest.mark.cloud

NORTH, SOUTH, STAFF = "user:n@example.com", "user:s@example.com", "user:staff@example.com"
OURS = ["in/Uploaded/north/a.csv", "in/Failed/north/a.csv", "in/_dropload/journals/a.json"]


@pytest.fixture(scope="module")
def resources(tmp_path_factory):
    return Module(tmp_path_factory.mktemp("terraform")).apply(
        settings={"bucket": "gs://drops/in"},
        integrations={name: {"file_name": f"{name}/**.csv", "scheme": "id:INTEGER"} for name in ("north", "northern")},
        senders={"north": {"members": [NORTH]}, "south": {"members": [SOUTH], "folder": "northern"}},
        uploaders=[STAFF],
    )


@pytest.fixture
def bucket_of(resources):
    with GcsServer() as server:
        server.create_bucket("drops")
        for name in ["in/a.csv", "in/north/a.csv", "in/northern/a.csv", *OURS]:
            server.upload("drops", name, "id\n")
        server.fault = Policy(resources)
        yield lambda member: server.client(extra_headers={MEMBER: member}).bucket("drops")


def assert_out_of_reach(blob):
    for act in (blob.download_as_bytes, blob.reload, blob.delete, lambda: blob.upload_from_string("id\n")):
        with pytest.raises(Forbidden):
            act()


@pytest.mark.parametrize(("member", "folder"), [(NORTH, "in/north/"), (SOUTH, "in/northern/"), (STAFF, "in/north/")])
def test_each_can_make_the_calls_of_cp_and_rsync(bucket_of, member, folder):
    bucket = bucket_of(member)
    for name in ("a.csv", "eu/b.csv"):
        bucket.blob(folder + name).upload_from_string("id\n1\n")
    assert [each.name for each in bucket.list_blobs(prefix=folder)] == [f"{folder}a.csv", f"{folder}eu/b.csv"]


@pytest.mark.parametrize("name", ["in/a.csv", "in/northern/a.csv", "in/NORTH/a.csv", "north/a.csv", *OURS])
def test_a_sender_reaches_nothing_outside_its_folder(bucket_of, name):
    assert_out_of_reach(bucket_of(NORTH).blob(name))


@pytest.mark.parametrize("prefix", ["", "in/", "in/north", "in/northern/", "in/Failed/"])
def test_a_sender_lists_nothing_outside_its_folder(bucket_of, prefix):
    with pytest.raises(Forbidden):
        list(bucket_of(NORTH).list_blobs(prefix=prefix))


@pytest.mark.parametrize("name", OURS)
def test_an_uploader_reaches_neither_the_archive_nor_the_state(bucket_of, name):
    assert_out_of_reach(bucket_of(STAFF).blob(name))


@pytest.mark.parametrize("name", ["a.csv", "north/a.csv", "../north/a.csv", "/north/a.csv", "\\north/a.csv.gz"])
def test_no_name_in_one_senders_folder_feeds_anothers_integration(bucket_of, name):
    bucket_of(SOUTH).blob(f"in/northern/{name}").upload_from_string("id\n")
    assert matches("northern/**.csv", f"northern/{name}")
    assert not matches("north/**.csv", f"northern/{name}")
