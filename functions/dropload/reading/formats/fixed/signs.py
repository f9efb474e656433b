"""Signs as mainframes write them, turned into the leading minus that the number parsers read fastest."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.arrays import booleans_of, matches, present, rows_of, text_bytes, texts_of

# COBOL folds the sign into the last digit, which is called an overpunch. These stand for 0 to 9.
_POSITIVE, _NEGATIVE = b"{ABCDEFGHI", b"}JKLMNOPQR"
_DIGITS = np.frombuffer(bytes.maketrans(_POSITIVE + _NEGATIVE, b"0123456789" * 2), np.uint8)
_IS_OVERPUNCH = np.isin(np.arange(256), list(_POSITIVE + _NEGATIVE))


def without_overpunch(texts: pa.Array, width: int) -> tuple[pa.Array, dict[str, int]]:
    """Return the texts with plain signs, and the first row that ends in each overpunch character.

    Only digits that fill their column can be overpunched, so that 12K among spaces is not taken for -122.
    """
    data, offsets = text_bytes(texts)
    if width < 2 or not len(data):
        return texts, {}
    punched = present(texts) & (np.diff(offsets) == width) & _IS_OVERPUNCH[data.take(offsets[1:] - 1, mode="clip")]
    if punched.any():
        punched[punched] = matches(rows_of(texts, punched), r"\d+.")
    if not punched.any():
        return texts, {}
    digits = text_bytes(rows_of(texts, punched))[0].reshape(-1, width)
    endings = digits[:, -1]
    signed = np.empty((len(digits), width + 1), np.uint8)
    signed[:, 0] = np.where(np.isin(endings, list(_NEGATIVE)), ord("-"), ord("0"))
    signed[:, 1:] = _DIGITS[digits]
    plain = texts_of(signed.ravel(), np.arange(0, signed.size + 1, width + 1, dtype=np.int32))
    characters, firsts = np.unique(endings, return_index=True)
    first_rows = dict(zip(characters.tobytes().decode(), np.flatnonzero(punched)[firsts].tolist(), strict=True))
    return pc.replace_with_mask(texts, booleans_of(punched), plain), first_rows


def with_sign_beside_digits(texts: pa.Array) -> pa.Array:
    """Close the gap after a sign that has a place of its own, and drop a trailing plus."""
    written = text_bytes(texts)[0].tobytes()
    if b"- " in written or b"+ " in written:
        texts = pc.replace_substring_regex(texts, r"^([-+]) +", r"\1")
    if b"+" in written:
        texts = pc.replace_substring_regex(texts, r"^([\d.,]+) *\+$", r"\1")
    return texts
