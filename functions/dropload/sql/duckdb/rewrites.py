"""PIVOT, UNPIVOT and the functions that go through a list, rewritten as plainer GoogleSQL."""

from collections.abc import Callable, Sequence

from sqlglot import exp

from dropload.sql.duckdb.aggregates import is_aggregate, take_apart
from dropload.sql.names import name_sql
from dropload.sql.syntax import literal, parse_one, render
from dropload.sql.typed import only, unsupported

_ELEMENTS = "FROM UNNEST({items}) AS {element} WITH OFFSET AS {offset}"
_LISTED = "IF({{items}} IS NULL, NULL, ARRAY(SELECT {} ORDER BY {{offset}}))"
AS_SUBQUERIES = {
    **{f"ARRAY_{name}": f"(SELECT {name}({{element}}) {_ELEMENTS})" for name in ("MIN", "MAX", "SUM", "AVG")},
    "ARRAY_FILTER": _LISTED.format(f"{{element}} {_ELEMENTS} WHERE {{body}}"),
    "ARRAY_TRANSFORM": _LISTED.format(f"({{body}}) AS _result {_ELEMENTS}"),
}


def as_subquery(call: exp.Expr) -> exp.Expr:
    form = AS_SUBQUERIES[call.name.upper()]
    if [isinstance(argument, exp.Lambda) for argument in call.expressions] != [False, *[True] * ("{body}" in form)]:
        raise unsupported(call)
    items, *lambdas = call.expressions
    names = [render(name) for function in lambdas for name in function.expressions]
    element, offset = (*names, *("_element", "_offset")[len(names) :])[:2]
    body = "".join(render(function.this) for function in lambdas)
    return parse_one(form.format(items=f"({render(items)})", element=element, offset=offset, body=body))


def without_pivot(node: exp.Expr, names_of: Callable[[exp.Expr], Sequence[str]]) -> exp.Subquery:
    """Rewrite a pivot as a subquery with the same rows.

    `names_of` gives the columns of what the last pivot applies to.
    """
    source = node.copy()
    *earlier, pivot = source.args["pivots"]
    source.set("pivots", earlier or None)
    source.set("joins", None)
    known = ("expressions", "fields", "alias", "columns", "unpivot", "include_nulls")
    only(pivot, *known, "prefixed_pivot_columns", "pivot_column_naming")
    used = {column.name.lower() for column in pivot.find_all(exp.Column)}
    kept = [name_sql(name) for name in names_of(source.copy()) if name.lower() not in used]
    query = parse_one((_unpivoted if pivot.args.get("unpivot") else _pivoted)(pivot, kept, render(source)))
    return exp.Subquery(this=query, alias=pivot.args.get("alias"))


def _pivoted(pivot: exp.Expr, kept: list[str], source: str) -> str:
    [choice] = pivot.args["fields"]
    names, figures = iter(pivot.args["columns"]), []
    for value in choice.expressions:
        chosen = f"({render(choice.this)}) IS NOT DISTINCT FROM {render(value.unalias())}"
        for item in pivot.expressions:
            figure = item.unalias().copy()
            if not is_aggregate(figure) or figure.name == "ARRAY_AGG":  # Any other passes over the NULLs.
                raise unsupported(f"PIVOT of {render(figure)}")
            first = take_apart(figure, {}).arguments[0]
            (figure.find(exp.Star) or first).replace(parse_one(f"IF({chosen}, {render(first)}, NULL)"))
            figures.append(f"{render(figure)} AS {name_sql(next(names).name)}")
    grouping = f" GROUP BY {', '.join(kept)}" if kept else ""
    return f"SELECT {', '.join(kept + figures)} FROM {source}{grouping}"


def _unpivoted(pivot: exp.Expr, kept: list[str], source: str) -> str:
    [choice] = pivot.args["fields"]
    values = [name_sql(column.name) for column in _listed(pivot.expressions[0])]
    names, rows = [*values, name_sql(choice.this.name)], []
    for item in choice.expressions:
        columns = _listed(item.unalias())
        label = item.args.get("alias") or literal("_".join(column.name for column in columns))
        if len(columns) != len(values):
            raise unsupported(item)
        pairs = (f"{render(value)} AS {name}" for value, name in zip([*columns, label], names, strict=True))
        rows.append(f"STRUCT({', '.join(pairs)})")
    items = ", ".join([*kept, *(f"_unpivoted.{name}" for name in names)])
    filled = "TRUE" if pivot.args.get("include_nulls") else " OR ".join(f"_unpivoted.{v} IS NOT NULL" for v in values)
    return f"SELECT {items} FROM {source} CROSS JOIN UNNEST([{', '.join(rows)}]) AS _unpivoted WHERE {filled}"


def _listed(node: exp.Expr) -> list[exp.Expr]:
    return node.expressions if isinstance(node, exp.Tuple) else [node.unnest()]
