from concurrent.futures import ThreadPoolExecutor

import pytest

from dropload.console import wsgi
from dropload.console.access import SecretLink
from dropload.core.errors import ConfigError
from tests.console.acting import Tab, app_for, file_address, operator
from tests.console.pages import Page
from tests.console.proxy import OPERATOR, SETTINGS, VIEWER, new_key, running_proxy
from tests.console.test_actions import decisions

pytestmark = pytest.mark.on_disk

SIGNED = "X-Goog-IAP-JWT-Assertion"


@pytest.fixture
def proxy(world, monkeypatch):
    world.one()
    for name, value in (SETTINGS | {"DROPLOAD_CONFIG": str(world.config_path), "no_proxy": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)
    with running_proxy() as running:
        yield running


def test_the_plain_console_lets_nobody_act(world, console):
    world.one()
    tab = Tab(operator(world), file_address(world.load("id\nx\n").moved_to))
    assert "ui --actions" in Page(tab.post("dismiss", through=console()), 403).text
    assert (console().get("/integrations/t/actions").status_code, decisions(world)) == (403, [])


def test_the_secret_link_is_exchanged_for_a_cookie(world):
    world.one()
    link = SecretLink("ann@desk", 8765)
    client = app_for(world, link).test_client()
    for address in ("/", "/static/console.css", "/nowhere", "/?token=", "/?token=é", f"/?token={link.token[:-1]}"):
        response = client.get(address)
        assert (response.status_code, response.mimetype) == (403, "text/plain")
    response = client.get(f"/?token={link.token}")
    assert (response.location, link.token in response.headers["Set-Cookie"]) == ("/", False)
    assert {"HttpOnly", "SameSite=Strict"} <= set(response.headers["Set-Cookie"].split("; "))
    assert "Acting as ann@desk" in Page(client.get("/")).text
    restarted = app_for(world, SecretLink("ann@desk", 8765)).test_client()
    restarted.set_cookie("dropload-8765", client.get_cookie("dropload-8765").value)
    assert restarted.get("/").status_code == 403


def test_actions_refuse_other_hosts(world):
    world.one()
    done = world.cli("ui", "--actions", "--allow-host", "loads.example.com")
    assert (done.exit_code, "cannot be used with --allow-host" in done.stderr) == (2, True)


def test_a_form_needs_the_token_of_its_own_session(world, proxy):
    app = wsgi.create(proxy.keys_url)
    tab = Tab(proxy.client(app, OPERATOR), file_address(world.load("id\nx\n").moved_to))
    other = Tab(proxy.client(app, OPERATOR), tab.address)
    for token in ("", other.forms["dismiss"][1]["csrf_token"]):
        assert "Nothing was done" in Page(tab.post("dismiss", csrf_token=token), 400).text
    assert decisions(world) == []


def test_only_a_sound_signed_header_lets_anyone_in(proxy):
    client = wsgi.create(proxy.keys_url).test_client()
    tokens = {
        "another key": proxy.token(OPERATOR, key=new_key()),
        "an unknown key": proxy.token(OPERATOR, key_id="second"),
        "no signature": proxy.token(OPERATOR, key="", algorithm="none"),
        "another algorithm": proxy.token(OPERATOR, key="k" * 32, algorithm="HS256"),
        "another issuer": proxy.token(OPERATOR, iss="https://accounts.google.com"),
        "another audience": proxy.token(OPERATOR, aud="/projects/123456/locations/europe-west1/services/other"),
        "expired": proxy.token(OPERATOR, iat=1000, exp=1600),
        "from the future": proxy.token(OPERATOR, iat=2**33, exp=2**33 + 600),
        **{f"no {claim}": proxy.token(OPERATOR, **{claim: None}) for claim in ("iss", "aud", "exp", "iat")},
        "no email": proxy.token(None),
        "no token": "a.b.c",
        "empty": "",
    }
    plain = {"X-Goog-Authenticated-User-Email": f"accounts.google.com:{OPERATOR}", "X-Forwarded-User": OPERATOR}
    statuses = {case: client.get("/", headers=plain | {SIGNED: token}).status_code for case, token in tokens.items()}
    assert statuses == dict.fromkeys(tokens, 401)
    assert client.get("/", headers=plain | {SIGNED: proxy.token("stranger@example.com")}).status_code == 403
    assert "Read-only" in Page(client.get("/", headers=plain | {SIGNED: proxy.token(VIEWER)})).text
    signed = {SIGNED: proxy.token(OPERATOR), "Host": "console-123456.europe-west1.run.app"}
    assert f"Acting as {OPERATOR}" in Page(client.get("/", headers=signed)).text


def test_nobody_gets_in_without_the_keys(proxy):
    proxy.status = 500
    assert proxy.client(wsgi.create(proxy.keys_url), OPERATOR).get("/").status_code == 503


@pytest.mark.parametrize(
    ("viewers", "domain", "status"),
    [
        ("group:staff@example.com", None, 200),
        ("domain:example.com", "example.com", 200),
        ("domain:example.com", None, 403),
    ],
)
def test_viewers_may_be_a_group_or_a_domain(proxy, monkeypatch, viewers, domain, status):
    monkeypatch.setenv("DROPLOAD_CONSOLE_VIEWERS", viewers)
    client, headers = wsgi.create(proxy.keys_url).test_client(), {SIGNED: proxy.token("sam@example.com", hd=domain)}
    assert [client.get(address, headers=headers).status_code for address in ("/", "/integrations/t/actions")] == [
        status,
        403,
    ]


def test_a_viewer_cannot_act_even_with_an_operators_form(world, proxy):
    app, loaded = wsgi.create(proxy.keys_url), world.load("id\n1\n")
    assert Tab(proxy.client(app, VIEWER), file_address(loaded.moved_to)).forms == {}
    tab = Tab(proxy.client(app, OPERATOR), file_address(loaded.moved_to))
    preview = tab.send("undo")
    tab.client.environ_base["HTTP_X_GOOG_IAP_JWT_ASSERTION"] = proxy.token(VIEWER)
    assert [tab.post("undo").status_code, preview.post("confirm").status_code] == [403, 403]
    assert world.rows() == [(1,)]


def test_several_instances_accept_one_form_and_act_once(world, proxy):
    first, *others = (proxy.client(wsgi.create(proxy.keys_url), OPERATOR) for _ in range(3))
    preview = Tab(first, file_address(world.load("id\nx\n").moved_to)).send("upload", "id\n1\n")
    cookie = first.get_cookie("__Host-dropload")
    assert (cookie.secure, cookie.http_only, cookie.same_site) == (True, True, "Lax")
    for client in others:
        client.set_cookie(cookie.key, cookie.value)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda client: preview.post("confirm", through=client).status_code, others)) == [303, 303]
    assert "1 row loaded" in Tab(first, preview.address).text
    assert (world.rows(), len(world.files("Failed"))) == ([(1,)], 1)
    assert [(status, actor) for status, actor, _ in decisions(world)] == [("loaded", OPERATOR)]


@pytest.mark.parametrize(
    "changes",
    [
        {"DROPLOAD_CONFIG": ""},
        {"DROPLOAD_CONSOLE_AUDIENCE": " "},
        {"DROPLOAD_CONSOLE_SECRET": ""},
        {"DROPLOAD_CONSOLE_SECRET": "short"},
        {"DROPLOAD_CONSOLE_VIEWERS": "", "DROPLOAD_CONSOLE_OPERATORS": ""},
        {"DROPLOAD_CONSOLE_VIEWERS": "allUsers"},
        {"DROPLOAD_CONSOLE_OPERATORS": "group:staff@example.com"},
    ],
)
def test_a_missing_or_wrong_setting_refuses_to_start(proxy, monkeypatch, changes):
    for name, value in changes.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(ConfigError, match=next(iter(changes))):
        wsgi.create(proxy.keys_url)
