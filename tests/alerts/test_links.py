"""Links to the console, in what owners and senders hear."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest

from dropload.core.errors import ConfigError
from tests.alerts.test_chat import feed, hook  # noqa: F401
from tests.alerts.test_senders import PARTNER, all_words

CONSOLE = "https://loads.example.com"
OWNER = "data@example.com"


def links_in(text):
    return set(re.findall(r'https://[^\s"<>]+', text))


def mail_to(world, address):
    (message,) = (message for message in world.mail() if address in message["To"])
    return message


@pytest.mark.parametrize("name", ["t.csv", 't "a" <b>&file=c#d+é 100% @all.csv'])
def test_owners_and_chat_get_the_files_page_and_the_sender_does_not(world, hook, name):  # noqa: F811
    world.configure(feed("t", notify=OWNER, sender=PARTNER, alerts=["env:HOOK"]), console_url=f"{CONSOLE}/")
    world.drop(name, "id\nx\n")
    (result,) = world.run().files
    (link,) = links_in(hook.posts[0]["message"])
    assert link.startswith(f"{CONSOLE}/integrations/t/file?")
    assert parse_qs(urlsplit(link).query) == {"file": [result.moved_to]}
    for kind in ("plain", "html"):
        assert links_in(mail_to(world, OWNER).get_body((kind,)).get_content()) == {link, f"{CONSOLE}/integrations/t"}
    assert not links_in(all_words(mail_to(world, PARTNER)))


def test_an_alert_of_several_files_links_to_their_integration(world, hook, monkeypatch):  # noqa: F811
    monkeypatch.setenv("DROPLOAD_CONSOLE_URL", CONSOLE)
    world.configure(feed("t", alerts=["env:HOOK"]))
    world.drop("t1.csv", "id\nx\n")
    world.drop("t2.csv", "id\ny\n")
    world.run()
    assert links_in(hook.posts[0]["message"]) == {f"{CONSOLE}/integrations/t"}


def test_the_setting_comes_before_the_variable(world, monkeypatch):
    monkeypatch.setenv("DROPLOAD_CONSOLE_URL", "https://other.example.com")
    world.configure(feed("t", notify=OWNER), console_url=CONSOLE)
    world.drop("t.csv", "id\nx\n")
    world.run()
    assert {urlsplit(link).hostname for link in links_in(all_words(mail_to(world, OWNER)))} == {"loads.example.com"}


def test_without_an_address_no_console_is_mentioned(world):
    world.configure(feed("t", notify=OWNER))
    world.drop("t.csv", "id\nx\n")
    world.run()
    assert "console" not in all_words(mail_to(world, OWNER))


@pytest.mark.parametrize(
    "address", ["loads.example.com", "javascript:go()", f"{CONSOLE}/?key=k", "https://a:b@c.example"]
)
def test_an_address_that_is_no_plain_web_address_is_refused(world, address):
    with pytest.raises(ConfigError, match="console_url: Write an address"):  # noqa: PT012
        world.configure(feed("t"), console_url=address)
        world.run()
