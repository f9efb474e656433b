"""Refusing UTF-8 that comes under another declared encoding, which would load é as Ã©."""

import codecs
import re
from collections.abc import Iterator

from dropload.core.problems import Message, setting_edit
from dropload.reading import limits
from dropload.reading.codes import FileCode, refusal
from dropload.reading.packings.compression import Source, parts_of

TO_UTF8 = setting_edit("encoding", "utf-8")

_BYTES_JUDGED = limits.MIB  # They are counted from the first byte beyond ASCII.
_BEYOND_ASCII = re.compile(rb"[\x80-\xff]")
# Two characters of a one-byte encoding can be valid UTF-8 by chance, as in NESTLÉ®, SPÓŁKA or Fuß…
# Read as UTF-8, they put a letter of another script into a Latin word.
_BY_CHANCE = "(?<=[A-Z])[\u0220-\u02ff\u0400-\u07bf]|[\u07c0-\u07ff]"


def saved_as_utf8(encoding: str) -> Message:
    return Message(
        f"This file is UTF-8, but {encoding} is expected, so letters such as é would load garbled.",
        f"Save it as {encoding}, or say that you have switched to UTF-8.",
        "If the sender has switched, `dropload fix` adds an entry to `variants`, so that earlier files keep their "
        "encoding. If no file is in that encoding, set `encoding` to utf-8.",
        TO_UTF8,
    )


def unless_utf8(source: Source, encoding: str, message: Message) -> Iterator[bytes]:
    """Yield the bytes of a text that is declared to be in `encoding`. Refuse it with `message` if it is UTF-8."""
    if source.peek(3) == codecs.BOM_UTF8:
        raise refusal(FileCode.BAD_ENCODING, message)
    # UTF-16 and EBCDIC write even ASCII in their own way, so no UTF-8 file passes as a table in them.
    if "a".encode(encoding) == b"a":
        before = b""
        for part in parts_of(source.read):
            if part.isascii():
                before = part[-1:]
                yield part
                continue
            start = next(_BEYOND_ASCII.finditer(part)).start()
            if _is_utf8(before + (part + source.peek(_BYTES_JUDGED))[: start + _BYTES_JUDGED]):
                raise refusal(FileCode.BAD_ENCODING, message)
            yield part
            break
    yield from parts_of(source.read)


def _is_utf8(data: bytes) -> bool:
    """Say whether the bytes are valid UTF-8, and not just by chance. They may end inside a character."""
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(data)
    except UnicodeDecodeError:
        return False
    return not re.sub(_BY_CHANCE, "", text).isascii()
