from datetime import date

import pytest

from dropload.state.journal_store import journal_name
from dropload.state.table_lease import TableLease
from tests.cloud.world import BUCKET, PREFIX

EVENT = {"ce-id": "1", "ce-source": "test", "ce-specversion": "1.0", "ce-type": "finalized"}


@pytest.fixture
def announce(function):
    client = function("on_upload")
    return lambda name, bucket=BUCKET, prefix=PREFIX: (
        client.post("/", json={"bucket": bucket, "name": prefix + name}, headers=EVENT).status_code
    )


def integration(name, **settings):
    return {"file_name": f"{name}*.csv", "scheme": "id:INTEGER", **settings}


def test_an_event_loads_its_own_integration_and_may_come_twice(cloud, announce):
    cloud.configure({"t": integration("t"), "u": integration("u")})
    for name in ("t.csv", "u.csv"):
        cloud.drop(name, "id\n1\n")
    assert announce("t.csv") == announce("t.csv") == 200
    assert (cloud.rows("t"), cloud.rows("u")) == ([(1,)], [])


@pytest.mark.parametrize(
    ("settings", "last"), [({}, None), ({"wait_for": "done"}, "done"), ({"control": {"file": "{stem}.ok"}}, "t_21.ok")]
)
def test_a_name_with_a_day_loads_on_its_event(cloud, announce, settings, last):
    cloud.one(file_name="{yyyy}/{MM}/t_{dd}.csv", **settings)
    cloud.drop("2026/08/t_21.csv", "id\n1\n")
    if last:
        cloud.drop(f"2026/08/{last}", "")
    assert announce(f"2026/08/{last or 't_21.csv'}") == 200
    assert cloud.rows() == [(1, date(2026, 8, 21))]


def test_a_bad_file_is_not_retried(cloud, announce):
    cloud.drop("t.csv", "id\nx\n")
    assert announce("t.csv") == 200
    assert len(cloud.mail()) == 1


@pytest.mark.parametrize(
    "event",
    [
        ("Uploaded/t.csv",),
        ("_dropload/t.csv",),
        ("other.csv",),
        ("t.csv.gstmp",),
        ("t.csv", "other"),
        ("t.csv", BUCKET, ""),
    ],
)
def test_other_objects_are_ignored_without_a_call(cloud, announce, event):
    cloud.one(file_name="**t.csv*")
    cloud.drop("t.csv", "id\n1\n")
    assert (announce(*event), cloud.gcs.calls) == (200, [])


def test_our_own_writes_do_not_even_read_the_config_again(cloud, announce):
    announce("Failed/t.csv")
    cloud.config_path.unlink()
    assert (announce("_dropload/journals/t.json"), announce("t.csv")) == (200, 500)


def test_an_event_that_finds_the_table_busy_comes_again(cloud, announce):
    cloud.one(insert_strategy="replace")
    cloud.drop("t.csv", "id\n1\n")
    deployment = cloud.deployment()
    with TableLease(deployment, journal_name(deployment.config.integrations["t"])).acquire():
        assert announce("t.csv") == 429
    assert (announce("t.csv"), cloud.rows()) == (200, [(1,)])


def test_a_set_loads_on_its_markers_event(cloud, announce):
    cloud.one(wait_for="_SUCCESS")
    cloud.drop("t.csv", "id\n1\n")
    assert (announce("t.csv"), cloud.gcs.calls) == (200, [])
    cloud.drop("_SUCCESS", "")
    assert (announce("_SUCCESS"), cloud.rows()) == (200, [(1,)])


@pytest.mark.parametrize("setting", [{"load_once": True}, {"enabled": False}, {"schedule": "P1D"}])
def test_an_integration_that_says_when_it_loads_is_left_to_the_schedule(cloud, announce, setting):
    cloud.one(**setting)
    cloud.drop("t.csv", "id\n1\n")
    assert (announce("t.csv"), cloud.files()) == (200, ["t.csv"])


def test_reference_files_load_first(cloud, announce):
    teams = integration("teams", scheme="id:INTEGER, team:STRING", insert_strategy="replace")
    cloud.configure({"calls": integration("calls", join=[{"with": "teams", "on": {"id": "id"}}]), "teams": teams})
    cloud.drop("teams.csv", "id,team\n1,red\n")
    cloud.drop("calls.csv", "id\n1\n")
    assert (announce("calls.csv"), cloud.rows("calls")) == (200, [(1, "red")])


def test_a_companion_wakes_the_integration_whose_file_waits_for_it(cloud, announce):
    cloud.one(control={"file": "{stem}.ctl"})
    cloud.drop("t.csv", "id\n1\n")
    assert (announce("t.csv"), cloud.rows()) == (200, [])
    cloud.drop("t.ctl", "")
    assert (announce("t.ctl"), cloud.rows()) == (200, [(1,)])
