"""Writing made-up rows in an integration's format, with the title, footer and control lines that it wants."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any
from xml.etree import ElementTree

from dropload.app.spec.examples import example_of
from dropload.app.spec.values import NUMBERS, TIMES, written
from dropload.core.scheme import Column, ColumnType, Layout

Row = Mapping[Column, Any]
TEXT_FORMATS = ("csv", "fixed", "json", "xml")


def text_of(rows: Sequence[Row], layout: Layout, file_format: str, name: str) -> str:
    """Return the text of a file in one of the TEXT_FORMATS."""
    if file_format == "json":
        return _json(rows, layout, is_lines=bool(re.search(r"\.(jsonl|ndjson)\b", name.lower())))
    if file_format == "xml":
        return _xml(rows, layout)
    header = {column: column.source for column in rows[0]}
    cells = [{column: written(value, column, layout) for column, value in row.items()} for row in rows]
    delimiter = layout.delimiter or delimiter_for(name)
    head, *body = (
        _fixed_line(row) if file_format == "fixed" else _delimited_line(row, layout, delimiter)
        for row in (header, *cells)
    )
    titles, footers = _titles_and_footers(rows, layout)
    heading = [head, *["Not read"] * layout.skip_after_header] if layout.header else []
    return "".join(f"{line}\n" for line in (*titles, *heading, *body, *footers))


def delimiter_for(name: str) -> str:
    """Return the separator that a file's extension suggests."""
    return "\t" if ".tsv" in name.lower() else "|" if ".psv" in name.lower() else ","


def companion_text(rows: Sequence[Row], layout: Layout, content: bytes) -> str:
    """Return the companion of a data file that has these rows and bytes."""
    figures = _figures(rows, layout)
    figures |= {name: hashlib.new(name, content, usedforsecurity=False).hexdigest() for name in ("md5", "sha256")}
    patterns = layout.control.patterns if layout.control else ()
    return "".join(f"{example_of(pattern, groups=figures)}\n" for pattern in patterns)


def _figures(rows: Sequence[Row], layout: Layout) -> dict[str | int, str]:
    figures: dict[str | int, str] = {"rows": str(len(rows))}
    for column in (column for column in rows[0] if column.type in NUMBERS):
        figures.setdefault(column.name, written(sum(Decimal(str(row[column])) for row in rows), column, layout))
    return figures


def _titles_and_footers(rows: Sequence[Row], layout: Layout) -> tuple[list[str], list[str]]:
    patterns = layout.control.patterns if layout.control and not layout.control.file else ()
    lines = [example_of(pattern, groups=_figures(rows, layout)) for pattern in patterns]
    if layout.row_count and not any(re.search(layout.row_count, line) for line in lines):
        lines.append(example_of(layout.row_count, groups={1: str(len(rows))}))
    comments = [line for line in lines if layout.comment and line.startswith(layout.comment)]
    lines = [line for line in lines if line not in comments]
    # Nothing says which line stands where. The last goes at the end if there is room, and the others on top.
    at_end = max(len(lines) - layout.skip_rows, 1 if layout.footer_rows else 0)
    titles, footers = lines[: max(len(lines) - at_end, 0)], lines[max(len(lines) - at_end, 0) :]
    titles += ["Title line"] * (layout.skip_rows - len(titles))
    return [*titles, *comments], ["Footer line"] * ((layout.footer_rows or 0) - len(footers)) + footers


def _delimited_line(row: Mapping[Column, str], layout: Layout, delimiter: str) -> str:
    placed = {column.position: text for column, text in row.items() if column.position}
    for order, (column, text) in enumerate(row.items(), 1):
        if not column.position:
            free = (place for place in range(1, len(row) + 1) if place not in placed)
            placed[order if order not in placed else next(free)] = text
    return delimiter.join(_quoted(placed.get(place, ""), layout, delimiter) for place in range(1, max(placed) + 1))


def _quoted(text: str, layout: Layout, delimiter: str) -> str:
    """Quote by hand, since the csv module takes no separator of several characters."""
    quote = layout.quote
    if not quote or not any(mark in text for mark in (delimiter, quote, "\n")):
        return text
    return quote + text.replace(quote, (layout.escape or quote) + quote) + quote


def _fixed_line(row: Mapping[Column, str]) -> str:
    places = {column.at: (column, text) for column, text in row.items() if column.at}
    line = [" "] * max(last for _, last in places)
    # A column may lie inside another, whose text then has to serve both, so the wider is written last.
    for (first, last), (column, text) in sorted(places.items(), key=lambda item: item[0][1] - item[0][0]):
        width = last - first + 1
        is_digits = column.type in NUMBERS and text != column.source
        line[first - 1 : last] = (text.zfill(width) if is_digits else text.ljust(width))[:width]
    return "".join(line)


def _json(rows: Sequence[Row], layout: Layout, *, is_lines: bool) -> str:
    records = [_json_record(row, layout) for row in rows]
    if is_lines and not layout.records:
        return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    document: object = records
    for key in reversed(layout.records.split(".") if layout.records else ()):
        document = {key: document}
    return json.dumps(document, ensure_ascii=False, indent=2) + "\n"


def _json_record(row: Row, layout: Layout) -> dict[str, Any]:
    record: dict[str, Any] = {}
    # The longer paths come first, so that a JSON column which holds others does not take their place.
    for column, value in sorted(row.items(), key=lambda item: any(_holds(item[0], other) for other in row)):
        *path, key = column.source.split(".")
        parent = record
        for step in path:
            parent = parent.setdefault(step, {})
        if column.type in TIMES:
            value = written(value, column, layout)
        elif isinstance(value, Decimal):
            value = int(written(value, column, layout)) if column.scale else float(value)
        parent.setdefault(key, value)
    return record


def _holds(column: Column, other: Column) -> bool:
    return other.source.startswith(f"{column.source}.")


def _xml(rows: Sequence[Row], layout: Layout) -> str:
    *outer, row_tag = (layout.records or "row").split(".")
    root = ElementTree.Element(outer[0] if outer else "rows")
    parent = _element_at(root, outer[1:])
    for row in rows:
        record = ElementTree.SubElement(parent, row_tag)
        for column, value in row.items():
            *path, last = column.source.split(".")
            holder, text = _element_at(record, path), written(value, column, layout)
            if last.startswith("@"):
                holder.set(last[1:], text)
            elif column.type is ColumnType.STRING_ARRAY:
                for item in value:
                    ElementTree.SubElement(holder, last).text = item
            else:
                _element_at(holder, [] if last == "#text" else [last]).text = text
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"


def _element_at(element: ElementTree.Element, path: Sequence[str]) -> ElementTree.Element:
    for tag in path:
        existing = next((child for child in element if child.tag == tag), None)
        element = ElementTree.SubElement(element, tag) if existing is None else existing
    return element
