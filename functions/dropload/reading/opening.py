"""Unpacking a file and telling its format. The name says what is expected; the content must agree."""

import re
import zipfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import IO

from dropload.core.problems import Message, setting_edit
from dropload.core.scheme import FORMATS, PACKINGS
from dropload.reading.codes import FileCode, Refusal, in_part, refusal
from dropload.reading.formats import OpenSeekable
from dropload.reading.packings.compression import (
    ZIP_FAULTS,
    Source,
    damage,
    data_members,
    decompress,
    in_memory,
    parts_of,
    path_of,
    spool,
    unzip,
)
from dropload.reading.verdict import shortened

_NAMES = {
    "csv": "CSV",
    "json": "JSON",
    "xlsx": "an Excel workbook",
    "parquet": "Parquet",
    "fixed": "fixed-width text",
    "xml": "XML",
    "avro": "Avro",
}
_MOST_LAYERS = 4
_PACKED_STARTS = {
    "gzip": rb"\x1f\x8b\x08",
    "zip": rb"PK\x03\x04|PK\x05\x06",
    "bzip2": rb"BZh\d(1AY&SY|\x17rE8P\x90)",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    # Armor, or a packet that holds a session key: its tag, its length and its version. A marker packet may come first.
    "pgp": rb"(?s)(\xef\xbb\xbf)?\s*-----BEGIN PGP MESSAGE|[\xa8\xca]\x03PGP"
    rb"|([\x84\x8c]|[\x85\x8d].|[\x86\x8e]...|[\xc1\xc3]([\xc0-\xdf]|\xff...)?).[\x03-\x06]",
}
_FOREIGN = {
    rb"\xd0\xcf\x11\xe0": "an old Excel file (xls), or a workbook with a password",
    rb"%PDF-\d": "a PDF",
    rb"\xfd7zXZ": "packed with xz",
    rb"7z\xbc\xaf": "packed with 7-Zip",
    rb"Rar!\x1a": "packed with RAR",
    rb"(?s).{257}ustar[\0 ]": "a tar archive",
    rb"\x89PNG|\xff\xd8\xff": "a picture",
    rb"-----BEGIN PGP SIGN|\xa3[\x01-\x03]|[\x90\xc4]\x0d\x03": "signed with PGP, and not encrypted",
    rb"-----BEGIN PGP \w+ KEY": "a PGP key",
    rb"(?i)(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<(!doctype html|html)[\s>]": "a web page",
}
_OLD_WORKBOOK = re.compile(rb"\xd0\xcf\x11\xe0|\x09[\0\2\4\x08][\4\6\x08\x10]\0")
# Exports often give these the name of a workbook, since Excel opens them all the same.
_NAMED_AS_WORKBOOKS = {
    rb"(?s).*(progid=.Excel\.Sheet|office:spreadsheet)": "an XML Spreadsheet 2003 (SpreadsheetML)",
    rb"(?i)(\xef\xbb\xbf)?\s*(<(table|meta|head|body|style|div)\b|MIME-Version:)": "a web page",
    rb"(?!(\xef\xbb\xbf)?\s*[<{[])(\xff\xfe[^\t]*\t|[^\0\t,;]*[\t,;][^\0\n]*\n[^\0]*\Z)": "csv",
}
_XML_DECLARATION = re.compile(rb"(?i)(\xef\xbb\xbf)?\s*<\?xml")
_MARKUP_START = re.compile(rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*(<|\Z)")
_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"[^"\r\n]*"\s*:')


@dataclass(frozen=True)
class Content:
    """A file, or one file of a zip, with its packing taken off."""

    format: str
    extension: str  # one that reads as this format
    source: Source
    seekable: IO[bytes] | None  # the same bytes, for the formats whose index is at their end
    part: str  # its quoted path, in a zip of several files
    is_decrypted: bool


@dataclass(frozen=True)
class _Layer:
    source: Source
    extension: str
    open_seekable: OpenSeekable | None = None
    path: str = ""
    depth: int = 0
    decrypted: bool = False

    @property
    def part(self) -> str:
        return f"'{shortened(self.path)}'" if self.path else ""

    def holding(self, parts: Iterator[bytes]) -> "_Layer":
        return replace(self, source=Source(parts), open_seekable=None, depth=self.depth + 1)

    def seekable(self, stack: ExitStack) -> IO[bytes]:
        if self.open_seekable:
            return stack.enter_context(self.open_seekable())
        return in_memory(self.source) if self.decrypted else spool(self.source, stack)


class Unpacker:
    """Takes the packing off one dropped file. The PGP settings are as written, and resolved only if they are needed."""

    def __init__(self, declared: str | None, pgp_key: str | None = None, pgp_passphrase: str | None = None) -> None:
        self._declared = declared
        self._pgp = pgp_key, pgp_passphrase
        self._decrypting: list[Source] = []
        self.was_encrypted = False
        self.held_plain_text = False  # A zip may hold both kinds.

    def contents(self, stream: IO[bytes], name: str, open_seekable: OpenSeekable | None = None) -> Generator[Content]:
        """Yield each file inside, in turn. One is closed when the next is asked for."""
        source = Source(parts_of(stream.read))
        if not source.peek(1) and name.lower().endswith(PACKINGS):
            raise refusal(
                FileCode.DAMAGED,
                Message(
                    "This file has no bytes at all, unlike a gzip, zip or other packed file.", "Upload it again, whole."
                ),
            )
        first = None
        for content in self._unpack(_Layer(source, _extension(name), open_seekable)):
            first = first or content
            self.held_plain_text |= not content.is_decrypted and bool(content.seekable or content.source.peek(1))
            if content.format != first.format:
                raise refusal(
                    FileCode.NOT_ONE_FILE,
                    Message(
                        f"This zip holds files of several formats: {first.part} is {_NAMES[first.format]} and "
                        f"{content.part} is {_NAMES[content.format]}.",
                        "Send only the files that hold rows, in one format.",
                    ),
                )
            yield content

    def check_integrity(self) -> None:
        """Read what is being decrypted to its end, since only there does PGP show that a file was altered."""
        for source in reversed(self._decrypting):
            while source.read():
                pass

    def _unpack(self, layer: _Layer) -> Iterator[Content]:
        with ExitStack() as stack:
            with in_part(layer.part):
                layer = self._unwrapped(layer, stack)
                members = []
                if _packing_of(layer.source.peek(512)) == "zip" and layer.depth < _MOST_LAYERS:
                    file = layer.seekable(stack)
                    with damage("zip or xlsx", ZIP_FAULTS):
                        archive = stack.enter_context(zipfile.ZipFile(file))
                    if _is_workbook(archive):
                        content = self._content(layer, file, stack)
                    else:
                        members = data_members(archive)
                else:
                    content = self._content(layer, None, stack)
            if not members:
                yield content
            for member in members:
                name = path_of(member)
                path = f"{layer.path}/{name}".lstrip("/") if len(members) > 1 else layer.path
                inner = layer.holding(unzip(archive, member))
                yield from self._unpack(replace(inner, extension=_extension(name) or layer.extension, path=path))

    def _unwrapped(self, layer: _Layer, stack: ExitStack) -> _Layer:
        """Return the layer without its compression and encryption."""
        while (packing := _packing_of(layer.source.peek(512))) not in ("", "zip") and layer.depth < _MOST_LAYERS:
            if packing == "pgp":
                from dropload.reading.packings.pgp import decrypt

                layer = replace(layer.holding(stack.enter_context(decrypt(layer.source, *self._pgp))), decrypted=True)
                self.was_encrypted = True
                self._decrypting.append(layer.source)
                stack.callback(self._decrypting.pop)
            else:
                layer = layer.holding(decompress(layer.source, packing))
        return layer

    def _content(self, layer: _Layer, workbook: IO[bytes] | None, stack: ExitStack) -> Content:
        expected = self._declared or FORMATS.get(layer.extension)
        if not expected:
            raise refusal(
                FileCode.UNKNOWN_FORMAT,
                Message(
                    "The name does not tell this file's format.",
                    f"End it in one of {', '.join(FORMATS)}.",
                    "Or set `format`.",
                ),
            )
        if expected == "xls":  # One reader takes both kinds of workbook, and tells them apart by content.
            expected = "xlsx"
        actual = "xlsx" if workbook else _plain_format(layer.source.peek(512), expected)
        if actual != expected:
            raise wrong_format(actual, expected, bool(self._declared))
        extension = layer.extension if FORMATS.get(layer.extension) == expected else f".{expected}"
        if expected == "fixed":  # It has no extension of its own.
            extension = layer.extension or ".txt"
        seekable = workbook or (layer.seekable(stack) if expected in ("parquet", "xlsx") else None)
        return Content(expected, extension, layer.source, seekable, layer.part, layer.decrypted)


def _packing_of(start: bytes) -> str:
    return next((packing for packing, pattern in _PACKED_STARTS.items() if re.match(pattern, start)), "")


def _is_workbook(archive: zipfile.ZipFile) -> bool:
    names = {path_of(member).lower().lstrip("/") for member in archive.infolist()}
    if {"mimetype", "content.xml"} <= names:
        raise refusal(FileCode.WRONG_FORMAT, Message("This is an OpenDocument file (ods).", "Save it as xlsx or CSV."))
    if "xl/workbook.bin" in names:
        raise refusal(FileCode.WRONG_FORMAT, Message("This is a binary workbook (xlsb).", "Save it as xlsx or CSV."))
    return "[content_types].xml" in names


def _extension(name: str) -> str:
    suffixes = [suffix for suffix in PurePosixPath(name.lower()).suffixes if suffix not in PACKINGS]
    return suffixes[-1] if suffixes and suffixes[-1] in FORMATS else ""


def _plain_format(start: bytes, expected: str) -> str:
    """Return a key of `_NAMES`, or words for a format that cannot be read."""
    if start.startswith(b"PAR1") and (expected == "parquet" or start[4:5] == b"\x15"):
        return "parquet"
    if start.startswith(b"Obj\x01"):
        return "avro"
    if _packing_of(start):
        return f"packed more than {_MOST_LAYERS} times over"
    if expected == "xlsx" and _OLD_WORKBOOK.match(start):
        return "xlsx"
    for pattern, words in (_FOREIGN | _NAMED_AS_WORKBOOKS if expected == "xlsx" else _FOREIGN).items():
        if re.match(pattern, start):
            return words
    if _XML_DECLARATION.match(start) or (expected == "xml" and start and _MARKUP_START.match(start)):
        return "xml"
    if expected not in ("csv", "json", "fixed"):
        return "json" if looks_like_json(start) else "plain text or something unknown" if start else "empty"
    return expected


def wrong_format(actual: str, expected: str, declared: bool) -> Refusal:
    expectation = "these files are expected to be" if declared else "its name says that it is"
    message = Message(
        f"This file is {_NAMES.get(actual, actual)}, but {expectation} {_NAMES[expected]}.",
        f"Save it as {_NAMES[expected]}.",
    )
    if actual in _NAMES:
        remedy = f'If all these files are so, set `format` to "{actual}". If earlier ones were not, use `variants`.'
        message = message.plus(Message("", "", remedy, setting_edit("format", actual)))
    return refusal(FileCode.WRONG_FORMAT, message)


def looks_like_json(start: bytes) -> bool:
    return bool(_JSON_START.match(start))
