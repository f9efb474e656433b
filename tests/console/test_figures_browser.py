"""What only a browser shows of an application's figures."""

from datetime import timedelta

import pytest

from tests.console.serving import serving
from tests.console.test_browser import browser  # noqa: F401
from tests.metrics.centre import call, configure, load
from tests.support.world import World

pytestmark = pytest.mark.services

# The cells whose text the fixed column covers in part, after a scroll to each position has come to rest.
HALF_HIDDEN = """async (area) => {
  const found = [];
  for (let position = 0; position <= area.scrollWidth; position += 37) {
    area.scrollTo(position, 0);
    await new Promise(requestAnimationFrame);
    const edge = area.querySelector("tfoot th").getBoundingClientRect().right;
    for (const cell of area.querySelectorAll("tfoot td")) {
      const range = document.createRange();
      range.selectNodeContents(cell);
      const text = range.getBoundingClientRect();
      if (text.left < edge - 1 && text.right > edge + 1) found.push([position, cell.textContent]);
    }
  }
  return found;
}"""


@pytest.fixture(scope="module")
def centre(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("figures"))
    configure(world)
    load(world, call(1, "2026-08-20T09:00:00Z", seconds=123_456_789), call(2, seconds=7_654_321, outcome="No answer"))
    with serving(world.config_path, "--now", (world.now + timedelta(hours=1)).isoformat()) as address:
        yield world, f"{address}/applications/cc"


@pytest.fixture
def page(browser, centre):  # noqa: F811
    with browser.new_page() as opened:
        opened.goto(centre[1])
        yield opened


def test_apply_and_chart_read_the_figures_again_though_nothing_was_changed(page, centre):
    page.get_by_role("button", name="Chart").click()
    page.wait_for_url("**#chart")
    calls = int(page.locator(".tiles b").first.inner_text())
    for number, button in enumerate(("Chart", "Apply", "Apply"), calls + 1):
        load(centre[0], call(number), name=f"t{number}.csv")
        page.get_by_role("button", name=button).click()
        page.get_by_role("link", name=f"calls {number}", exact=True).wait_for()


def test_a_click_on_a_bar_opens_its_day(page):
    page.locator(".mark").filter(has_text="20 Aug 2026").click()
    page.get_by_role("heading", name="calls per interval").wait_for()
    page.get_by_role("link", name="Next day").click()
    page.wait_for_url("**from=2026-08-21&to=2026-08-21")


def test_the_fixed_column_never_covers_a_part_of_a_figure(page):
    area = page.get_by_role("region", name="Metrics")
    assert area.evaluate("area => area.scrollWidth == area.clientWidth")
    for width in (760, 375, 320, 1280):
        page.set_viewport_size({"width": width, "height": 700})
        assert area.evaluate(HALF_HIDDEN) == [], width
