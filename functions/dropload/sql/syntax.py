"""Reading and writing GoogleSQL.

A call of a function stays its name and its arguments, an `exp.Anonymous`. So BigQuery gets it as it was written, and
one table says what it takes and another what it becomes in DuckDB.
"""

import logging
import re
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import cache, lru_cache, reduce
from itertools import pairwise
from typing import Any, ClassVar

from sqlglot import Token, TokenType, exp
from sqlglot.dialects.bigquery import BigQuery
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.generator import Generator
from sqlglot.generators.bigquery import BigQueryGenerator
from sqlglot.parsers.bigquery import BigQueryParser

from dropload.core.errors import QueryError, SqlSyntaxError
from dropload.core.scheme import ColumnType
from dropload.sql.datatypes import TIMES, Type, from_column_type, spelling
from dropload.sql.signatures import SIGNATURES

logging.getLogger("sqlglot").setLevel(logging.ERROR)  # We report parse errors, so it need not log them.

_DIALECT = BigQuery()
_LONGEST_REMEMBERED = 2000  # characters
_OWN_SYNTAX = ("CAST", "SAFE_CAST", "EXTRACT", "ARRAY")
_PLACE_OF_PART = {"LAST_DAY": 1, "NORMALIZE": 1} | {
    f"{kind}_{verb}": place for kind in TIMES for verb, place in (("TRUNC", 1), ("DIFF", 2))
}
_SELECT_MODIFIERS = ("DISTINCT", "ALL", "AS")
_PIPE_STEPS = re.compile(
    "((JOIN|INNER|LEFT|RIGHT|FULL|CROSS) )*((WHERE|SELECT|EXTEND|AGGREGATE|AS) )*(ORDER BY )?(LIMIT )?"
)
_INTERVAL_FIELDS = ("year", "month", "day", "hour", "minute", "second")


class _Parser(BigQueryParser):
    FUNCTIONS: ClassVar = {"STRUCT": exp.Struct.from_arg_list}
    FUNCTION_PARSERS: ClassVar = {name: BigQueryParser.FUNCTION_PARSERS[name] for name in _OWN_SYNTAX}
    NO_PAREN_FUNCTION_PARSERS: ClassVar = {
        name: BigQueryParser.NO_PAREN_FUNCTION_PARSERS[name] for name in ("ANY", "CASE")
    }
    EXTRACT_FUNCTIONS: ClassVar = {}

    def _parse_table(self, *arguments: Any, **options: Any) -> exp.Expr | None:
        """Parse a table, and also the form `FROM t, t.tags AS tag WITH OFFSET AS place`."""
        table = super()._parse_table(*arguments, **options)
        if not (isinstance(table, exp.Table) and table.db and self._match_pair(TokenType.WITH, TokenType.OFFSET)):
            return table
        self._match(TokenType.ALIAS)
        offset = self._parse_id_var(any_token=False, tokens=self.UNNEST_OFFSET_ALIAS_TOKENS)
        return exp.Unnest(
            expressions=[exp.column(table.name, table.db, table.catalog or None)],
            alias=exp.TableAlias(columns=[exp.to_identifier(table.alias_or_name)]),
            offset=offset or exp.to_identifier("offset"),
        )

    def _parse_pipe_syntax_query(self, query: exp.Query) -> exp.Query | None:
        """Parse pipe syntax, if its steps come in the supported order.

        sqlglot folds the steps into one SELECT, which would change the meaning of any other order.
        """
        steps, depth = [], 0
        for token, following in pairwise(self._tokens[self._index :]):
            depth += (token.token_type is TokenType.L_PAREN) - (token.token_type is TokenType.R_PAREN)
            if depth < 0:
                break
            if depth == 0 and token.token_type is TokenType.PIPE_GT:
                steps.append(following.text.upper())
            elif depth == 0 and token.token_type is TokenType.SELECT and following.text.upper() in _SELECT_MODIFIERS:
                steps.append(following.text.upper() + "!")
        if not _PIPE_STEPS.fullmatch("".join(f"{step} " for step in steps)):
            raise QueryError(f"Pipe syntax with the steps {', '.join(steps).replace('!', '')} is not supported.")
        is_bare = {key for key, value in query.args.items() if value} <= {"expressions", "from_", "joins", "with_"}
        if not (is_bare and query.expressions == [exp.Star()]):
            query = query.subquery(copy=False)
        return super()._parse_pipe_syntax_query(query)


class _Generator(BigQueryGenerator):
    def attimezone_sql(self, expression: exp.AtTimeZone) -> str:
        return Generator.attimezone_sql(self, expression)  # as written, not as another function


def parse(script: str) -> list[exp.Expr]:
    """Parse a script into trees that the caller may change, or raise QueryError."""
    if len(script) > _LONGEST_REMEMBERED:
        return _parse(script)
    return [tree.copy() for tree in _remembered(script)]


@lru_cache(maxsize=512)
def _remembered(script: str) -> list[exp.Expr]:
    """Parse with a cache, since a run reads each expression several times and copying is much quicker."""
    return _parse(script)


def _parse(script: str) -> list[exp.Expr]:
    try:
        trees = _Parser(dialect=_DIALECT).parse(_tokens(script), script)
    except SqlglotError as error:
        if isinstance(error, ParseError) and error.errors:
            first = error.errors[0]
            raise SqlSyntaxError(first["highlight"], first["line"], first["col"]) from None
        raise QueryError("Syntax error: a quote or a comment may be left open.") from None
    except RecursionError:
        raise QueryError("The SQL is nested too deeply.") from None
    return [tree.transform(_regular, copy=False) for tree in trees if tree and not isinstance(tree, exp.Semicolon)]


def _tokens(script: str) -> list[Token]:
    """Split a script into tokens.

    A literal of bytes gets one character for each byte, whether that was written as an escape or in a letter.
    """
    tokens = _DIALECT.tokenize(script)
    for token in tokens:
        if token.token_type is TokenType.BYTE_STRING and not (written := script[token.start : token.end]).isascii():
            if "\\" in written:
                raise QueryError("Bytes with both escapes and letters beyond ASCII are not supported.")
            token.text = token.text.encode().decode("latin-1")
    return tokens


def parse_one(sql: str) -> exp.Expr:
    trees = parse(sql)
    if len(trees) != 1:
        raise QueryError(f"There are {len(trees)} statements where one should be.")
    return trees[0]


def render(tree: exp.Expr) -> str:
    return _Generator(dialect=_DIALECT, comments=False).generate(tree)


def call(name: str, *arguments: exp.Expr) -> exp.Anonymous:
    return exp.Anonymous(this=name, expressions=list(arguments))


def cast(node: exp.Expr, to: Type) -> exp.Cast:
    return exp.Cast(this=node, to=_data_type(from_column_type(to) if isinstance(to, ColumnType) else to).copy())


@cache
def _data_type(kind: Type) -> exp.DataType:
    return exp.DataType.build(spelling(kind), dialect=_DIALECT)


def literal(value: object) -> exp.Expr:
    """Return a Python value as a constant of the matching type."""
    match value:
        case datetime():
            utc = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
            return cast(exp.Literal.string(f"{utc.isoformat(' ')}+00"), ColumnType.TIMESTAMP)
        case date():
            return cast(exp.Literal.string(value.isoformat()), ColumnType.DATE)
        case time():
            return cast(exp.Literal.string(value.isoformat()), ColumnType.TIME)
        case Decimal():
            return cast(exp.Literal.string(f"{value:f}"), ColumnType.NUMERIC)
        case float():
            return cast(exp.Literal.string(repr(value)), ColumnType.FLOAT)
        case list() | tuple():
            items = exp.Array(expressions=[literal(item) for item in value])
            return items if value else cast(items, ColumnType.STRING_ARRAY)
        case int() if value < 0:
            return exp.paren(exp.convert(value))
    return exp.convert(value)


def _regular(node: exp.Expr) -> exp.Expr:
    """Give one shape to what sqlglot parses in several."""
    match node:
        case exp.RawString():
            return exp.Literal.string(node.name)
        case exp.Concat():  # Literals that stand side by side.
            return exp.Literal.string("".join(piece.name for piece in node.expressions))
        case exp.HexString() if node.args.get("is_integer"):
            return exp.Literal.number(int(node.name, 16))
        case exp.CurrentDate() | exp.CurrentDatetime() | exp.CurrentTime() | exp.CurrentTimestamp():
            return call(node.sql_name(), *node.iter_expressions())
        case exp.Interval() if node.this and node.this.is_string:
            return _written_interval(node)
        case exp.StrToDate() if re.fullmatch("(%[YmdF]|[-/.])+", node.text("format")):  # From CAST with a FORMAT.
            read = call("PARSE_DATE", node.args["format"], node.this.transform(_regular))
            return exp.SafeFunc(this=read) if node.args.get("safe") else read
        case exp.Any() | exp.All() if isinstance(node.this, exp.Anonymous) and node.this.name.upper() == "UNNEST":
            node.set("this", exp.Unnest(expressions=node.this.expressions))
        case exp.Extract():
            node.set("this", _part(node.this))
        case exp.Anonymous() if node.name.upper() in SIGNATURES and not isinstance(node.parent, exp.Table):
            _regular_call(node)
    return node


def _written_interval(node: exp.Interval) -> exp.Expr:
    """Rewrite an interval such as INTERVAL '1:30' HOUR TO MINUTE as a sum of whole numbers of single units."""
    if re.fullmatch(r"[+-]?\d+", node.name):
        node.set("this", exp.Literal.number(int(node.name)))
        return node
    units = [unit.name.lower() for unit in node.find_all(exp.Var)]
    if not units or not {*units} <= {*_INTERVAL_FIELDS}:
        return node
    fields = _INTERVAL_FIELDS[_INTERVAL_FIELDS.index(units[0]) : _INTERVAL_FIELDS.index(units[-1]) + 1]
    text, _, fraction = node.name.partition(".")
    counts = [
        int(digits) * (-1 if group.startswith("-") else 1)
        for group in text.split()
        for digits in re.findall(r"\d+", group)
    ]
    if len(counts) != len(fields) or not re.fullmatch(r"\d{0,6}" if units[-1] == "second" else "", fraction):
        return node
    past = int(fraction.ljust(6, "0")) * (-1 if text.split()[-1].startswith("-") else 1)
    parts = zip((*counts, past), (*fields, "microsecond"), strict=True)
    intervals: list[exp.Expr] = [
        exp.Interval(this=exp.Literal.number(n), unit=exp.var(unit.upper())) for n, unit in parts
    ]
    return exp.paren(reduce(lambda left, right: exp.Add(this=left, expression=right), intervals))


def _regular_call(node: exp.Anonymous) -> None:
    node.set("this", node.name.upper())
    arguments = node.expressions
    if (place := _PLACE_OF_PART.get(node.name, len(arguments))) < len(arguments):
        arguments[place].replace(_part(arguments[place]))
    if node.name == "MAKE_INTERVAL":
        given = {
            argument.name.lower() if isinstance(argument, exp.Kwarg) else field: argument
            for field, argument in zip(_INTERVAL_FIELDS, arguments, strict=False)
        }
        if len(given) == len(arguments) and given.keys() <= {*_INTERVAL_FIELDS}:
            values = (given.get(field) or exp.Literal.number(0) for field in _INTERVAL_FIELDS)
            node.set("expressions", [value.expression if isinstance(value, exp.Kwarg) else value for value in values])


def _part(node: exp.Expr) -> exp.Expr:
    """Rewrite a date part, such as DAY or WEEK(MONDAY), as one word."""
    word = render(node).upper()
    return exp.var(word) if word.removeprefix("WEEK(").removesuffix(")").isalpha() else node
