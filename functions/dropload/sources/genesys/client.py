"""The Platform API: its token, and its paged lists."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from dropload.core.errors import ConfigError, at_setting
from dropload.sources import http
from dropload.sources.port import TooLarge, WaitBudget
from dropload.sources.settings import Connection

PAGE_SIZE = 100


class GenesysClient:
    def __init__(self, connection: Connection, budget: WaitBudget) -> None:
        def address(setting: str, host: str) -> str:
            given = setting in connection.written
            written = connection.value(setting) if given else f"https://{host}.{connection.region}"
            with at_setting(f"connections.{connection.name}.{setting}"):
                return http.checked_url(written)

        self._api, self._login = address("url", "api"), address("login_url", "login")
        secret = connection.value("client_secret")
        self._basic = http.basic(connection.value("client_id"), secret)
        self.http = http.Http(connection.name, connection.timeout, budget)
        self.http.secrets += [secret, self._basic.split()[1]]
        self._token = ""

    def close(self) -> None:
        self.http.close()

    def test(self) -> str:
        self._log_in()
        return "Genesys Cloud"

    def objects(self) -> list[str]:
        return ["queues()", "users()", "groups()", "conversations()", "conversations_from_datalake()"]

    def proposal(self, name: str) -> dict[str, Any]:
        raise ConfigError("Genesys Cloud needs no integration. Call its actions from a job or with `dropload do`.")

    def call(self, method: str, path: str, *, may_be_gone: bool = False, **options: Any) -> dict[str, Any]:
        url = f"{self._api}/api/v2/{path}"
        response = self.http.call(method, url, f"Bearer {self._token or self._log_in()}", **options)
        if response.status_code == 401:  # the token has expired
            response = self.http.call(method, url, f"Bearer {self._log_in()}", **options)
        if response.status_code == 413:
            raise TooLarge(str(self.http.refusal(response)))
        gone = may_be_gone and response.status_code == 404
        return {} if gone or response.status_code == 204 else self.http.json(response)

    def entities(self, path: str, *, may_be_gone: bool = False, **parameters: str) -> Iterator[dict[str, Any]]:
        """Yield the entities of every page.

        Pages are asked for by number, since `nextUri` could lead to another host.
        """
        for number in count(1):
            paging = {"pageSize": PAGE_SIZE, "pageNumber": number}
            page = self.call("GET", path, may_be_gone=may_be_gone, params=parameters | paging)
            yield from page.get("entities", ())
            if not page.get("entities") or not (page.get("nextUri") or number < page.get("pageCount", 0)):
                return

    def _log_in(self) -> str:
        form = {"grant_type": "client_credentials"}
        answer = self.http.json(self.http.call("POST", f"{self._login}/oauth/token", self._basic, data=form))
        if not answer.get("access_token"):
            raise self.http.fault("the login gave no token")
        self._token = str(answer["access_token"])
        self.http.secrets.append(self._token)
        return self._token
