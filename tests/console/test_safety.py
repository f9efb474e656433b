import socket
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event
from urllib.request import ProxyHandler, build_opener

import duckdb
import pytest
from filelock import FileLock

from dropload.console.app import create_app
from dropload.console.site import Site
from tests.console.pages import Page, follow
from tests.console.serving import serving
from tests.metrics.centre import application, call, configure, file_of, integration, load
from tests.support.faults import Faults

MARKUP = '"><script>alert(1)<script>'


def crawl(client):
    """A page of each kind that can be reached from the first."""
    seen, queue = {}, ["/", "/applications/cc/detail"]
    while queue:
        address = queue.pop().partition("#")[0]
        kind = address.partition("?")[0], address.count("in=")
        if address.startswith("/") and kind not in seen and not kind[0].endswith(".csv"):
            seen[kind] = Page(client.get(address))
            queue += seen[kind].addresses
    return seen


@pytest.fixture
def marked_up(world):
    configure(world, calculated={f"{MARKUP}!": "calls"})
    load(world, call(1, site=MARKUP, team=MARKUP, agent=MARKUP, outcome=MARKUP), name=f"t{MARKUP}.csv")
    world.load(file_of(call(2, seconds=MARKUP)))
    world.drop(MARKUP, "")
    return world


def test_data_is_shown_as_text_on_every_page(marked_up, console):
    pages = crawl(console())
    assert not any("script" in page.tags for page in pages.values())
    assert sum(MARKUP in page.text for page in pages.values()) == 11
    assert "script" not in Page(console().get("/applications/cc/detail", query_string={"q": MARKUP})).tags


def test_control_characters_are_spelled_out_on_every_page_and_spaces_and_joiners_are_not(world, console):
    odd, spelled = "a\u202eb\x9bc\u00a0d\u200ce", "a\\u202eb\\x9bc\u00a0d\u200ce"
    actions = f"print('{odd}') setsavepoint('{odd}', '{odd}') print(savepoint('{odd}' + 'x'))"
    jobs = {"j": {"schedule": "P1D", "actions": actions}}
    world.configure({"t": integration()}, applications={"cc": application()}, jobs=jobs)
    load(world, call(1, site=odd, team=odd, agent=odd, outcome=odd), name=f"t{odd}.csv")
    world.load(file_of(call(2, seconds=odd)), f"t2{odd}.csv")
    world.drop(odd, "")
    pages = crawl(console())
    assert [kind for kind, page in pages.items() if {"\u202e", "\x9b"} & set(page.text)] == []
    for address in ("/", "/files", "/unmatched", "/integrations/t", "/jobs", "/jobs/j", "/applications/cc/detail"):
        assert spelled in pages[address, 0].text, address
    assert len(Page(console().get("/files", query_string={"q": f"t{spelled}"})).rows) == 2


@pytest.mark.on_disk
@pytest.mark.parametrize("has_loaded", [False, True])
def test_the_console_creates_nothing(world, console, has_loaded):
    jobs = {"j": {"schedule": "P1D", "actions": "print(1)"}}
    world.configure({"t": integration()}, applications={"cc": application()}, jobs=jobs)
    if has_loaded:
        load(world, call(1))
    else:
        world.bucket.rmdir()
    before = sorted(world.root.rglob("*"))
    pages = crawl(console())
    assert sorted(world.root.rglob("*")) == before
    assert ("folder does not exist" in pages["/", 0].text) != has_loaded


def test_pages_only_read(marked_up):
    faults = Faults()
    client = create_app(Site(lambda: faults.wrap(marked_up.deployment()), marked_up.config_path)).test_client()
    crawl(client)
    assert set(faults.calls) == {
        *("bucket.get", "bucket.find", "bucket.under", "bucket.drops"),
        *("warehouse.query", "warehouse.revision", "warehouse.row_count"),
    }
    assert [client.open("/", method=method).status_code for method in ("POST", "PUT", "DELETE")] == [405] * 3


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("127.0.0.1:8765", 200),
        ("localhost", 200),
        ("loads.example.com", 200),
        ("example.com", 400),
        ("localhost.example.com", 400),
    ],
)
@pytest.mark.parametrize("address", ["/", "/static/console.css"])
def test_only_known_hosts_are_answered(world, console, host, address, status):
    configure(world)
    with console("loads.example.com").get(address, headers={"Host": host}) as response:
        assert response.status_code == status
        assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")
        assert ("Waiting for Data" in response.text) == ((address, status) == ("/", 200))


def test_an_outage_is_explained(world):
    configure(world)
    site = Site(lambda: Faults.on("warehouse").wrap(world.deployment()), world.config_path)
    assert "the service is down" in Page(create_app(site).test_client().get("/applications/cc"), 503).text


def test_a_port_that_is_taken_is_explained(world):
    world.one()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = world.cli("ui", "--port", str(taken.getsockname()[1]))
    assert (done.exit_code, "Choose another with --port" in done.stderr) == (2, True)


@pytest.mark.on_disk
@pytest.mark.slow
def test_files_load_while_the_console_is_in_constant_use(world):
    configure(world)
    load(world, call(0))
    done, opener = Event(), build_opener(ProxyHandler({}))
    with serving(world.config_path) as address, ThreadPoolExecutor(4) as pool:

        def visit():
            with opener.open(f"{address}/applications/cc") as response:
                return response.read().decode()

        def keep_visiting():
            while not done.is_set():
                visit()

        visit()
        duckdb.connect(world.root / "warehouse.duckdb").close()  # nothing is held between pages
        visitors = [pool.submit(keep_visiting) for _ in range(4)]
        try:
            for number in range(1, 4):
                load(world, call(number))
        finally:
            done.set()
        for each in visitors:
            each.result()
        assert "<span>calls</span><b>4</b>" in visit()


def test_slow_queries_leave_gaps_for_a_load_that_waits(world):
    configure(world)
    deployment = world.deployment()
    spans = []

    class Slow:
        def query(self, sql, parameters):
            began = time.monotonic()
            time.sleep(0.5)
            spans.append((began, time.monotonic()))

    site = Site(lambda: replace(deployment, warehouse=Slow()), world.config_path)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(site.deployment.warehouse.query, "abc"))
    assert [spans[place + 1][0] - spans[place][1] >= 0.09 for place in range(2)] == [True, True]


@pytest.mark.on_disk
def test_the_pages_about_loads_do_not_wait_for_a_load(world, console):
    configure(world)
    load(world, call(1))
    with FileLock(world.root / "warehouse.duckdb.lock"):
        assert "Rows loaded 1" in follow(console(), "/", "t", "23 Aug 2026, 10:00").text
