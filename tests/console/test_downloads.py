"""Tables of files as CSV."""

import csv
import io

from tests.console.pages import follow
from tests.console.trouble import get_into_trouble


def table(client, address):
    response = client.get(address)
    assert (response.mimetype, response.headers["Content-Disposition"][:10]) == ("text/csv", "attachment")
    return list(csv.DictReader(io.StringIO(response.data.decode("utf-8-sig"), newline="")))


def test_every_table_of_files_has_a_download_with_its_files(world, console):
    get_into_trouble(world)
    world.drop("x.part", "")
    client = console()

    def downloads(address):
        links = [link for link in follow(client, address).addresses if link.partition("?")[0].endswith(".csv")]
        return [sorted({row["file"] for row in table(client, link)} - {""}) for link in links]

    orders = ["orders_north.csv", "orders_south.csv", "orders_west.csv"]
    assert downloads("/files?q=orders") == [orders]
    assert downloads("/unmatched") == [["order.txt"], ["x.part"]]
    assert downloads("/integrations/parts") == [["parts/0.csv"]] * 2
    assert downloads("/integrations/orders") == [[f"Failed/20260823_{name}" for name in orders[1:]], orders, orders]
    load = follow(client, "/integrations/lenient").links["23 Aug 2026, 10:00"]
    (row,) = table(client, f"{load}/files.csv")
    assert (row["status"], row["rows"], row["bad rows"]) == ("partly loaded", "2", "1")


def test_a_download_has_every_page_and_its_names_stay_text(world, console, monkeypatch):
    monkeypatch.setattr("dropload.console.files._FILES_ON_A_PAGE", 1)
    world.one(file_name="*.csv")
    for number, name in enumerate(("=1+1.csv", 'é,"x";@a.csv', "-2.csv")):
        world.load(f"id\n{number}\n", name)
    rows = table(console(), follow(console(), "/files").links["Download CSV"])
    assert [(row["file"], row["rows"]) for row in rows] == [
        ("'-2.csv", "1"),
        ('é,"x";\'@a.csv', "1"),
        ("'=1+1.csv", "1"),
    ]
