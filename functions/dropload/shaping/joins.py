"""Looking up reference data."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from dropload.config.model import Integration, Join
from dropload.core.errors import ConfigError
from dropload.core.plan import Check, Field
from dropload.core.scheme import ColumnType
from dropload.shaping.codes import ShapingCode
from dropload.shaping.expressions import column
from dropload.shaping.fields import DAY_FIELD, LINEAGE, field_named
from dropload.sql.names import table_sql
from dropload.sql.syntax import call, cast, literal, parse_one, render

ROWS = "_dropload_rows"
_FOUND = "_dropload_found"
_NOT_COMPARABLE = (ColumnType.JSON, ColumnType.STRING_ARRAY)


@dataclass(frozen=True)
class Lookup:
    reference: Integration
    inner: bool
    keys: Sequence[tuple[Field, Field]]  # ours, theirs
    taken: Sequence[tuple[Field, Field]]  # each column as this table names it, and as the reference does

    def joined(self, rows: exp.Select, matched: str) -> exp.Select:
        """Join the rows. An inner join adds a column named `matched`, which says whether a row found its match."""
        added = [column(referenced.name, _FOUND).as_(own.name, quoted=True) for own, referenced in self.taken]
        if self.inner:
            added.append(self._match().as_(matched, quoted=True))
        return (
            exp.select(exp.Column(this=exp.Star(), table=exp.to_identifier(ROWS, quoted=True)), *added)
            .from_(rows.subquery(ROWS))
            .join(self._table().as_(_FOUND), on=self._match(), join_type="inner" if self.inner else "left")
        )

    def check(self, rows: exp.Select, *, show_values: bool) -> Check:
        """Return a step that refuses a repeated key, but only if one of the rows looks it up."""
        keys = [column(referenced.name) for _, referenced in self.keys]
        repeated = exp.select(*keys).from_(self._table().as_(_FOUND)).group_by(*keys).having("COUNT(*) > 1")
        shown = [
            part
            for _, referenced in self.keys
            for part in (literal(f" {referenced.name}="), cast(column(referenced.name, _FOUND), ColumnType.STRING))
        ]
        query = (
            exp.select(call("CONCAT", literal(" Such as:"), *shown, literal(".")) if show_values else literal(""))
            .from_(rows.subquery(ROWS))
            .join(repeated.subquery(_FOUND), on=self._match(), join_type="inner")
            .limit(1)
        )
        name = self.reference.name
        key_names = ", ".join(referenced.name for _, referenced in self.keys)
        return Check(
            render(query),
            ShapingCode.LOOKUP_REPEATS.value,
            f"A row matches several rows of '{name}', and would be loaded once for each.{{}}",
            for_operator=f"Load '{name}' with one row for each {key_names}, "
            "or add columns to the join's 'on'. Then run `dropload retry`.",
        )

    def _table(self) -> exp.Expr:
        table: exp.Expr = parse_one(f"SELECT 1 FROM {table_sql(self.reference.table)}").args["from_"].this
        return table

    def _match(self) -> exp.Expr:
        return exp.and_(*(column(own.name, ROWS).eq(column(referenced.name, _FOUND)) for own, referenced in self.keys))


def lookup_for(
    integration: Integration, join: Join, fields: Sequence[Field], reference: Integration, offered: Sequence[Field]
) -> Lookup:
    """Match the columns that the rows have so far, `fields`, to those that the reference offers. Raise ConfigError."""
    where = f" in the table of '{reference.name}'"
    keys = [(field_named(own, fields), field_named(referenced, offered, where)) for own, referenced in join.on.items()]
    for own, referenced in keys:
        pair = f"'{own.name}' and '{referenced.name}'{where}"
        if own.type is not referenced.type:
            raise ConfigError(f"{pair} are {own.type} and {referenced.type}. Declare both with one type.")
        if own.type in (*_NOT_COMPARABLE, ColumnType.FLOAT):
            raise ConfigError(f"{pair} are {own.type}, which cannot be matched exactly. Join on other columns.")
        if {_is_hashed(integration, own), _is_hashed(reference, referenced)} == {True, False}:
            raise ConfigError(f"{pair} can never be equal, as only one is anonymized. Anonymize both.")
    names = join.columns
    if names is None:
        passed_over = {*LINEAGE, DAY_FIELD, *(referenced for _, referenced in keys)}
        names = {field.name: field.name for field in offered if field not in passed_over}
    sources = {name: field_named(referenced, offered, where) for name, referenced in names.items()}
    taken = [
        (Field(name, source_column.type, description=source_column.description), source_column)
        for name, source_column in sources.items()
    ]
    return Lookup(reference, join.inner, keys, taken)


def _is_hashed(integration: Integration, field: Field) -> bool | None:
    """Return None for a column that is joined or derived."""
    return next((declared.anonymize for declared in integration.layout.columns if declared.name == field.name), None)
