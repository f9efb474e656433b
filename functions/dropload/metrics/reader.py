"""Answering questions about an application. Nothing here writes.

An input whose aggregates are out of step is worked out from its rows, so an answer is slower then, and never wrong.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from decimal import Context, Decimal
from typing import Any

from dropload.core.errors import ConfigError
from dropload.metrics.figures import FigureRequest, FigureRow, Overview, Path, Scope, in_order
from dropload.metrics.formulas import DIGITS
from dropload.metrics.ledger import ledger_of
from dropload.metrics.members import Cell, moves, named, paths_of, places, shares
from dropload.metrics.model import Aggregate, Application, Per
from dropload.metrics.naming import MetricKey, Metrics
from dropload.metrics.queries import TIME_COLUMNS, FigureQuery, Queries, member_parameters, together
from dropload.metrics.revisions import is_unchanged
from dropload.metrics.status import no_detail_message, read_input_statuses
from dropload.metrics.stores import NO_DAY, Store, stores_of
from dropload.pipeline.context import Deployment

_EXACT = Context(prec=DIGITS, traps=[])
_MERGE = {Aggregate.MIN.value: _EXACT.min, Aggregate.MAX.value: _EXACT.max}


class FigureReader:
    def __init__(self, deployment: Deployment, application: Application) -> None:
        self.application = application
        self._warehouse = deployment.warehouse
        self._queries = Queries(application, _usable_stores(deployment, application))
        (found,) = self._ask(Scope(), self._queries.metrics())
        self.metrics = Metrics(application, map(_key, found))
        self.is_empty = not found
        self.has_untimed_rows = any(row["_has_untimed"] for row in found)
        self.first_day: date | None = min(filter(None, (row["_first_day"] for row in found)), default=None)
        self.last_day: date | None = max(filter(None, (row["_last_day"] for row in found)), default=None)

    @property
    def notes(self) -> list[str]:
        behind = [
            f"The stored aggregates of '{name}' are out of date, so its figures were worked out from its rows. "
            f"A later run renews them, or `dropload metrics {self.application.name} --rebuild` does now."
            for name, stores in self._queries.stores.items()
            if not stores
        ]
        return behind + ([] if self.is_empty else self.metrics.unknown())

    def rows(self, question: FigureRequest) -> list[FigureRow]:
        (cells,) = self._ask(question.scope, self._queries.cells(question))
        return self._rows(cells, question)

    def placements(self, levels: tuple[str, ...]) -> list[Path]:
        """Return each member of the lowest level, with the members that are above it now."""
        (sightings,) = self._ask(Scope(), self._queries.sightings(levels, Scope()))
        return sorted(places(sightings, levels).values(), key=in_order)

    def overview(self, levels: tuple[str, ...], per: Per, scope: Scope) -> Overview:
        """Return the scope's figures by the levels and over time, in one query."""
        by_member, over_time = FigureRequest(by=levels, scope=scope), FigureRequest(per=per, scope=scope)
        has_parent = len(levels) > 1 and levels[-1] not in scope.within and scope.within.keys() >= set(levels[:-1])
        queries = {"cells": self._queries.cells(by_member), "series": self._queries.cells(over_time)}
        if has_parent:
            queries["children"] = self._queries.sightings(levels, scope)
        if scope.within:
            queries["member"] = self._queries.sightings_of_member(scope)
        answers = dict(zip(queries, self._ask(scope, *queries.values()), strict=True))
        parents = [scope.within.get(level) for level in levels[:-1]]
        return Overview(
            rows=self._rows(answers["cells"], by_member),
            total=next(iter(self._rows(answers["cells"], replace(by_member, by=()))), None),
            series=self._rows(answers["series"], over_time),
            moves=moves(answers.get("children", []), levels, parents),
            trail=named(scope.within, answers.get("member", [])),
            shares=shares(answers.get("member", []), list(scope.within)),
        )

    def trail(self, scope: Scope) -> Path:
        """Return the scope's members with their latest names."""
        (sightings,) = self._ask(scope, self._queries.sightings_of_member(scope))
        return named(scope.within, sightings)

    def _ask(self, scope: Scope, *queries: FigureQuery) -> list[list[Cell]]:
        cells = self._warehouse.query(together(queries), member_parameters(scope)) if self._queries.stores else []
        return [[cell for cell in cells if cell["_part"] == part] for part in range(len(queries))]

    def _rows(self, cells: Sequence[Cell], question: FigureRequest) -> list[FigureRow]:
        figures: dict[tuple[Any, Path], dict[MetricKey, Decimal]] = defaultdict(dict)
        for cell, members in zip(cells, paths_of(cells, question.by), strict=True):
            when = cell[TIME_COLUMNS[question.per]] if question.per else None
            _merge(figures[None if when == NO_DAY else when, members], cell)
        rows = (FigureRow(when, members, self.metrics.values(merged)) for (when, members), merged in figures.items())
        return sorted(rows, key=lambda row: (row.when is None, row.when, in_order(row.members)))


def _usable_stores(deployment: Deployment, application: Application) -> dict[str, list[Store]]:
    """Return the up-to-date stores of each input that has figures. An empty list means that its rows must be read."""
    sources = list(application.inputs.values())
    ledger = ledger_of(deployment.bucket).read()
    usable = {}
    for source, status in zip(sources, read_input_statuses(deployment.warehouse, sources), strict=True):
        if status.discarded and not status.in_step:
            raise ConfigError(no_detail_message(source))
        entry = ledger.entry_of(source)
        if status.discarded or (
            status.in_step and entry and not entry.rebuild and is_unchanged(deployment, source, entry)
        ):
            usable[source.name] = stores_of(source)[: None if status.all_in_step else 1]
        elif status.has_table:
            usable[source.name] = []
    return usable


def _key(cell: Cell) -> MetricKey:
    return MetricKey(cell["metric"], cell["discovered_from"], cell["aggregate"])


def _merge(figures: dict[MetricKey, Decimal], cell: Cell) -> None:
    key = _key(cell)
    for value in (cell["value"], cell["float_value"]):
        if value is not None:
            number = Decimal(str(value))
            figures[key] = _MERGE.get(key.aggregate, _EXACT.add)(figures[key], number) if key in figures else number
