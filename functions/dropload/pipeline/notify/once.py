"""Telling people once of something that lasts, such as a misnamed file or a damaged journal.

The swap that queues the notice also records its keys. A key is forgotten when its cause has gone.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, Generic, TypeVar

from msgspec import Struct

from dropload.alerts.notice import Notice
from dropload.config.model import Config
from dropload.core.clock import iso
from dropload.state.drops import digest
from dropload.state.journal import Journal

JOURNAL = "operators"  # it holds these notices; a table's journal has a dot in its name

T = TypeVar("T")


class Concern(Struct, Generic[T], frozen=True):
    """Things of one kind that people must hear of, and that go into one notice."""

    kind: str
    subjects: Mapping[str, T]  # by a key that stays the same for as long as the cause does
    notices: Callable[[str, list[T]], list[Notice]]  # from an id and the subjects that are new


def short_key(*texts: str) -> str:
    return digest(*texts)[:16]


def tell_once(
    journal: Journal,
    config: Config,
    concerns: Sequence[Concern[Any]],
    lasting: Mapping[str, Collection[str]],
    now: datetime,
) -> bool:
    """Queue notices of what is new, and return whether the journal changed.

    For each kind in `lasting`, the keys that it does not list are forgotten.
    """
    before = dict(journal.told)
    for kind in lasting.keys() & before.keys():
        journal.told[kind] = [key for key in before[kind] if key in lasting[kind]]
    for concern in concerns:
        told = set(journal.told.get(concern.kind, ()))
        new = {key: subject for key, subject in concern.subjects.items() if key not in told}
        notices = concern.notices(digest(iso(now), *new), list(new.values())) if new else []
        # What nobody could hear stays new, for whoever is added to the config.
        if heard := [notice for notice in notices if notice.has_audience(config)]:
            journal.queue_notices(heard)
            journal.told[concern.kind] = [*journal.told.get(concern.kind, ()), *new]
    journal.told = {kind: keys for kind, keys in journal.told.items() if keys}
    return journal.told != before
