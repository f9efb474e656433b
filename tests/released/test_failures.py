"""Counts of tries carry on, failed files can be retried, and unsent mail goes once."""

import pytest

BOTH_LOAD = [("t1.csv", "loaded", 1), ("t2.csv", "loaded", 1)]


@pytest.mark.parametrize(
    ("name", "call", "failed", "rows"),
    [
        ("drop-outages", "bucket.open", ["t1.csv"], [(2,)]),
        ("batch-outages", "warehouse.commit", ["t1.csv", "t2.csv"], []),
    ],
)
def test_a_third_outage_in_two_hours_fails_the_files(released, name, call, failed, rows):
    world = released(name)
    assert world.json("status")["t"]["waiting_on"] == "the service is down"
    world.run_in_outage(call)
    assert [file for file, status, *_ in world.history() if status == "failed"] == failed
    assert (world.rows(), len(world.mail())) == (rows, 1)
    assert "3 runs could not load this file" in world.mail_text()


def test_a_long_outage_is_not_mailed_again_and_its_batch_still_lands(released):
    world = released("batch-outages-told")
    world.run_in_outage("warehouse.")
    assert world.outcomes() == BOTH_LOAD
    assert (world.rows(), world.mail()) == ([(1,), (2,)], [])


@pytest.mark.parametrize("name", ["drop-crashes", "batch-crashes-alone"])
def test_a_file_that_killed_three_runs_fails(released, name):
    world = released(name)
    assert world.outcomes() == [("t1.csv", "failed", 0)]
    assert (world.rows(), len(world.mail())) == ([], 1)
    assert "3 runs could not load this file" in world.mail_text()


@pytest.mark.parametrize("name", ["batch-crashes", "batch-given-up-to-split"])
def test_a_batch_that_killed_two_runs_is_split(released, name):
    world = released(name)
    assert world.outcomes() == BOTH_LOAD
    assert (world.rows(), world.commits(), world.mail()) == ([(1,), (2,)], 2, [])


def test_a_batch_that_was_given_up_to_fail_is_not_split(released):
    world = released("batch-given-up-to-fail")
    assert world.outcomes() == [("t1.csv", "failed", 0), ("t2.csv", "failed", 0)]
    assert (world.rows(), world.subjects()) == ([], ["t: 2 files failed"])


def test_a_retried_file_keeps_its_name_its_date_and_its_place(released):
    world = released("failed")
    assert world.json("status")["t"]["status"] == "Failed"
    world.drop("Failed/20260823_t1.csv", "id,v\n1,1\n2,1\n")
    (late,) = world.json("retry")["files"]
    assert (late["file"], late["errors"][0]["code"]) == ("t1.csv", "out-of-order")
    assert "This file's time is 2026-08-23 09:50:00 (UTC)" in late["errors"][0]["message"]
    assert world.outcomes("retry", "--force") == [("t1.csv", "loaded", 2)]
    assert world.rows() == [(1, 1), (2, 1)]
    assert world.files("Uploaded/") == ["Uploaded/20260823_t1.csv", "Uploaded/20260823_t2.csv"]
    assert world.memory.find("Failed/20260823_t1.csv.errors.csv") is None


def test_a_killed_retry_is_finished_by_a_run(released):
    world = released("retry-claimed")
    assert world.outcomes() == [("t1.csv", "loaded", 2)]
    assert world.rows() == [(1, 1), (2, 1)]
    assert world.memory.find("Failed/20260823_t1.csv.errors.csv") is None
    assert world.files("_dropload/failures/") == []


def test_a_marked_drop_is_retried_whole(released):
    world = released("markers-failed")
    world.drop("Failed/b/20260823_t2.csv", "id\n4\n")
    assert world.outcomes("retry") == [("b/t1.csv", "loaded", 1), ("b/t2.csv", "loaded", 1)]
    assert world.rows() == [(1,), (2,), (3,), (4,)]
    assert world.files("Uploaded/b/") == [f"Uploaded/b/20260823_{name}" for name in ("_SUCCESS", "t1.csv", "t2.csv")]


def test_unsent_mail_goes_once(released):
    world = released("unsent-mail")
    assert world.json("status")["t"]["unsent_notices"] == 2
    world.run()
    world.run()
    assert world.subjects() == ["t: t1.csv failed, overdue", "weekly: job failed"]
    assert sorted(message["To"] for message in world.mail()) == ["jobs@example.com", "ops@example.com"]
    for words in ("Failed/20260823_t1.csv", "not a whole number", "Nothing has loaded since 2026-08-23T10:00", "unset"):
        assert words in world.mail_text()
    assert world.mail_text().count("Nothing has loaded since") == 1


def test_a_silence_counts_from_the_releases_first_look(released):
    world = released("at-rest", minutes_later=121)
    world.run()
    assert world.subjects() == ["quiet: overdue"]
