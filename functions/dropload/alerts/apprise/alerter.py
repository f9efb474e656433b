"""Alerts through Apprise, which knows the chat and paging services."""

import re

from dropload.core.errors import ConfigError, Outage, needs_extra
from dropload.core.secrets import secret
from dropload.core.text import redacted

TIMEOUT_SECONDS = 30
_SHORTEST_TOKEN = 6


class AppriseAlerter:
    """Sends one run's alerts through Apprise, and does not wait a second time for a service that has failed.

    A URL is read only when there is something to post, so a missing or wrong one holds up no load.
    """

    def __init__(self) -> None:
        self._down: dict[str, str] = {}

    def post(self, target: str, title: str, body: str, *, is_fault: bool) -> None:
        if target not in self._down:
            try:
                return _post(secret(target), title, body, is_fault)
            except (ConfigError, Outage) as error:
                self._down[target] = f"The alert to {target} was not sent. {error}"
        raise Outage(self._down[target])


def _post(url: str, title: str, body: str, is_fault: bool) -> None:
    with needs_extra("alerts", "'alerts'"):
        from apprise import Apprise, NotifyFormat, NotifyType

    services = Apprise()
    if not services.add(url):
        raise ConfigError("The variable does not hold a URL that Apprise knows.")
    kind = NotifyType.FAILURE if is_fault else NotifyType.INFO
    result = services.notify(body, title, kind, body_format=NotifyFormat.TEXT, timeout=TIMEOUT_SECONDS)
    if not result:
        # The whole URL is a secret, and a service may repeat any piece of it.
        tokens = [piece for piece in re.split(r"[/:@?&=]", url) if len(piece) >= _SHORTEST_TOKEN]
        password = re.findall(r"://[^/@:]*:([^/@]+)@", url)
        said = " ".join(dict.fromkeys(entry.message for entry in result.logs()))
        raise Outage(redacted(said or "The service did not answer", [url, *tokens, *password]))
