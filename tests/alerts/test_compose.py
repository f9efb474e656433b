import pytest

from dropload.alerts.compose import compose
from dropload.alerts.notice import notices_about
from dropload.core.problems import Problem
from dropload.core.results import FileResult, Status


def test_users_text_stays_text(world):
    world.one()
    world.load("id\n<script>alert(1)</script>\n", "t\r\nBcc: x@example.com =?utf-8?q?=0A?= <b>.csv")
    (message,) = world.mail()
    html = message.get_body(("html",)).get_content()
    assert "Bcc" not in message
    assert "\n" not in message["Subject"]
    assert "<script>" not in html
    assert "&lt;script&gt;" in html


def test_the_email_has_all_that_a_sender_needs(world):
    world.one("id:INTEGER, born:DATE", date_format="MM/dd/yyyy")
    world.load("id,born\n" + "1,31/12/2012\n" * 30)
    for expected in (
        "Failed/20260823_t.csv",
        'Line 2, column born, value "31/12/2012"',
        "30 values",
        "dd/MM/yyyy",
        "born: a date like MM/dd/yyyy",
        "send the whole file again",
    ):
        assert expected in world.mail_text()


def test_every_failed_file_is_named_however_many(world):
    world.one()
    for number in range(30):
        world.drop(f"t{number}.csv", "id\nx\n")
    world.run()
    (message,) = world.mail()
    assert message["Subject"] == "[dropload] t: 30 files failed"
    assert all(f"Failed/20260823_t{number}.csv" in world.mail_text() for number in range(30))


@pytest.mark.parametrize(
    ("notify_on", "subjects"),
    [
        (["failure"], ["[dropload] t: t2.csv failed"]),
        (["upload"], ["[dropload] t: t1.csv loaded"]),
        (["failure", "upload"], ["[dropload] t: 1 file failed, 1 file loaded"]),
        ([], []),
    ],
)
def test_notify_on(world, notify_on, subjects):
    world.one(notify_on=notify_on)
    world.drop("t1.csv", "id\n1\n")
    world.drop("t2.csv", "id\nx\n")
    world.run()
    assert [message["Subject"] for message in world.mail()] == subjects


def test_one_overdue_email_for_each_silence(world):
    world.one(expect_every="P1D")
    for expected in (1, 2):
        for _ in range(4):
            world.run()
            world.later(hours=13)
        assert (len(world.mail()), world.json("status")["t"]["status"]) == (expected, "Overdue")
        world.load(f"id\n{expected}\n")
        assert world.json("status")["t"]["status"] == "Data Received"


def test_an_email_stays_small_however_many_files_failed(world):
    world.one()
    error = Problem(line=2, code="not-an-integer", cause="This is not a whole number.")
    files = [FileResult(integration="t", file=f"t{n}.csv", status=Status.FAILED, errors=(error,)) for n in range(5000)]
    deployment = world.deployment()
    notices = notices_about(deployment.config.integrations["t"], "id", files, [])
    message = compose(deployment.config, deployment.bucket, notices, ["ops@example.com"], world.now)
    assert len(message.as_bytes()) < 100_000
    assert "And 4,900 more files" in message.get_body(("plain",)).get_content()


def test_controls_and_direction_marks_are_spelt_out_and_spaces_and_joiners_are_not(world):
    world.one(sender="partner@example.com")
    world.drop("t\u202e.csv", "id\na\x1b\x9b\u202e\u2066b\u00a0c\u3000d\u200ce\n")
    printed = world.cli("run").stdout
    texts = [part.get_content() for message in world.mail() for part in message.walk() if not part.is_multipart()]
    assert len(texts) == 5
    for text in (printed, *texts, world.text("Failed/20260823_t\u202e.csv.errors.csv")):
        assert "a\\x1b\\x9b\\u202e\\u2066b\u00a0c\u3000d\u200ce" in text
        assert not set(text) & set("\x1b\x9b\u202e\u2066")


def test_one_mistake_in_every_row_does_not_hide_the_others(world):
    world.one("id:INTEGER, done:BOOLEAN")
    world.load("id,done\n" + "x,true\n" * 30 + "1,perhaps\n")
    assert (world.mail_text().count('value "x"'), "perhaps" in world.mail_text()) == (3, True)
