"""A workbook's package: its sheets, its number formats and its shared texts.

Parts are found as Excel finds them: by relationship, with names in any letter case. Namespaces are ignored, which is
all that sets Strict Open XML apart here.
"""

import posixpath
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import IO, NamedTuple, Protocol
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from dropload.core.problems import Message
from dropload.reading import limits
from dropload.reading.codes import FileCode, refusal
from dropload.reading.formats.xlsx.grid import Calculation, Grid, read_grids
from dropload.reading.formats.xlsx.markup import (
    XML_FAULTS,
    Tag,
    Tags,
    excel_unescaped,
    merged_ranges,
    pieces,
    xml_parser,
)
from dropload.reading.formats.xlsx.styles import Styles
from dropload.reading.packings.compression import ZIP_FAULTS, damage, damaged, path_of, unzip
from dropload.reading.scan import Indices


@dataclass(frozen=True)
class Sheet:
    name: str
    visible: bool
    part: str


class Book(Protocol):
    """A workbook of either kind, xlsx or xls."""

    sheets: list[Sheet]

    @property
    def styles(self) -> Styles: ...

    def grids(self, sheet: Sheet) -> Iterator[Grid]:
        """Return the sheet's rows that are not blank, a run at a time."""

    def merged_ranges(self, sheet: Sheet) -> Indices:
        """Return a row for each merged range: its first place, its first line and its last line."""


class _Element(NamedTuple):
    parent: str
    name: str
    attributes: dict[str, str]


class Workbook:
    def __init__(self, file: IO[bytes]) -> None:
        with damage("xlsx", ZIP_FAULTS):
            self._archive = zipfile.ZipFile(file)
        self._members = {_normal(path_of(member)): member for member in self._archive.infolist()}
        main = next((part for kind, part in self._related("").values() if kind == "officeDocument"), "xl/workbook.xml")
        if not main.endswith(".xml") or main.startswith(("word/", "ppt/")):
            raise refusal(
                FileCode.WRONG_FORMAT,
                Message(
                    "This is a binary workbook (xlsb) or another kind of Office document.", "Save it as xlsx or CSV."
                ),
            )
        related = self._related(main)
        self._parts = dict(related.values())
        self.sheets: list[Sheet] = []
        self._from_1904 = self._asks_for_calculation = False
        self._calculations: dict[Sheet, Calculation] = {}
        for parent, name, attributes in self._elements(main):
            if (parent, name) == ("workbook", "workbookPr"):
                self._from_1904 = attributes.get("date1904") in ("1", "true")
            elif (parent, name) == ("workbook", "calcPr"):
                self._asks_for_calculation = attributes.get("fullCalcOnLoad") in ("1", "true")
            elif (parent, name) == ("sheets", "sheet"):
                kind, part = related.get(attributes.get("id", ""), ("", ""))
                visible = attributes.get("state", "visible") == "visible"
                if kind == "worksheet":
                    self.sheets.append(Sheet(excel_unescaped(attributes.get("name", "")), visible, part))
                elif visible and not kind:  # macros leave hidden entries that lead nowhere
                    raise damaged("xlsx")
        if not self.sheets:
            raise damaged("xlsx")

    def grids(self, sheet: Sheet) -> Iterator[Grid]:
        if self._asks_for_calculation and sheet not in self._calculations:
            self._calculations = {sheet: Calculation(self._rows(sheet), self.styles)}
        return read_grids(self._rows(sheet), self._shared_texts, self.styles, self._calculations.get(sheet))

    def merged_ranges(self, sheet: Sheet) -> Indices:
        return merged_ranges(self._read(sheet.part, limits.SHEET_BYTES))

    def _rows(self, sheet: Sheet) -> Iterator[bytes]:
        return pieces(self._read(sheet.part, limits.SHEET_BYTES), b"sheetData", b"row")

    @cached_property
    def styles(self) -> Styles:
        codes: dict[str, str] = {}
        used = []
        for parent, name, attributes in self._elements(self._optional_part("styles")):
            if (parent, name) == ("numFmts", "numFmt"):
                codes[attributes.get("numFmtId", "")] = attributes.get("formatCode", "")
            elif (parent, name) == ("cellXfs", "xf"):
                used.append(attributes.get("numFmtId", "0"))
        return Styles(used, codes, self._from_1904)

    @cached_property
    def _shared_texts(self) -> pa.Array:
        arrays = [pa.array([], pa.string())]
        if (part := self._optional_part("sharedStrings")) and self._members[part].file_size:
            for piece in pieces(self._read(part, limits.WORKBOOK_BYTES), b"sst", b"si"):
                tags = Tags(piece)
                runs = tags.of(Tag.TEXT)
                items, texts = tags.texts(runs, tags.owners(Tag.SHARED_TEXT).take(runs))
                if len(items) and items[0] < 0:
                    raise damaged("xlsx")
                slots = np.full(len(tags.of(Tag.SHARED_TEXT)), len(items))
                slots[items] = np.arange(len(items))
                arrays.append(pa.concat_arrays([texts, pa.array([""])]).take(slots))
        return pa.concat_arrays(arrays)

    def _optional_part(self, kind: str) -> str:
        """Return the part's name, or nothing if the workbook has none."""
        return next((part for part in (self._parts.get(kind), f"xl/{kind.lower()}.xml") if part in self._members), "")

    def _related(self, source: str) -> dict[str, tuple[str, str]]:
        """Return the kind and the name of each part that `source` refers to, by the id that it uses."""
        folder, name = posixpath.split(source)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        related = {}
        for _, _, attributes in self._elements(listing if listing in self._members else ""):
            target = posixpath.join("/", folder, attributes.get("Target", "").replace("\\", "/"))
            related[attributes.get("Id", "-")] = attributes.get("Type", "").rpartition("/")[2], _normal(target)
        return related

    def _elements(self, part: str) -> Iterator[_Element]:
        """Yield the elements of one of the short parts, with no prefix on any name."""
        if not part:
            return
        found: list[_Element] = []
        open_names = [""]

        def start(name: str, attributes: dict[str, str]) -> None:
            plain = {key.rpartition(":")[2]: value for key, value in attributes.items()}
            found.append(_Element(open_names[-1], name.rpartition(":")[2], plain))
            open_names.append(found[-1].name)

        parser = xml_parser()
        parser.StartElementHandler = start
        parser.EndElementHandler = lambda _: open_names.pop()
        with damage("xlsx", XML_FAULTS):
            for data in self._read(part, limits.WORKBOOK_BYTES):
                parser.Parse(data)
                yield from found
                found.clear()
            parser.Parse(b"", True)
            yield from found

    def _read(self, part: str, limit: int) -> Iterator[bytes]:
        if part not in self._members:
            raise damaged("xlsx")
        if self._members[part].file_size > limit:
            raise refusal(
                FileCode.TOO_LARGE,
                Message(
                    f"Unpacked, the part '{part}' of this workbook is over the spreadsheet size limit of "
                    f"{limit // limits.MIB:,} MiB.",
                    "Save it as CSV, or split it.",
                ),
            )
        return unzip(self._archive, self._members[part], "xlsx")


def _normal(path: str) -> str:
    return posixpath.normpath(unquote(path)).lstrip("/").lower()
