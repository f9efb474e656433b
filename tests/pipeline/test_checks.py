"""`checks` hold for each drop, however the drops fall into commits."""

import json
from datetime import timedelta

import pytest

from dropload.core.errors import ConfigError
from tests.shaping.loads import checked_config
from tests.support.configs import KEY

MONEY = "id:INTEGER, amount:NUMERIC"
BALANCED = {"balanced": "SUM(amount) = 0"}
STRATEGIES = [
    {},
    {"insert_strategy": "replace_file"},
    {"insert_strategy": "upsert", "key": "id"},
    {"filter": "amount != 7"},
]


def money(*amounts, first=1):
    return "id,amount\n" + "".join(f"{number},{amount}\n" for number, amount in enumerate(amounts, first))


def outcomes(world):
    return {result.file: result.errors[0].code if result.errors else result.status for result in world.run().files}


def checked(world, content, name="t.csv"):
    (world.root / name).write_text(content)
    (result,) = json.loads(world.cli("check", str(world.root / name), "--json").stdout)["files"]
    return result


@pytest.mark.parametrize("settings", STRATEGIES)
def test_drops_that_balance_only_together_both_fail(world, settings):
    world.one(MONEY, checks=BALANCED, **settings)
    world.drop("t1.csv", money(7))
    world.drop("t2.csv", money(5, -5, first=2))
    world.drop("t3.csv", money(-7, first=4))
    assert outcomes(world) == {"t1.csv": "check-failed", "t2.csv": "loaded", "t3.csv": "check-failed"}
    assert [row[:2] for row in world.rows()] == [(2, 5), (3, -5)]


def test_the_message_names_the_check_and_its_figures(world):
    world.one(MONEY, checks={"some": "COUNT(*) > 0", "balanced": "SUM(amount) = 0 OR COUNT(DISTINCT id) > 5"})
    (error,) = world.load(money("1.5", 2)).errors
    assert error.cause == (
        "The rows do not pass the check 'balanced': SUM(amount) = 0 OR COUNT(DISTINCT id) > 5, "
        "where SUM(amount) is 3.5 and COUNT(DISTINCT id) is 2."
    )
    world.one(MONEY)
    assert world.cli("retry").exit_code == 0
    assert len(world.rows()) == 2


def test_the_parts_under_a_marker_are_one_drop(world):
    world.one(MONEY, checks=BALANCED, wait_for="_SUCCESS")
    world.drop("t1.csv", money(7))
    world.drop("t2.csv", money(-7, first=2))
    world.drop("_SUCCESS", "")
    assert set(outcomes(world).values()) == {"loaded"}
    assert "were not tried" in checked(world, money(7))["notes"][0]


def test_a_drop_that_is_superseded_in_its_commit_is_checked(world):
    world.one(MONEY, checks=BALANCED, insert_strategy="replace")
    for name, amounts in {"t1.csv": (1, -1), "t2.csv": (2,), "t3.csv": (3, -3), "t4.csv": (4,)}.items():
        world.drop(name, money(*amounts))
    found = outcomes(world)
    assert (found["t2.csv"], found["t3.csv"], found["t4.csv"]) == ("check-failed", "loaded", "check-failed")
    world.drop("t5.csv", money(5, -5))
    world.drop("t6.csv", money(6))
    world.drop("t7.csv", money(7, -7))
    assert outcomes(world) == {"t5.csv": "superseded", "t6.csv": "check-failed", "t7.csv": "loaded"}
    world.cli("undo", "t7.csv")
    assert world.rows() == [(1, 5), (2, -5)]


def test_a_drop_that_comes_too_late_is_checked(world):
    world.one(MONEY, checks=BALANCED, insert_strategy="replace")
    world.load(money(1, -1), "t3.csv")
    world.drop("t1.csv", money(2), at=world.now - timedelta(hours=2))
    world.drop("t2.csv", money(3, -3), at=world.now - timedelta(hours=1))
    assert outcomes(world) == {"t1.csv": "check-failed", "t2.csv": "superseded"}
    assert world.rows() == [(1, 1), (2, -1)]


@pytest.mark.on_disk
@pytest.mark.parametrize(
    ("check", "content", "passes"),
    [
        ("SUM(amount) = 0", money(1, -1), True),
        ("SUM(amount) = 0", money(1), False),
        ("SUM(amount) = 0", money(""), True),
        ("SUM(amount) = 0", money(), True),
        ("COUNT(*) > 0", money(), False),
        ("COUNTIF(refund) / COUNT(*) < 0.5", money(1, 2, -3), True),
        ("LOGICAL_AND(NOT refund)", money(1, -3), False),
        ("MAX(id) - MIN(id) + 1 = COUNT(DISTINCT id) AND AVG(amount) > 1.25", money(1, 2), True),
    ],
)
def test_check_gives_the_verdict_of_a_run(world, check, content, passes):
    world.one(MONEY, checks={"rule": check}, conditions={"refund": "amount < 0"})
    tried, loaded = checked(world, content), world.load(content)
    assert (tried["status"], loaded.status) == (("valid", "loaded") if passes else ("failed", "failed"))
    assert [error["message"] for error in tried["errors"]] == [error.message for error in loaded.errors]


def test_an_empty_drop_is_checked_among_others(world):
    world.one(MONEY, checks={"some": "COUNT(*) > 0"})
    world.drop("t1.csv", money(1))
    world.drop("t2.csv", money())
    assert outcomes(world) == {"t1.csv": "loaded", "t2.csv": "check-failed"}


@pytest.mark.on_disk
@pytest.mark.parametrize("check", ["SUM(amount) = 0", "SUM(CAST(note AS INT64)) = 0"])
def test_no_cell_of_an_anonymized_file_is_quoted(world, check):
    scheme = [{"name": "who", "type": "STRING", "anonymize": True}, {"name": "amount", "type": "INTEGER"}]
    scheme.append({"name": "note", "type": "STRING"})
    integration = {"file_name": "t*.csv", "scheme": scheme, "checks": {"rule": check}, "notify": "ops@example.com"}
    world.configure({"t": integration}, anonymize_key=KEY)
    content = "who,amount,note\nann,5550100,x5550100\n"
    tried, loaded = checked(world, content), world.load(content)
    assert (tried["status"], loaded.status) == ("failed", "failed")
    assert "5550100" not in f"{tried}{loaded}{world.mail_text()}"


def test_a_new_check_does_not_keep_old_files_from_coming_back(world):
    world.one(MONEY, insert_strategy="replace")
    world.load(money(1), "t1.csv")
    world.one(MONEY, insert_strategy="replace", checks=BALANCED)
    world.load(money(2, -2), "t2.csv")
    world.cli("undo", "t2.csv")
    assert world.rows() == [(1, 1)]


@pytest.mark.parametrize(
    ("check", "words"),
    [
        ("amount > 0", "needs an aggregate"),
        ("SUM(amount)", "must be true or false"),
        ("SUM(amount) = id", "inside an aggregate"),
        ("SUM(MAX(amount)) = 0", "another aggregate"),
        ("SUM(amout) = 0", "'amount'"),
        ("SUM(*) = 0", "not *"),
        ("SUM(amount) = 'x'", "cannot take"),
        ("SUM(amount) OVER () = 0", "window"),
        ("COUNT(*) = (SELECT 1)", "subquery"),
        ("SUM(twice) = 0", "no column"),
    ],
)
def test_a_check_that_is_no_boolean_aggregate_is_a_config_error(check, words):
    with pytest.raises(ConfigError, match=r"integrations\.t\.checks\.rule") as raised:
        checked_config({"t": {"scheme": MONEY, "derive": {"twice": "amount * 2"}, "checks": {"rule": check}}})
    assert words in str(raised.value)
