"""INTEGER, FLOAT and NUMERIC: the range and precision of each. `numbers` reads their signs and marks."""

from decimal import Decimal
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.arrays import (
    Integers,
    Mask,
    array_of,
    mask_of,
    matches,
    numbers_of,
    only,
    present,
    rewritten,
    rows_of,
)
from dropload.columns.codes import ValueCode
from dropload.columns.numbers import NumberParser
from dropload.columns.parser import Advice, Parsed
from dropload.core.problems import Message, column_edit

_SHORTENED_BY_SPREADSHEETS = 10**11
_EXACT_IN_A_FLOAT = 2**53
_DIGITS_IN_A_FLOAT = 15
_BILLION = 10**9

_FAR_EXPONENT = 50  # past every type, so that 1e9999 need not be written out


class IntegerParser(NumberParser):
    """64 bits, signed."""

    plain_digits = (18, 0)
    arrow_type = pa.int64()
    advice: ClassVar = {
        ValueCode.OUT_OF_RANGE: Advice(
            Message(
                "This number is too large: whole numbers end at 9,223,372,036,854,775,807.",
                "Correct it.",
                "If it is a code and not an amount, have the column declared as STRING.",
                column_edit("type", "STRING"),
            ),
            "are too large",
        ),
        ValueCode.LOST_DIGITS: Advice(
            Message(
                "This long number has been shortened, as spreadsheets do, and its last digits are lost.",
                "Export it again from its source with the column formatted as text.",
                "If it is a rounded figure, have the column declared as FLOAT.",
                column_edit("type", "FLOAT"),
            ),
            "have lost their last digits",
        ),
    }

    def is_short(self, whole_digits: int, places: int) -> bool:
        return whole_digits + places <= self.plain_digits[0]

    def scaled(self, digits: Integers, divisors: Integers, rows: Mask) -> pa.Array:
        whole, fraction = np.divmod(digits, divisors)
        return array_of(whole, self.arrow_type, rows & (fraction == 0))

    def cast(self, plain: pa.Array) -> Parsed:
        wide = decimals(plain, 19, 0, ValueCode.NOT_AN_INTEGER)
        valid = present(wide.values)
        halves = np.frombuffer(wide.values.buffers()[1], np.int64)[2 * wide.values.offset :]
        low, high = halves[0::2][: len(plain)].copy(), halves[1::2][: len(plain)]
        parsed = Parsed(array_of(low, pa.int64(), valid), wide.faults)
        parsed = parsed.refusing(valid & (high != low >> 63), ValueCode.OUT_OF_RANGE)
        limit = _EXACT_IN_A_FLOAT if self._real else _SHORTENED_BY_SPREADSHEETS
        shortened = valid & (np.abs(low) >= limit)
        if shortened.any():
            shortened &= mask_of(pc.match_substring_regex(plain, r"\.\d+[eE]"))
            shortened[shortened] = [_is_padded(text) for text in rows_of(plain, shortened).to_pylist()]
        return parsed.refusing(shortened, ValueCode.LOST_DIGITS)


def _is_padded(scientific: str) -> bool:
    """Return whether the exponent stands for digits that are not written."""
    fraction, exponent = scientific.lower().partition(".")[2].split("e")
    return int(exponent) > len(fraction)


class FloatParser(NumberParser):
    """The nearest 64-bit binary number."""

    plain_digits = (300, 300)
    arrow_type = pa.float64()
    advice: ClassVar = {
        ValueCode.OUT_OF_RANGE: Advice(
            Message(
                "This number is too large, or too close to zero, to be stored.",
                "Correct it.",
                "If it is a code and not an amount, have the column declared as STRING.",
                column_edit("type", "STRING"),
            ),
            "are too large or too small",
        ),
        ValueCode.TOO_PRECISE: Advice(
            Message(
                "This whole number has more digits than the column can keep.",
                "Check the number.",
                "If it is right, have the column declared as INTEGER or NUMERIC, since a FLOAT would round it.",
                column_edit("type", "NUMERIC"),
            ),
            "have too many digits",
        ),
    }

    def is_short(self, whole_digits: int, places: int) -> bool:
        return whole_digits + places <= _DIGITS_IN_A_FLOAT

    def scaled(self, digits: Integers, divisors: Integers, rows: Mask) -> pa.Array:
        """Divide digits by powers of ten. Both are exact as floats, so the quotient is the nearest float."""
        return array_of(digits / divisors, self.arrow_type, rows)

    def cast(self, plain: pa.Array) -> Parsed:
        values = plain.cast(self.arrow_type)
        numbers = numbers_of(values, np.float64)
        vanished = numbers == 0
        if vanished.any():
            vanished &= matches(plain, "[-0.]*[1-9].*")
        return Parsed.clean(values).refusing(np.isinf(numbers) | vanished, ValueCode.OUT_OF_RANGE)


class NumericParser(NumberParser):
    """29 digits before the mark and 9 after it, exactly."""

    plain_digits = (29, 9)
    arrow_type = pa.decimal128(38, 9)
    advice: ClassVar = {
        ValueCode.OUT_OF_RANGE: Advice(
            Message(
                "This number has more than 29 digits before the decimal mark.",
                "Correct it.",
                "Or have the column declared as FLOAT or STRING.",
                column_edit("type", "STRING"),
            ),
            "are too large",
        ),
        ValueCode.TOO_PRECISE: Advice(
            Message(
                "This number has more than 9 decimal places.",
                "Round it.",
                "Or have the column declared as FLOAT.",
                column_edit("type", "FLOAT"),
            ),
            "have more than 9 decimal places",
        ),
    }

    def is_short(self, whole_digits: int, places: int) -> bool:
        return places <= self.plain_digits[1] and whole_digits + places <= IntegerParser.plain_digits[0]

    def scaled(self, digits: Integers, divisors: Integers, rows: Mask) -> pa.Array:
        return self._of_billionths(digits, (_BILLION / divisors).astype(np.int64), rows)

    def cast_simple(self, plain: pa.Array, whole_digits: Integers, places: Integers) -> pa.Array:
        """Go through floats where they hold every digit, since Arrow reads those three times as fast."""
        rows = present(plain)
        most_before, most_after = int((whole_digits * rows).max()), int((places * rows).max())
        if most_after > self.plain_digits[1] or most_before + most_after > _DIGITS_IN_A_FLOAT:
            return plain.cast(self.arrow_type)
        digits = np.rint(numbers_of(plain.cast(pa.float64()), np.float64) * 10**most_after).astype(np.int64)
        return self._of_billionths(digits, _BILLION // 10**most_after, rows)

    def cast(self, plain: pa.Array) -> Parsed:
        return decimals(plain, *self.plain_digits, ValueCode.TOO_PRECISE)

    def _of_billionths(self, digits: Integers, factors: Integers | int, rows: Mask) -> pa.Array:
        """Return the products, as 128 bits.

        No factor is over a billion, so each half of the digits times it fits 64.
        """
        high = ((digits >> 32) * factors + ((digits & 0xFFFFFFFF) * factors >> 32)) >> 32
        return array_of(np.stack((digits * factors, high), axis=1), self.arrow_type, rows)


def decimals(plain: pa.Array, whole_digits: int, places: int, too_fine: ValueCode) -> Parsed:
    """Cast plain numbers to decimals.

    Digits are counted first, because Arrow's cast wraps around when there are too many.
    """
    plain = rewritten(plain, has_exponent(plain), _written_out)
    small = matches(plain, rf"-?0*\d{{0,{whole_digits}}}(\.\d*)?")
    coarse = matches(plain, rf"-?\d*(\.\d{{0,{places}}}0*)?")
    fitting = only(plain, small & coarse)
    if not matches(plain, rf"-?\d+(\.\d{{0,{38 - whole_digits}}})?").all():
        fitting = pc.replace_substring_regex(fitting, r"^(-?)(\d*\.\d*?)0*$", r"\10\2")
    parsed = Parsed.clean(fitting.cast(pa.decimal128(38, places)))
    return parsed.refusing(~small, ValueCode.OUT_OF_RANGE).refusing(~coarse, too_fine)


def has_exponent(plain: pa.Array) -> Mask:
    return matches(plain, "[^eE]*[eE].*")


def _written_out(text: str) -> str:
    number = Decimal(text)
    if not number:
        return "0"
    if abs(size := number.adjusted()) > _FAR_EXPONENT:
        number = Decimal(10) ** (_FAR_EXPONENT if size > 0 else -_FAR_EXPONENT)
    return f"{number:f}"
