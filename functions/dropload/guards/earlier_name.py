"""Where `file_name` has no day, a date in a file's name can still show that it is older than the last file."""

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from dropload.config.file_days import has_day
from dropload.config.matching import matches
from dropload.config.model import Integration, Strategy
from dropload.core.names import path_of
from dropload.core.problems import Problem, setting_edit
from dropload.guards.codes import OrderCode
from dropload.guards.past import Objection, Past
from dropload.shaping.days import put_in_place
from dropload.state.batches import StagedDrop

# A time is known by its T or its six digits, since four digits after a date may as well be a store's number.
_DATE = re.compile(
    r"(?<![0-9])(?P<yyyy>(?:19|20)[0-9]{2})(?P<gap>[-_./]?)(?P<MM>0[1-9]|1[0-2])"
    r"(?:(?P=gap)(?P<dd>0[1-9]|[12][0-9]|3[01])"
    r"(?:(?:T?|[-_ ](?=[0-9]{2}(?:[-_.:]?[0-9]{2}){2}))(?P<HH>[01][0-9]|2[0-3])"
    r"[-_.:]?(?P<mm>[0-5][0-9])(?:[-_.:]?(?P<ss>[0-5][0-9]))?)?)?(?![0-9])"
)
_FIELDS = ("ss", "mm", "HH", "dd", "MM", "yyyy")  # From last to first.
_NAMES_TO_MATCH = 20


class _Name(NamedTuple):
    """A name, taken apart at its year-first dates."""

    pattern: str  # With each date as a pattern in braces.
    dates: list[str]
    braces: list[str]


def objections(staged: StagedDrop, past: Past) -> Iterator[Objection]:
    integration = past.integration
    is_upsert = integration.strategy is Strategy.UPSERT and not integration.order_by
    if has_day(integration) or not (is_upsert or integration.strategy is Strategy.REPLACE):
        return
    name = _taken_apart(staged.drop.name)
    if not name.dates:
        return
    last = past.expected[-1] if past.expected else next(past.own_in_effect(), None)
    if not last:
        return
    last_name = _taken_apart(last.name)
    if name.pattern == last_name.pattern and name.dates < last_name.dates and (past.expected or past.is_in_table()):
        recent = [delivery.name for delivery in islice(past.log.newest_first(), _NAMES_TO_MATCH)]
        own = [known for known in (last.name, *recent) if matches(integration.file_name or "", known)]
        pattern = _pattern_with_day(integration.file_name or "", name, [staged.drop.name, *own])
        yield Objection(_out_of_order(integration, last.name, pattern), final=not past.expected)


def _taken_apart(name: str) -> _Name:
    path = path_of(name)
    dates = list(_DATE.finditer(path))
    return _Name(_DATE.sub(_as_braces, path), [found[0] for found in dates], [_as_braces(found) for found in dates])


def _as_braces(found: re.Match[str]) -> str:
    text = found[0]
    for field in _FIELDS:
        if found[field]:
            text = text[: found.start(field) - found.start()] + field + text[found.end(field) - found.start() :]
    return "{" + text.replace("T", "'T'") + "}"


def _pattern_with_day(pattern: str, name: _Name, recent_names: Sequence[str]) -> str | None:
    """Return a `file_name` with braces that still matches the recent names. It keeps as much of today's as it can."""
    candidates = [
        f"{pattern[: star.start()]}*{name.braces[-1]}*{pattern[star.end() :]}"
        for star in re.finditer(r"(?<!\*)\*(?!\*)", pattern)
        if len(name.braces) == 1
    ]
    fitting = (glob for glob in (*candidates, name.pattern) if all(matches(glob, known) for known in recent_names))
    return next(fitting, None)


def _out_of_order(integration: Integration, last_name: str, pattern: str | None) -> Problem:
    setting = f"set 'file_name' to '{pattern}'" if pattern else "write the date in 'file_name' as in x_{yyyyMMdd}.csv"
    if integration.strategy is Strategy.REPLACE:
        steps = f"Then run `dropload reload {shlex.quote(integration.name)}` and `dropload retry`."
    else:
        steps = put_in_place(integration)
    return Problem(
        code=OrderCode.OUT_OF_ORDER,
        cause=f"The date in this file's name is earlier than that of {last_name}, which came before it. Its rows "
        "could overwrite newer ones.",
        for_sender="If these are the newest rows, send them under a name with the right date.",
        for_operator=f"To order the files by their dates, {setting}. {steps}",
        edits=setting_edit("file_name", pattern) if pattern else (),
    )
