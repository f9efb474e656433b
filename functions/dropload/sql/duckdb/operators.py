"""Comparisons, conditions and lists."""

from dropload.sql.datatypes import FLOAT, Struct
from dropload.sql.duckdb.dates import series
from dropload.sql.duckdb.errors import fail, refuse
from dropload.sql.duckdb.text import Sql, Template, fields, function, let


def compare(left: Sql, operator: str, right: Sql) -> str:
    """Compare two values as GoogleSQL does.

    There nothing is equal to a NaN, less or greater, while in DuckDB it is the greatest number.
    """
    if operator == "!=" and (left.type == FLOAT or isinstance(left.type, Struct)):
        return f"(NOT {compare(left, '=', right)})"
    if isinstance(left.type, Struct):
        equal = " AND ".join(compare(one, "=", other) for one, other in zip(fields(left), fields(right), strict=True))
        return f"IF({left} IS NULL OR {right} IS NULL, NULL, {equal})"
    tests = [f"{left} {operator} {right}"]
    for one, other in ((left, right), (right, left)):
        if one.type == FLOAT and one.constant is None:
            tests.append(f"NOT isnan({one})" if other.constant else f"(NOT isnan({one}) OR {other} IS NULL)")
    return f"({' AND '.join(tests)})"


def not_nan(value: Sql, where: str) -> Sql:
    """Wrap a value so that a NaN is refused, for a place where DuckDB's own comparison must do."""
    checked = f"IF(isnan(_number), {refuse(f'NaN in {where}')}, _number)"
    return Sql(let(checked, _number=value), FLOAT) if value.type == FLOAT else value


def _comparison(operator: str) -> Template:
    return lambda left, right: compare(left, operator, right)


def _between(value: Sql, low: Sql, high: Sql) -> str:
    if value.type == FLOAT:
        return f"({compare(value, '>=', low)} AND {compare(value, '<=', high)})"
    return f"({value} BETWEEN {low} AND {high})"


def _among(value: Sql, *others: Sql) -> str:
    if isinstance(value.type, Struct) or (value.type == FLOAT and not all(other.constant for other in others)):
        return f"({' OR '.join(compare(value, '=', other) for other in others)})"
    return f"({value} IN ({', '.join(others)}))"


def any_of(items: str, test: str) -> str:
    """Write a test of whether any `_item` passes. It is NULL if none passes but the test is NULL for some."""
    verdict = "CASE WHEN list_bool_or(_tests) THEN TRUE WHEN list_count(_tests) = len(_tests) THEN FALSE END"
    return let(verdict, _tests=f"list_transform(coalesce({items}, []), lambda _item: {test})")


def _in_list(value: Sql, items: Sql) -> str:
    if value.type == FLOAT or isinstance(value.type, Struct):
        return any_of(items, compare(value, "=", Sql("_item", value.type)))
    found = f"list_contains({items}, {value})"
    unknown = f"{value} IS NULL OR list_count({items}) < len({items})"
    return (
        f"CASE WHEN coalesce(len({items}), 0) = 0 THEN FALSE WHEN {found} THEN TRUE WHEN NOT ({unknown}) THEN FALSE END"
    )


def _extreme(name: str) -> Template:
    """Return the template of GREATEST or LEAST, which give NULL if any value is. DuckDB would ignore NULLs."""

    def extreme(*values: Sql) -> str:
        found = f"{name}({', '.join(values)})"
        if values[0].type == FLOAT:
            found = f"IF({' OR '.join(f'isnan({value})' for value in values)}, 'nan'::DOUBLE, {found})"
        return f"IF({' OR '.join(f'{value} IS NULL' for value in values)}, NULL, {found})"

    return extreme


def element(items: str, offset: str, *, safe: bool = False) -> str:
    otherwise = "NULL" if safe else fail("The list has no element at offset ", offset, "' of '", f"len({items})")
    return f"IF({offset} >= 0 AND {offset} < len({items}), list_extract({items}, {offset} + 1), {otherwise})"


def joined_lists(*lists: str) -> str:
    return f"IF({' OR '.join(f'{array} IS NULL' for array in lists)}, NULL, list_concat({', '.join(lists)}))"


def _slice(items: str, first: str, last: str) -> str:
    start, end = (f"IF({bound} < 0, greatest({bound} + len({items}), 0), {bound})" for bound in (first, last))
    kept = f"list_filter({items}, lambda _item, _i: _i - 1 BETWEEN {start} AND {end})"
    return f"IF({first} IS NULL OR {last} IS NULL, NULL, {kept})"


def _numbers(first: Sql, last: Sql, step: str = "1") -> str:
    return series(first, f"(CAST({last} AS HUGEINT) - {first})", step, f"{first} + _n * {step}")


def _bucket(value: Sql, bounds: Sql) -> str:
    is_bad = f"list_count({bounds}) < len({bounds}) OR {bounds} != list_sort({bounds})"
    no_value = f"{value} IS NULL"
    if value.type == FLOAT:
        is_bad += f" OR isnan({bounds}[-1])"  # DuckDB sorts a NaN last.
        no_value += f" OR isnan({value})"
    below = f"len(list_filter({bounds}, lambda _bound: _bound <= {value}))"
    return f"CASE WHEN {no_value} THEN NULL WHEN {is_bad} THEN {fail('The bounds must be sorted.')} ELSE {below} END"


# These use each argument once, and some must leave one unevaluated.
CONDITIONS: dict[str, Template] = {
    **{name: function(name) for name in ("IF", "COALESCE", "IFNULL")},
    "NOT": "(NOT {})".format,
    "IS_NULL": "({} IS NULL)".format,
    "IS": "({} IS NOT DISTINCT FROM {})".format,
}
TEMPLATES: dict[str, Template] = {
    **{operator: _comparison(operator) for operator in ("=", "!=", "<", "<=", ">", ">=")},
    "IS_DISTINCT_FROM": "({} IS DISTINCT FROM {})".format,
    "IS_NOT_DISTINCT_FROM": "({} IS NOT DISTINCT FROM {})".format,
    "BETWEEN": _between,
    "IN": _among,
    "IN_UNNEST": _in_list,
    "NULLIF": lambda value, other: f"IF({compare(value, '=', other)}, NULL, {value})",
    "GREATEST": _extreme("greatest"),
    "LEAST": _extreme("least"),
    "ERROR": lambda message: fail("", f"coalesce({message}, 'NULL')"),
    "RANGE_BUCKET": _bucket,
    "ARRAY_LENGTH": function("len"),
    "ARRAY_CONCAT": joined_lists,
    "ARRAY_REVERSE": function("list_reverse"),
    "ARRAY_SLICE": _slice,
    "ARRAY_FIRST": lambda items: element(items, "0"),
    "ARRAY_LAST": lambda items: element(items, f"(len({items}) - 1)"),
    "GENERATE_ARRAY": _numbers,
}
