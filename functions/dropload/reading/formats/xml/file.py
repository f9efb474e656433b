"""An XML file as a table."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import IO, Any

import msgspec
import numpy as np
import pyarrow as pa

from dropload.core.problems import Message, column_edit
from dropload.core.scheme import ColumnType, Layout
from dropload.reading import limits
from dropload.reading.codes import FileCode, too_many_columns
from dropload.reading.formats.xml.document import Element, XmlDocument, local_name, written
from dropload.reading.formats.xml.records import RowElements, RowFinder
from dropload.reading.packings.compression import Source
from dropload.reading.rules.header import Names, fold, sources_of
from dropload.reading.scan import Indices
from dropload.reading.table import Block, Cells, Fault, FileTable
from dropload.reading.verdict import excerpt

OWN_TEXT = "#text"
_SCHEMA_HINT = "{http://www.w3.org/2001/XMLSchema-instance}"  # Attributes such as xsi:nil are no data.
_REPEATED = Message(
    "This element comes more than once in the row, but the column holds one value.",
    "Keep only one.",
    "To keep them all, set the column's `type` to ARRAY<STRING>.",
    column_edit("type", "ARRAY<STRING>"),
)
_NESTED = Message(
    "This element holds other elements, but the column holds text.",
    "Write one value.",
    "To keep it whole, set the column's `type` to JSON; to read one element in it, give its dotted path as `source`.",
    column_edit("type", "JSON"),
)
_ROW_IN_A_ROW = Message(
    "This row holds another row inside it, which would be lost.",
    "Write each row beside the others, and not inside one.",
    "To keep the inner ones with their row, declare a JSON column whose `source` is the element that holds them. "
    "If they are no rows, give `records` as a dotted path that names the rows' parent too.",
)


def xml_table(source: Source, layout: Layout) -> FileTable:
    records = RowFinder(XmlDocument(source, layout.encoding), layout)
    paths = _Paths(layout)
    # The tree is read here, in order, since lxml's elements belong to the thread that parses them.
    blocks = (partial(_block, batch, *paths.values_in(batch), layout) for batch in records.batches())
    return FileTable(
        blocks,
        partial(_write, records, str),
        ".xml",
        restated_rejects=lambda stated: partial(_write, records, stated.restate),
    )


def as_json(element: Element) -> Any:
    """Return an element as JSON would hold it: its text, or an object in which repeated elements are a list."""
    members: dict[str, Any] = {
        f"@{local_name(name)}": value for name, value in element.items() if not name.startswith(_SCHEMA_HINT)
    }
    if not len(element):
        return {**members, OWN_TEXT: element.text} if members and element.text else members or element.text
    children = defaultdict(list)
    for child in element:
        children[local_name(child.tag)].append(as_json(child))
    members |= {name: values if len(values) > 1 else values[0] for name, values in children.items()}
    if (element.text or "").strip() or any((child.tail or "").strip() for child in element):
        members[OWN_TEXT] = "".join(element.itertext())
    return members


class _Step:
    """One path inside a row, and what a block's rows hold there."""

    __slots__ = ("attributes", "children", "columns", "is_whole", "leads_on", "nested", "path", "rows", "values")

    def __init__(self, path: str, columns: list[int], *, leads_on: bool, is_whole: bool) -> None:
        self.path, self.columns = path, columns
        self.leads_on = leads_on  # A source lies inside it.
        self.is_whole = is_whole  # It is the source of a JSON column.
        self.children: dict[str, _Step] = {}
        self.attributes: dict[str, _Step | None] = {}
        self.rows: list[int] = []
        self.values: list[str | None] = []
        self.nested: dict[int, Any] = {}  # by its index in `values`, an element that is more than its text


class _Found(msgspec.Struct):
    path: str
    columns: list[int]
    rows: list[int]
    values: list[str | None]
    nested: dict[int, Any]


class _Paths:
    """Collects the values at the declared paths, and notes which other paths there are."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._names = layout, Names(layout)
        sources = [fold(source) for column in layout.columns if not column.from_path for source in sources_of(column)]
        self._parents = {source[:at] for source in sources for at, mark in enumerate(source) if mark == "."}
        self._steps: list[_Step] = []
        self._row = _Step("", [], leads_on=True, is_whole=False)
        self._first_steps = {source.split(".")[0] for source in sources}
        self._names_outer_rows = "." in (layout.records or "")
        self._row_tag = ""
        self._holding_rows: set[int] = set()
        self._own_text = self._new_step(self._row, OWN_TEXT)

    def values_in(self, batch: RowElements) -> tuple[list[_Found], list[int]]:
        """Return what the rows hold at each path, and the rows that hold other rows where no column keeps them."""
        self._holding_rows = set()
        for row, element in enumerate(batch.elements):
            self._row_tag = element.tag
            self._collect(element, self._row, row)
            if not len(element) and (element.text or "").strip():
                self._own_text.rows.append(row)
                self._own_text.values.append(element.text)
        found = []
        for step in self._steps:
            if step.rows and (step.columns or not step.leads_on):
                found.append(_Found(step.path, step.columns, step.rows, step.values, step.nested))
            step.rows, step.values, step.nested = [], [], {}
        return found, sorted(self._holding_rows)

    def _collect(self, element: Element, step: _Step, row: int) -> None:
        for name, value in element.items():
            if name not in step.attributes:
                is_data = not name.startswith(_SCHEMA_HINT)
                step.attributes[name] = self._new_step(step, f"@{local_name(name)}") if is_data else None
            if attribute := step.attributes[name]:
                attribute.rows.append(row)
                attribute.values.append(value)
        known = step.children
        for child in element:
            inner = known.get(child.tag)
            if inner is None:
                inner = known[child.tag] = self._new_step(step, local_name(child.tag))
            if inner.columns and (inner.is_whole or len(child)):
                inner.nested[len(inner.values)] = as_json(child)
            inner.rows.append(row)
            inner.values.append(child.text)
            if inner.leads_on:
                self._collect(child, inner, row)
            elif not (inner.columns or step.is_whole) and self._holds_a_row(child):
                self._holding_rows.add(row)

    def _holds_a_row(self, element: Element) -> bool:
        """Return whether this element, or one in it, has the name of a row and holds one of the columns."""
        if self._names_outer_rows or not (len(element) or element.tag == self._row_tag):
            return False
        for inner in element.iter(self._row_tag):
            names = [local_name(child.tag) for child in inner] + [f"@{local_name(name)}" for name in inner.attrib]
            if not self._first_steps.isdisjoint(map(fold, names)):
                return True
        return False

    def _new_step(self, parent: _Step, name: str) -> _Step:
        if len(self._steps) > limits.COLUMNS:
            raise too_many_columns(None)
        path = f"{parent.path}.{name}" if parent.path else name
        columns = self._names.columns_named(path)
        is_whole = any(self._layout.columns[index].type is ColumnType.JSON for index in columns)
        # What lies inside a JSON column is loaded with it, so it is not reported as undeclared.
        step = _Step(path, columns, leads_on=fold(path) in self._parents, is_whole=is_whole)
        if columns or not parent.is_whole:
            self._steps.append(step)
        return step


def _block(batch: RowElements, found: Sequence[_Found], holding_rows: Sequence[int], layout: Layout) -> Block:
    lines = np.array(batch.lines, np.int64)
    sources = defaultdict(list)
    for values in found:
        for index in values.columns:
            sources[index].append(values)

    def shown(row: int) -> str:
        return excerpt(written(batch.elements[row]))

    columns, faults = [], []
    if holding_rows:
        rows = np.array(holding_rows)
        faults.append(Fault(FileCode.NESTED_VALUE, rows, "hold other rows", lambda _: _ROW_IN_A_ROW, shown))
    for index, column in enumerate(layout.columns):
        texts, repeated, nested = _texts(sources[index], column.type, len(lines))
        columns.append([Cells(texts)] if sources[index] else [])
        if repeated:
            rows = np.array(repeated)
            faults.append(
                Fault(FileCode.REPEATED_COLUMN, rows, "come more than once", lambda _: _REPEATED, shown, index)
            )
        if nested:
            rows = np.array(nested)
            faults.append(Fault(FileCode.NESTED_VALUE, rows, "hold other elements", lambda _: _NESTED, shown, index))
    return Block(
        lines,
        columns,
        lambda rows: b"".join(written(batch.elements[row]) + b"\n" for row in rows.tolist()),
        faults,
        {values.path: batch.lines[values.rows[0]] for values in found if not values.columns},
        frozenset(index for index, column in enumerate(layout.columns) if not sources[index] and not column.from_path),
        comments=batch.statements,
    )


def _texts(sources: Sequence[_Found], kind: ColumnType, count: int) -> tuple[pa.Array, list[int], list[int]]:
    """Return a column's text in each row, the rows that have several, and the rows that have elements instead."""
    is_single = kind not in (ColumnType.JSON, ColumnType.STRING_ARRAY)
    if is_single and len(sources) == 1 and not sources[0].nested:
        rows = np.fromiter(sources[0].rows, np.int64, len(sources[0].rows))
        if np.diff(rows).all():  # No row has it twice.
            return _in_their_rows(pa.array(sources[0].values, pa.string()), rows, count), [], []
    by_row = defaultdict(list)
    for found in sources:
        for place, (row, value) in enumerate(zip(found.rows, found.values, strict=True)):
            by_row[row].append(found.nested.get(place, value))
    texts: list[str | None] = [None] * count
    repeated, nested = [], []
    for row, values in by_row.items():
        if kind is ColumnType.JSON:
            texts[row] = None if values == [None] else _encoded(values if len(values) > 1 else values[0])
        elif any(isinstance(value, dict) for value in values):
            nested.append(row)
        elif kind is ColumnType.STRING_ARRAY:
            texts[row] = None if values == [None] else _encoded([value or "" for value in values])
        elif len(values) > 1:
            repeated.append(row)
        else:
            texts[row] = values[0]
    return pa.array(texts, pa.string()), sorted(repeated), sorted(nested)


def _in_their_rows(values: pa.Array, rows: Indices, count: int) -> pa.Array:
    """Return one value for each of `count` rows, with NULL in those that are not among the `rows`."""
    if len(rows) == count:
        return values
    places = np.full(count, -1)
    places[rows] = np.arange(len(rows))
    return values.take(pa.array(places, mask=places < 0))


def _encoded(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def _write(records: RowFinder, restate: Callable[[str], str], originals: Iterator[bytes], sink: IO[bytes]) -> None:
    """Write the rows inside the elements that were around them, with what `control` looks for."""
    around = [records.path[:depth] for depth in range(1, len(records.path))]
    sink.write(b'<?xml version="1.0" encoding="UTF-8"?>\n')
    statements = {path: restate(statement) for path, statement in records.statements.items()}
    sink.writelines(f"{statements.get(path, f'<{path[-1]}>')}\n".encode() for path in around)
    for path, statement in statements.items():
        if path not in around:
            end = f"</{path[-1]}>"
            sink.write(f"{statement.removesuffix(end)}{end}\n".encode())
    sink.writelines(originals)
    sink.writelines(f"</{path[-1]}>\n".encode() for path in reversed(around))
