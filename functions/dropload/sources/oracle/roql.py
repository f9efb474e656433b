"""An object or a ROQL query. A long result is cut off without a word, so no page is taken to be all there is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime

from dropload.core.scheme import ColumnType
from dropload.sources.codes import SourceCode, Unloadable
from dropload.sources.cursor import read_mark
from dropload.sources.id_ranges import walk
from dropload.sources.oracle.client import OracleClient, column_type
from dropload.sources.oracle.statement import Statement, parse_statement
from dropload.sources.oracle.values import type_of_texts, whole, written
from dropload.sources.port import IdRange, Page, Selection, SourceColumn, Span, Through, TooLarge, Watermark
from dropload.sources.settings import SourceSettings

MOST_ROWS = 20_000
_ROWS_TO_TELL_BY = 1000


class RoqlReader:
    def __init__(self, client: OracleClient, source: SourceSettings, wanted: Sequence[str]) -> None:
        """Set up the reader. `wanted` holds the paths of the fields to fetch from an object, or is empty for all."""
        assert source.id_column
        self._client, self._source, self.id = client, source, source.id_column
        self._paths = [] if source.query else list(dict.fromkeys(wanted))
        own = Statement("", ", ".join(self._paths) or "*", source.object or "", "")
        self._statement = parse_statement(source.query) if source.query else own

    def columns(self, selection: Selection) -> list[SourceColumn]:
        described = self._client.roql(f"DESCRIBE {self._statement.origin.split()[0]}")
        by_heading = {name.lower(): column for name, column in zip(described.names, described.columns, strict=True)}
        types = dict(zip(map(str.lower, by_heading.get("name", ())), by_heading.get("type", ()), strict=False))
        fields = self._statement.fields
        names = self.ask(fields, selection, [f"{self.id} = 0"], " LIMIT 1").names
        # Where a query renames or follows a field, a name says nothing about the type.
        plain = {field.strip().lower() for field in fields.split(",")}
        kinds = [column_type(types.get(name.lower()) if plain & {"*", name.lower()} else None) for name in names]
        # DESCRIBE calls a time a String, so only the values can tell them apart.
        return [
            SourceColumn(name, None, kept=kind) if kind is ColumnType.STRING else SourceColumn(name, kind)
            for name, kind in zip(names, kinds, strict=True)
        ]

    def guess(self, selection: Selection, names: Sequence[str]) -> dict[str, ColumnType]:
        pages = walk(_SelectedRecords(self, selection), IdRange(), _ROWS_TO_TELL_BY)
        page = next((id_page for id_page in pages if isinstance(id_page, Page) and len(id_page)), Page((), ()))
        texts = dict(zip(page.names, page.columns, strict=True))
        return {name: type_of_texts(name, texts.get(name, ())) for name in names}

    def everything(self, selection: Selection) -> Iterator[Page]:
        return (id_page for id_page in self.by_id(selection, IdRange()) if isinstance(id_page, Page))

    def by_id(self, selection: Selection, ids: IdRange) -> Iterator[Page | Through]:
        return walk(_SelectedRecords(self, selection), ids, min(self._source.chunk_rows + 1, MOST_ROWS))

    def without_id(self, selection: Selection) -> Iterator[Page]:
        if self.id.lower() != "id":
            yield self.all_of(selection, f"{self.id} IS NULL")

    def count(self, selection: Selection, last_id: int | None = None) -> int | None:
        if "." in self._statement.fields:
            return None  # a path may give one record several rows
        behind = f"{self.id} <= {last_id}"
        if self.id.lower() != "id":
            behind += f" OR {self.id} IS NULL"
        try:
            return self._count(selection, "" if last_id is None else behind)
        except TooLarge:
            return None

    def newest(self, now: datetime) -> Watermark | None:
        column = self._source.updated_column

        def greatest(*conditions: str) -> Watermark | None:
            return self._as_mark(self.ask(f"MAX({column})", Selection(), conditions).columns[0][0])

        try:
            mark = greatest()
            limit = now if isinstance(mark, datetime) else now.date()
            future = isinstance(mark, date) and mark > limit
            return greatest(f"{column} <= '{written(limit)}'") if future else mark
        except TooLarge:
            return now

    def ask(self, fields: str, selection: Selection, conditions: Sequence[str], ending: str = "") -> Page:
        statement, column, since = self._statement, self._source.updated_column, selection.changed_since
        if since is not None:
            value = written(since) if isinstance(since, int) else f"'{written(since)}'"
            conditions = [*conditions, f"{column} >= {value} OR {column} IS NULL"]
        where = " AND ".join(f"({clause})" for clause in (statement.where, self._source.filter, *conditions) if clause)
        query = f"{statement.use} SELECT {fields} FROM {statement.origin}{' WHERE ' if where else ''}{where}{ending}"
        return self._client.roql(query.strip())

    def rows(self, selection: Selection, conditions: Sequence[str], limit: int) -> Page:
        """Return the rows with their ids, which are fetched as a last column of their own."""
        fields, ending = self._statement.fields, f" ORDER BY {self.id} LIMIT {limit}"
        if fields != "*":
            page = self.ask(f"{fields}, {self.id}", selection, conditions, ending)
            return Page(self._paths or page.names[:-1], page.columns[:-1], [whole(cell) for cell in page.columns[-1]])
        page = self.ask(fields, selection, conditions, ending)
        names = [name.lower() for name in page.names]
        if self.id.lower() not in names:
            raise Unloadable(
                SourceCode.BAD_ID_COLUMN, f"* does not select '{self.id}'.", "List the fields in 'scheme'."
            )
        return Page(page.names, page.columns, [whole(cell) for cell in page.columns[names.index(self.id.lower())]])

    def all_of(self, selection: Selection, condition: str) -> Page:
        expected = self._count(selection, condition)
        page = self.rows(selection, [condition], MOST_ROWS)
        if len(page) >= MOST_ROWS or len(page) < min(expected, self._count(selection, condition)):
            raise Unloadable(
                SourceCode.CUT_OFF,
                f"More rows share one value of '{self.id}', or have none, than ROQL returns at once.",
                "Name an 'id_column' that tells them apart.",
            )
        return page

    def _count(self, selection: Selection, condition: str) -> int:
        return whole(self.ask("COUNT(*)", selection, [condition]).columns[0][0]) or 0

    def _as_mark(self, text: object) -> Watermark | None:
        if text in (None, ""):
            return None
        try:
            mark = int(str(text)) if str(text).isdecimal() else read_mark(str(text).replace(" ", "T"))
        except ValueError:
            raise Unloadable(
                SourceCode.BAD_UPDATED_COLUMN,
                "The 'updated_column' is not a time, a date or a whole number.",
                "Name another, such as updatedTime.",
                self._source.updated_column,
            ) from None
        return mark.replace(tzinfo=UTC) if isinstance(mark, datetime) and not mark.tzinfo else mark


@dataclass(frozen=True)
class _SelectedRecords:
    reader: RoqlReader
    selection: Selection

    def span(self, ids: IdRange) -> Span:
        column = self.reader.id
        found = self.reader.ask(f"MIN({column}), MAX({column}), COUNT({column})", self.selection, self._within(ids))
        low, high, rows = (whole(values[0]) if values else None for values in found.columns)
        return Span(low, high, rows or 0)

    def page(self, ids: IdRange, limit: int) -> Page:
        return self.reader.rows(self.selection, self._within(ids), limit)

    def sharing(self, one_id: int) -> Iterator[Page]:
        yield self.reader.all_of(self.selection, f"{self.reader.id} = {one_id}")

    def _within(self, ids: IdRange) -> list[str]:
        bounds = ((">=", ids.low), ("<=", ids.high))
        return [f"{self.reader.id} {sign} {bound}" for sign, bound in bounds if bound is not None]
