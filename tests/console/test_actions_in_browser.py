"""A colleague settles failures in Chromium, through `dropload ui --actions`."""

import pytest

from tests.console.serving import serving
from tests.console.test_actions import MANY
from tests.console.test_browser import assert_fits, browser  # noqa: F401

pytestmark = [pytest.mark.services, pytest.mark.on_disk]


@pytest.mark.parametrize("width", [1280, 375])
def test_a_failure_is_mended_and_undone(world, browser, tmp_path, width):  # noqa: F811
    orders = {"file_name": "orders_{yyyyMMdd}.csv", "scheme": "id:INTEGER,customer:STRING,amount:INTEGER"}
    stock = {"file_name": "stock*.csv", "scheme": "id:INTEGER", "insert_strategy": "replace"}
    world.configure({"orders": orders | {"expect": {"by": "0 12 * * *"}}, "stock": stock})
    header, customer = "id,customer,amount\n", "The Very Long Name Trading Company (Northern Branch) Limited"
    world.load(f"{header}1,Acme,10\n", "orders_20260821.csv")
    world.load(f"{header}2,{customer},10.5\n3,Acme,7\n4,Acme,0.25\n", "orders_20260822.csv")
    world.load(MANY, "stock_1.csv")
    world.load("id\n1\n", "stock_2.csv")
    world.later(days=2)
    with (
        serving(world.config_path, "--actions", "--now", world.now.isoformat()) as link,
        browser.new_context(base_url=link, viewport={"width": width, "height": 800}) as context,
    ):
        page, complaints = context.new_page(), []
        page.on("console", lambda message: complaints.append(message.text))

        def shows(name, text):
            page.get_by_text(text).first.wait_for()
            assert_fits(page, name, width)

        def press(name):
            page.get_by_role("button", name=name).first.click()

        page.goto(link)
        assert "token" not in page.url
        page.goto("/integrations/stock/file?file=stock_2.csv")
        shows("file-guarded", "What you can do")
        press("Preview loading it anyway")
        shows("action-force", "this will be overruled")
        page.goto("/integrations/orders/file?file=orders_20260822.csv")
        while page.get_by_role("link", name="Look again").count():
            page.reload()
        shows("file-failed", "The bad lines")
        mended = {"name": "mine.csv", "mimeType": "text/csv", "buffer": f"{header}2,{customer},11\n".encode()}
        page.get_by_label("The mended file").set_input_files(mended)
        press("Preview the mended file")
        shows("action-upload", "Nothing has changed yet")
        page.get_by_label("Reason").fill("The sender rounded it")
        press("Load it")
        shows("action-done", "1 row loaded")
        page.reload()
        page.get_by_role("link", name="Back to the file").click()
        shows("file-loaded", "The sender rounded it")
        press("Preview an undo")
        press("Undo it")
        shows("action-undone", "1 row went")
        page.goto("/integrations/orders/actions")
        shows("actions", "missing days")
        assert complaints == []
    assert [row[0] for row in world.rows("orders")] == [1]
