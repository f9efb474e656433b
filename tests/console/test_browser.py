"""The example contact centre in Chromium. If $DROPLOAD_SCREENSHOTS names a folder, screenshots go there."""

import os
import runpy
import shutil
from datetime import date
from itertools import pairwise
from pathlib import Path

import pytest

from tests.console.serving import serving
from tests.console.trouble import get_into_trouble
from tests.support.world import World

pytestmark = pytest.mark.services

EXAMPLE = Path(__file__).parents[2] / "examples" / "contact-centre" / "run.py"
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    config = runpy.run_path(str(EXAMPLE))["load"](tmp_path_factory.mktemp("centre"), date(2026, 8, 21), days=12)
    with serving(config, "--now", "2026-08-21T08:00:00Z") as served:
        yield served


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "Install Chromium."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def page(browser, address):
    """Fails if the browser complains, as of a breach of the content security policy, or fetches from elsewhere."""
    with browser.new_context(base_url=address, locale="en-GB") as context:
        opened, complaints = context.new_page(), []
        opened.on("console", lambda message: complaints.append(message.text))
        opened.on("request", lambda sent: sent.url.startswith((address, "data:")) or complaints.append(sent.url))
        yield opened
    assert complaints == []


def assert_fits(page, name, width):
    page.wait_for_load_state()
    if folder := os.environ.get("DROPLOAD_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}-{width}.png"), full_page=True)
    assert page.evaluate("document.documentElement.scrollWidth") == width, name


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (375, "light"), (800, "dark")])
def test_every_page_fits_the_screen(page, width, scheme):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)

    def shows(name, text):
        page.get_by_text(text).first.wait_for()
        assert_fits(page, name, width)

    def click(name):
        page.get_by_role("link", name=name).first.click()

    page.goto("/")
    shows("integrations", "Data Received")
    click("surveys")
    shows("integration", "Rows loaded per day")
    page.get_by_role("row").filter(has_text="not-an-integer").get_by_role("link").first.click()
    shows("load", "not-an-integer")
    click("Files")
    page.get_by_role("searchbox").fill("surveys_2026081")
    page.get_by_role("button", name="Search").click()
    shows("files", "surveys_20260810.csv")
    click("Jobs")
    shows("jobs", "The day is closed")
    page.get_by_role("rowheader").get_by_role("link").first.click()
    shows("job", "To run it now")
    click("Unmatched")
    shows("unmatched", "call_log.csv")
    click("contact-centre")
    shows("application", "Remote")
    click("North")
    shows("site", "By team")
    for name in ("Amber", "handle time"):
        click(name)
    shows("team", "handle time per day")
    assert page.get_by_role("row").filter(has_text="Last seen in Birch").count() == 1
    page.get_by_role("searchbox").fill("escalated")
    page.get_by_role("button", name="Search").click()
    shows("detail", "Rows of calls")
    assert {text.strip() for text in page.locator("td:nth-child(7)").all_inner_texts()} == {"Escalated"}
    page.goto("/applications/contact-centre?from=2026-08-19&to=2026-08-20")
    shows("two-days", "calls per interval")
    labels = [each.bounding_box() for each in page.locator(".chart text[text-anchor=middle]:visible").all()]
    assert all(left["x"] + left["width"] < right["x"] for left, right in pairwise(labels))


def test_a_range_and_a_metric_are_chosen_with_one_form(page):
    page.goto("/applications/contact-centre?in=South")
    page.get_by_label("From", exact=True).fill("2026-08-19")
    page.get_by_label("To", exact=True).fill("2026-08-19")
    page.get_by_label("Metric to chart").select_option("Sale")
    page.get_by_role("button", name="Chart").click()
    page.get_by_role("img", name="Sale per interval").wait_for()
    bars = [int(title.rpartition(" ")[2]) for title in page.locator(".mark title").all_text_contents()]
    assert (len(bars), page.locator("h1").inner_text()) == (48, "South site")
    assert sum(bars) == int(page.locator("tfoot td").last.inner_text()) > 0


def test_sorting_keeps_its_place_on_a_phone(page):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto("/applications/contact-centre?in=North")
    page.get_by_role("columnheader", name="Resolved").get_by_role("link").click()
    heading = page.locator("th[aria-sort=descending]")
    heading.wait_for()
    page.wait_for_load_state()
    box, fixed = heading.bounding_box(), page.get_by_role("columnheader").first.bounding_box()
    assert fixed["x"] + fixed["width"] <= box["x"] <= 375 - box["width"]
    assert 0 <= box["y"] < 700 - box["height"]


@pytest.mark.parametrize("width", [1280, 375])
def test_the_pages_of_a_deployment_in_trouble_fit_the_screen(browser, tmp_path, width):
    world = World(tmp_path)
    get_into_trouble(world)
    with serving(world.config_path, "--now", world.now.isoformat()) as served, browser.new_page() as page:
        page.set_viewport_size({"width": width, "height": 800})
        for name, path in (("home", "/"), ("files", "/files"), ("jobs", "/jobs"), ("job", "/jobs/orders.after_load")):
            page.goto(served + path)
            assert_fits(page, f"trouble-{name}", width)
        page.goto(served + "/integrations/orders")
        assert_fits(page, "trouble-integration", width)
        page.get_by_role("row").filter(has_text="not-an-integer").first.get_by_role("link").first.click()
        page.get_by_text("What to do").first.wait_for()
        assert_fits(page, "trouble-load", width)


@pytest.mark.parametrize("width", [1280, 375])
def test_long_names_wrap_and_no_table_scrolls_sideways(browser, tmp_path, width):
    world, name = World(tmp_path), "returns_" * 12
    world.configure({name: {"file_name": f"{name}*.csv", "scheme": "id:INTEGER", "description": "x" * 200}})
    world.load("id\nx\n", f"{name}{'x' * 80}.csv")
    world.drop(f"{name}.txt", "")
    with serving(world.config_path, "--now", world.now.isoformat()) as served, browser.new_page() as page:
        page.set_viewport_size({"width": width, "height": 800})
        for number, path in enumerate(("/", "/files", "/unmatched", f"/integrations/{name}?day=2026-08-23")):
            page.goto(served + path)
            assert_fits(page, f"long-{number}", width)
            assert page.locator(".scroll").evaluate_all("all => all.every(box => box.scrollWidth <= box.clientWidth)")


def test_the_keyboard_alone_drills_down(page):
    page.goto("/applications/contact-centre")
    for key in ("Tab", "Enter"):  # the link that skips the header
        page.keyboard.press(key)
    stops = []
    while "North" not in stops:
        page.keyboard.press("Tab")
        stops.append(page.evaluate("document.activeElement.textContent.trim()"))
        assert len(stops) < 80
    assert stops[0] == "Day"
    assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
    page.keyboard.press("Enter")
    page.get_by_role("heading", name="By team").wait_for()
