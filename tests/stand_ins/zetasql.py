"""ZetaSQL, Google's own analyzer and evaluator of GoogleSQL, from the WebAssembly build in the `zetasql` package.

It owes nothing to DuckDB. It takes some SQL that BigQuery refuses, and knows nothing of transactions or quotas.

For `analyze`, tables are `{"project.dataset.name": {"column": "TYPE"}}` and parameters are `{"name": "TYPE"}`, where a
type is GoogleSQL's name for it or a `ColumnType`.
"""

import ctypes
import json
import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import wasmtime
from filelock import FileLock
from google.protobuf.empty_pb2 import Empty
from zetasql.core import wasm_client
from zetasql.core.exceptions import ServerError, StatusCode
from zetasql.wasi import get_wasm_path
from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2 as service
from zetasql.wasi._pb2.zetasql.proto import options_pb2, simple_catalog_pb2
from zetasql.wasi._pb2.zetasql.public import options_pb2 as public_options
from zetasql.wasi._pb2.zetasql.public import type_pb2

HOME = Path(__file__).parents[2] / ".tools" / "zetasql"
_KINDS = {"INTEGER": "INT64", "FLOAT": "DOUBLE", "FLOAT64": "DOUBLE", "BOOLEAN": "BOOL"}
_NOT_IN_BIGQUERY = ("FEATURE_TIMESTAMP_NANOS", "FEATURE_TIMESTAMP_PICOS", "FEATURE_LATERAL_COLUMN_REFERENCES")
_QUOTED_TABLE = re.compile(r"`([\w-]+)`\.`(\w+)`\.`([^`]+)`")
_passed = {}  # The shape of a statement -> the columns that it selects.


class ZetaSQLError(Exception):
    """ZetaSQL refused the SQL, or failed in running it."""

    def __init__(self, message, *, at_run_time=False):
        super().__init__(message)
        self.at_run_time = at_run_time


class Result(NamedTuple):
    names: list[str]
    rows: list[tuple]  # with the Python types that BigQuery's client gives


def evaluate(query, tables=()):
    """Run a query. Each of its `tables` is a pair of a name and the query that fills it."""
    response = _evaluated(query, tuple(tables))
    columns = response.prepared.columns
    rows = [
        tuple(_value(cell, column.type) for cell, column in zip(row.cell, columns, strict=True))
        for row in response.content.table_data.row
    ]
    return Result([column.name for column in columns], rows)


def analyze(script, tables, parameters=None):
    """Check the syntax, names and types of a statement or script. Its variables and new tables count from then on."""
    request = service.ParseRequest(sql_statement=script, options=_language(), allow_script=True)
    parsed = _call("Parse", request, service.ParseResponse).parsed_script
    _Script(script, tables, parameters or {}).visit(parsed)


class _Script:
    def __init__(self, text, tables, parameters):
        self._text = text.encode()
        self._options = _options(parameters)
        self._tables = {name: {key: _type(kind) for key, kind in columns.items()} for name, columns in tables.items()}
        self._variables = {}

    def visit(self, node):
        match node.DESCRIPTOR.name:
            case "ASTVariableDeclarationProto":
                value = self._source(node.default_value) if node.HasField("default_value") else "NULL"
                typed = f"CAST({value} AS {self._source(node.type)})" if node.HasField("type") else value
                [kind] = self._check(f"SELECT {typed} AS value").values()
                self._variables |= {name.id_string: kind for name in node.variable_list.identifier_list}
            case "ASTSingleAssignmentProto":
                self._check(f"SELECT [{node.variable.id_string}, {self._source(node.expression)}] IS NULL")
            case "AnyASTStatementProto" if not node.HasField("ast_script_statement_node"):
                self._check(self._source(node))
            case "AnyASTExpressionProto":
                self._check(f"SELECT {self._source(node)}")
            case _:
                for field, value in sorted(node.ListFields(), key=lambda each: each[0].number):
                    for child in (value if field.is_repeated else [value]) if field.message_type else ():
                        self.visit(child)

    def _source(self, node):
        while node.DESCRIPTOR.name.startswith("Any"):
            node = node.ListFields()[0][1]
        span = _root(node).parse_location_range
        return self._text[span.start : span.end].decode()

    def _check(self, sql):
        """Analyze a statement, unless one of its shape has passed. Return the columns that it selects."""
        if (shape := self._shape(sql)) in _passed:
            return _passed[shape]
        statement = self._statement(sql)
        columns = _columns(statement.resolved_query_stmt_node)
        if statement.HasField("resolved_create_statement_node"):
            self._note_table(statement)
        else:
            _passed[shape] = columns
        return columns

    def _shape(self, sql):
        """Return a statement with the types of all that it mentions, and without its datasets and random ids."""

        def with_columns(quoted):
            columns = self._tables.get(".".join(quoted.groups()))
            return quoted[0] if columns is None else f"`{quoted[3]}`{columns}"

        rest = _QUOTED_TABLE.sub("", sql).lower()
        tables = {name: columns for name, columns in self._tables.items() if _mentions(rest, name.rpartition(".")[2])}
        variables = {name: kind for name, kind in self._variables.items() if _mentions(rest, name)}
        known = _QUOTED_TABLE.sub(with_columns, sql), sorted(tables.items()), variables, self._options.query_parameters
        return re.sub(r"[0-9a-f]{12,}", "", repr(known))

    def _statement(self, sql):
        catalog = _registered_for_analysis(self._catalog().SerializeToString(deterministic=True))
        request = service.AnalyzeRequest(sql_statement=sql, options=self._options, registered_catalog_id=catalog)
        try:
            return _call("Analyze", request, service.AnalyzeResponse).resolved_statement
        except ZetaSQLError as error:
            raise ZetaSQLError(f"{error}\nin: {sql}") from None

    def _note_table(self, statement):
        made = statement.resolved_create_statement_node.resolved_create_table_stmt_base_node
        for _, node in made.ListFields():
            columns = {column.name: column.type for column in node.parent.column_definition_list}
            self._tables[".".join(node.parent.parent.name_path)] = columns

    def _catalog(self):
        root = _empty_catalog()
        for name, kind in self._variables.items():
            root.constant.add(name_path=[name], type=kind).value.SetInParent()
        for name, columns in self._tables.items():
            *folders, last = name.split(".")
            inner = root
            for folder in folders:
                inner = next((each for each in inner.catalog if each.name == folder), None) or inner.catalog.add(
                    name=folder
                )
            # A dotted name may be quoted whole or part by part.
            for table in [inner.table.add(name=last), *([root.table.add(name=name)] if folders else [])]:
                for column, kind in columns.items():
                    table.column.add(name=column, type=kind, is_writable_column=True)
        return root


def _mentions(sql, name):
    return re.search(rf"(?<!\w){re.escape(name.lower())}(?!\w)", sql)


def _root(node):
    while "parent" in node.DESCRIPTOR.fields_by_name:
        node = node.parent
    return node


def _columns(query):
    return {column.name: column.column.type for column in query.output_column_list}


def _type(name):
    if name.startswith("ARRAY<"):
        return type_pb2.TypeProto(type_kind="TYPE_ARRAY", array_type={"element_type": _type(name[6:-1])})
    return type_pb2.TypeProto(type_kind=f"TYPE_{_KINDS.get(name, name)}")


def _value(cell, kind):
    field = cell.WhichOneof("value")
    if field is None:
        return [] if kind.type_kind == type_pb2.TYPE_ARRAY else None
    value = getattr(cell, field)
    if field == "array_value":
        return [_value(each, kind.array_type.element_type) for each in value.element]
    if field == "struct_value":
        members = enumerate(zip(value.field, kind.struct_type.field, strict=True), 1)
        return {
            member.field_name or f"_field_{place}": _value(each, member.field_type) for place, (each, member) in members
        }
    return _READERS.get(field, lambda same: same)(value)


def _clock(bits):
    return bits >> 12 & 31, bits >> 6 & 63, bits & 63


def _datetime(value):
    bits = value.bit_field_datetime_seconds
    return datetime.combine(
        date(bits >> 26, bits >> 22 & 15, bits >> 17 & 31), time(*_clock(bits), value.nanos // 1000)
    )


_READERS = {
    "date_value": lambda days: date(1970, 1, 1) + timedelta(days),
    "timestamp_value": lambda value: value.ToDatetime(UTC),
    "datetime_value": _datetime,
    "time_value": lambda bits: time(*_clock(bits >> 30), (bits & (1 << 30) - 1) // 1000),
    "numeric_value": lambda packed: Decimal(f"{int.from_bytes(packed, 'little', signed=True)}e-9"),
    "json_value": json.loads,
}


def _options(parameters):
    options = options_pb2.AnalyzerOptionsProto(language_options=_language(), default_timezone="UTC")
    options.MergeFrom(options_pb2.AnalyzerOptionsProto(enabled_rewrites=_rewrites()))
    for name, kind in parameters.items():
        options.query_parameters.add(name=name, type=_type(kind))
    return options


@cache
def _rewrites():
    request = service.AnalyzerOptionsRequest()
    return list(_call("GetAnalyzerOptions", request, options_pb2.AnalyzerOptionsProto).enabled_rewrites)


@cache
def _language():
    request = service.LanguageOptionsRequest(maximum_features=True)
    every = _call("GetLanguageOptions", request, options_pb2.LanguageOptionsProto)
    name = public_options.LanguageFeature.Name
    return options_pb2.LanguageOptionsProto(
        product_mode=public_options.PRODUCT_EXTERNAL,
        enabled_language_features=[
            each for each in every.enabled_language_features if name(each) not in _NOT_IN_BIGQUERY
        ]
        + ["FEATURE_LIKE_ANY_SOME_ALL_ARRAY"],
        reserved_keywords=["QUALIFY"],
    )


def _empty_catalog():
    return simple_catalog_pb2.SimpleCatalogProto(builtin_function_options={"language_options": _language()})


def _evaluated(query, tables):
    request = service.EvaluateQueryRequest(sql=query, options=_options({}), registered_catalog_id=_registered(tables))
    return _call("EvaluateQuery", request, service.EvaluateQueryResponse)


@cache
def _registered(tables):
    request = service.RegisterCatalogRequest(simple_catalog=_empty_catalog())
    for name, query in tables:
        filled = _evaluated(query, ())
        request.simple_catalog.table.add(name=name, column=filled.prepared.columns)
        request.table_content[name].CopyFrom(filled.content)
    return _call("RegisterCatalog", request, service.RegisterResponse).registered_id


_latest_catalog = {}


def _registered_for_analysis(catalog):
    """Return a serialized catalog's id. Building one takes longer than an analysis, so the latest is kept."""
    if catalog not in _latest_catalog:
        if _latest_catalog:
            _call("UnregisterCatalog", service.UnregisterRequest(registered_id=_latest_catalog.popitem()[1]), Empty)
        request = service.RegisterCatalogRequest()
        request.simple_catalog.ParseFromString(catalog)
        _latest_catalog[catalog] = _call("RegisterCatalog", request, service.RegisterResponse).registered_id
    return _latest_catalog[catalog]


def _call(method, request, response):
    try:
        return _client().call_grpc_func(f"ZetaSqlLocalService_{method}", request, response)
    except ServerError as error:
        raise ZetaSQLError(error.message, at_run_time=error.code == StatusCode.OUT_OF_RANGE) from None


class _Client(wasm_client.WasmClient):
    """The package's client, copying memory in blocks and not byte by byte."""

    def write_bytes(self, ptr, data):
        ctypes.memmove(ctypes.addressof(self.memory.data_ptr().contents) + ptr, data, len(data))

    def read_bytes(self, ptr, size):
        return ctypes.string_at(ctypes.addressof(self.memory.data_ptr().contents) + ptr, size)


@cache
def _client():
    with mock.patch.object(wasm_client, "Module", mock.Mock(from_file=_compiled)):
        return _Client(get_wasm_path())


def _compiled(engine, source):
    """Compiling takes most of a minute, so the first process does it for all."""
    HOME.mkdir(parents=True, exist_ok=True)
    path = HOME / f"{version('zetasql')}-wasmtime-{version('wasmtime')}.cwasm"
    with FileLock(HOME / "lock"):
        if not path.exists():
            partial = path.with_suffix(".partial")
            partial.write_bytes(wasmtime.Module.from_file(engine, source).serialize())
            partial.rename(path)
    return wasmtime.Module.deserialize_file(engine, str(path))


if __name__ == "__main__":
    _client()
