"""Reading a file that has no scheme yet, so that one can be proposed.

Each function raises `codes.Refusal` for a file that no scheme could load.
"""

import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import IO, NamedTuple

import pyarrow as pa

from dropload.columns.typed import as_text
from dropload.core.scheme import Layout
from dropload.reading import limits
from dropload.reading.checking import Checked, Checker
from dropload.reading.codes import in_part
from dropload.reading.file import tables_in
from dropload.reading.formats.csv.dialect import Dialect
from dropload.reading.formats.csv.start import DELIMITERS, FirstLines, stated_delimiter
from dropload.reading.formats.fixed.top import cells_at
from dropload.reading.formats.json.document import FindRecords
from dropload.reading.formats.json.file import find_records
from dropload.reading.formats.json.members import Members
from dropload.reading.formats.json.wrapping import lists_of_objects, records_at
from dropload.reading.opening import Content, Unpacker, looks_like_json, wrong_format
from dropload.reading.packings.compression import Source
from dropload.reading.rules.later_headers import LaterHeaders
from dropload.reading.rules.skipping import Skipper
from dropload.reading.scan import Mask, among
from dropload.reading.table import FileTable
from dropload.reading.text import Text
from dropload.reading.threads import in_order

_TOP_ROWS = 100
_RARE_DELIMITER = re.compile(r"\|\||::|[|~^][|~^*@#]{0,2}[|~^]|[~^\x01\x1f]")
_MOST_RARE_DELIMITERS = 3


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Sample:
    """The top of a file, or of a zip's first file."""

    format: str
    rows: Mapping[str, Sequence[Row]] = field(default_factory=dict)  # by each likely separator, or by sheet
    lines: Mapping[int, str] = field(default_factory=dict)  # CSV: as written, by their numbers
    stated_delimiter: str | None = None
    lists: Mapping[str, int] = field(default_factory=dict)  # JSON or XML: each path that may hold rows, and how many


@dataclass(frozen=True)
class RawColumn:
    """One column of one block, as `Converter.convert` takes it. A JSON key has only the rows that give it."""

    source: str
    texts: pa.Array
    numbers: bool | Mask = False
    nested: bool = False  # JSON: some texts are lists or objects, as written
    arrow_type: pa.DataType | None = None  # Parquet and Avro, and an XML element that is kept whole
    repeats: bool = False  # XML: the element comes several times in a row, or mixes text with elements


def top_of(stream: IO[bytes], name: str, layout: Layout) -> Sample:
    """Read the top of a file. Only the layout's settings count, and the `at` of its columns."""
    with closing(_contents(stream, name, layout)) as contents:
        content = next(contents)
        if content.format in ("parquet", "avro"):
            return Sample(content.format)
        if content.format == "xml":
            from dropload.reading.formats.xml.document import XmlDocument
            from dropload.reading.formats.xml.records import repeating_elements

            return Sample("xml", lists=repeating_elements(XmlDocument(content.source, layout.encoding)))
        if content.seekable:
            return _top_of_workbook(content.seekable, layout)
        text = Text(content.source, layout.encoding)
        if content.format == "json":
            return Sample("json", lists=lists_of_objects(text) if content.extension == ".json" else {})
        if content.format == "fixed":
            return _top_of_fixed(text, layout)
        if looks_like_json(text.peek(512)) and not layout.format:
            raise wrong_format("json", "csv", False)
        return _top_of_text(text, layout)


def rows_under(
    stream: IO[bytes], name: str, layout: Layout, now: datetime
) -> Generator[tuple[FileTable, Iterator[Checked]]]:
    """Yield the blocks of each CSV part or sheet as a run cuts them, with any footer still there."""
    checker = Checker(layout, now, name)
    with closing(_contents(stream, name, layout)) as contents:
        for table in tables_in(contents, layout):
            with closing(in_order(checker.check, table.blocks)) as blocks:
                rows = LaterHeaders(table.header, checker).drop_repeats(blocks) if table.header else blocks
                yield table, map(Skipper(checker).drop, rows)


def keyed_columns(stream: IO[bytes], name: str, layout: Layout) -> Generator[list[RawColumn]]:
    """Yield the blocks of JSON, XML, Parquet or Avro, with every key or column that they have."""
    with closing(_contents(stream, name, layout)) as contents:
        for content in contents:
            with in_part(content.part):
                if content.seekable:
                    yield from _parquet_blocks(content.seekable)
                elif content.format == "avro":
                    yield from _avro_blocks(content.source)
                elif content.format == "xml":
                    from dropload.reading.formats.xml.sample import xml_columns

                    yield from xml_columns(content.source, layout)
                elif layout.records:
                    yield from in_order(_json_block, records_at(Text(content.source, layout.encoding), layout.records))
                else:
                    text = Text(content.source, layout.encoding)
                    yield from in_order(_json_block, find_records(text, is_document=content.extension == ".json"))


def _contents(stream: IO[bytes], name: str, layout: Layout) -> Generator[Content]:
    return Unpacker(layout.format, layout.pgp_key, layout.pgp_passphrase).contents(stream, name)


def _top_of_text(text: Text, layout: Layout) -> Sample:
    if stated := stated_delimiter(text):
        text.skip_lines(1)
    # Scientific data can start with hundreds of comments. The last few show that they are that.
    comments = next((at for at, line in enumerate(islice(text.lines(), limits.HEADER_LINES)) if line[:1] != b"#"), 0)
    text.skip_lines(comments - 5 if comments > _TOP_ROWS // 2 else 0)
    top = FirstLines(text)
    head = "".join(top.lines[index][:1000] for index in list(islice(top.starts(), _TOP_ROWS))[::-1])
    rare = list(dict.fromkeys(_RARE_DELIMITER.findall(head)))[:_MOST_RARE_DELIMITERS]
    known = layout.delimiter or stated
    rows = {
        delimiter: [Row(text.line + index, cells) for index, cells in top.rows(Dialect(delimiter, '"', ""))]
        for delimiter in ([known] if known else [*DELIMITERS, *rare])
    }
    return Sample("csv", rows, dict(enumerate(top.lines, text.line)), stated)


def _top_of_fixed(text: Text, layout: Layout) -> Sample:
    spans = [column.at for column in layout.columns if column.at]
    lines = dict(enumerate((line.decode(errors="replace") for line in islice(text.lines(), _TOP_ROWS)), 1))
    rows = [Row(number, cells) for number, line in lines.items() if any(cells := cells_at(line, spans))]
    return Sample("fixed", {"": rows}, lines)


def _top_of_workbook(file: IO[bytes], layout: Layout) -> Sample:
    from dropload.reading.formats.xlsx.file import candidates, open_book, rows_of

    book = open_book(file)
    sheets = candidates(book, layout.sheets)
    return Sample(
        "xlsx",
        {candidate.name: [Row(*row) for row in islice(rows_of(book, candidate), _TOP_ROWS)] for candidate in sheets},
    )


def _json_block(find: FindRecords) -> list[RawColumn]:
    members = Members(find())
    return [
        RawColumn(key, *members.texts(members.plain, group), bool(among(members.kinds_of(group), b"[{").any()))
        for key, group in members.by_key()
    ]


def _avro_blocks(source: Source) -> Iterator[list[RawColumn]]:
    """Yield an Avro file's columns.

    Only text and unions of several types are read, since the other fields have a type already.
    """
    from dropload.reading.formats.avro.container import Avro
    from dropload.reading.formats.avro.file import cells_of

    avro = Avro(source)
    yield [RawColumn(field.name, pa.array([], pa.string()), arrow_type=field.arrow_type) for field in avro.fields]
    untyped = [field for field in avro.fields if field.arrow_type in (None, pa.string())]
    for records in avro.batches() if untyped else ():
        columns = ((field.name, cells_of(records, field)) for field in untyped)
        yield [RawColumn(name, cells.values, cells.numbers) for name, cells in columns]


def _parquet_blocks(file: IO[bytes]) -> Iterator[list[RawColumn]]:
    """Yield a Parquet file's columns. Only those of text are read, since the others have a type already."""
    from dropload.reading.formats.parquet import Parquet

    parquet = Parquet(file)
    fields = [arrow_field for arrow_field in parquet.schema if parquet.names.count(arrow_field.name) == 1]
    stored = {
        arrow_field.name: arrow_field.type.value_type if pa.types.is_dictionary(arrow_field.type) else arrow_field.type
        for arrow_field in fields
    }
    yield [RawColumn(name, pa.array([], pa.string()), arrow_type=kind) for name, kind in stored.items()]
    texts = [name for name, kind in stored.items() if kind in (pa.string(), pa.large_string(), pa.string_view())]
    for batch in parquet.batches(texts) if texts else ():
        yield [RawColumn(name, as_text(column)) for name, column in zip(batch.schema.names, batch.columns, strict=True)]
