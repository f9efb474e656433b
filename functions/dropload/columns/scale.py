"""Numbers with implied decimal places: with a `scale` of 2, 0012345 is 123.45."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.arrays import Mask, mask_of, only, text_bytes
from dropload.columns.codes import ValueCode
from dropload.columns.parser import Advice, Parsed, Parser
from dropload.core.problems import Message, column_edit

_MARK_OR_EXPONENT = r"[.,]\d|\d[.,]|\d[eE][-+]?\d"


class ScaledParser(Parser):
    """Divides what a NUMERIC parser reads. A number with a mark of its own is refused, as it may be scaled already."""

    def __init__(self, numbers: Parser, scale: int) -> None:
        self._numbers, self._scale = numbers, scale

    def quick(self, texts: pa.Array) -> Parsed | None:
        parsed = self._numbers.quick(only(texts, ~_marked(texts)))
        return self._divided(parsed) if parsed else None

    def parse(self, texts: pa.Array) -> Parsed:
        marked = _marked(texts)
        parsed = Parsed.clean(pa.nulls(len(texts), pa.decimal128(38, 9)))
        if not marked.all():
            parsed = parsed.filled(~marked, self._divided(self._numbers.parse(texts.filter(~marked))))
        return parsed.refusing(marked, ValueCode.WRONG_DECIMAL_MARK)

    def advise(self, text: str, code: ValueCode) -> Advice:
        if code is not ValueCode.WRONG_DECIMAL_MARK:
            return self._numbers.advise(text, code)
        message = Message(
            f"This number has a mark of its own, but the column is expected as digits alone, with the last "
            f"{self._scale} as the decimal places.",
            f"Write it without marks: 12 is 12{'0' * self._scale}.",
            "If every value in these files is written with its decimal places, remove the column's `scale`.",
            column_edit("scale", None),
        )
        return Advice(message, "have a mark, although their decimal places are implied")

    def _divided(self, whole: Parsed) -> Parsed:
        """Move the point of whole numbers, by storing them with fewer places than they are then read with."""
        kind = whole.values.type
        values = whole.values.cast(pa.decimal128(kind.precision, kind.scale - self._scale), safe=False).view(kind)
        return Parsed(values, whole.faults, whole.signs)


def _marked(texts: pa.Array) -> Mask:
    written = text_bytes(texts)[0].tobytes()
    if not any(byte in written for byte in b".,eE"):
        return np.zeros(len(texts), np.bool_)
    return mask_of(pc.match_substring_regex(texts, _MARK_OR_EXPONENT))
