"""Values as keyed hashes. Stored hashes depend on the text that is hashed for each type, so that never changes."""

import hashlib
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import msgspec
import pyarrow as pa

from dropload.core.scheme import ColumnType

_SHA256_BLOCK = 64
_SORTED_JSON = msgspec.json.Encoder(order="sorted")


def anonymized(values: pa.Array, kind: ColumnType, key: bytes) -> pa.Array:
    """Return each value's HMAC-SHA256 (RFC 2104) in hex.

    Hashing the padded key once is twice as fast as calling `hmac` for each value.
    """
    block = (hashlib.sha256(key).digest() if len(key) > _SHA256_BLOCK else key).ljust(_SHA256_BLOCK, b"\0")
    keyed_inner, keyed_outer = (hashlib.sha256(bytes(byte ^ pad for byte in block)) for pad in (0x36, 0x5C))
    if kind is ColumnType.STRING_ARRAY:
        lists = [None if items is None else _SORTED_JSON.encode(items) for items in values.to_pylist()]
        values = pa.array(lists, pa.string())
    encoded = values.dictionary_encode()
    hashes = []
    for text in _canonical(encoded.dictionary, kind):
        inner, outer = keyed_inner.copy(), keyed_outer.copy()
        inner.update(text)
        outer.update(inner.digest())
        hashes.append(outer.hexdigest())
    return pa.array(hashes, pa.string()).take(encoded.indices)


def _canonical(values: pa.Array, kind: ColumnType) -> list[bytes]:
    if kind in _WRITERS:
        return [_WRITERS[kind](value).encode() for value in values.to_pylist()]
    texts: list[bytes] = values.cast(pa.string()).cast(pa.binary()).to_pylist()
    return texts


def _number(value: float | Decimal) -> str:
    """Write a number as the same text whether it is an INTEGER, a FLOAT or a NUMERIC."""
    text = f"{Decimal(str(value)):f}" if value else "0"
    return text.rstrip("0").rstrip(".") if "." in text else text


_WRITERS: dict[ColumnType, Callable[[Any], str]] = {
    ColumnType.FLOAT: _number,
    ColumnType.NUMERIC: _number,
    ColumnType.TIMESTAMP: lambda time: time.isoformat().replace("+00:00", "Z"),
    ColumnType.DATETIME: lambda time: time.isoformat(),
    ColumnType.TIME: lambda time: time.isoformat(),
    ColumnType.JSON: lambda text: _SORTED_JSON.encode(msgspec.json.decode(text)).decode(),
}
