"""UTF-8 under another declared encoding is refused, and files that really are in that encoding load."""

import gzip

import pytest

from tests.inference import deployment
from tests.reading.reader import PAIR, read
from tests.replay.support import change

FIXED = [{"name": "id", "type": "INTEGER", "at": "1"}, {"name": "name", "type": "STRING", "at": "2-9"}]


def assert_refused_as_utf8(outcome):
    assert (outcome.refusal.code, outcome.rows) == ("bad-encoding", [])
    assert "is UTF-8" in outcome.refusal.cause


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1", "cp1250", "cp1251", "cp437", "gbk"])
@pytest.mark.parametrize("name", ["Zoë", "É", "Á", "5 €", "it’s", "Iași", "E\u0301", "5 MΩ", "Иван", "東京", "😀"])
def test_any_letter_beyond_ascii_shows_it(name, encoding):
    assert_refused_as_utf8(read(f"id,name\n1,{name}\n", encoding=encoding))


@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        ("t.csv", "\ufeffid,name\n1,a\n", {}),
        ("t.csv", "id,Straße\n1,a\n", {}),
        ("t.csv.gz", gzip.compress("id,name\n1,é\n".encode()), {}),
        ("t.jsonl", '{"id": 1, "name": "é"}\n', {}),
        ("t.txt", "1é\n", {"format": "fixed", "scheme": FIXED}),
    ],
)
def test_in_every_text_format(name, content, settings):
    assert_refused_as_utf8(read(content, name=name, encoding="cp1252", **settings))


def test_the_only_letter_may_lie_far_down_and_across_two_reads():
    rows = "id,name\n" + f"1,{'a' * 1000}\n" * 1100
    before = rows + "2,".ljust(17 * 65_521 - len(rows) - 1, "a")
    assert read(f"{before}é\n", encoding="cp1252").refusal.code == "bad-encoding"


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *[(name, "cp1252") for name in ("plain", "Zoë", "é", "Ã© is é here", "NESTLÉ®", "CAFÉ’S", "Fuß…")],
        ("SPÓŁKA", "cp1250"),
        ("Иван", "cp1251"),
        ("東京", "shift_jis"),
    ],
)
def test_a_file_in_the_declared_encoding_loads(name, encoding):
    assert read(f"id,name\n1,{name}".encode(encoding), encoding=encoding).loaded == [(1, name)]


def test_fix_gives_a_variant_to_a_sender_who_has_switched(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    deployment.configure(PAIR, encoding="cp1252")
    files = deployment.daily("id,name\n1,é\n".encode("cp1252"), "id,name\n2,ü\n")
    assert deployment.load(files) == ["loaded", "failed"]
    assert deployment.cli("fix", "--write").exit_code == 0
    assert deployment.settings()["variants"] == [{"from": "2024-03-02", "encoding": "utf-8"}]
    assert deployment.load(deployment.daily("id,name\n3,ñ\n", start=2)) == ["loaded"]
    assert deployment.cli("reload", "t").exit_code == 0
    assert deployment.rows() == [(1, "é"), (2, "ü"), (3, "ñ")]


@pytest.mark.parametrize("encodings", [("cp1252", "utf-8", "utf-8"), ("utf-8", "cp1252", "utf-8")])
def test_init_reads_a_history_in_both_encodings(tmp_path, monkeypatch, encodings):
    monkeypatch.chdir(tmp_path)
    files = deployment.daily(*(f"id,name\n{number},é\n".encode(name) for number, name in enumerate(encodings)))
    deployment.save("samples", files)
    assert deployment.cli("init", "samples", "--encoding", "cp1252", "--name", "t").exit_code == 0
    assert deployment.load(files) == ["loaded"] * 3
    assert deployment.rows() == [(0, "é"), (1, "é"), (2, "é")]


@pytest.mark.parametrize("remedy", ["undo", "fix"])
def test_rows_that_an_earlier_release_garbled_can_be_taken_back_or_mended(world, remedy):
    world.one(PAIR, encoding="cp1252")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dropload.pipeline.record.READER_VERSION", 2)
        patch.setattr("dropload.reading.utf8._is_utf8", lambda data: False)
        world.load("id,name\n1,é\n")
    assert world.rows() == [(1, "Ã©")]
    if remedy == "undo":
        change(world, "undo", "t.csv")
        assert world.rows() == []
    else:
        assert world.cli("fix", "--write").exit_code == 0
        assert world.rows() == [(1, "é")]
