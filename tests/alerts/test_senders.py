"""What whoever sends the files hears."""

import csv
import io
import re

import pytest

from dropload.alerts import attachments
from dropload.alerts.plain_words import problem_for_sender, sender_can_mend
from dropload.columns.codes import ValueCode
from dropload.core.problems import Problem
from dropload.reading.codes import FileCode
from tests.support.faults import Faults

PARTNER = "partner@example.com"
OPERATORS_WORDS = re.compile(
    r"`|dropload|retry|scheme|config|setting|integration|Failed/|Uploaded/|\b(STRING|INTEGER|FLOAT|NUMERIC|TIMESTAMP|DROP)\b"
    r"|max_bad_rows|allow_empty|date_format|extra_columns|wait_for|skip_rows|\b(SELECT|ALTER|CAST|SAFE_\w+|NULL)\b|declare"
)


def senders_mail(world):
    return [each for each in world.mail() if PARTNER in each["To"]]


def attached(message):
    return {
        part.get_filename(): part.get_payload(decode=True).decode("utf-8-sig") for part in message.iter_attachments()
    }


def all_words(message):
    bodies = (message.get_body((kind,)).get_content() for kind in ("plain", "html"))
    return "\n".join([message["Subject"], *bodies, *attached(message).values()])


@pytest.mark.parametrize(
    ("scheme", "settings", "content", "cause"),
    [
        ("day:DATE", {"date_format": "dd/MM/yyyy"}, "day\n" + "04/21/2026\n" * 30, "dd/MM/yyyy"),
        ("day:DATE", {}, "day\n2026-01-01 10:30:00\n", "time of day"),
        ("id:INTEGER", {}, "id\n99999999999999999999\n", "too large"),
        ("id:INTEGER", {"max_bad_rows": 1}, "id\nx\ny\n", "whole number"),
        ("id:INTEGER", {"insert_strategy": "replace"}, "id\n", "no good rows"),
        ("id:INTEGER", {"extra_columns": "fail"}, "id,more\n1,2\n", "not one of those expected"),
        ("id:INTEGER, name:STRING", {}, "id,nane\n1,a\n", "no column 'name'"),
        ("id:INTEGER, name:STRING", {}, "1,a\n", "No header"),
        ("id:INTEGER, name:STRING", {"header": False}, "id,name\n1,a\n", "column names"),
        ("id:INTEGER, name:STRING", {}, 'id,name\n1,"a\n', "not closed"),
        ("id:INTEGER, name:STRING", {}, b"id,name\n1,\xe9\n", "UTF-8"),
        ("id:INTEGER, n:FLOAT", {}, 'id,n\n1,"1,234"\n', "thousands"),
        ("id:INTEGER, n:FLOAT", {"decimal": "."}, 'id,n\n1,"1,5"\n', "decimal point"),
        ("id:INTEGER, n:FLOAT", {}, 'id,n\n1,"1,5"\n2,2.5\n', "both points and commas"),
        ("id:INTEGER, n:FLOAT", {}, "id,n\n1,$1\n2,£2\n", "two currencies"),
        ("id:INTEGER, n:FLOAT", {}, "id,n\n1,5 kg\n2,6 kg\n", "kg beside"),
        ("id:INTEGER, n:FLOAT", {}, "id,n\n1,-\n2,3\n", "not a number"),
        ("id:INTEGER, n:NUMERIC", {}, "id,n\n1,0.12345678901\n", "9 decimal places"),
        ("id:INTEGER, n:BOOLEAN", {}, "id,n\n1,maybe\n", "neither yes nor no"),
        ("id:INTEGER, n:JSON", {}, "id,n\n1,{\n", "not valid JSON"),
        ("id:INTEGER, n:ARRAY<STRING>", {}, "id,n\n1,[1\n", "list of texts"),
        ("at:TIMESTAMP", {"timezone": "Europe/Berlin"}, "at\n2026-03-29 02:30:00\n", "never happened"),
        ("at:TIMESTAMP", {"date_format": "epoch_millis"}, "at\n1700000000\n", "January 1970"),
        ("id:INTEGER", {}, "id\n" + "".join(f"x{number}\n" for number in range(1500)), "1,500 values in 'id'"),
        ("id:INTEGER, name:STRING", {}, "id,name\n" + "1\n2,b\n" * 300, "1 value, not 2"),
        ("id:INTEGER, name:STRING", {}, "id,name\n1,a,b\n", "3 values, not 2"),
        ("id:INTEGER, name:STRING", {}, 'id,name\n1,"a"b\n', "closing quote"),
        ("id:INTEGER, name:STRING", {}, "id,name,name\n1,a,b\n", "more than once"),
        ("id:INTEGER, name:STRING", {}, "id,name\n1,a\nname,id\nb,2\n", "header again"),
        ("id:INTEGER, name:STRING", {}, "id,name\n1,a\0\n", "NUL bytes"),
        ("id:INTEGER, name:STRING", {"format": "csv"}, "%PDF-1.4", "a PDF"),
        ("id:INTEGER, name:STRING", {"footer_rows": 1}, "id,name\n1,a\n2,b\n", "footer is missing"),
        ("id:INTEGER, name:STRING", {"row_count": r"(\d+) rows"}, "3 rows\nid,name\n1,a\n", "says that it has 3"),
        ("name:STRING, n:INTEGER", {}, "name,n\na,1\nb,2\nTotal,9\n", "labelled as a total"),
        ("id:INTEGER", {"insert_strategy": "upsert", "key": "id"}, "id,x\n,1\n", "needs a value"),
        ("id:INTEGER", {"insert_strategy": "replace", "filter": "id > 5"}, "id\n1\n", "kind that is kept"),
        ("id:INTEGER", {"filter": "1 / id > 0"}, "id\n0\n", "rejected the rows"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_the_sender_gets_the_cause_and_none_of_the_operators_words(world, scheme, settings, content, cause):
    world.one(scheme, sender=PARTNER, **settings)
    world.load(content)
    (message,) = senders_mail(world)
    assert (message["To"], message["Reply-To"]) == (PARTNER, "ops@example.com")
    assert cause.lower() in message.get_body(("plain",)).get_content().lower()
    assert OPERATORS_WORDS.findall(all_words(message)) == []


@pytest.mark.parametrize("word", ["ANNULLED", "NULL", "DATE. Or retry FILE", "`max_bad_rows`", "the declared config"])
def test_users_own_words_reach_the_sender_and_the_owners_unchanged(world, word):
    world.one([{"name": "state", "type": "STRING", "enum": ["OPEN", word]}], sender=PARTNER)
    world.load(f"state\nnot {word}\n")
    assert len(world.mail()) == 2
    for message in world.mail():
        assert f"takes only OPEN, {word}." in message.get_body(("plain",)).get_content()
    (row,) = csv.DictReader(io.StringIO(attached(senders_mail(world)[0])["t.csv.errors.csv"]))
    assert row["value"] == f"not {word}"
    assert f"takes only OPEN, {word}." in row["message"]


@pytest.mark.parametrize("code", [*FileCode, *ValueCode, "table-differs", "outage"])
def test_a_problem_that_an_older_release_stored_is_told_without_its_operators_text(code):
    told = problem_for_sender(Problem(code=code, older_message="Secret. Set `header`, and run `dropload retry`."))
    assert told.endswith(".")
    assert "Secret" not in told
    assert OPERATORS_WORDS.findall(told) == []


def test_an_older_releases_problem_is_the_senders_only_if_it_lies_in_the_file():
    assert sender_can_mend(Problem(code="not-a-date", older_message="This is not a date."))
    assert not sender_can_mend(Problem(code="table-differs", older_message="The table differs."))


def test_the_whole_report_and_the_rows_set_aside_are_attached(world):
    world.one("id:INTEGER, note:STRING", sender=PARTNER, max_bad_rows=500)
    result = world.load("id,note\n1,good\n" + "".join(f"=x{number},bad\n" for number in range(300)))
    (message,) = senders_mail(world)
    files = attached(message)
    report = list(csv.DictReader(io.StringIO(files["t.csv.errors.csv"])))
    assert (len(report), report[-1]["line"], report[-1]["value"]) == (300, "302", "'=x299")
    assert files["t.csv.rejected.csv"] == world.text(result.rejects)
    assert "attached t.csv.rejected.csv and send only those" in all_words(message)


def test_attachments_that_do_not_fit_are_left_out_and_not_promised(world, monkeypatch):
    monkeypatch.setattr(attachments, "MOST_BYTES", 1000)
    world.one("id:INTEGER, note:STRING", sender=PARTNER, max_bad_rows=1)
    world.load(f"id,note\n1,good\nx,{'long' * 500}\n")
    (message,) = senders_mail(world)
    assert list(attached(message)) == ["t.csv.errors.csv"]
    assert "rejected" not in all_words(message)


def test_a_report_that_was_deleted_before_the_email_went_is_made_again(world):
    world.one(sender=PARTNER)
    world.drop("t.csv", "id\nx\n")
    world.delete(world.run(Faults.on("mailer")).files[0].report)
    world.run()
    assert "2,id,x,not-an-integer" in attached(senders_mail(world)[0])["t.csv.errors.csv"]


def test_what_only_an_operator_can_mend_is_not_sent_to_the_sender(world):
    world.one(sender=PARTNER, notify_on=["failure", "upload"])
    world.load("id\n1\n")
    world.one("id:DATE", sender=PARTNER)
    assert world.load("id\n2026-01-01\n", "t2.csv").errors[0].code == "table-differs"
    world.drop("t3.csv", "id\n2026-01-01\n")
    for _ in range(3):
        world.run(Faults.on("bucket.open"))
        world.later(hours=1)
    assert [each["To"] for each in world.mail()] == ["ops@example.com"] * 3


def test_a_sender_hears_of_a_duplicate_even_if_the_owners_want_no_mail(world):
    world.one(sender=PARTNER, notify_on=[])
    world.load("id\n1\n")
    world.load("id\n1\n")
    (message,) = world.mail()
    assert (message["To"], message["Subject"]) == (PARTNER, "t.csv skipped as already loaded")
    assert OPERATORS_WORDS.findall(all_words(message)) == []


@pytest.mark.parametrize(
    ("settings", "rows", "evidence"),
    [({}, 200, "200 rows of t1.csv"), ({"insert_strategy": "replace"}, 5, "200 from t1.csv")],
)
def test_a_guards_evidence_goes_to_the_sender_and_its_command_to_the_owners(world, settings, rows, evidence):
    world.one(sender=PARTNER, **settings)
    for name, count in (("t1.csv", 200), ("t 2.csv", rows)):
        world.load("id\n" + "".join(f"{number}\n" for number in range(count)), name)
    (message,) = senders_mail(world)
    assert evidence in all_words(message)
    assert OPERATORS_WORDS.findall(all_words(message)) == []
    assert "`dropload retry 'Failed/20260823_t 2.csv' --force`" in world.mail_text()
