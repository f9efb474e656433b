"""The queries that read an application's figures, as GoogleSQL. Members are the parameters `member_0` and so on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

from dropload.metrics.aggregating import METRIC_KEYS, NO_TEXT, figures_of, names_sql, rolled_up
from dropload.metrics.days import between
from dropload.metrics.figures import FigureRequest, Scope
from dropload.metrics.model import Application, Input, Per, name_column
from dropload.metrics.stores import NO_DAY, Store
from dropload.sql.names import name_sql

TIME_COLUMNS = {Per.DAY: "day", Per.INTERVAL: "interval_start"}
_FIGURE = (*METRIC_KEYS, "value", "float_value", "latest")
_SPAN = f"MIN(NULLIF(day, DATE '{NO_DAY}')) AS _first_day, MAX(NULLIF(day, DATE '{NO_DAY}')) AS _last_day"
_TYPES = {
    **dict.fromkeys(("day", "_first_day", "_last_day"), "DATE"),
    "interval_start": "TIMESTAMP",
    **dict.fromkeys(("_days", "_shared_days"), "INT64"),
    "latest": "TIMESTAMP",
    "value": "NUMERIC",
    "float_value": "FLOAT64",
}


@dataclass(frozen=True)
class FigureQuery:
    sql: str
    columns: Sequence[str]


@dataclass(frozen=True)
class Queries:
    application: Application
    stores: Mapping[str, Sequence[Store]]  # those in step, by input; with none, the input's rows are read

    def metrics(self) -> FigureQuery:
        """Ask for each stored metric, its first and last day, and whether it counts rows that have no time."""
        keys, untimed = names_sql(METRIC_KEYS), f"MIN(day) = DATE '{NO_DAY}' AS _has_untimed"
        sql = f"SELECT {keys}, {_SPAN}, {untimed} FROM {self._figures(FigureRequest())} GROUP BY {keys}"
        return FigureQuery(sql, [*METRIC_KEYS, "_first_day", "_last_day", "_has_untimed"])

    def cells(self, question: FigureRequest) -> FigureQuery:
        keys = [*([TIME_COLUMNS[question.per]] if question.per else []), *_member_columns(question.by)]
        return FigureQuery(rolled_up(self._figures(question), keys), [*keys, *_FIGURE])

    def sightings(self, levels: tuple[str, ...], scope: Scope) -> FigureQuery:
        """Ask where and when each of the lowest level's members in the scope was seen, over all days."""
        member = name_sql(levels[-1])
        return self._sightings(
            levels, f"{member} IN (SELECT {member} FROM {self._figures(FigureRequest(by=levels[-1:], scope=scope))})"
        )

    def sightings_of_member(self, scope: Scope) -> FigureQuery:
        """Ask where and when the scope's last member was seen, over all days and under any parents."""
        conditions = member_conditions(scope, {group: name_sql(group) for group in scope.within})
        return self._sightings(tuple(scope.within), conditions[-1])

    def _sightings(self, levels: tuple[str, ...], condition: str) -> FigureQuery:
        """Count the days in each place, and those of them on which the member also had rows in another."""
        *parents, member = map(name_sql, levels)
        columns, same_day = _member_columns(levels), f"OVER (PARTITION BY {member}, day)"
        daily = (
            f"SELECT {names_sql(columns)}, day, MAX(latest) AS latest FROM {self._figures(FigureRequest(by=levels))} "
            f"WHERE {condition} GROUP BY {names_sql(columns)}, day"
        )
        is_shared = " OR ".join(f"MIN({parent}) {same_day} != MAX({parent}) {same_day}" for parent in parents)
        sql = (
            f"SELECT {names_sql(columns)}, MAX(latest) AS latest, {_SPAN}, COUNTIF(day != DATE '{NO_DAY}') AS _days, "
            f"COUNTIF(day != DATE '{NO_DAY}' AND _is_shared) AS _shared_days "
            f"FROM (SELECT *, {is_shared or 'FALSE'} AS _is_shared FROM ({daily})) GROUP BY {names_sql(columns)}"
        )
        return FigureQuery(sql, [*columns, "latest", "_first_day", "_last_day", "_days", "_shared_days"])

    def _figures(self, question: FigureRequest) -> str:
        """Return a subquery for the figures that the question is about, from all inputs."""
        scope = question.scope
        groups = tuple(dict.fromkeys([*question.by, *scope.within]))
        for group in groups:
            self.application.check_group(group)
        inputs = (self._of(self.application.inputs[name], replace(question, by=groups)) for name in self.stores)
        conditions = member_conditions(scope, {group: name_sql(group) for group in scope.within})
        if scope.first or scope.last:
            first = max(scope.first or NO_DAY, NO_DAY + timedelta(days=1))
            conditions.append(f"day BETWEEN DATE '{first}' AND DATE '{scope.last or date.max}'")
        return f"(SELECT * FROM ({' UNION ALL '.join(inputs)}) WHERE {' AND '.join(conditions) or 'TRUE'})"

    def _of(self, source: Input, question: FigureRequest) -> str:
        columns = ["day", *(["interval_start"] if question.per is Per.INTERVAL else [])]
        for group in question.by:
            absent = "" if group in source.groups else f"{NO_TEXT} AS "
            columns += [absent + name_sql(column) for column in _member_columns([group])]
        needed, grains = source.groups.keys() & question.by, (Per.INTERVAL, question.per or Per.DAY)
        fitting = [store for store in self.stores[source.name] if needed <= set(store.groups) and store.per in grains]
        if fitting:
            origin = min(fitting, key=lambda store: (store.per is Per.INTERVAL, len(store.groups))).sql
        else:
            scope = question.scope
            days = between(source, scope.first, scope.last) if scope.first or scope.last else "TRUE"
            origin = f"({figures_of(source, f'SELECT * FROM {source.rows} WHERE {days}')})"
        return f"SELECT {', '.join(columns)}, {names_sql(_FIGURE)} FROM {origin}"


def together(queries: Sequence[FigureQuery]) -> str:
    """Join the queries into one, numbered by `_part`, since starting a query costs more than running these."""
    columns = dict.fromkeys(column for query in queries for column in query.columns)

    def padded(query: FigureQuery) -> str:
        return ", ".join(
            name_sql(column)
            if column in query.columns
            else f"CAST(NULL AS {_TYPES.get(column, 'STRING')}) AS {name_sql(column)}"
            for column in columns
        )

    return " UNION ALL ".join(
        f"SELECT {part} AS _part, {padded(query)} FROM ({query.sql})" for part, query in enumerate(queries)
    )


def member_conditions(scope: Scope, members: Mapping[str, str]) -> list[str]:
    """Return the conditions that keep the scope's members. `members` has the SQL of each group's member."""
    return [
        f"{members[group]} {'IS NULL' if member is None else f'= @member_{number}'}"
        for number, (group, member) in enumerate(scope.within.items())
    ]


def member_parameters(scope: Scope) -> dict[str, object]:
    return {f"member_{number}": member for number, member in enumerate(scope.within.values()) if member is not None}


def _member_columns(groups: Iterable[str]) -> list[str]:
    return [column for group in groups for column in (group, name_column(group))]
