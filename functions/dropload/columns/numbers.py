"""Reading a block of numbers: what INTEGER, FLOAT and NUMERIC share."""

import re
from abc import abstractmethod
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dropload.columns.arrays import (
    Bytes,
    Integers,
    Mask,
    booleans_of,
    numbers_of,
    only,
    present,
    rows_holding,
    rows_of,
    slices,
    text_bytes,
    texts_of,
)
from dropload.columns.codes import ValueCode
from dropload.columns.flags import OTHER_MARK, Sign, Signs
from dropload.columns.number_advice import advise_number
from dropload.columns.number_forms import SPACERS, UNIT_STAND_IN, Form, Style, forms_of
from dropload.columns.parser import FAULT, Advice, Parsed, Parser

_TRIAL_ROWS = 256
_LONGEST_REMEMBERED = 64

_remembered_forms = lru_cache(maxsize=4096)(forms_of)


class NumberParser(Parser):
    """`decimal` and `unit` are the settings. `real` numbers were numbers in the file, not text that was formatted."""

    plain_digits: ClassVar[tuple[int, int]]  # before and after the mark: up to these a plain cast is right
    arrow_type: ClassVar[pa.DataType]
    advice: ClassVar[dict[ValueCode, Advice]]

    def __init__(self, decimal: str | None, unit: str | None = None, real: bool = False) -> None:
        self._style = Style(decimal, unit, whole=not self.plain_digits[1], real=real)
        self._real = real

    @abstractmethod
    def cast(self, plain: pa.Array) -> Parsed:
        """Convert numbers with no plus sign or thousands mark, and a point as the decimal mark."""

    @abstractmethod
    def is_short(self, whole_digits: int, places: int) -> bool:
        """Return whether `scaled` is exact for numbers with so many digits."""

    @abstractmethod
    def scaled(self, digits: Integers, divisors: Integers, rows: Mask) -> pa.Array:
        """Return the quotients in the rows where the type holds them. A divisor is plus or minus a power of ten."""

    def cast_simple(self, plain: pa.Array, whole_digits: Integers, places: Integers) -> pa.Array:
        """Convert numbers within `plain_digits`, with so many digits in each row."""
        return plain.cast(self.arrow_type)

    def quick(self, texts: pa.Array) -> Parsed | None:
        data, offsets = text_bytes(texts)
        if not len(data):
            return None
        rows = min(len(texts), _TRIAL_ROWS)
        counts = np.bincount(data[: offsets[rows]], minlength=256)
        mark = self._style.decimal or ("," if counts[ord(",")] > counts[ord(".")] else ".")
        usual = counts[ord("0") : ord("9") + 1].sum() + counts[ord("-")]
        if not self._style.whole:
            # Only the numbers with an exponent then take the general path, which they would need anyway.
            usual += counts[list(f"{mark}eE+".encode())].sum()
        if 8 * (offsets[rows] - usual) <= rows:
            return self._read_simple(texts, mark)
        shapes = _Shapes(texts, self._style)
        values = self._read_short(shapes)
        return Parsed.clean(values, shapes.signs(present(values)))

    def parse(self, texts: pa.Array) -> Parsed:
        shapes = _Shapes(texts, self._style)
        faults = shapes.by_row([FAULT[form.fault] if form.fault else 0 for form in shapes.forms], np.uint8)
        parsed = Parsed(pa.nulls(len(texts), self.arrow_type), faults)
        commas = shapes.by_row([form.decimal_comma for form in shapes.forms], np.bool_)
        for mark, rows in ((".", (faults == 0) & ~commas), (",", commas)):
            if rows.any():
                parsed = parsed.filled(rows, self.cast(shapes.plain(rows, mark)))
        return Parsed(parsed.values, parsed.faults, shapes.signs(parsed.faults == 0))

    def advise(self, text: str, code: ValueCode) -> Advice:
        return self.advice.get(code) or advise_number(text, code, self._style)

    def _read_simple(self, texts: pa.Array, mark: str) -> Parsed:
        """Read numbers of the form `-?digits(mark digits)?`, with one mark for the whole block."""
        data, offsets = text_bytes(texts)
        most_before, most_after = self.plain_digits
        starts, before = offsets[:-1], np.diff(offsets)
        after = np.zeros_like(before)
        simple = present(texts) & (before > 0)
        odd = ~_are_digits(data)
        if not odd.any():
            return Parsed.clean(self.cast_simple(only(texts, simple & (before <= most_before)), before, after))
        negative = simple & (data.take(starts, mode="clip") == ord("-"))
        odd[starts[negative]] = False
        marked = np.zeros_like(simple)
        if most_after:
            position = _positions(texts, mark)
            marked = simple & (position >= 0)
            odd[(starts + position)[marked]] = False
            before, after = np.where(marked, position, before), (before - position - 1) * marked
            simple &= ~marked | ((after > 0) & (after <= most_after))
        before = before - negative
        simple &= (before > 0) & (before <= most_before)
        simple &= ~rows_holding(np.flatnonzero(odd), offsets)
        signs: Signs = {}
        if most_after and not self._style.decimal:
            unsure = (after == 3) & (before <= 3)
            if unsure.any():
                unsure &= data.take(starts + negative, mode="clip") != ord("0")
            if mark == ",":
                simple &= ~unsure
            shown = Sign.DECIMAL_COMMA if mark == "," else Sign.DECIMAL_POINT
            signs = {shown: simple & marked & ~unsure, Sign.POINT_OR_THOUSANDS: simple & unsure}
        plain = _with_points(texts) if mark == "," and most_after else texts
        return Parsed.clean(self.cast_simple(only(plain, simple), before, after), signs)

    def _read_short(self, shapes: "_Shapes") -> pa.Array:
        """Read numbers of few digits in any form, as all their digits over a power of ten."""
        divisors = [
            (-1 if form.negative else 1) * 10**form.places
            if not form.fault and not form.scientific and self.is_short(digits - form.places, form.places)
            else 0
            for form, digits in zip(shapes.forms, shapes.digit_counts, strict=True)
        ]
        rows = shapes.by_row([divisor != 0 for divisor in divisors], np.bool_) & present(shapes.texts)
        if not rows.any():
            return pa.nulls(len(rows), self.arrow_type)
        digits = numbers_of(only(shapes.digits(), rows).cast(pa.int64()), np.int64)
        return self.scaled(digits, shapes.by_row([divisor or 1 for divisor in divisors], np.int64), rows)


class _Shapes:
    """A block's texts, grouped by the form in which they are written."""

    def __init__(self, texts: pa.Array, style: Style) -> None:
        if style.unit and re.search("[0-9]", style.unit):
            texts = pc.replace_substring(texts, style.unit, UNIT_STAND_IN)
            style = style._replace(unit=UNIT_STAND_IN)
        self.texts = texts
        self._data, offsets = text_bytes(texts)
        self._starts = offsets[:-1]
        shapes, self._index = shapes_of(texts)
        self.forms: list[Form] = []
        for shape in shapes:
            read = _remembered_forms if len(shape) <= _LONGEST_REMEMBERED else forms_of
            self.forms += read(shape.decode(errors="replace"), style)
        self.digit_counts = [shape.count(b"1") for shape in shapes for _ in range(2)]

    def by_row(self, by_form: list[Any], dtype: type[np.generic]) -> NDArray[Any]:
        """Return, for each row, its form's entry."""
        entries: NDArray[Any] = np.array(by_form, dtype).take(self._index)
        return entries

    def digits(self) -> pa.Array:
        offsets = np.zeros(len(self._index) + 1, np.int32)
        np.cumsum(self.by_row(self.digit_counts, np.int32), out=offsets[1:])
        return texts_of(self._data.compress(_are_digits(self._data)), offsets)

    def plain(self, rows: Mask, mark: str) -> pa.Array:
        """Return the numbers in these rows, as `cast` takes them."""
        starts = self._starts + self.by_row([form.start for form in self.forms], np.int32)
        ends = self._starts + self.by_row([form.end for form in self.forms], np.int32)
        numbers = slices(self._data, starts[rows], ends[rows]).view(pa.string())
        held = text_bytes(numbers)[0].tobytes()
        for spacer in f"+{OTHER_MARK[mark]}{SPACERS}":
            if spacer.encode()[0] in held:  # One byte is found far faster than several.
                numbers = pc.replace_substring(numbers, spacer, "")
        negative = self.by_row([form.negative for form in self.forms], np.bool_)[rows]
        if negative.any():
            signed = pc.binary_replace_slice(rows_of(numbers, negative), 0, 0, "-")
            numbers = pc.replace_with_mask(numbers, booleans_of(negative), signed)
        return _with_points(numbers) if mark == "," else numbers

    def signs(self, rows: Mask) -> Signs:
        shown = [(form.shows, form.currency) for form in self.forms]
        signs = {sign for pair in shown for sign in pair if sign}
        return {sign: rows & self.by_row([sign in pair for pair in shown], np.bool_) for sign in signs}


def shapes_of(texts: pa.Array) -> tuple[list[bytes], Integers]:
    """Return the distinct shapes, and for each row twice the index of its own, plus one if its first digit is 0."""
    data, offsets = text_bytes(texts)
    shaped = data - (data - np.uint8(ord("1"))) * _are_digits(data).view(np.uint8)
    encoded = texts_of(shaped, offsets).view(pa.binary()).dictionary_encode()
    shapes: list[bytes] = encoded.dictionary.to_pylist()
    index = numbers_of(encoded.indices, np.int32).astype(np.intp)
    first_digits = np.array([shape.find(b"1") for shape in shapes], np.intp).take(index) + offsets[:-1]
    return shapes, 2 * index + (data.take(first_digits, mode="clip") == ord("0"))


def _are_digits(data: Bytes) -> Mask:
    return data - np.uint8(ord("0")) < 10


def _positions(texts: pa.Array, mark: str) -> Integers:
    """Return where each text has its first mark, or -1. Usually each has one, which is quicker to confirm."""
    data, offsets = text_bytes(texts)
    places = np.flatnonzero(data == ord(mark)).astype(np.int32)
    if len(places) == len(texts) and ((places >= offsets[:-1]) & (places < offsets[1:])).all():
        positions: Integers = places - offsets[:-1]
        return positions
    return numbers_of(pc.find_substring(texts, mark), np.int32)


def _with_points(texts: pa.Array) -> pa.Array:
    validity, offsets, data = texts.buffers()
    written = np.frombuffer(data, np.uint8)
    pointed = written + (written == ord(",")).view(np.uint8) * np.uint8(ord(".") - ord(","))
    return pa.Array.from_buffers(
        texts.type, len(texts), [validity, offsets, pa.py_buffer(pointed)], offset=texts.offset
    )
