"""Arithmetic and the functions of numbers."""

from dropload.sql.coercion import Mistyped
from dropload.sql.datatypes import FLOAT, INTEGER, INTERVAL, NUMBERS, NUMERIC
from dropload.sql.duckdb import dates
from dropload.sql.duckdb.errors import fail, refuse
from dropload.sql.duckdb.text import Sql, Template, function, in_steps, let

_WORD = 2**64


def divide_exactly(dividend: str, divisor: str) -> str:
    """Divide two NUMERICs, rounding half away from zero. DuckDB's own division goes by way of floats."""
    halves = f"({_billionths(dividend)} * 2000000000 // {_billionths(divisor)})"
    return _from_billionths(let("_halves - _halves // 2", _halves=halves))


def signed(word: str) -> str:
    """Take a HUGEINT's lowest 64 bits as an INTEGER."""
    return f"CAST((({word} + {_WORD // 2}) & {_WORD - 1}) - {_WORD // 2} AS BIGINT)"


def _billionths(value: str) -> str:
    return f"CAST(replace(CAST(CAST({value} AS DECIMAL(38, 9)) AS VARCHAR), '.', '') AS HUGEINT)"


def _from_billionths(count: str) -> str:
    return f"(CAST({count} AS DECIMAL(38, 0)) * CAST(0.000000001 AS DECIMAL(9, 9)))"


def _arithmetic(operator: str, *, safe: bool = False) -> Template:
    def result(left: Sql, right: Sql) -> str:
        if not (left.type in NUMBERS and right.type in NUMBERS):
            return _dated(left, operator, right)
        divisor = f"nullif({right}, 0)" if safe and operator == "/" else right
        plain = f"({left} {operator} {divisor})"
        if left.type == FLOAT:  # DuckDB would overflow to infinity.
            otherwise = "NULL" if safe else fail("FLOAT overflow: ", left, f"' {operator} '", right)
            return f"IF(isinf({plain}) AND isfinite({left}) AND isfinite({right}), {otherwise}, {plain})"
        if operator == "/":
            return divide_exactly(left, divisor)
        # A NUMERIC product overflows sooner in DuckDB, and that must not pass for BigQuery's NULL.
        return (
            let(f"TRY(_l {operator} _r)", _l=left, _r=right)
            if safe and (left.type, operator) != (NUMERIC, "*")
            else plain
        )

    return result


def _dated(left: Sql, operator: str, right: Sql) -> str:
    if operator == "*":
        return f"({left} * {right})" if left.type == INTERVAL else f"({right} * {left})"
    if operator == "/":
        return dates.divided(left, right)
    return dates.plus(left, right) if operator == "+" else dates.minus(left, right)


def _minus(first: Sql, second: Sql | None = None) -> str:
    return f"(-{first})" if second is None else _arithmetic("-")(first, second)


def _to_digits(name: str) -> Template:
    """Return the template that rounds or truncates to a number of digits.

    DuckDB scales a float first, which can carry it onto a boundary: 1.115 is a little less than it looks.
    """

    def rounded(value: Sql, digits: Sql | None = None, mode: Sql | None = None) -> str:
        places = int(digits.constant or 0) if digits else 0
        if mode and mode.constant == "ROUND_HALF_EVEN" and -28 < places < 9:
            unit = 10 ** (9 - places)
            is_half_after_even = f"abs({_billionths(value)}) % {2 * unit} = {unit // 2}"
            return f"IF({is_half_after_even}, trunc({value}, {places}), round({value}, {places}))"
        plain = f"{name}({value}, {places})" if places else f"{name}({value})"
        if value.type == NUMERIC or places <= 0:
            return plain
        cut = f"CAST(left(printf('%.{places + 30}f', {value}), -30) AS DOUBLE)"
        scaled = f"abs({value}) * 1e{places}"
        if name == "trunc":
            return f"IF(isfinite({value}) AND ({scaled} % 1 = 0 OR {scaled} > 1e15), {cut}, {plain})"
        is_below_half = f"printf('%.{places + 30}f', {value})[-30] < '5'"
        return f"IF(isfinite({value}) AND ({scaled} % 1 = 0.5 OR {scaled} > 1e15) AND {is_below_half}, {cut}, {plain})"

    return rounded


def _real(name: str, template: Template | None = None) -> Template:
    """Return the template of a function of floats, which fails if finite arguments give no finite result."""

    def checked(*values: Sql) -> str:
        if values[0].type == NUMERIC:
            if name.startswith("POW") and values[1].constant == "2":
                return f"({values[0]} * {values[0]})"
            raise Mistyped(f"{name} of a NUMERIC is not supported on DuckDB. Cast the value to FLOAT64.")
        finite = " AND ".join(f"isfinite({value})" for value in values)
        result = (template or function(name))(*values)
        otherwise = f"IF({' + '.join(values)} IS NULL, NULL, coalesce(TRY({result}), 'nan'))"
        return f"IF({finite}, IF(isfinite({result}), {result}, {fail(f'{name} has no finite result.')}), {otherwise})"

    return checked


def _square_root(value: Sql) -> str:
    """Write a square root. For a NUMERIC, a float's root is made exact by a step of Newton's method."""
    if value.type == FLOAT:
        return f"sqrt({value})"
    root = in_steps(
        "_floor + CAST(_square - _floor * _floor > _floor AS INTEGER)",
        _square=f"{_billionths(value)} * 1000000000",
        _guess="CAST(sqrt(_square) AS HUGEINT)",
        _near="(_guess + _square // greatest(_guess, 1)) // 2",
        _floor="_near - CAST(_near * _near > _square AS INTEGER)",
    )
    too_large = refuse("SQRT of a NUMERIC beyond 10^19")
    return f"IF({value} > 1e19, {too_large}, {_from_billionths(root)})"


def _distance(name: str) -> Template:
    def distance(one: str, other: str) -> str:
        values = f"list_concat({one}, {other})"
        is_odd = f"NOT isfinite(list_inner_product({values}, {values}))"
        if "cosine" in name:
            is_odd += f" OR list_inner_product({one}, {one}) * list_inner_product({other}, {other}) = 0"
        return f"IF({is_odd}, {refuse('The distance of a zero or endless vector')}, {name}({one}, {other}))"

    return distance


def _ieee_divide(left: str, right: str) -> str:
    by_zero = f"{left} * IF(signbit({right}), '-inf'::DOUBLE, 'inf'::DOUBLE)"
    return f"IF({right} = 0, {by_zero}, {left} / {right})"


def _whole_quotient(left: Sql, right: Sql) -> str:
    return f"({left} // {right})" if left.type == INTEGER else f"({_billionths(left)} // {_billionths(right)})"


def _shift(operator: str) -> Template:
    def shifted(value: str, places: str) -> str:
        bits = f"(CAST({value} AS HUGEINT) {f'& {_WORD - 1}' if operator == '//' else ''})"
        moved = signed(f"{bits} {operator} (1::HUGEINT << least({places}, 63))")
        negative = f"WHEN {places} < 0 THEN {fail('A shift cannot be negative.')}"
        return f"CASE WHEN {value} & {places} IS NULL THEN NULL {negative} WHEN {places} < 64 THEN {moved} ELSE 0 END"

    return shifted


TEMPLATES: dict[str, Template] = {
    **{operator: _arithmetic(operator) for operator in "+*/"},
    "-": _minus,
    "SAFE_ADD": _arithmetic("+", safe=True),
    "SAFE_SUBTRACT": _arithmetic("-", safe=True),
    "SAFE_MULTIPLY": _arithmetic("*", safe=True),
    "SAFE_DIVIDE": _arithmetic("/", safe=True),
    "SAFE_NEGATE": lambda value: let("TRY(-_value)", _value=value),
    "DIV": _whole_quotient,
    "MOD": "({} % {})".format,
    "IEEE_DIVIDE": _ieee_divide,
    **{name: function(name) for name in ("ABS", "FLOOR", "CEIL", "CEILING", "BIT_COUNT")},
    "SIGN": lambda value: f"IF(isnan({value}), {value}, sign({value}))" if value.type == FLOAT else f"sign({value})",
    "ROUND": _to_digits("round"),
    "TRUNC": _to_digits("trunc"),
    **{
        name: _real(name)
        for name in ("CBRT", "COT", "ASINH", "ACOSH", "ATANH", "EXP", "LN", "LOG10", "POW", "POWER", "ATAN2")
    },
    **{name: _real(name) for name in ("SIN", "COS", "TAN", "ASIN", "ACOS", "ATAN", "SINH", "COSH", "TANH")},
    "LOG": _real("LOG", lambda *values: f"({' / '.join(f'ln({value})' for value in values)})"),
    "SQRT": _square_root,
    "EUCLIDEAN_DISTANCE": _distance("list_distance"),
    "COSINE_DISTANCE": _distance("list_cosine_distance"),
    "IS_NAN": function("isnan"),
    "IS_INF": function("isinf"),
    "RAND": function("random"),
    "&": "({} & {})".format,
    "|": "({} | {})".format,
    "^": function("xor"),
    "~": "(~{})".format,
    "<<": _shift("*"),
    ">>": _shift("//"),
}
