"""CREATE, ALTER, DROP and TRUNCATE as DuckDB SQL."""

from sqlglot import exp

from dropload.sql.coercion import Mistyped
from dropload.sql.duckdb.expressions import bind, value_as
from dropload.sql.duckdb.queries import compile_query, converted
from dropload.sql.duckdb.scopes import Query, QueryScope, TempFunction
from dropload.sql.duckdb.tables import path_of, table_name
from dropload.sql.duckdb.text import duckdb_type, quoted
from dropload.sql.typed import named_type, only, unsupported

# None of these changes which rows a table holds.
_PASSED_OVER = (exp.PartitionedByProperty, exp.ClusterProperty, exp.TemporaryProperty, exp.LikeProperty)
_DESCRIPTIVE_OPTIONS = {"description", "labels", "friendly_name"}


def create(node: exp.Expr, scope: QueryScope) -> list[str]:
    only(node, "this", "kind", "replace", "exists", "expression", "properties", "clone")
    kind, properties = node.text("kind").upper(), node.args.get("properties")
    if kind not in ("TABLE", "VIEW", "SCHEMA"):
        raise unsupported("CREATE FUNCTION without TEMP" if kind == "FUNCTION" else f"CREATE {kind}")
    _check_options(properties)
    table, listed = (node.this.this, node.this.expressions) if isinstance(node.this, exp.Schema) else (node.this, [])
    name = quoted(path_of(table)[-1]) if kind == "SCHEMA" else table_name(table)
    or_replace = "OR REPLACE " if node.args.get("replace") else ""
    temporary = "TEMP " if is_temporary(node) else ""
    start = f"CREATE {or_replace}{temporary}{kind} {_if_not_exists(node)}{name}"
    if copied := node.args.get("clone") or (properties and properties.find(exp.LikeProperty)):
        only(copied, "this", "copy")
        only(copied.this, "this", "db", "catalog")
        return [
            f"{start} AS FROM {table_name(copied.this)}{' LIMIT 0' if isinstance(copied, exp.LikeProperty) else ''}"
        ]
    columns = [
        definition for definition in listed if not isinstance(definition, exp.PrimaryKey)
    ]  # BigQuery does not enforce one.
    if node.expression is None:
        return [start if kind == "SCHEMA" else f"{start} ({', '.join(_column(column, scope) for column in columns)})"]
    query = compile_query(node.expression, scope, of_view=kind == "VIEW" and not columns)
    if not columns:
        check_names(query, unnamed_allowed=False)
        return [f"{start} AS {query.sql}"]
    if len(columns) != len(query.columns):
        raise Mistyped(f"The query has {len(query.columns)} columns for {len(columns)} names.")
    if kind == "TABLE":
        for column in columns:
            only(column, "this", "kind")
        query = converted(query, [named_type(column.args["kind"]) for column in columns], scope)
    return [f"{start} ({', '.join(quoted(column.name) for column in columns)}) AS {query.sql}"]


def is_temporary(node: exp.Expr) -> bool:
    properties = node.args.get("properties")
    return bool(properties and properties.find(exp.TemporaryProperty))


def temporary_function(node: exp.Expr) -> tuple[str, TempFunction]:
    properties = node.args["properties"]
    for option in properties.expressions:
        if not isinstance(option, exp.TemporaryProperty | exp.ReturnsProperty):
            raise unsupported(option)
    parameters = {  # The parser reads ANY TYPE as VARIANT.
        parameter.name: None if parameter.args["kind"].is_type("variant") else named_type(parameter.args["kind"])
        for parameter in node.this.expressions
    }
    returns = properties.find(exp.ReturnsProperty)
    return node.this.this.name.lower(), TempFunction(parameters, returns and named_type(returns.this), node.expression)


def check_names(query: Query, *, unnamed_allowed: bool) -> None:
    names = [column.name.lower() for column in query.columns]
    if repeated := [column.name for column in query.columns if column.name and names.count(column.name.lower()) > 1]:
        raise Mistyped(f"Two columns are named {repeated[0]}. Rename one with AS.")
    if "" in names and not unnamed_allowed:
        raise Mistyped(f"Column {names.index('') + 1} needs a name. Give it one with AS.")


def drop(node: exp.Expr, _: QueryScope) -> list[str]:
    only(node, "tables", "kind", "exists", "cascade")
    kind, [table, *others] = node.text("kind").upper(), node.args["tables"]
    if kind not in ("TABLE", "VIEW", "SCHEMA") or others:
        raise unsupported(node)
    name = quoted(path_of(table)[-1]) if kind == "SCHEMA" else table_name(table)
    return [f"DROP {kind} {_if_exists(node)}{name}{' CASCADE' if node.args.get('cascade') else ''}"]


def truncate(node: exp.Expr, _: QueryScope) -> list[str]:
    only(node, "expressions")
    return [f"TRUNCATE {table_name(table)}" for table in node.expressions]


def alter(node: exp.Expr, scope: QueryScope) -> list[str]:
    only(node, "this", "kind", "exists", "actions")
    if node.text("kind").upper() != "TABLE":
        raise unsupported(node)
    start = f"ALTER TABLE {_if_exists(node)}{table_name(node.this)}"
    return [f"{start} {_alteration(action, scope)}" for action in node.args["actions"]]


def _alteration(node: exp.Expr, scope: QueryScope) -> str:
    match node:
        case exp.ColumnDef() if not node.find(exp.DefaultColumnConstraint):  # DuckDB would fill the rows with it.
            return f"ADD COLUMN {_if_not_exists(node)}{_column(node, scope)}"
        case exp.Drop() if node.text("kind").upper() == "COLUMN":
            return f"DROP COLUMN {_if_exists(node)}{quoted(node.args['tables'][0].name)}"
        case exp.AlterRename():
            return f"RENAME TO {quoted(node.this.name)}"
        case exp.RenameColumn():
            only(node, "this", "to")
            return f"RENAME COLUMN {quoted(node.this.name)} TO {quoted(node.args['to'].name)}"
        case exp.AlterColumn() if node.args.get("drop") and node.args.get("allow_null"):
            return f"ALTER COLUMN {quoted(node.name)} DROP NOT NULL"
        case exp.AlterColumn() if node.args.get("dtype"):
            only(node, "this", "dtype")
            return f"ALTER COLUMN {quoted(node.name)} TYPE {duckdb_type(named_type(node.args['dtype']))}"
    raise unsupported(node)


def _if_exists(node: exp.Expr) -> str:
    return "IF EXISTS " if node.args.get("exists") else ""


def _if_not_exists(node: exp.Expr) -> str:
    return "IF NOT EXISTS " if node.args.get("exists") else ""


def _column(node: exp.Expr, scope: QueryScope) -> str:
    if not isinstance(node, exp.ColumnDef) or node.kind is None:
        raise unsupported(node)
    name, written = quoted(node.name), node.kind.copy()
    sizes = [parameter.name for parameter in written.expressions if isinstance(parameter, exp.DataTypeParam)]
    if sizes:
        written.set("expressions", None)
    kind = named_type(written)
    parts = [name, duckdb_type(kind)]
    if sizes:
        is_text = parts[1] == "VARCHAR"
        parts[1] = (
            f"VARCHAR CHECK (length({name}) <= {int(sizes[0])})"
            if is_text
            else f"DECIMAL({sizes[0]}, {[*sizes, 0][1]})"
        )
    for rule in (constraint.args["kind"] for constraint in node.constraints):
        if isinstance(rule, exp.DefaultColumnConstraint):
            parts.append(f"DEFAULT {value_as(bind(rule.this, scope), kind, f'The default of {node.name}')}")
        elif isinstance(rule, exp.NotNullColumnConstraint):
            parts.append("" if rule.args.get("allow_null") else "NOT NULL")
        elif isinstance(rule, exp.Properties):
            _check_options(rule)
        elif not isinstance(rule, exp.PrimaryKeyColumnConstraint):
            raise unsupported(rule)
    return " ".join(parts)


def _check_options(properties: exp.Expr | None) -> None:
    for option in properties.expressions if properties else ():
        if not isinstance(option, _PASSED_OVER) and option.name.lower() not in _DESCRIPTIVE_OPTIONS:
            raise unsupported(option)
