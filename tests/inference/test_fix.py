"""What `fix` leaves to a person, what it says about that, and how much work it does."""

import io
import re
import shlex
from datetime import timedelta
from pathlib import Path

import openpyxl
import pytest

from dropload.app import wiring
from dropload.inference import fix
from tests.inference.deployment import CONFIG, NOW, cli, configure, daily, day, load, rows, save, settings


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load_snapshots(*contents):
    return [load({"t.csv": text}, NOW - timedelta(len(contents) - number))[0] for number, text in enumerate(contents)]


def test_a_config_in_a_bucket_is_only_printed(monkeypatch):
    configure("id:INTEGER, name:STRING")
    load(daily("id,name\n1,a\n", "id,full_name\n2,b\n"))
    text, open_bucket, folder = CONFIG.read_text(), wiring.open_bucket, str(Path.cwd())
    monkeypatch.setattr(wiring, "open_bucket", lambda url: open_bucket(folder if url == "gs://configs" else url))

    result = cli("fix", "--write", "-c", "gs://configs/dropload.json")
    assert '"full_name"' in result.output
    assert "nothing was written" in result.output
    assert (CONFIG.read_text(), rows()) == (text, [(1, "a")])
    assert {path.name for path in Path().iterdir() if path.is_dir()} == {"bucket"}
    assert list(Path("bucket/Failed").glob("*_t_20240302.csv"))


def test_writing_reloads_once_and_says_what_that_did(monkeypatch):
    configure("id:INTEGER")
    load(daily("id,n\n1,2\n"))
    reloads, reload = [], fix.reload
    monkeypatch.setattr(fix, "reload", lambda *arguments: reloads.append(arguments) or reload(*arguments))
    assert "takes out 1 row and puts in 1" in cli("fix", "--write").output
    assert (len(reloads), rows()) == (1, [(1, 2)])


def test_one_infinity_is_not_made_null_unasked():
    configure("id:INTEGER, rate:FLOAT")
    load(daily("id,rate\n1,1.5\n2,Infinity\n"))
    result = cli("fix", "--write")
    assert (result.exit_code, settings().get("null_values")) == (1, None)
    assert "To keep it, make the column STRING" in result.output


def test_an_odd_value_that_stays_in_a_snapshot_widens_its_column():
    configure("code:STRING, county:INTEGER", file_name="t.csv", insert_strategy="replace", max_bad_rows=5)
    snapshots = [f"code,county\na,{number}\nb,1 and 2\n" for number in range(3)]
    assert load_snapshots(*snapshots) == ["loaded"] * 3
    assert cli("fix", "--write").exit_code == 0
    assert rows() == [("a", "2"), ("b", "1 and 2")]


@pytest.mark.parametrize("options", [(), ("--write",)])
def test_a_snapshot_that_has_shrunk_gets_a_command_that_loads_it(options):
    configure("id:INTEGER", file_name="t.csv", insert_strategy="replace")
    full = "id\n" + "".join(f"{number}\n" for number in range(200))
    assert load_snapshots(full, "id\n500\n", "id\n500\n501\n") == ["loaded", "failed", "failed"]
    before = settings()
    command = re.findall(r"`dropload (retry .*? --force)`", cli("fix", *options).output)[-1]
    assert (settings(), len(rows())) == (before, 200)
    assert cli(*shlex.split(command)).exit_code == 0
    assert rows() == [(500,), (501,)]
    assert "nothing to fix" in cli("fix").output


def test_a_mended_file_that_comes_too_late_gets_the_command_that_places_it():
    configure("id:INTEGER, n:INTEGER", insert_strategy="upsert", key="id")
    assert sorted(load(daily("id,n\n1,1\n", "id,n\n1,2.5\n2,2.5\n", "id,n\n1,3\n"))) == ["failed", "loaded", "loaded"]
    assert "[out-of-order]" in cli("fix", "--write").output
    output = cli("fix").output
    cli(*shlex.split(re.findall(r"`dropload (retry .*? --force)`", output)[0]))
    assert rows("id, n::DOUBLE") == [(1, 3), (2, 2.5)]


def test_a_column_that_was_empty_at_first_is_told_its_type_and_keeps_its_values():
    configure("id:INTEGER, deaths:STRING")
    load(daily("id,deaths\n1,\n", "id,deaths\n2,17\n"))
    assert "`deaths` is STRING and was empty at first, but holds INTEGER" in cli("fix", "t", "--write").output
    assert rows() == [(1, None), (2, "17")]
    configure("id:INTEGER, deaths:INTEGER")
    assert (cli("reload", "t").exit_code, rows()) == (0, [(1, None), (2, 17)])


def test_a_file_in_another_encoding_is_not_guessed_at():
    configure("name:STRING")
    load(daily("name\né\n", "name\nü\n".encode("cp1252")))
    before = settings()
    assert "--encoding NAME" in cli("fix", "--write").output
    assert settings() == before


@pytest.mark.parametrize(
    ("later", "wanted"),
    [
        (["17", "4"], [17, 4]),
        (["1.5", "4"], [1.5, 4]),
        (["2024-01-05", ""], [day(-56), None]),
        (["007", "4"], ["007", "4"]),
        (["some", "4"], ["some", "4"]),
    ],
    ids=str,
)
def test_a_type_that_init_only_guessed_is_changed_if_every_value_fits(later, wanted):
    files = daily(*(f"id,deaths\n{number},{text}\n" for number, text in enumerate(["", *later])))
    save("samples", dict([next(iter(files.items()))]))
    assert cli("init", "samples", "--name", "t").exit_code == 0
    assert settings()["scheme"][1] == {"name": "deaths", "type": "STRING", "guessed": True}
    assert load(files) == ["loaded"] * 3
    assert cli("fix", "t", "--write").exit_code == 0
    assert rows() == list(enumerate([None, *wanted]))


def test_a_guessed_type_stays_where_other_settings_rely_on_it():
    scheme = [{"name": "id", "type": "INTEGER"}, {"name": "deaths", "type": "STRING", "guessed": True}]
    configure(scheme, derive={"digits": "LENGTH(deaths)"})
    load(daily("id,deaths\n1,17\n"))
    assert (cli("fix", "t", "--write").exit_code, rows()) == (0, [(1, "17", 2)])


def test_one_odd_file_before_a_rename_does_not_hide_it():
    sectors, trades = ["Energy", "Health", "Finance"], ["Oil Wells", "Drug Makers", "Retail Banks"]

    def listing(header, *columns):
        return header + "".join(f"\n{','.join(row)}" for row in zip(["AA", "BB", "CC"], *columns, strict=True))

    renamed = listing("Symbol,GICS Sector,GICS Industry", sectors, trades)
    save("samples", daily(listing("Symbol,Sector", sectors), listing("Symbol,Sector", trades), renamed))
    assert cli("init", "samples", "--name", "t").exit_code == 0
    assert [column.get("source") for column in settings()["scheme"]][1:] == [["sector", "GICS Sector"], "GICS Industry"]


def test_more_sheets_are_left_to_a_person_since_they_may_repeat_loaded_rows():
    def months(**sheets):
        book = openpyxl.Workbook(write_only=True)
        for name, number in sheets.items():
            sheet = book.create_sheet(name)
            sheet.append(["id", "name"])
            sheet.append([number, name])
        book.save(saved := io.BytesIO())
        return saved.getvalue()

    configure("id:INTEGER, name:STRING", file_name="t*.xlsx")
    load({"t1.xlsx": months(April=4)}, NOW - timedelta(1))
    load({"t2.xlsx": months(May=5, April=4)})
    text, result = CONFIG.read_text(), cli("fix", "--write")
    assert (result.exit_code, CONFIG.read_text(), rows()) == (1, text, [(4, "April")])
    assert "remove the others from the file" in result.output
    next(Path("bucket/Failed").glob("*t2.xlsx")).write_bytes(months(May=5))
    assert (cli("retry").exit_code, rows()) == (0, [(4, "April"), (5, "May")])


def test_the_question_about_day_and_month_leaves_out_files_with_iso_dates():
    configure("id:INTEGER, sold:DATE")
    load(daily("id,sold\n1,2020-01-02\n", "id,sold\n2,2020-01-03\n", "id,sold\n3,04/01/2020\n"))
    assert re.search(r"month first in Failed/\S+\. Say which", cli("fix").output)
    assert cli("fix", "--write", "--date-order", "dmy").exit_code == 0
    assert [str(row[1]) for row in rows()] == ["2020-01-02", "2020-01-03", "2020-01-04"]
