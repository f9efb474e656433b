"""Reading and writing the records of an Avro file.

fastavro decodes everything. The blocks are unpacked here, because it would unpack one of any size, check no checksum,
need further packages for snappy and zstandard, and take a file that is cut at the start of a block for whole.
"""

import io
import json
import lzma
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO, Any, cast

import pyarrow as pa

from dropload.core.errors import needs_extra
from dropload.core.problems import Message
from dropload.reading import limits, text
from dropload.reading.codes import FileCode, Refusal, refusal
from dropload.reading.formats.avro.schema import AvroField, fields_of, with_raw_times
from dropload.reading.packings.compression import Source, check_unpacked, damage, damaged, decompress

with needs_extra("avro", "Reading Avro"):
    import fastavro
    from fastavro.schema import SchemaParseException

Record = dict[str, Any]

FAULTS = (
    *(ValueError, LookupError, TypeError, AttributeError, ArithmeticError, EOFError, OSError, RecursionError),
    *(SchemaParseException, zlib.error, lzma.LZMAError, pa.ArrowException),
)
_MOST_ROWS = 1 << 14
_OBJECT_GROWTH = 8  # Python's objects take many times the memory of their bytes, so blocks are smaller.
_CODECS = ("null", "deflate", "snappy", "zstandard", "bzip2", "xz")


def _record(name: str, **fields: Any) -> Any:
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return fastavro.parse_schema({"type": "record", "name": name, "fields": listed})


# The Avro specification defines a file by these two schemas.
_SYNC = {"type": "fixed", "name": "Sync", "size": 16}
_HEADER = _record(
    "Header", magic={"type": "fixed", "name": "Magic", "size": 4}, meta={"type": "map", "values": "bytes"}, sync=_SYNC
)
_BLOCK = _record("Block", count="long", data="bytes", sync=_SYNC)


class _Stream:
    """A source as fastavro reads it. A corrupt length cannot make it read without limit."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def read(self, size: int) -> bytes:
        if size < 0:
            raise damaged("Avro")
        if size > limits.AVRO_BLOCK_BYTES:
            raise _block_too_large()
        return self._source.read(size)

    def tell(self) -> int:
        return self._source.consumed


class Avro:
    def __init__(self, source: Source) -> None:
        self._source = source
        with damage("Avro", FAULTS):
            self._header = _decoded(_HEADER, source)
            self._codec = self._header["meta"].get("avro.codec", b"null").decode()
            self._schema = json.loads(self._header["meta"]["avro.schema"])
            named: dict[str, Any] = {}
            self.fields: list[AvroField] = fields_of(fastavro.parse_schema(self._schema, named), named)
        if self._codec not in _CODECS:
            message = Message(
                "This Avro file is compressed in a way that is not part of the standard.",
                f"Write it with one of the codecs {', '.join(_CODECS)}.",
            )
            raise refusal(FileCode.WRONG_FORMAT, message)

    def batches(self) -> Iterator[list[Record]]:
        held: list[Record] = []
        size = 0
        with damage("Avro", FAULTS):
            blocks: Any = fastavro.block_reader(cast(IO[bytes], _Stream(Source(self._uncompressed()))))
            for block in blocks:
                data, records = block.bytes_, iter(block)
                at_once = text.BLOCK_BYTES * block.num_records // (_OBJECT_GROWTH * block.size)
                start = 0
                while taken := list(islice(records, min(max(at_once, 1), _MOST_ROWS))):
                    held += taken
                    size, start = size + data.tell() - start, data.tell()
                    if _OBJECT_GROWTH * size >= text.BLOCK_BYTES or len(held) >= _MOST_ROWS:
                        yield held
                        held, size = [], 0
                if data.read(1):
                    raise damaged("Avro")
        if held:
            yield held

    def write(self, originals: Iterable[list[Record]], sink: IO[bytes]) -> None:
        fastavro.writer(sink, self._schema, (record for records in originals for record in records))

    def _uncompressed(self) -> Iterator[bytes]:
        """Yield the same file with no codec, and with times left as the numbers that Arrow takes."""
        schema = json.dumps(with_raw_times(self._schema)).encode()
        yield _encoded(_HEADER, {**self._header, "meta": {"avro.schema": schema}})
        total = 0
        while self._source.peek(1):
            # A cut must not reach the outer reader as an EOFError, which it takes for the file's end.
            with damage("Avro", FAULTS):
                block = _decoded(_BLOCK, self._source)
                block["data"] = _unpacked(block["data"], self._codec)
            if block["sync"] != self._header["sync"] or not 0 <= block["count"] <= len(block["data"]):
                raise damaged("Avro")
            total += len(block["data"])
            check_unpacked(total, self._source.consumed)
            yield _encoded(_BLOCK, block)


def _decoded(schema: Any, source: Source) -> Record:
    return cast(Record, fastavro.schemaless_reader(cast(IO[bytes], _Stream(source)), schema))


def _encoded(schema: Any, record: Record) -> bytes:
    sink = io.BytesIO()
    fastavro.schemaless_writer(sink, schema, record)
    return sink.getvalue()


def _unpacked(data: bytes, codec: str) -> bytes:
    most = limits.AVRO_BLOCK_BYTES
    if codec == "null":
        return data
    if codec == "snappy":
        return _unsnapped(data[:-4], checksum=int.from_bytes(data[-4:], "big"))
    if codec == "deflate":
        unpacked = zlib.decompressobj(wbits=-15).decompress(data, most + 1)
    elif codec == "xz":
        unpacked = lzma.LZMADecompressor().decompress(data, most + 1)
    else:
        unpacked = Source(decompress(Source(iter([data])), "zstd" if codec == "zstandard" else codec)).read(most + 1)
    if len(unpacked) > most:
        raise _block_too_large()
    return unpacked


def _unsnapped(data: bytes, checksum: int) -> bytes:
    size = 0
    for place, byte in enumerate(data[:5]):  # Snappy starts with the unpacked size, seven bits to a byte.
        size |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            break
    if size > limits.AVRO_BLOCK_BYTES:
        raise _block_too_large()
    unpacked: bytes = pa.decompress(data, size, "snappy", asbytes=True)
    if zlib.crc32(unpacked) != checksum:
        raise damaged("Avro")
    return unpacked


def _block_too_large() -> Refusal:
    message = Message(
        f"This Avro file is corrupt, or has a block over the limit of {limits.AVRO_BLOCK_BYTES // limits.MIB} MiB.",
        "Write it again, with a smaller sync interval.",
    )
    return refusal(FileCode.TOO_LARGE, message)
