"""Where a visitor is in an application, as its address says."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import dropwhile

from flask import abort, request, url_for

from dropload.console import formats
from dropload.console.arguments import readable_days
from dropload.metrics.days import FIRST_DAY, LAST_DAY
from dropload.metrics.figures import Path, Scope, Share
from dropload.metrics.model import Application


@dataclass(frozen=True, kw_only=True)
class View:
    application: Application
    hierarchy: int
    path: tuple[str | None, ...]  # a member for each level drilled through
    first: date | None
    last: date | None
    all_days: bool  # also the rows that have no time
    metric: str | None
    sort: str | None  # a metric, highest first

    @classmethod
    def requested(cls, application: Application) -> "View":
        hierarchy = request.args.get("hierarchy", 0, type=int)
        if not 0 <= hierarchy < max(len(application.hierarchies), 1):
            abort(404, "The application has no such hierarchy.")
        first, last = readable_days()
        view = cls(
            application=application,
            hierarchy=hierarchy,
            path=tuple(member or None for member in request.args.getlist("in")),
            first=first,
            last=last,
            all_days=request.args.get("days") == "all" and not (first or last),
            metric=request.args.get("metric") or None,
            sort=request.args.get("sort") or None,
        )
        if len(view.path) > len(view.levels):
            abort(404, "The hierarchy has no level that deep.")
        return view

    @property
    def levels(self) -> tuple[str, ...]:
        return self.application.hierarchies[self.hierarchy] if self.application.hierarchies else ()

    @property
    def child_level(self) -> str | None:
        return self.levels[len(self.path)] if len(self.path) < len(self.levels) else None

    @property
    def scope(self) -> Scope:
        return Scope(first=self.first, last=self.last, within=dict(zip(self.levels, self.path, strict=False)))

    def ending(self, last: date, days: int) -> "View":
        return replace(self, first=last - min(timedelta(days=days - 1), last - FIRST_DAY), last=last, all_days=False)

    @property
    def day_count(self) -> int | None:
        return (self.last - self.first).days + 1 if self.first and self.last else None

    def on(self, day: date) -> "View":
        return self.ending(day, 1)

    def shifted(self, direction: int) -> "View | None":
        """Return the view of as many days just before (-1) or after (1) these, or None where the calendar ends."""
        if not (self.first and self.last and self.day_count):
            return None
        room = self.first - FIRST_DAY if direction < 0 else LAST_DAY - self.last
        if room.days < self.day_count:
            return None
        return self.ending(self.last + timedelta(days=direction * self.day_count), self.day_count)

    def of_share(self, share: Share) -> "View":
        """Return the view of a share of a member. It keeps these days, unless the share lies outside them."""
        view = replace(self, path=tuple(member.id for member in share.path))
        if not (share.first_day and share.last_day):
            return replace(view, first=None, last=None, all_days=True)
        if share.last_day < (self.first or FIRST_DAY) or share.first_day > (self.last or LAST_DAY):
            return replace(view, first=share.first_day, last=share.last_day)
        return view

    def way_to(self, parents: Path) -> str:
        """Name other parents than those drilled through, from the first level at which they differ."""
        steps = dropwhile(lambda step: step[0].id == step[1], zip(parents, self.path, self.levels, strict=False))
        return " › ".join(formats.member(member, level) for member, _, level in steps)

    def but(self, **changes: object) -> "View":
        return replace(self, **changes)  # type: ignore[arg-type]

    def fields(self, *without: str) -> list[tuple[str, str]]:
        """Return the view as a form's hidden fields."""
        return [
            (name, item)
            for name, value in self._arguments().items()
            if name not in without
            for item in (value if isinstance(value, list) else [value])
        ]

    def url(self, endpoint: str = "figures", **more: object) -> str:
        arguments: Mapping[str, object] = {**self._arguments(), **more}
        return url_for(f"applications.{endpoint}", name=self.application.name, **arguments)  # type: ignore[arg-type]

    def _arguments(self) -> dict[str, str | list[str]]:
        arguments: dict[str, str | list[str] | None] = {
            "hierarchy": str(self.hierarchy) if self.hierarchy else None,
            "in": [member or "" for member in self.path],
            "from": self.first.isoformat() if self.first else None,
            "to": self.last.isoformat() if self.last else None,
            "days": "all" if self.all_days else None,
            "metric": self.metric,
            "sort": self.sort,
        }
        return {name: value for name, value in arguments.items() if value}
