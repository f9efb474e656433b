"""The real gcloud and gsutil drop a file with the lines that the module prints, under the grants that it makes."""

from functools import cache

import pytest

from tests.cloud.terraform import Module
from tests.cloud.upload_tools import UploadTools
from tests.cloud.world import BUCKET, cloud_world
from tests.stand_ins.gcs import GcsServer
from tests.stand_ins.gcs_iam import Policy

pytestmark = pytest.mark.cloud

NORTH, STAFF = "user:n@example.com", "user:staff@example.com"
AT_THE_ROOT, IN_A_FOLDER = f"gs://{BUCKET}", f"gs://{BUCKET}/in"
INTEGRATIONS = {
    "north": {"file_name": "north/*.csv", "scheme": "id:INTEGER"},
    "staff": {"file_name": "*.csv", "scheme": "id:INTEGER"},
}
ROWS = [(number,) for number in range(5000)]  # over the lowered threshold of a composite upload


@pytest.fixture(scope="module")
def applied(tmp_path_factory):
    module = Module(tmp_path_factory.mktemp("terraform"))

    @cache
    def apply(bucket):
        senders = {"north": {"members": [NORTH]}}
        resources = module.apply(
            settings={"bucket": bucket}, integrations=INTEGRATIONS, senders=senders, uploaders=[STAFF]
        )
        return resources, {NORTH: module.outputs["senders"]["north"], STAFF: module.outputs["try_it"]}

    return apply


@pytest.fixture
def world(tmp_path, monkeypatch):
    with cloud_world(tmp_path, monkeypatch, bigquery=False) as world:
        yield world


@pytest.fixture
def upload(world, tmp_path_factory):
    """Run a line against the world's bucket, and return how it ended and the operations that it asked for."""
    server, home = GcsServer(), tmp_path_factory.mktemp("home")
    server.buckets = world.gcs.buckets
    tools = UploadTools(server, home)
    (home / "YOUR_FILE.csv").write_text("id\n" + "".join(f"{number}\n" for (number,) in ROWS))

    def run(line, resources, member):
        server.fault = Policy(resources, member)
        return tools.run(line), {call.operation for call in server.calls}

    with server:
        yield run


@pytest.mark.parametrize(
    ("bucket", "member", "tool", "in_parts"),
    [
        (IN_A_FOLDER, NORTH, "gcloud storage", False),
        (IN_A_FOLDER, NORTH, "gsutil", False),
        (IN_A_FOLDER, STAFF, "gcloud storage", False),
        (AT_THE_ROOT, NORTH, "gcloud storage", False),
        (AT_THE_ROOT, STAFF, "gcloud storage", True),
        (AT_THE_ROOT, STAFF, "gsutil", False),
    ],
)
def test_the_printed_line_drops_a_large_file_that_loads(world, applied, upload, bucket, member, tool, in_parts):
    resources, lines = applied(bucket)
    done, operations = upload(lines[member].replace("gcloud storage", tool), resources, member)
    assert done.returncode == 0, done.stderr
    assert ("compose" in operations) == in_parts
    world.configure(INTEGRATIONS, bucket=bucket)
    assert [result.status for result in world.run().files] == ["loaded"]
    assert world.rows("north" if member == NORTH else "staff") == ROWS


def test_a_sender_may_not_write_to_the_shared_folder_of_parts(world, applied, upload):
    resources, lines = applied(AT_THE_ROOT)
    in_parts = (
        "CLOUDSDK_STORAGE_PARALLEL_COMPOSITE_UPLOAD_ENABLED=True "
        "CLOUDSDK_STORAGE_PARALLEL_COMPOSITE_UPLOAD_COMPATIBILITY_CHECK=False"
    )
    done, _ = upload(f"{in_parts} {lines[NORTH]}", resources, NORTH)
    assert "storage.objects.create" in done.stderr
    assert not world.gcs.contents(BUCKET)
