"""Forward-only bytes, and taking them out of gzip, bzip2, zstd and zip."""

import bz2
import io
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from lzma import LZMAError
from pathlib import PurePosixPath
from typing import IO

import pyarrow as pa

from dropload.core.problems import Message
from dropload.reading import limits
from dropload.reading.codes import FileCode, Refusal, refusal

# RuntimeError is how zipfile reports a password or an unknown compression method.
ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, LZMAError, EOFError, OSError, ValueError, RuntimeError)

_READ = limits.MIB
_LOCAL_HEADER_BYTES = 30
_LITTER = re.compile(r"__MACOSX|\.DS_Store|Thumbs\.db|desktop\.ini|\._.*|\..+\.crc|_SUCCESS")
_ABOUT_THE_DATA = re.compile(r"read_?me([-_ .].*)?|licen[cs]e", re.IGNORECASE)
_DOCUMENTS = ("", ".txt", ".md", ".rst", ".rtf", ".pdf", ".htm", ".html", ".doc", ".docx")


class Source:
    """Bytes that can be looked at before they are consumed."""

    closed = False  # Arrow asks this of a file

    def __init__(self, parts: Iterator[bytes]) -> None:
        self._parts = parts
        self._held = b""
        self._offset = 0
        self.consumed = 0

    def peek(self, size: int) -> bytes:
        """Return the next `size` bytes; fewer only at the end."""
        held = len(self._held) - self._offset
        if held < size:
            parts: list[bytes | memoryview] = [memoryview(self._held)[self._offset :]]
            while held < size and (part := next(self._parts, None)) is not None:
                parts.append(part)
                held += len(part)
            self._held, self._offset = b"".join(parts), 0
        return self._held[self._offset : self._offset + size]

    def drop(self, size: int) -> None:
        self._offset += size
        self.consumed += size

    def read(self, size: int = _READ) -> bytes:
        data = self.peek(size)
        self.drop(len(data))
        return data

    def close(self) -> None:
        """Do nothing: whoever opened the stream beneath closes it."""


def parts_of(read: Callable[[int], bytes]) -> Iterator[bytes]:
    return iter(lambda: read(_READ), b"")


def spool(source: Source, stack: ExitStack) -> IO[bytes]:
    """Return a seekable copy, for formats whose index is at their end."""
    copy = stack.enter_context(tempfile.SpooledTemporaryFile(8 * limits.MIB))  # noqa: SIM115
    shutil.copyfileobj(source, copy, _READ)
    copy.seek(0)
    return copy


def in_memory(source: Source) -> IO[bytes]:
    """Return a seekable copy of decrypted bytes, which must not reach a disk."""
    copy = io.BytesIO()
    for part in parts_of(source.read):
        copy.write(part)
        if copy.tell() > limits.DECRYPTED_BYTES:
            raise refusal(
                FileCode.TOO_LARGE,
                Message(
                    "This encrypted zip, workbook or Parquet file is over the limit of "
                    f"{limits.DECRYPTED_BYTES // limits.MIB} MiB.",
                    "Split it, or encrypt CSV or JSON, which has no limit.",
                ),
            )
    copy.seek(0)
    return copy


@contextmanager
def damage(kind: str, faults: tuple[type[Exception], ...]) -> Iterator[None]:
    """Blame the file for what a library raises. Its words are left out, since they can quote the content."""
    try:
        yield
    except faults as fault:
        if isinstance(fault, MemoryError):
            raise
        raise damaged(kind) from None


def damaged(kind: str) -> Refusal:
    return refusal(
        FileCode.DAMAGED,
        Message(
            f"This {kind} file cannot be read: it is cut short, corrupt or protected by a password.",
            "Save it again, without a password, and upload it whole.",
        ),
    )


def decompress(source: Source, codec: str) -> Iterator[bytes]:
    """Yield every stream of the file in turn, since joining packed files gives one of several."""
    unpacked = 0
    with damage(codec, (OSError, zlib.error, pa.ArrowException)):
        for part in {"gzip": _gunzip, "bzip2": _bunzip, "zstd": _unzstd}[codec](source):
            unpacked += len(part)
            check_unpacked(unpacked, source.consumed)
            yield part


def _gunzip(source: Source) -> Iterator[bytes]:
    """Decompress with zlib, since the gzip module would take the GIL back after each 8 KiB."""
    member = None
    for data in parts_of(source.read):
        while data := data if member else data.lstrip(b"\0"):  # tapes and some tools pad with zeros
            member = member or zlib.decompressobj(wbits=31)
            yield member.decompress(data, 4 * _READ)
            data, member = (member.unused_data, None) if member.eof else (member.unconsumed_tail, member)
    if member:
        raise _cut_short("gzip")


def _bunzip(source: Source) -> Iterator[bytes]:
    """Decompress each stream in turn, since `bz2.open` stops without a word at a later one that is corrupt."""
    stream = None
    for data in parts_of(source.read):
        while data or (stream and not stream.needs_input):
            stream = stream or bz2.BZ2Decompressor()
            yield stream.decompress(data, 4 * _READ)
            data, stream = (stream.unused_data, None) if stream.eof else (b"", stream)
    if stream:
        raise _cut_short("bzip2")


def _unzstd(source: Source) -> Iterator[bytes]:
    return parts_of(pa.CompressedInputStream(pa.PythonFile(source, "r"), "zstd").read)


def _cut_short(codec: str) -> Refusal:
    message = Message(f"This {codec} file is cut short, so its last rows are missing.", "Upload the whole file again.")
    return refusal(FileCode.DAMAGED, message)


def data_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Return the files that hold rows, in the order of their names, with part 2 before part 10."""
    files = [member for member in archive.infolist() if not _is_litter(path_of(member))]
    members = [member for member in files if not _is_about_the_data(path_of(member))] or files
    with damage("zip", ZIP_FAULTS):
        _check_directory(archive, members)
    if not members:
        raise refusal(FileCode.NOT_ONE_FILE, Message("This zip holds no files.", "Send it again with the data in it."))
    if len(members) > limits.PARTS:
        raise refusal(
            FileCode.TOO_LARGE, Message(f"This zip holds more than the limit of {limits.PARTS:,} files.", "Split it.")
        )
    packed = sum(member.compress_size for member in members)
    check_unpacked(sum(member.file_size for member in members), packed)
    return sorted(members, key=lambda member: re.sub(r"\d+", lambda number: number[0].zfill(20), path_of(member)))


def _check_directory(archive: zipfile.ZipFile, wanted: list[zipfile.ZipInfo]) -> None:
    """Refuse a directory that hides a file. It has no checksum, so compare it with the bytes that it describes."""
    listed = sorted(archive.infolist(), key=lambda member: member.header_offset)
    starts = [*(member.header_offset for member in listed), archive.start_dir]
    if starts[0] or any(map(partial(_is_followed_by_unlisted, archive), listed, starts[1:])):
        raise damaged("zip")
    for member in set(listed) - set(wanted):
        if member.file_size:
            archive.open(member).close()  # This compares its name, which damage may have turned into that of litter.


def _is_followed_by_unlisted(archive: zipfile.ZipFile, member: zipfile.ZipInfo, next_start: int) -> bool:
    spare = next_start - member.header_offset - _LOCAL_HEADER_BYTES - member.compress_size
    if spare - len(member.filename) <= _LOCAL_HEADER_BYTES:
        return False
    assert archive.fp
    archive.fp.seek(member.header_offset)
    header = archive.fp.read(_LOCAL_HEADER_BYTES)
    name_and_extra = int.from_bytes(header[26:28], "little") + int.from_bytes(header[28:30], "little")
    return spare - name_and_extra > _LOCAL_HEADER_BYTES  # Less is only the note of its sizes that may follow a file.


def path_of(member: zipfile.ZipInfo) -> str:
    """Return the path with slashes, since some Windows programs write backslashes."""
    return member.filename.replace("\\", "/")


def unzip(archive: zipfile.ZipFile, member: zipfile.ZipInfo, kind: str = "zip") -> Iterator[bytes]:
    check_unpacked(member.file_size, member.compress_size)
    with damage(kind, ZIP_FAULTS), archive.open(member) as content:
        yield from parts_of(content.read)


def check_unpacked(unpacked: int, packed: int) -> None:
    if unpacked > limits.UNPACKED_BYTES and unpacked > packed * limits.UNPACKED_RATIO:
        raise refusal(
            FileCode.TOO_LARGE,
            Message(
                f"This file unpacks to over {limits.UNPACKED_BYTES // limits.MIB} MiB and over "
                f"{limits.UNPACKED_RATIO} times its own size, which is the limit for decompressed data.",
                "Send it uncompressed.",
            ),
        )


def _is_litter(path: str) -> bool:
    return path.endswith("/") or any(map(_LITTER.fullmatch, path.split("/")))


def _is_about_the_data(path: str) -> bool:
    name = PurePosixPath(path.lower())
    return name.suffix in _DOCUMENTS and bool(_ABOUT_THE_DATA.fullmatch(name.stem))
