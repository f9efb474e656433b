"""Write the first rows of the plain CSV in the format of the output's extension: write_format.py CSV ROWS OUTPUT."""

import csv
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from xml.sax.saxutils import escape

WIDTHS = [10, 8, 12, 18, 14, 10, 6, 19]  # Of the columns in a fixed-width file.
_AVRO_TIME = {"type": "long", "logicalType": "timestamp-micros"}
_AVRO_TYPES = ["long", "long", "string", "string", "string", "double", "boolean", _AVRO_TIME]

Row = Sequence[str]


def typed(row: Row) -> list[object]:
    number, account, name, city, note, amount, active, seen = row
    return [int(number), int(account), name, city, note, float(amount), active == "true", datetime.fromisoformat(seen)]


def write_xml(names: Row, rows: Iterable[Row], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write("<rows>\n")
        for row in rows:
            cells = (f"<{name}>{escape(value)}</{name}>" for name, value in zip(names, row, strict=True))
            file.write(f"<row>{''.join(cells)}</row>\n")
        file.write("</rows>\n")


def write_fixed(names: Row, rows: Iterable[Row], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines("".join(map(str.ljust, row, WIDTHS)) + "\n" for row in rows)


def write_avro(names: Row, rows: Iterable[Row], path: Path) -> None:
    import fastavro

    fields = [{"name": name, "type": kind} for name, kind in zip(names, _AVRO_TYPES, strict=True)]
    in_utc = ([*values, seen.replace(tzinfo=UTC)] for *values, seen in map(typed, rows))
    records = (dict(zip(names, row, strict=True)) for row in in_utc)
    with path.open("wb") as file:
        fastavro.writer(file, {"type": "record", "name": "row", "fields": fields}, records, codec="deflate")


def write_xls(names: Row, rows: Iterable[Row], path: Path) -> None:
    import xlwt

    book = xlwt.Workbook()
    sheet = book.add_sheet("rows")
    general, as_time = xlwt.XFStyle(), xlwt.easyxf(num_format_str="yyyy-mm-dd hh:mm:ss")
    for line, row in enumerate([names, *map(typed, rows)]):
        for place, value in enumerate(row):
            sheet.write(line, place, value, as_time if isinstance(value, datetime) else general)
    book.save(str(path))


def write_xlsx(names: Row, rows: Iterable[Row], path: Path) -> None:
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append(names)
    for row in rows:
        sheet.append(typed(row))
    book.save(path)


WRITERS = {".xml": write_xml, ".txt": write_fixed, ".avro": write_avro, ".xls": write_xls, ".xlsx": write_xlsx}

if __name__ == "__main__":
    source, count, output = Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])
    unfinished = output.with_name(f"_{output.name}")
    with source.open(encoding="utf-8", newline="") as text:
        reader = csv.reader(text)
        WRITERS[output.suffix](next(reader), islice(reader, count), unfinished)
    unfinished.rename(output)
