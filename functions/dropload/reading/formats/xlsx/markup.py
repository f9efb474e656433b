"""The two long parts of a workbook, a sheet and the shared texts, cut into pieces whose tags are found with no loop.

In XML each `<` starts a tag, once comments and CDATA are taken out. A piece that has anything but the usual tags,
balanced and each value closed by its own, is first proved well-formed by expat.
"""

import codecs
import html
import re
from array import array
from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from functools import lru_cache
from itertools import chain
from xml.parsers import expat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.arrays import rewritten, rows_holding, text_bytes
from dropload.core.problems import Message
from dropload.reading import limits, text
from dropload.reading.codes import FileCode, Refusal, refusal, too_many_columns
from dropload.reading.packings.compression import Source, damage, damaged
from dropload.reading.scan import Indices, Pieces, among, view

XML_FAULTS = (expat.ExpatError, ValueError, LookupError)

_FIRST_PIECE = 1 << 14  # enough to find the header, which is all that is asked of most sheets
_USUAL_PIECE = limits.MIB
_FEWEST_ITEMS = 2_000
_MOST_TAGS = 1 << 20  # in one row or shared text; a full row of formulas has a tenth as many
_ENCODING = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
_NOT_TAGS = re.compile(rb"<!--.*?-->|<\?.*?\?>|<!\[CDATA\[(.*?)\]\]>", re.DOTALL)
_PREFIX = re.compile(rb"<[\w.-]+:")
_NOT_VALUES = re.compile(rb"<(rPh|extLst)\b[^>]*(?<!/)>.*?</(?:[\w.-]+:)?\1\s*>", re.DOTALL)  # pronunciations
_OTHER_ENTITY = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos);)#?\w*;?")
_XML_ESCAPE = re.compile(r"(&#?\w+;|\r\n?)")
_MERGED = re.compile(
    rb"""<(?:[\w.-]++:)?mergeCell\s[^<>]*?\bref\s*=\s*["']"""
    rb"\$?([A-Za-z]{1,4})\$?(\d{1,9}):\$?[A-Za-z]{1,4}\$?(\d{1,9})"
)
_SHEET_END = re.compile(rb"</(?:[\w.-]+:)?worksheet\s*>")
_LONGEST_TAG = 1 << 12
_MOST_MERGED = 5_000_000
_EXCEL_ESCAPES = re.compile("(?:_x[0-9A-Fa-f]{4}_)+")


class Tag(IntEnum):
    OTHER = 0
    ROW = 1
    CELL = 2
    VALUE = 3
    TEXT = 4
    FORMULA = 5
    SHARED_TEXT = 6
    PASSED_OVER = 7


def _tags_by_first_two_bytes() -> Indices:
    tags = np.full((256, 256), Tag.OTHER, np.uint8)
    tags[:, ord("/")] = Tag.PASSED_OVER
    for letter, tag in zip(b"cvtf", (Tag.CELL, Tag.VALUE, Tag.TEXT, Tag.FORMULA), strict=True):
        tags[list(b" \t\r\n/>"), letter] = tag
    for (first, second), tag in ((b"ro", Tag.ROW), (b"si", Tag.SHARED_TEXT), (b"is", Tag.PASSED_OVER)):
        tags[second, first] = tag
    return tags.ravel()


_TAGS = _tags_by_first_two_bytes()


def xml_parser(encoding: str | None = None) -> expat.XMLParserType:
    """Return a parser that refuses a document type, which no workbook has and which could define entities."""

    def refuse(*_: object) -> None:
        raise damaged("xlsx")

    parser = expat.ParserCreate(encoding)
    parser.StartDoctypeDeclHandler = refuse
    return parser


def pieces(part: Iterator[bytes], container: bytes, item: bytes) -> Iterator[bytes]:
    """Yield the content of the `container` element, in pieces that each hold whole `item`s."""
    source = Source(_as_utf8(part))
    prefix = _enter(source, container, item)
    wanted = min(text.BLOCK_BYTES, _FIRST_PIECE)
    while prefix is not None:
        data = source.peek(wanted)
        visible = _masked(data)
        if (end := visible.find(b"</" + prefix + container)) >= 0:
            yield data[:end]
            break
        if len(data) < wanted:
            raise damaged("xlsx")
        if (end := visible.rfind(b"<" + prefix + item)) > 0:
            source.drop(end)
            yield data[:end]
            wanted = min(wanted * 8, _piece_size(visible[max(visible.rfind(b"<" + prefix + item, 0, end), 0) : end]))
        elif data.count(b"<") > _MOST_TAGS:
            raise too_many_columns(None)
        else:
            wanted = _larger(wanted)
    for _ in part:  # the zip's checksum is checked at its end
        pass


def merged_ranges(sheet: Iterator[bytes]) -> Indices:
    """Return the place, the first line and the last line of each range that is merged over several rows."""
    found, rest, has_ended = array("q"), b"", False
    for data in chain(_as_utf8(sheet), [b"<"]):
        data = rest + data
        end = max(data.rfind(b"<"), len(data) - _LONGEST_TAG, 0)  # The last tag may go on in the next bytes.
        data, rest = data[:end], data[end:]
        # Looking for one byte is far quicker than looking for a word, and most rows have neither of these.
        has_ended = has_ended or (b"k" in data and b"worksheet" in data and bool(_SHEET_END.search(data)))
        if b"g" in data and b"mergeCell" in data:
            for letters, top, bottom in _MERGED.findall(_masked(data)):
                if top != bottom:
                    found.extend((place_of(letters.decode()), int(top), int(bottom)))
        if len(found) > 3 * _MOST_MERGED:
            message = Message(f"This sheet has more than the limit of {_MOST_MERGED:,} merged ranges.", "Split it.")
            raise refusal(FileCode.TOO_LARGE, message)
    if not has_ended:
        raise damaged("xlsx")
    return np.array(found, np.int64).reshape(-1, 3)


def place_of(reference: str) -> int:
    """Return the column of a reference such as AB12, from 0. It is -1 where there are no letters."""
    place = 0
    for letter in re.sub("[^A-Z]", "", reference.upper()):
        place = place * 26 + ord(letter) - ord("A") + 1
    return place - 1


def _piece_size(item: bytes) -> int:
    """Give long rows larger pieces, since each column of a piece has a fixed cost. Memory follows their tags."""
    items = min(_FEWEST_ITEMS, _MOST_TAGS // (item.count(b"<") + 1))
    return min(max(len(item) * items, _USUAL_PIECE), 3 * text.BLOCK_BYTES)


def _enter(source: Source, container: bytes, item: bytes) -> bytes | None:
    """Consume up to the element's content, and give its namespace prefix; None if it is empty."""
    opening = re.compile(rb"<([\w.-]+:|)" + container + rb"\b[^>]*?(/?)>")
    wanted = _FIRST_PIECE
    while not (found := opening.search(_masked(data := source.peek(wanted)))):
        if len(data) < wanted:
            if re.search(rb"[<:]" + item + rb"\b", data):
                raise damaged("xlsx")
            with damage("xlsx", XML_FAULTS):  # A part that was cut before its content must not pass as an empty one.
                xml_parser("utf-8").Parse(data, True)
            return None
        wanted = _larger(wanted)
    if b"<!DOCTYPE" in data[: found.end()]:
        raise damaged("xlsx")
    source.drop(found.end())
    return None if found[2] else found[1]


def _larger(size: int) -> int:
    if size >= limits.ROW_BYTES:
        raise row_too_large()
    return min(size * 2, limits.ROW_BYTES)


def row_too_large(line: int | None = None) -> Refusal:
    message = Message(
        f"A row of this workbook is longer than the limit of {limits.ROW_BYTES // limits.MIB} MiB.", "Shorten it."
    )
    return refusal(FileCode.ROW_TOO_LONG, message, line)


def _masked(data: bytes) -> bytes:
    """Return the data with comments and CDATA blanked, and cut at one that does not end here."""
    if b"!" not in data or b"<!" not in data:
        return data
    return re.sub(rb"(?s)<!--.*?(-->|\Z)|<!\[CDATA\[.*?(\]\]>|\Z)", lambda found: b" " * len(found[0]), data)


def _as_utf8(part: Iterator[bytes]) -> Iterator[bytes]:
    first = next(part, b"")
    encoding = "utf-8"
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif declared := _ENCODING.match(first):
        encoding = declared[1].decode().lower()
    with damage("xlsx", XML_FAULTS):
        decoder = codecs.getincrementaldecoder(encoding)()
        for data in chain([first], part):
            yield data if encoding == "utf-8" else decoder.decode(data).encode()


class Tags:
    """The tags of one piece: tag `t` is of `kinds[t]`, and runs from `starts[t]` to its `>` at `ends[t]`."""

    def __init__(self, data: bytes) -> None:
        with damage("xlsx", XML_FAULTS):
            data.decode()
        self._scan(data)
        if self.is_usual():
            _check_entities(data)
        else:
            with damage("xlsx", XML_FAULTS):
                xml_parser().Parse(b"<piece>%b</piece>" % data, True)
            data = _NOT_TAGS.sub(lambda found: (found[1] or b"").replace(b"&", b"&amp;").replace(b"<", b"&lt;"), data)
            self._scan(_NOT_VALUES.sub(b"", _PREFIX.sub(b"<", data)))

    def _scan(self, data: bytes) -> None:
        self.data = data
        self.buffer = view(data + bytes(8))  # so that a whole word can be read at any place
        marks = np.flatnonzero((self.buffer | 2) == ord(">"))  # `<` differs from `>` in that bit alone
        is_opening = self.buffer.take(marks) == ord("<")
        self._each_tag_ends = not (is_opening[-1:].any() or (is_opening[1:] & is_opening[:-1]).any())
        if len(marks) == 2 * np.count_nonzero(is_opening) and is_opening[0::2].all():
            self.starts, self.ends = marks[0::2].copy(), marks[1::2].copy()
        else:
            opening = np.flatnonzero(is_opening)
            self.starts, self.ends = marks.take(opening), marks.take(opening + 1, mode="clip")
        self._pairs = np.ndarray(len(data), "<u2", self.buffer, 1, (1,))[self.starts]
        self.kinds = _TAGS.take(self._pairs)

    def is_usual(self) -> bool:
        if not (self._each_tag_ends and self.kinds.all()):
            return False
        has_content = self.buffer.take(self.ends - 1) != ord("/")
        if np.count_nonzero(has_content) != 2 * np.count_nonzero(self._pairs & 0xFF == ord("/")):
            return False
        holders = np.flatnonzero(((self.kinds == Tag.VALUE.value) | (self.kinds == Tag.TEXT.value)) & has_content)
        closing = self._pairs.take(holders) << 8 | ord("/")
        return bool((self._pairs.take(holders + 1, mode="clip") == closing).all())

    def of(self, kind: Tag) -> Indices:
        return np.flatnonzero(self.kinds == kind.value)

    def owners(self, kind: Tag) -> Indices:
        """Return, for each tag, the number of the last one of that kind, from 0."""
        owners: Indices = np.cumsum(self.kinds == kind.value, dtype=np.int32) - 1
        return owners

    def texts(self, tags: Indices, owners: Indices) -> tuple[Indices, pa.Array]:
        """Return the distinct owners, and for each the text of its tags: joined, unescaped, less the spaces
        around it.
        """
        ends = self.ends.take(tags)
        stops = np.where(self.buffer.take(ends - 1) == ord("/"), ends + 1, self.starts.take(tags + 1, mode="clip"))
        texts = Pieces.between(self.data, ends + 1, stops).take().view(pa.string())
        firsts = np.flatnonzero(np.diff(owners, prepend=-2))
        if len(firsts) < len(owners):  # runs in several fonts
            texts = pc.binary_join(pa.ListArray.from_arrays(np.append(firsts, len(owners)), texts), "")
        texts = _all_unescaped(texts)
        return owners.take(firsts), pc.if_else(pc.utf8_is_space(texts), "", pc.ascii_trim(texts, " \t"))


def _check_entities(data: bytes) -> None:
    """Have expat judge the entities that are not the five named ones. Some writers give each accent as a number."""
    if b"&" in data and (entities := set(_OTHER_ENTITY.findall(data))):
        with damage("xlsx", XML_FAULTS):
            xml_parser().Parse(b"<piece>%b</piece>" % b" ".join(entities), True)


def _all_unescaped(texts: pa.Array) -> pa.Array:
    data, offsets = text_bytes(texts)
    is_escape = among(data, b"&\r")
    is_escape[:-1] |= (data[:-1] == ord("_")) & (data[1:] == ord("x"))
    return rewritten(texts, rows_holding(np.flatnonzero(is_escape), offsets), _unescaped)


def _unescaped(written: str) -> str:
    parts = _XML_ESCAPE.split(written)
    parts[1::2] = map(_character, parts[1::2])
    return excel_unescaped("".join(parts))


@lru_cache(maxsize=1 << 12)
def _character(escape: str) -> str:
    if escape.startswith("&#"):
        return chr(int(escape[3:-1], 16) if escape[2] == "x" else int(escape[2:-1]))
    return html.unescape(escape) if escape.startswith("&") else "\n"


def excel_unescaped(written: str) -> str:
    """Decode `_x000D_` and its like in one pass, so that `_x005F_x000D_` is the text `_x000D_`."""

    def decoded(escapes: re.Match[str]) -> str:
        with suppress(UnicodeDecodeError):  # half of a surrogate pair
            return bytes.fromhex(re.sub("[_x]", "", escapes[0])).decode("utf-16-be")
        return escapes[0]

    return _EXCEL_ESCAPES.sub(decoded, written)
