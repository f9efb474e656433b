"""The REST API's headers, pacing and errors."""

import time
from collections.abc import Sequence
from typing import Any

import requests

from dropload.core.errors import at_setting
from dropload.core.scheme import ColumnType
from dropload.sources import http
from dropload.sources.port import Page, TooLarge, WaitBudget
from dropload.sources.settings import Connection

_API = "/services/rest/connect/"
_TOKEN = "osvc-crest-api-access-token"
_TYPES = {
    "integer": ColumnType.INTEGER,
    "long": ColumnType.INTEGER,
    "int": ColumnType.INTEGER,
    "boolean": ColumnType.BOOLEAN,
    "decimal": ColumnType.NUMERIC,
    "float": ColumnType.FLOAT,
    "date": ColumnType.DATE,
    "datetime": ColumnType.TIMESTAMP,
}


def column_type(name: object) -> ColumnType:
    """Return the column type for one of Oracle's type names. An unknown one is STRING, which holds anything."""
    return _TYPES.get("".join(filter(str.isalpha, str(name))).lower(), ColumnType.STRING)


class OracleClient:
    def __init__(self, connection: Connection, budget: WaitBudget, *, discreet: bool = False) -> None:
        written, password = connection.value("url"), connection.value("password")
        with at_setting(f"connections.{connection.name}.url"):
            url = http.checked_url(written)
        self._base = url if _API in url else f"{url}{_API}v1.4"
        self._authorization = http.basic(connection.value("user"), password)
        self._http = http.Http(connection.name, connection.timeout, budget, discreet=discreet)
        self._http.secrets += [password, self._authorization.split()[1]]
        self._headers = {"OSvC-CREST-Application-Context": "dropload", "OSvC-CREST-Time-UTC": "yes"}
        self._not_before = 0.0

    def close(self) -> None:
        self._http.close()

    def test(self) -> str:
        return f"Oracle Service Cloud, {len(self.objects())} objects"

    def objects(self) -> list[str]:
        return sorted(item["name"] for item in self.call("GET", "metadata-catalog").get("items", []))

    def proposal(self, name: str) -> dict[str, Any]:
        return {"object": name, "id_column": "id", "key": ["id"]}

    def roql(self, statement: str) -> Page:
        items = self.call("GET", "queryResults/", params={"query": statement}).get("items")
        return self.page_of(items[-1] if items else {})

    def page_of(self, result: dict[str, Any]) -> Page:
        names: Sequence[str] | None = result.get("columnNames")
        rows = result.get("rows") or []
        if names is None or any(len(row) != len(names) for row in rows) or result.get("count", len(rows)) > len(rows):
            raise self._http.fault("its answer is not a whole table of rows")
        return Page(names, list(zip(*rows, strict=True)) or [()] * len(names))

    def call(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        if (wait := self._not_before - time.monotonic()) > 0:
            http.pause(min(wait, http.LONGEST_PAUSE))
        url = f"{self._base}/{path}"
        response = self._http.call(
            method, url, self._authorization, is_final=_too_large, headers=self._headers, **options
        )
        if token := response.headers.get(_TOKEN):
            self._headers[_TOKEN] = token
        if (milliseconds := response.headers.get("osvc-crest-next-request-after", "")).isdecimal():
            self._not_before = time.monotonic() + int(milliseconds) / 1000
        if _too_large(response):
            raise TooLarge(str(self._http.refusal(response)))
        return self._http.json(response)


def _too_large(response: requests.Response) -> bool:
    words = (b"poor performing query", b"too many rows", b"too much data")
    return not response.ok and any(word in response.content.lower() for word in words)
