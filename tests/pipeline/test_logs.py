import logging

import pytest

from tests.support.faults import Faults, Killed

pytestmark = pytest.mark.usefixtures("one_thread")


def test_verbose_shows_each_stage_on_standard_error_and_no_value(world):
    world.one()
    world.drop("t1.csv", "id\n1\n")
    world.drop("t2.csv", "id\nprivate\n")
    lines = [line.split()[2:4] for line in world.cli("run", "--verbose").stderr.splitlines()]
    begun = [stage for stage, what in lines if what == "begins"]
    assert list(dict.fromkeys(begun)) == [
        "list",
        "load",
        "stage",
        "read",
        "prepare",
        "commit",
        "archive",
        "record",
        "finalize",
        "notify",
    ]
    assert sorted(begun) == sorted(stage for stage, what in lines if what == "ends")
    assert world.cli("retry").stderr == ""
    assert "private" not in world.cli("retry", "-v").stderr


def test_a_killed_run_shows_where_it_was(world, caplog):
    def kill(_number, call, _arguments, _when):
        if call == "warehouse.commit":
            last_words.append(caplog.messages[-1])
            raise Killed

    last_words = []
    caplog.set_level(logging.INFO, "dropload")
    world.one()
    world.drop("t.csv", "id\n1\n")
    with pytest.raises(Killed):
        world.run(Faults(kill))
    assert last_words[0].startswith("commit begins table=t ")


def test_an_internal_error_logs_its_own_frames_and_not_its_text(world, caplog):
    world.one()
    world.drop("t.csv", "id\n1\n")
    (result,) = world.run(Faults.on("bucket.open", KeyError)).files
    assert "KeyError at dropload.pipeline.stage.files:" in result.errors[0].message
    assert "dropload.pipeline.stage.drops:" in caplog.text
    assert not any(text in caplog.text for text in ("the service is down", "tests.support", "contextlib"))
