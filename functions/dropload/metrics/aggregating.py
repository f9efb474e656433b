"""From rows to figures, and from figures to coarser ones, as GoogleSQL."""

from collections.abc import Iterable, Sequence

from dropload.metrics.days import day_sql, moment_sql, with_intervals
from dropload.metrics.model import Aggregate, Input, Measure, name_column
from dropload.metrics.stores import stores_of
from dropload.sql.names import name_sql
from dropload.sql.syntax import literal, render

NO_TEXT = "CAST(NULL AS STRING)"
METRIC_KEYS = ("metric", "discovered_from", "aggregate")


def text_sql(text: str | None) -> str:
    return NO_TEXT if text is None else render(literal(text))


def names_sql(names: Iterable[str]) -> str:
    return ", ".join(map(name_sql, names))


def member_sql(expression: str | None) -> str:
    return f"NULLIF(CAST({expression} AS STRING), '')" if expression else NO_TEXT


def own_rows(source: Input, rows: str) -> str:
    """Return the SQL that follows FROM to keep only those of a query's rows that pass the input's filter."""
    return f"({rows}) WHERE {source.filter or 'TRUE'}"


def figures_of(source: Input, rows: str) -> str:
    """Return a query that aggregates another query's rows into the columns of the finest store."""
    facts = [f"{day_sql(source)} AS day", f"{moment_sql(source)} AS _moment"]
    for name, group in source.groups.items():
        facts.append(f"{member_sql(group.id)} AS {name_sql(name)}")
        facts.append(f"{member_sql(group.name)} AS {name_sql(name_column(name))}")
    for number, measure in enumerate(source.measures):
        facts.append(f"{_value(measure)} AS _value_{number}")
        if measure.column:
            facts.append(f"{member_sql(name_sql(measure.column))} AS _name_{number}")
    placed = with_intervals(source, f"SELECT {', '.join(facts)} FROM {own_rows(source, rows)}")
    keys = names_sql(stores_of(source)[0].keys)
    figures = " UNION ALL ".join(_figures(measure, number, keys) for number, measure in enumerate(source.measures))
    return f"WITH _facts AS ({placed}) {figures}"


def rolled_up(figures: str, keys: Sequence[str]) -> str:
    """Return a query for one figure per metric and combination of the keys. `figures` is the SQL after FROM."""
    kept = names_sql([*keys, *METRIC_KEYS])
    values = ", ".join(
        f"CASE `aggregate` WHEN 'min' THEN MIN({name}) WHEN 'max' THEN MAX({name}) ELSE SUM({name}) END AS {name}"
        for name in ("`value`", "float_value")
    )
    return f"SELECT {kept}, {values}, MAX(latest) AS latest FROM {figures} GROUP BY {kept}"


def _value(measure: Measure) -> str:
    """Write the SQL of a measure's value, which is NULL in the rows that do not count."""
    if measure.aggregate is Aggregate.COUNT:
        value = f"IF({measure.value} IS NULL, NULL, 1)" if measure.value else "1"
    else:
        value = f"CAST({measure.value} AS {'FLOAT64' if measure.inexact else 'NUMERIC'})"
    return f"IF({measure.when}, {value}, NULL)" if measure.when else value


def _figures(measure: Measure, number: int, keys: str) -> str:
    figure, found = f"{measure.aggregate.upper()}(_value_{number})", f"_name_{number}"
    exact, inexact = ("NULL", figure) if measure.inexact else (figure, "NULL")
    name = f"CONCAT({text_sql(measure.name)}, {found})" if measure.column else text_sql(measure.name)
    grouping = f"WHERE {found} IS NOT NULL GROUP BY {keys}, {found}" if measure.column else f"GROUP BY {keys}"
    return (
        f"SELECT {keys}, {name} AS metric, {text_sql(measure.family)} AS discovered_from, "
        f"'{measure.aggregate}' AS `aggregate`, CAST({exact} AS NUMERIC) AS `value`, "
        f"CAST({inexact} AS FLOAT64) AS float_value, MAX(_moment) AS latest FROM _facts {grouping}"
    )
