"""A table or a query. Names are quoted and values are bound; only `query` and `filter` are SQL."""

import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from dropload.core.errors import did_you_mean
from dropload.core.results import Window
from dropload.core.scheme import ColumnType
from dropload.reading.rules.header import fold
from dropload.sources.codes import SourceCode, Unloadable
from dropload.sources.id_ranges import walk
from dropload.sources.port import IdRange, Page, Selection, SourceColumn, Span, StatementFailed, Through, Watermark
from dropload.sources.schemes import type_of
from dropload.sources.settings import EPOCH, SourceSettings
from dropload.sources.sql import mysql
from dropload.sources.sql.database import Database, Result
from dropload.sources.sql.relation import SourceRelation, split_name
from dropload.sources.sql.text import WINDOW_NAMES
from dropload.sources.sql.types import postgres_column, reflected_column

Expression = sa.ColumnElement[Any]

_NO_TIME = Selection(window=Window(EPOCH, EPOCH))
_SQLITE_TIME = "%Y-%m-%d %H:%M:%f"


class SqlReader:
    def __init__(self, database: Database, source: SourceSettings, wanted: Sequence[str]) -> None:
        """Set up the reader. `wanted` names the columns to fetch, or is empty for all."""
        self._database, self._source = database, source
        self._relation = SourceRelation(source, database.dialect)
        self._wanted = {fold(name) for name in wanted}
        self._is_mysql = database.dialect in mysql.DIALECTS

    def columns(self, selection: Selection) -> list[SourceColumn]:
        shape = self._shape or self._database.shape(self._relation.as_written(_NO_TIME), _parameters(_NO_TIME))
        if self._database.dialect == "postgresql":
            return list(map(postgres_column, shape.names, shape.description))
        declared = {}
        if self._source.table:
            schema, table = split_name(self._source.table)
            with self._database.transaction() as connection:
                declared = {
                    description["name"]: description["type"]
                    for description in sa.inspect(connection).get_columns(table, schema)
                }
        return [reflected_column(name, declared.get(name)) for name in shape.names]

    def guess(self, selection: Selection, names: Sequence[str]) -> dict[str, ColumnType]:
        if self._shape:
            page = self.page(self.select(selection).limit(self._source.chunk_rows), selection)
        else:
            with closing(self._stream_as_written(selection)) as pages:
                page = next(pages, Page((), ()))
        values = dict(zip(page.names, page.columns, strict=True))
        return {name: type_of(values[name]) for name in names if name in values and len(page)}

    def everything(self, selection: Selection) -> Iterator[Page]:
        if self._relation.is_plain_query and not self._exact_forms:
            return self._stream_as_written(selection)
        statement = self.select(selection)
        if self._source.updated_column:
            statement = statement.order_by(self._updated)  # so that the newest row for a key wins
        return self.stream(statement, selection)

    def by_id(self, selection: Selection, ids: IdRange) -> Iterator[Page | Through]:
        return walk(_Selected(self, selection), ids, self._source.chunk_rows + 1)

    def without_id(self, selection: Selection) -> Iterator[Page]:
        return self.stream(self.select(selection).where(self.id.is_(None)), selection)

    def count(self, selection: Selection, last_id: int | None = None) -> int | None:
        if not self._shape:
            return None
        statement = self.select(selection, sa.func.count())
        if last_id is not None:
            statement = statement.where(sa.or_(self.id <= _whole(last_id), self.id.is_(None)))
        return int(self.one_row(statement, selection)[0])

    def newest(self, now: datetime) -> Watermark | None:
        is_instant = self._updated_is_instant

        def greatest(*conditions: Expression) -> Watermark | None:
            most = sa.func.max(self._updated)
            statement = self.select(Selection(), mysql.instant(most) if is_instant else most).where(*conditions)
            return self._as_mark(self.one_row(statement, Selection())[0])

        mark = greatest()
        if not isinstance(mark, date):
            return mark
        local = now.astimezone(self._source.timezone).replace(tzinfo=None)
        limit: Any = local.date() if not isinstance(mark, datetime) else now if mark.tzinfo else local
        if mark <= limit:
            return mark
        return greatest(~mysql.not_before(self._updated, now) if is_instant else self._updated <= self._bound(limit))

    def select(self, selection: Selection, *columns: Expression) -> sa.Select[Any]:
        statement = sa.select(*(columns or map(self._value, self._fetched)))
        if selection.changed_before is not None:
            statement = statement.where(~self._since(selection.changed_before))
        return statement if selection.changed_since is None else statement.where(self._since(selection.changed_since))

    def one_row(self, select: sa.Select[Any], selection: Selection) -> Sequence[Any]:
        return [column[0] for column in self._rows(select, selection).columns]

    def page(self, select: sa.Select[Any], selection: Selection) -> Page:
        return self._page(self._rows(select, selection))

    def stream(self, select: sa.Select[Any], selection: Selection) -> Iterator[Page]:
        statement = self._relation.statement(select, selection)
        for result in self._database.stream(statement, _parameters(selection), self._source.chunk_rows):
            yield self._page(result)

    @cached_property
    def id(self) -> Expression:
        return sa.column(self._id_name)

    def _rows(self, select: sa.Select[Any], selection: Selection) -> Result:
        return self._database.rows(self._relation.statement(select, selection), _parameters(selection))

    def _page(self, result: Result) -> Page:
        ids = result.columns[self._fetched.index(self._id_name)] if self._source.id_column else ()
        return Page(self._shown, result.columns[: len(self._shown)], ids)

    def _stream_as_written(self, selection: Selection) -> Generator[Page, None, None]:
        query = self._relation.as_written(selection)
        for result in self._database.stream(query, _parameters(selection), self._source.chunk_rows):
            if self._is_mysql and any(map(mysql.is_instant, result.description)) and not self._session_has_our_zone:
                raise Unloadable(
                    SourceCode.OTHER_TIME_ZONE,
                    "The query gives a TIMESTAMP in the session's time zone, which is not the integration's.",
                    "Make it one SELECT whose columns all have different names, or set 'timezone' to the session's.",
                )
            yield Page(result.names, result.columns)

    @cached_property
    def _session_has_our_zone(self) -> bool:
        [[minutes]] = self._database.rows(mysql.SESSION_OFFSET, {}).columns
        return datetime.now(self._source.timezone).utcoffset() == timedelta(minutes=minutes)

    def _since(self, mark: Watermark) -> Expression:
        """Return the rows that have changed since the mark, and those that do not say when they did."""
        if self._updated_is_instant and isinstance(mark, datetime) and mark.tzinfo:
            changed = mysql.not_before(self._updated, mark)
        else:
            changed = self._updated >= self._bound(mark)
        has_zeros = self._is_mysql and mysql.is_dated(self._described[self._updated_name])
        return sa.or_(changed, self._updated.is_(None), *([mysql.is_zero_date(self._updated)] if has_zeros else []))

    @cached_property
    def _id_name(self) -> str:
        return self._find(self._source.id_column, "id_column", SourceCode.BAD_ID_COLUMN)

    @cached_property
    def _updated_name(self) -> str:
        return self._find(self._source.updated_column, "updated_column", SourceCode.BAD_UPDATED_COLUMN)

    @cached_property
    def _updated(self) -> Expression:
        column: Expression = sa.column(self._updated_name)
        if self._database.dialect != "sqlite":
            return column
        # SQLite keeps times as text, whose order is wrong as soon as two spellings or offsets meet.
        return sa.case((sa.func.typeof(column) == "text", sa.func.strftime(_SQLITE_TIME, column)), else_=column)

    def _bound(self, mark: Watermark) -> Expression:
        if isinstance(mark, int):
            return _whole(mark)
        if self._database.dialect != "sqlite":
            return sa.literal(mark)
        moment = mark if isinstance(mark, datetime) else datetime.combine(mark, time())
        moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        return sa.literal(moment.isoformat(" ", "milliseconds"))

    def _as_mark(self, value: Any) -> Watermark | None:
        if isinstance(value, str) and self._database.dialect == "sqlite":
            return datetime.fromisoformat(value)
        if isinstance(value, datetime) and value.tzinfo:
            return value.astimezone(UTC)
        if value is None or isinstance(value, date):
            return value
        if isinstance(value, int | float | Decimal) and not isinstance(value, bool) and math.isfinite(value):
            return math.floor(value)
        raise Unloadable(
            SourceCode.BAD_UPDATED_COLUMN,
            "The 'updated_column' is not a time, a date or a number, so its order cannot be trusted.",
            "Name another column, or cast this one in a 'query'.",
            self._source.updated_column,
        )

    @cached_property
    def _shape(self) -> Result | None:
        """Return the columns, from a statement that reads no row. None for a plain query that cannot be a subquery."""
        nothing = sa.select(sa.text("*")).where(sa.text("1 = 0"))
        if self._is_mysql or self._database.dialect == "sqlite":
            nothing = nothing.limit(0)  # These databases may run a subquery before they test the condition.
        probe = self._relation.statement(nothing, _NO_TIME, filtered=False)
        try:
            return self._database.rows(probe, _parameters(_NO_TIME), reads_cells=self._source.table is None)
        except StatementFailed:
            if self._relation.is_plain_query:
                return None
            raise

    @cached_property
    def _described(self) -> dict[str, Sequence[Any]]:
        return dict(zip(self._shape.names, self._shape.description, strict=True)) if self._shape else {}

    @cached_property
    def _exact_forms(self) -> dict[str, Expression]:
        forms = (
            {name: mysql.exact_form(name, description) for name, description in self._described.items()}
            if self._is_mysql
            else {}
        )
        return {name: form for name, form in forms.items() if form is not None}

    @property
    def _updated_is_instant(self) -> bool:
        return self._is_mysql and mysql.is_instant(self._described[self._updated_name])

    @cached_property
    def _shown(self) -> list[str]:
        return [name for name in self._described if fold(name) in self._wanted] or list(self._described)

    @cached_property
    def _fetched(self) -> list[str]:
        hidden = self._source.id_column and self._id_name not in self._shown
        return [*self._shown, self._id_name] if hidden else self._shown

    def _value(self, name: str) -> Expression:
        return self._exact_forms.get(name, sa.column(name))

    def _find(self, written: str | None, setting: str, code: SourceCode) -> str:
        assert written
        matching = [name for name in self._described if fold(name) == fold(written)]
        if matching:
            return written if written in matching else matching[0]
        advice = did_you_mean(written, self._described)
        raise Unloadable(
            code, f"The source has no column '{written}', which '{setting}' names.{advice}", "Name one that it has."
        )


@dataclass(frozen=True)
class _Selected:
    reader: SqlReader
    selection: Selection

    def span(self, ids: IdRange) -> Span:
        column = self.reader.id
        statement = self.reader.select(self.selection, sa.func.min(column), sa.func.max(column), sa.func.count(column))
        return Span(*self.reader.one_row(self._within(statement, ids), self.selection))

    def page(self, ids: IdRange, limit: int) -> Page:
        statement = self._within(self.reader.select(self.selection), ids).order_by(self.reader.id).limit(limit)
        return self.reader.page(statement, self.selection)

    def sharing(self, one_id: int) -> Iterator[Page]:
        statement = self.reader.select(self.selection).where(self.reader.id == _whole(one_id))
        return self.reader.stream(statement, self.selection)

    def _within(self, statement: sa.Select[Any], ids: IdRange) -> sa.Select[Any]:
        if ids.low is not None:
            statement = statement.where(self.reader.id >= _whole(ids.low))
        return statement if ids.high is None else statement.where(self.reader.id <= _whole(ids.high))


def _whole(number: int) -> Expression:
    return sa.literal(number, sa.BigInteger() if -(2**63) <= number < 2**63 else sa.Numeric())


def _parameters(selection: Selection) -> dict[str, int]:
    window = selection.window
    return (
        dict(zip(WINDOW_NAMES, (int(window.start.timestamp()), int(window.end.timestamp())), strict=True))
        if window
        else {}
    )
