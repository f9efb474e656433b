"""Conversation details, by query and from the data lake."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Any
from urllib.parse import quote

from dropload.core.clock import iso
from dropload.core.results import Window
from dropload.sources import http
from dropload.sources.codes import SourceCode, Unloadable
from dropload.sources.genesys.client import PAGE_SIZE, GenesysClient
from dropload.sources.port import TooLarge
from dropload.sources.windows import midnight

Conversations = list[dict[str, Any]]

MOST_RESULTS = 100_000  # Paging reaches no further than this.
_DETAILS = "analytics/conversations/details"
_IDS_A_QUERY = 50
_LONGEST_QUERY = timedelta(days=7)
_JOB_SECONDS = 1800


def query(client: GenesysClient, window: Window, **filters: object) -> Iterator[Conversations]:
    """Yield the conversations that started in the window, and perhaps others. One may come twice."""
    try:
        for number in range(1, MOST_RESULTS // PAGE_SIZE + 1):
            # In this order a conversation that arrives meanwhile pushes others back, and so hides none.
            body = {"interval": _interval(window), "order": "asc", "orderBy": "conversationStart"} | filters
            paging = {"pageSize": PAGE_SIZE, "pageNumber": number}
            answer = client.call("POST", f"{_DETAILS}/query", json=body | {"paging": paging})
            if answer.get("totalHits", 0) >= MOST_RESULTS:
                break
            if not answer.get("conversations"):
                return
            yield answer["conversations"]
    except TooLarge:
        pass
    half = timedelta(seconds=(window.end - window.start).total_seconds() // 2)
    if not half:
        cause = f"More conversations are active at {iso(window.start)} than a query returns."
        raise Unloadable(SourceCode.CUT_OFF, cause, "Use the data lake.")
    yield from query(client, Window(window.start, window.start + half), **filters)
    yield from query(client, Window(window.start + half, window.end), **filters)


def query_by_id(
    client: GenesysClient, starts: Sequence[tuple[str, datetime]], now: datetime
) -> Iterator[Conversations]:
    """Fetch conversations by id, a day at a time, since a query finds one only through the day that it started."""
    by_day = defaultdict(list)
    for conversation_id, start in starts:
        by_day[midnight(start)].append(conversation_id)
    for day, ids in by_day.items():
        for first in range(0, len(ids), _IDS_A_QUERY):
            predicates = [
                {"dimension": "conversationId", "value": conversation_id}
                for conversation_id in ids[first : first + _IDS_A_QUERY]
            ]
            window = Window(day, min(now, day + _LONGEST_QUERY))
            yield from query(client, window, conversationFilters=[{"type": "or", "predicates": predicates}])


def query_active(client: GenesysClient, started: Window, active: Window) -> Iterator[Conversations]:
    """Yield the conversations that started in one window, and have a segment that ended in a later one or has yet to
    end.

    That is how a conversation shows that had ended, and was opened again by a reply.
    """
    ended = {"dimension": "segmentEnd", "value": _interval(active)}
    segments = [{"type": "or", "predicates": [ended, {"dimension": "segmentEnd", "operator": "notExists"}]}]
    start = midnight(started.start)
    while start < started.end:
        end = min(start + _LONGEST_QUERY, started.end)
        yield from query(client, Window(start, end), segmentFilters=segments)
        start = end


def available_until(client: GenesysClient) -> datetime:
    written = client.call("GET", f"{_DETAILS}/jobs/availability").get("dataAvailabilityDate")
    if not written:
        raise client.http.fault("the data lake does not say how far its data goes")
    return datetime.fromisoformat(written).astimezone(UTC).replace(microsecond=0)


def from_datalake(client: GenesysClient, window: Window) -> Iterator[Conversations]:
    """Yield the conversations that were active in the window."""
    job = client.call("POST", f"{_DETAILS}/jobs", json={"interval": _interval(window)})["jobId"]
    path = f"{_DETAILS}/jobs/{quote(job, safe='')}"
    _wait_for(client, path)
    paging: dict[str, object] = {"pageSize": 1000}
    while True:
        answer = client.call("GET", f"{path}/results", params=paging)
        yield answer.get("conversations") or []
        if not answer.get("cursor"):
            return
        paging["cursor"] = answer["cursor"]


def _wait_for(client: GenesysClient, path: str) -> None:
    waited = 0
    for look in count(1):
        job = client.call("GET", path)
        if job.get("state") == "FULFILLED":
            return
        if job.get("state") not in ("QUEUED", "PENDING"):
            raise client.http.fault(f"the data lake job ended as {job.get('state')} {job.get('errorMessage', '')}")
        seconds = min(look, 15)
        if waited >= _JOB_SECONDS or not client.http.budget.allows(seconds):
            client.call("DELETE", path)
            raise client.http.fault(f"the data lake job had not ended after {waited} seconds, and was cancelled")
        http.pause(seconds)
        waited += seconds


def _interval(window: Window) -> str:
    return f"{iso(window.start)}/{iso(window.end)}"
