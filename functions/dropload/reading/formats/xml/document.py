"""Parsing an XML document piece by piece, with no entity or DTD ever loaded."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from dropload.core.errors import needs_extra
from dropload.core.problems import Message
from dropload.reading import limits, text
from dropload.reading.codes import FileCode, Refusal, refusal
from dropload.reading.packings.compression import Source
from dropload.reading.scan import count_line_ends
from dropload.reading.utf8 import saved_as_utf8, unless_utf8

with needs_extra("xml", "Reading XML"):
    from lxml import etree

Element = Any  # lxml's stubs type every name and text as either str or bytes.

_PIECE_BYTES = 1 << 16
_LAST_EXACT_LINE = 65_534
_STATES_ITS_ENCODING = re.compile(rb"\xef\xbb\xbf|\xff\xfe|\xfe\xff|<\0|\0<|<\?xml[^>]*\sencoding\s*=")
_SPACE_BEFORE_DECLARATION = re.compile(rb"(?:\xef\xbb\xbf)?\s+(?=<\?xml)")
# A declaration that can be read byte by byte is not in UTF-16. .NET often writes one that says so.
_FALSELY_UTF16 = re.compile(rb"(?i)(?:\xef\xbb\xbf)?<\?xml[^>]*encoding\s*=\s*.utf-16")
_STATES_ONE_BYTE_ENCODING = re.compile(rb"(?i)<\?xml[^>]*\sencoding\s*=\s*.((?:iso|windows|cp|latin|koi)[\w-]*)")
_SAFELY: dict[str, Any] = {"resolve_entities": False, "load_dtd": False, "no_network": True, "collect_ids": False}


def local_name(tag: str) -> str:
    return tag.rpartition("}")[2]


def written(element: Element) -> bytes:
    markup: bytes = etree.tostring(element, encoding="utf-8", with_tail=False)
    return markup


class XmlDocument:
    """A tree that grows as the file is read. Whoever reads it removes what is finished, which keeps memory flat."""

    def __init__(self, source: Source, encoding: str) -> None:
        """Prepare to parse the source. `encoding` counts only for a file that does not state its own."""
        space = _SPACE_BEFORE_DECLARATION.match(source.peek(text.HEAD_BYTES))
        self._lines_before = count_line_ends(source.read(space.end())) if space else 0
        self._is_mislabelled = bool(_FALSELY_UTF16.match(source.peek(256)))
        head = source.peek(256)
        is_declared_elsewhere = not _STATES_ITS_ENCODING.match(head) and not codecs.lookup(encoding).name.startswith(
            "utf-8"
        )
        checked = source
        if is_declared_elsewhere:
            checked = Source(unless_utf8(source, encoding, saved_as_utf8(encoding)))
        elif stated := _STATES_ONE_BYTE_ENCODING.match(head):
            checked = Source(unless_utf8(source, "latin-1", _utf8_that_states(stated[1].decode())))
        self._source = checked
        self._pieces = iter(lambda: checked.read(min(_PIECE_BYTES, text.BLOCK_BYTES)), b"")
        if is_declared_elsewhere:
            decoded = codecs.iterdecode(self._pieces, encoding, "dropload-invalid")
            self._pieces = (piece.encode(errors="surrogatepass") for piece in decoded)

    @property
    def bytes_read(self) -> int:
        return self._source.consumed

    def grow(self) -> Iterator[tuple[Element, bool]]:
        """Yield the root after each piece, and whether the document goes on."""
        start, root_tag = self._start()
        # Asking for the root's event alone spares a Python object for every other element.
        parser = etree.XMLPullParser(("start",), tag=root_tag, remove_comments=True, remove_pis=True, **_SAFELY)
        root = None
        for piece in chain(start, self._pieces, [None]):
            self._feed(parser, piece)
            for _, element in parser.read_events():
                root = element if root is None else root
            if root is not None:
                yield root, piece is not None

    def line_of(self, element: Element) -> int:
        """Return the line on which the element's opening tag ends."""
        line: int = element.sourceline or 1
        if line > _LAST_EXACT_LINE:
            # From here on libxml2 gives the line on which the next text ends.
            while element.text is None and len(element):
                element = element[0]
            line -= (element.text or element.tail or "").count("\n")
        return line + self._lines_before

    def _start(self) -> tuple[list[bytes], str]:
        """Return the pieces up to the root's opening tag, and its name. Refuse a document that defines entities."""
        parser = etree.XMLPullParser(("start",), **_SAFELY)
        pieces = []
        for piece in chain(self._pieces, [None]):
            pieces += [piece] if piece else []
            if self.bytes_read > limits.HEADER_BYTES:
                message = Message("No XML element starts near the top of this file.", "Remove what stands before it.")
                raise refusal(FileCode.BAD_XML, message)
            self._feed(parser, piece)
            root: Element
            for _, root in parser.read_events():
                definitions = root.getroottree().docinfo.internalDTD
                if definitions is not None and definitions.entities():
                    raise _uses_entities(None)
                return pieces, root.tag
        raise refusal(FileCode.BAD_XML, Message("This file holds no XML element.", "Send it whole."))

    def _feed(self, parser: Any, piece: bytes | None) -> None:
        """Parse one more piece, or with None end the document."""
        try:
            if piece is None:
                parser.close()
            else:
                parser.feed(piece)
        except etree.XMLSyntaxError as error:
            self._refuse_entities(parser)
            # Namespaces are ignored, so one whose name is not a proper URI does no harm.
            logged = {entry.type_name for entry in parser.feed_error_log}
            if piece is not None or logged != {"WAR_NS_URI"}:
                raise self._invalid(error, at_end=piece is None) from None
        self._refuse_entities(parser)

    def _refuse_entities(self, parser: Any) -> None:
        """Refuse an unknown entity, which the parser only logs and would leave out of the text."""
        for entry in parser.feed_error_log:
            if entry.type_name.endswith(("UNDECLARED_ENTITY", "ENTITY_LOOP")):
                raise _uses_entities(entry.line + self._lines_before)

    def _invalid(self, error: Any, at_end: bool) -> Refusal:
        """Describe the error in our own words, since the parser's can quote the content."""
        line = (error.lineno or 1) + self._lines_before
        kinds: Any = etree.ErrorTypes
        undecodable = (kinds.ERR_INVALID_ENCODING, kinds.ERR_UNSUPPORTED_ENCODING, kinds.ERR_UNKNOWN_ENCODING)
        if error.code in undecodable or self._is_mislabelled:
            message = Message(
                "This XML is not in the encoding that it states, or in UTF-8 if it states none.",
                'Save it as UTF-8, or name its encoding in the first line: <?xml version="1.0" encoding="..."?>.',
                "For files that state none, set `encoding`.",
            )
            return refusal(FileCode.BAD_ENCODING, message, line)
        if error.code == kinds.ERR_RESOURCE_LIMIT:
            message = Message(
                "This XML is over a limit: 10 MB for one text, 256 levels of elements, and no entities.",
                "Shorten or flatten it.",
            )
            return refusal(FileCode.TOO_LARGE, message, line)
        if error.code == kinds.ERR_DOCUMENT_END:
            message = Message("More follows the end of this XML document.", "Send each document as a file of its own.")
        elif error.code == kinds.NS_ERR_UNDEFINED_NAMESPACE:
            message = Message("A name here has a prefix that no xmlns declares.", "Declare the prefix, or remove it.")
        elif at_end and error.code not in (kinds.ERR_NAME_REQUIRED, kinds.ERR_ENTITYREF_SEMICOL_MISSING):
            message = Message("This XML ends before its elements are closed, so it is cut short.", "Send it whole.")
        else:
            message = Message(
                f"This is not valid XML, at character {error.offset + 1:,} of the line.",
                "Close each element that is opened, write & as &amp; and < as &lt;, and leave out control characters.",
            )
        return refusal(FileCode.BAD_XML, message, line)


def _utf8_that_states(encoding: str) -> Message:
    return Message(
        f"This XML is UTF-8, but its first line states {encoding}, so letters such as é would load garbled.",
        'Write encoding="UTF-8" there.',
    )


def _uses_entities(line: int | None) -> Refusal:
    message = Message(
        "This XML uses entities other than the five standard ones, and they are never loaded.",
        "Write the characters themselves, or their numbers, such as &#160; for &nbsp;.",
    )
    return refusal(FileCode.BAD_XML, message, line)
