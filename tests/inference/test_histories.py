"""A feed's history must end whole in its table, whether `init` sees all of it or `fix` follows it file by file."""

import json
from datetime import timedelta
from pathlib import Path

import pytest

from tests.inference.deployment import CONFIG, NOW, cli, configure, daily, day, load, rows, save, settings


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def from_whole_history(files):
    save("samples", files)
    result = cli("init", "samples", "--name", "t")
    assert result.exit_code == 0, result.output
    assert set(load(files)) == {"loaded"}


def from_first_file(files):
    save("samples", dict(list(files.items())[:1]))
    cli("init", "samples", "--name", "t")
    load(files)
    result = cli("fix", "--write")
    assert result.exit_code == 0, result.output
    assert not json.loads(cli("fix", "--json").stdout)["integrations"][0]["edit"]


both_ways = pytest.mark.parametrize("follow", [from_whole_history, from_first_file])

HISTORIES = {
    "renamed, reordered, added and dropped": (
        daily(
            "Province/State,Last Update,Confirmed,Fax\nHubei,3/13/2024 17:00,4,x\n",
            "Confirmed,Province_State,Last_Update,Latitude\n5,Anhui,3/14/24 9:00,31.8\n",
            "Province_State,Last_Update,Lat,Confirmed\nHenan,2024-03-15 08:00:00,33.9,6\n",
        ),
        "province_state, strftime(last_update AT TIME ZONE 'UTC', '%d %H'), confirmed, fax, latitude",
        [("Anhui", "14 09", 5, None, 31.8), ("Henan", "15 08", 6, None, 33.9), ("Hubei", "13 17", 4, "x", None)],
    ),
    "a header in another language": (
        daily("fecha,ciudad,casos\n2024-03-01,Lugo,40\n", "day,town,infected\n2024-03-02,Vigo,45\n"),
        "fecha::TEXT, ciudad, casos",
        [("2024-03-01", "Lugo", 40), ("2024-03-02", "Vigo", 45)],
    ),
    "another column in a gone one's place": (
        daily("id,phone\n1,+49 301 234 567\n", "id,email\n2,a@example.com\n"),
        "id, phone, email",
        [(1, "+49 301 234 567", None), (2, None, "a@example.com")],
    ),
    "two names that later stand side by side": (
        daily("id,cases\n1,10\n", "id,new_cases\n2,11\n", "id,cases,new_cases\n3,12,13\n"),
        "id, cases, new_cases",
        [(1, 10, None), (2, None, 11), (3, 12, 13)],
    ),
    "two successors, of which the one with the like name jumps": (
        daily("id,new_open_cases,tests\n1,1648,9\n", "id,change,new_cases,tests\n2,2107,4053,9\n"),
        "id, new_open_cases, new_cases",
        [(1, 1648, None), (2, 2107, 4053)],
    ),
    "two successors, told apart by the values of each key": (
        daily(
            "town,net_sales\nAyr,10\nBath,-40\nCork,90\n",
            "town,sales,margin\nCork,60,91\nAyr,30,11\nBath,-20,-41\n",
        ),
        "town, net_sales, sales",
        [
            ("Ayr", 10, None),
            ("Ayr", 11, 30),
            ("Bath", -41, -20),
            ("Bath", -40, None),
            ("Cork", 90, None),
            ("Cork", 91, 60),
        ],
    ),
    "two successors that nothing tells apart": (
        daily("id,new_open_cases,tests\n1,100,9\n", "id,change,new_cases,tests\n2,110,120,9\n"),
        "id, new_open_cases, change, new_cases",
        [(1, 100, None, None), (2, None, 110, 120)],
    ),
    "a name that gains a word, beside a part of its sum": (
        daily("id,patients,tests\n1,3218,9\n", "id,on_wards,total_patients,tests\n2,3557,4207,9\n"),
        "id, patients, on_wards",
        [(1, 3218, None), (2, 4207, 3557)],
    ),
    "a new column with one odd value": (
        daily("id,a\n1,x\n", "id,a,n\n2,x,5\n", "id,a,n\n3,x,6\n4,x,7 or 8\n"),
        "id, n",
        [(1, None), (2, "5"), (3, "6"), (4, "7 or 8")],
    ),
    "infinity among numbers": (
        daily("id,rate\n1,1.5\n", "id,rate\n2,Infinity\n3,-Infinity\n"),
        "id, rate",
        [(1, "1.5"), (2, "Infinity"), (3, "-Infinity")],
    ),
    "a nameless column for one day": (
        daily("id,n\n1,2\n", "id,n,\n3,4,5\n", "id,n,m\n6,7,8\n"),
        "id, n, column_3, m",
        [(1, 2, None, None), (3, 4, 5, None), (6, 7, None, 8)],
    ),
    "a nameless column that goes": (
        daily(",name,n\n0,a,2\n", "name,n\nb,4\n"),
        "column_1, name, n",
        [(0, "a", 2), (None, "b", 4)],
    ),
    "types that widen": (
        daily("id,n\n1,1\n2,2\n", "id,n\n3,2.5\n4,3.5\n", "id,n\nA5,1\nA6,-\n"),
        "id, n::DOUBLE",
        [("1", 1), ("2", 2), ("3", 2.5), ("4", 3.5), ("A5", 1), ("A6", None)],
    ),
    "a decimal comma for one day": (
        daily("id,n\n1,1.5\n", "id;n\n2;2,5\n3;1.234\n", "id,n\n4,1.234\n"),
        "id, n",
        [(1, 1.5), (2, 2.5), (3, 1234), (4, 1.234)],
    ),
    "notes that come and go": (
        daily("name,a,b\nx,1,2\n", "name,a,b\ny,3,4\nNote: revised on 2 March,,\n", "name,a,b\nz,5,6\n"),
        "name, a, b",
        [("x", 1, 2), ("y", 3, 4), ("z", 5, 6)],
    ),
    "a note with the separator in it": (
        daily("name;a;b;c\nx;1;2;3\n", "name;a;b;c\ny;3;4;5\n* Sent late; see text;;\n", "name;a;b;c\nz;5;6;7\n"),
        "name, a, b",
        [("x", 1, 2), ("y", 3, 4), ("z", 5, 6)],
    ),
    "notes that stop": (
        daily("name,a,b\nx,1,2\n\nSource: the ministry\n", "name,a,b\ny,3,4\nz,5,6\n"),
        "name, a, b",
        [("x", 1, 2), ("y", 3, 4), ("z", 5, 6)],
    ),
    "a JSON key that was null": (
        {"t_20240301.json": '[{"id": 1, "tags": null}]', "t_20240302.json": '[{"id": 2, "tags": {"a": 1}}]'},
        "id, tags->>'a'",
        [(1, None), (2, "1")],
    ),
    "a day that loses its leading zero": (
        daily("id,sold\n1,3/25/2024\n", "id,sold\n2,10/5/2024\n"),
        "sold::TEXT",
        [("2024-03-25",), ("2024-10-05",)],
    ),
    "a JSON key that is renamed": (
        {
            "t_20240301.json": '{"Rows": [{"Id": 1, "Acres": 10}], "n": 1}',
            "t_20240302.json": '{"Rows": [{"Id": 2, "AcresBurned": 12, "County": "Kern"}], "n": 1}',
        },
        "id, acres, county",
        [(1, 10, None), (2, 12, "Kern")],
    ),
}


@both_ways
@pytest.mark.parametrize("history", HISTORIES)
def test_a_history_ends_whole(follow, history):
    files, columns, expected = HISTORIES[history]
    follow(files)
    assert rows(columns) == expected


def dated(number, order):
    return f"id,sold\n{number},{day(number):{order}}\n"


def test_the_days_in_the_names_prove_where_the_date_order_changed():
    from_whole_history(
        daily(*(dated(number, "%m/%d/%Y" if number < 35 else "%d/%m/%Y") for number in range(28, 45)), start=28)
    )
    assert set(rows("sold = _day")) == {(True,)}


def test_fix_mends_the_files_that_loaded_with_day_and_month_swapped():
    configure("id:INTEGER, sold:DATE", date_format="MM/dd/yyyy")
    load(daily(*(dated(number, "%m/%d/%Y" if number < 38 else "%d/%m/%Y") for number in range(29, 45)), start=29))
    assert cli("fix", "--write").exit_code == 0
    assert rows("sold = _day") == [(True,)] * 16
    assert settings()["variants"] == [{"from": "2024-04-08", "date_format": "dd/MM/yyyy"}]


def test_an_unproven_boundary_is_not_guessed():
    files = {
        f"t_{number}.csv": f"id,sold\n{number},{text}\n"
        for number, text in enumerate(["03/20/2024", "04/05/2024", "20/06/2024"])
    }
    save("samples", files)
    report = json.loads(cli("init", "samples", "--dry-run", "--json").stdout)
    assert report["settings"]["scheme"] == "id:INTEGER, sold:STRING"
    assert "t_1.csv" in report["undecided"][0]
    cli("init", "samples", "--name", "t", "--date-order", "mdy")
    load(files)
    assert rows("sold::TEXT") == [("2024-03-20",), ("2024-04-05",), ("2024-06-20",)]


def test_dates_that_read_alike_both_ways_prove_no_order():
    save("samples", daily("id,sold\n1,03/03/2024\n", "id,sold\n2,03/03/2024\n"))
    cli("init", "samples", "--name", "t")
    assert settings()["scheme"] == "id:INTEGER, sold:STRING"


def test_init_takes_a_type_from_the_first_file_that_has_values():
    from_whole_history(daily("id,n\n1,\n", "id,n\n2,N/A\n", "id,n\n3,7\n", "id,n\n4,\n"))
    assert rows() == [(1, None), (2, None), (3, 7), (4, None)]


def window(number):
    return "day,shop,n\n" + "".join(
        f"{day(back)},s{shop},{back}\n" for back in range(number - 3, number + 1) for shop in range(3)
    )


def snapshot(number):
    return "code,price\n" + "".join(f"c{code},{code + number * (code == 0)}\n" for code in range(10))


def numbered(number):
    return "row,kind,n\n" + "".join(f"{row},{'ab'[row % 2]},{number * 100 + row}\n" for row in range(1, 11))


@both_ways
@pytest.mark.parametrize(
    ("content", "partition_by", "count"), [(window, "day", 18), (snapshot, "_day", 30), (numbered, None, 30)]
)
def test_the_strategy_fits_the_feed(follow, content, partition_by, count):
    follow(daily(*map(content, range(3))))
    assert (settings().get("partition_by"), len(rows())) == (partition_by, count)


@both_ways
def test_a_key_that_comes_again_under_a_later_date_is_no_window(follow):
    def report(number):
        lines = (f"town {place},{day(number - (place == 0))},{number * 50 + place}\n" for place in range(30))
        return "town,updated,cases\n" + "".join(lines)

    follow(daily(*map(report, range(4))))
    assert len(rows()) == 120


def test_one_file_from_each_shop_is_not_taken_for_snapshots():
    shops = {
        f"t_{shop}.csv": "code,sold\n" + "".join(f"c{code},{shop * 50 + code}\n" for code in range(9))
        for shop in (1, 2)
    }
    from_whole_history(shops)
    assert len(rows()) == 18


@pytest.mark.parametrize(("archive_is_whole", "strategy"), [(True, "replace"), (False, None)])
def test_snapshots_under_one_name_replace_only_rows_that_the_archive_has(archive_is_whole, strategy):
    configure("code:STRING, price:INTEGER", file_name="t.csv")
    for number in range(3):
        load({"t.csv": snapshot(number)}, NOW - timedelta(3 - number))
    if not archive_is_whole:
        next(Path("bucket/Uploaded").rglob("*.csv")).unlink()
    assert cli("fix", "--write").exit_code == (0 if archive_is_whole else 1)
    assert (settings().get("insert_strategy"), len(rows()), rows()[0]) == (strategy, 10, ("c0", 2 if strategy else 0))


def test_rows_that_were_set_aside_for_the_change_come_in_once():
    configure("id:INTEGER, n:INTEGER", max_bad_rows=5)
    assert load(daily("id,n\n1,1\n2,2.5\n3,3.5\n")) == ["loaded"]
    assert cli("fix", "--write").exit_code == cli("reload", "t").exit_code == 0
    assert rows("id, n::DOUBLE") == [(1, 1), (2, 2.5), (3, 3.5)]
    assert cli("status").exit_code == 0


@pytest.mark.parametrize(
    ("scheme", "content"),
    [
        ("id:INTEGER", "id\n" + "1\n" * 30 + "oops\n"),
        ([{"name": "id", "type": "INTEGER", "maximum": 5}], "id\n7\n8\n9\n"),
        ([{"name": "id", "type": "INTEGER"}, {"name": "n", "type": "INTEGER", "required": True}], "id,x\n1,a\n"),
        ("id:INTEGER, n:INTEGER, m:INTEGER", "id,n,m\n1,2,3\n4,6\n7,9\n" + "1,2,3\n" * 9),
        ("id:INTEGER, n:INTEGER", "<html>\n<h1>Bad gateway</h1>\n</html>\n"),
        ("id:INTEGER, n:INTEGER", "street,town,zip\na,b,c\n"),
    ],
    ids=["one bad value", "a rule", "a required column", "short rows", "an error page", "another feed"],
)
def test_what_only_the_sender_can_mend_changes_nothing(scheme, content):
    configure(scheme)
    load(daily(content))
    before = CONFIG.read_text()
    result = cli("fix", "--write")
    assert (result.exit_code, CONFIG.read_text()) == (1, before)
    assert "its sender must mend it" in result.output


def test_the_config_stays_as_it_was_if_the_reload_would_be_refused():
    configure("id:INTEGER")
    load(daily("id\n1\n", "id\nA\nB\n"))
    next(Path("bucket/Uploaded").rglob("*.csv")).unlink()
    before = CONFIG.read_text()
    result = cli("fix", "--write")
    assert (result.exit_code, CONFIG.read_text(), rows()) == (1, before, [(1,)])
    assert "The archive no longer has" in result.output


def test_an_edit_keeps_the_rest_of_the_text_and_a_layout_that_others_use():
    text = """{"bucket":"bucket",  "warehouse":"warehouse.duckdb",
\t"layouts": {"both": {"scheme": "id:INTEGER"}},
\t"integrations": {
\t\t"t": {"file_name": "t*.csv",   "layout": "both"},
\t\t"u": {"file_name": "u*.csv",   "layout": "both"}}}"""
    CONFIG.write_text(text)
    load({"t1.csv": "id,n\n1,2\n"})
    assert (cli("fix").exit_code, CONFIG.read_text()) == (0, text)
    cli("fix", "--write")
    characters = iter(CONFIG.read_text())
    assert all(character in characters for character in text), "only insertions"
    assert (json.loads(CONFIG.read_text())["layouts"], rows()) == ({"both": {"scheme": "id:INTEGER"}}, [(1, 2)])


def test_no_column_is_added_beside_an_anonymized_one():
    configure([{"name": "email", "type": "STRING", "anonymize": True}])
    CONFIG.write_text(before := json.dumps(json.loads(CONFIG.read_text()) | {"anonymize_key": "k" * 32}))
    load(daily("email,phone\na@example.com,555\n"))
    assert "may be personal" in cli("fix", "--write").output
    assert CONFIG.read_text() == before


def test_a_stated_encoding_is_for_the_file_that_needs_it():
    configure("name:STRING")
    load(daily("name\né\n", "name\nü\n".encode("cp1252")))
    assert cli("fix", "--write", "--encoding", "cp1252").exit_code == 0
    load(daily("name\nö\n", start=2))
    assert rows() == [("é",), ("ö",), ("ü",)]


def test_a_folder_of_senders_shares_a_layout_and_a_bad_file_stops_nothing():
    files = {
        f"{who}/orders_2024030{number}.csv": f"id,who\n{number},{who}\n"
        for who in ("acme", "globex")
        for number in (1, 2)
    }
    save("samples", files | {"acme/logo.png": b"\x89PNG\0\0", ".DS_Store": b"\0"})
    result = cli("init", "samples", "--notify", "ops@example.com")
    config = json.loads(CONFIG.read_text())
    assert (result.exit_code, list(config["layouts"])) == (1, ["orders"])
    assert "Refused samples/acme/logo.png" in result.output
    assert {name: feed["file_name"] for name, feed in config["integrations"].items()} == {
        "acme_orders": "acme/orders_{yyyyMMdd}.csv",
        "globex_orders": "globex/orders_{yyyyMMdd}.csv",
    }
    assert load(files) == ["loaded"] * 4


def test_a_partition_folder_becomes_a_column():
    files = {f"sales/day={day(number)}/part-0000{number}-8f3a9c1d.csv": f"id,n\n{number},1\n" for number in (0, 1)}
    save("export", files)
    assert cli("init", f"export/{next(iter(files))}", "--name", "t").exit_code == 0
    load(files)
    assert rows("id, day") == [(0, day(0)), (1, day(1))]


@pytest.mark.parametrize(
    "content", ["name,a,b\nx,1,2\nNote: revised on 2 March,,\n", "name,a,b\nx,1,2\ny,1.5,2\nz,2.5,2\n"]
)
def test_a_change_that_fails_no_file_still_names_fix(content):
    configure("name:STRING, a:INTEGER, b:INTEGER", max_bad_rows=5)
    save("bucket", daily(content))
    (result,) = json.loads(cli("run", "--json").stdout)["files"]
    assert result["status"] == "loaded"
    assert "`dropload fix`" in " ".join(result["notes"])
