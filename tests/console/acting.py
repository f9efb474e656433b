"""Using the console's forms as a browser would."""

import io
import time
from html.parser import HTMLParser
from urllib.parse import urlencode

from dropload.console.access import SecretLink
from dropload.console.app import create_app
from dropload.console.site import Site
from dropload.console.worker import ActionStarter
from tests.console.pages import Page


class Forms(HTMLParser):
    """Collects a page's forms that post, as their address and fields, by the action's kind or as "confirm"."""

    def __init__(self, text):
        super().__init__()
        self._found = []
        self.feed(text)
        self.by_kind = {fields.get("kind", "confirm"): (address, fields) for address, fields in self._found if address}

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        if tag == "form":
            self._found.append((attributes.get("method") == "post" and attributes["action"], {}))
        if tag == "input" and attributes.get("type") == "hidden":
            self._found[-1][1][attributes["name"]] = attributes["value"]


class Tab:
    """One page, once its action has ended."""

    def __init__(self, client, address, *, waits=True):
        self.client, self.address = client, address
        response = client.get(address)
        while waits and 'http-equiv="refresh"' in response.text:
            time.sleep(0.05)
            response = client.get(address)
        self.page, self.forms = Page(response), Forms(response.text).by_kind
        self.text = self.page.text

    def post(self, form, upload=None, file_name="mended.csv", through=None, **fields):
        address, hidden = self.forms[form]
        if upload is not None:
            fields["file"] = io.BytesIO(upload.encode() if isinstance(upload, str) else upload), file_name
        return (through or self.client).post(address, data=hidden | fields)

    def send(self, form, *arguments, **fields):
        response = self.post(form, *arguments, **fields)
        assert response.status_code == 303, response.text
        return Tab(self.client, response.location)


def file_address(file, integration="t"):
    return f"/integrations/{integration}/file?{urlencode({'file': file})}"


def app_for(world, gate, deploy=None):
    worker = ActionStarter(deploy or world.deployment, str(world.config_path))
    return create_app(Site(world.deployment, world.config_path), gate=gate, worker=worker)


def operator(world, deploy=None):
    """Return a client that has opened the secret link."""
    link = SecretLink("ann@desk", 8765)
    client = app_for(world, link, deploy).test_client()
    client.get(f"/?token={link.token}")
    return client
