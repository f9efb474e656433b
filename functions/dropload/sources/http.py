"""Calls to one host, with timeouts and back-off. A redirect is never followed, so credentials go nowhere else."""

import random
import time
from base64 import b64encode
from collections.abc import Callable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import msgspec
import requests

from dropload.core.errors import ConfigError, Outage
from dropload.core.text import redacted
from dropload.sources.codes import withheld
from dropload.sources.port import WaitBudget

LONGEST_PAUSE = 180.0
_TRIES = 6
_CONNECT_SECONDS = 30
_PASSING = (408, 429, 500, 502, 503, 504)


def pause(seconds: float) -> None:
    time.sleep(seconds)


def checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        local = parts.hostname in ("localhost", "127.0.0.1", "::1")
        fine = parts.hostname and parts.port != 0 and (parts.scheme == "https" or (parts.scheme == "http" and local))
    except ValueError:
        fine = False
    if not fine or "@" in parts.netloc or parts.query or parts.fragment:
        raise ConfigError("Write it as https://host, with no login in it. Only this machine may be reached by http.")
    return url.rstrip("/")


class Http:
    def __init__(self, name: str, timeout: int, budget: WaitBudget, *, discreet: bool = False) -> None:
        self.secrets: list[str] = []
        self._name, self._timeout, self.budget, self._discreet = name, timeout, budget, discreet
        self._session = requests.Session()

    def close(self) -> None:
        self._session.close()

    def call(
        self,
        method: str,
        url: str,
        authorization: str,
        *,
        is_final: Callable[[requests.Response], bool] = lambda response: False,
        **options: Any,
    ) -> requests.Response:
        """Send a request with retries, and return the first answer that is no passing fault, or that `is_final`."""

        def authorize(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers["Authorization"] = authorization
            return request

        timeout = (min(_CONNECT_SECONDS, self._timeout), self._timeout)
        for attempt in range(_TRIES):
            self.budget.keep_alive()
            seconds = 2**attempt * random.uniform(0.5, 1)
            try:
                response = self._session.request(
                    method, url, auth=authorize, timeout=timeout, allow_redirects=False, **options
                )
            except requests.exceptions.SSLError:
                raise self.fault(f"the TLS certificate of {urlsplit(url).hostname} could not be verified") from None
            except requests.RequestException as error:
                fault = self.fault(f"no answer from {urlsplit(url).hostname}: {type(error).__name__}")
            else:
                if response.status_code not in _PASSING or is_final(response):
                    return response
                fault, seconds = self.refusal(response), max(seconds, _retry_after(response))
            if seconds > LONGEST_PAUSE or attempt == _TRIES - 1 or not self.budget.allows(seconds):
                break
            pause(seconds)
        raise fault

    def json(self, response: requests.Response) -> dict[str, Any]:
        if not 200 <= response.status_code < 300:
            raise self.refusal(response)
        try:
            return msgspec.json.decode(response.content, type=dict[str, Any])
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise self.fault("its answer is not a JSON object. Check the connection's address") from None

    def refusal(self, response: requests.Response) -> Outage:
        if 300 <= response.status_code < 400:
            return self.fault(f"HTTP {response.status_code}, a redirect, which is not followed. Check the address")
        try:
            body = msgspec.json.decode(response.content, type=dict[str, Any])
        except (msgspec.DecodeError, UnicodeDecodeError):
            body = {}
        if self._discreet:
            return self.fault(withheld(f"HTTP {response.status_code}"))
        words = [str(body[key]) for key in ("title", "detail", "message", "error", "description") if body.get(key)]
        return self.fault(f"HTTP {response.status_code} {': '.join(words) or response.reason}")

    def fault(self, words: str) -> Outage:
        return Outage(f"The connection '{self._name}' failed: {redacted(words, self.secrets)}")


def basic(user: str, password: str) -> str:
    return f"Basic {b64encode(f'{user}:{password}'.encode()).decode()}"


def _retry_after(response: requests.Response) -> float:
    written = response.headers.get("Retry-After", "0")
    try:
        return (
            float(written)
            if written.isdecimal()
            else (parsedate_to_datetime(written) - datetime.now(UTC)).total_seconds()
        )
    except (ValueError, TypeError):
        return 0
