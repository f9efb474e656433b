"""The table or query that a source's statements select from."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from dropload.config.model import Strategy
from dropload.sources.port import Selection
from dropload.sources.settings import SourceSettings
from dropload.sources.sql import mysql
from dropload.sources.sql.bounds import half_open
from dropload.sources.sql.text import as_subquery, for_sqlalchemy, window_names


def split_name(name: str) -> tuple[str | None, str]:
    schema, _, table = name.rpartition(".")
    return schema or None, table


class _Sequence(sa.Executable, sa.ClauseElement):
    """One statement, written as several parts in a row."""

    inherit_cache = False

    def __init__(self, *parts: sa.ClauseElement) -> None:
        self.parts = parts


@compiles(_Sequence)
def _compile(sequence: _Sequence, compiler: SQLCompiler, **options: Any) -> str:
    return "\n".join(compiler.process(part, **options) for part in sequence.parts).strip()


@dataclass(frozen=True)
class SourceRelation:
    source: SourceSettings
    dialect: str

    @property
    def is_plain_query(self) -> bool:
        """Whether no setting needs the query as a subquery, which not every query can be."""
        source = self.source
        return source.query is not None and not (source.filter or source.id_column or source.updated_column)

    def as_written(self, selection: Selection) -> sa.TextClause:
        return _users_sql(self._chunked(self.source.query or "", selection))

    def statement(self, select: sa.Select[Any], selection: Selection, *, filtered: bool = True) -> sa.Executable:
        """Complete a select, which names only columns, so that it reads the rows that meet the `filter`."""
        source = self.source
        if source.filter and filtered:
            select = select.where(_users_sql(self._chunked(source.filter, selection), "({})"))
        if source.table is not None:
            schema, table = split_name(source.table)
            return select.select_from(sa.table(table, schema=schema))
        keep_order = self.is_plain_query and self.dialect in mysql.DIALECTS
        query = as_subquery(self._chunked(source.query or "", selection), self.dialect, keep_order=keep_order)
        select = select.select_from(_users_sql(query.body).columns().subquery("dropload_rows"))
        if not (query.before or query.after):
            return select
        return _Sequence(_users_sql(query.before), select, _users_sql(query.after))

    def _chunked(self, sql: str, selection: Selection) -> str:
        if not selection.window:
            return sql
        return half_open(
            sql,
            start_was_read=selection.start_was_read,
            keep_end=selection.open_ended,
            may_end_closed=self.source.strategy is not Strategy.REPLACE_PARTITIONS,  # a day begins at its midnight
        )


def _users_sql(sql: str, form: str = "{}") -> sa.TextClause:
    # As 32 bits, `:start_ts * 1000` would overflow.
    wide = (sa.bindparam(name, type_=sa.BigInteger()) for name in window_names(sql))
    return sa.text(form.format(for_sqlalchemy(sql))).bindparams(*wide)
