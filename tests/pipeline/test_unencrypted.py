"""A file that comes in plain text where a PGP key is set."""

import pytest


@pytest.mark.parametrize(("content", "status"), [("id\n1\n", "loaded"), ("id\nx\n", "failed")])
def test_owners_and_sender_hear_once(world, content, status):
    world.one(pgp_key="env:ORDERS_KEY", sender=["bank@example.com"])
    assert world.load(content).status == status
    world.run()
    told = [message["To"] for message in world.mail() if "unencrypted" in message["Subject"]]
    assert sorted(told) == ["bank@example.com", "ops@example.com"]


def test_nobody_hears_without_a_key(world):
    world.one(sender=["bank@example.com"])
    assert world.load("id\n1\n").status == "loaded"
    assert not world.mail()
