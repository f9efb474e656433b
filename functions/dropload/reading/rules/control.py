"""Comparing a file with the counts, sums and checksums that its sender states for it."""

import hashlib
import io
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal, localcontext
from fractions import Fraction
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.convert import Converter
from dropload.core.problems import Message, setting_edit
from dropload.core.scheme import ColumnType, Layout
from dropload.core.text import counted
from dropload.reading.checking import Checked, Checker
from dropload.reading.codes import FileCode, Refusal, refusal
from dropload.reading.rules.sums import FLOAT_ERROR, decimals_as_written
from dropload.reading.verdict import shortened

LONGEST_LINE = 2_000
_CHECKSUMS = ("md5", "sha256")
_SHORTEST_HASH_TOTAL = 10  # Banks keep only the last digits of a hash total. Fewer could agree by chance.
_FIGURE = re.compile(r"-?\d(?:[\d.,']*\d)?")
_AROUND_A_VALUE = " \t\r\"',;|"


class Line(NamedTuple):
    """A line that is not a row, and may state a count or a sum."""

    number: int | None
    text: str


class _Claim(NamedTuple):
    name: str  # `rows`, a kind of checksum, or a column's name.
    written: str
    line: int | None


def is_control_line(text: str, layout: Layout) -> bool:
    """Return whether `row_count` or `control` reads something from this line of a data file."""
    patterns = [layout.row_count, *(layout.control.patterns if layout.control and not layout.control.file else ())]
    return any(re.search(pattern, text[:LONGEST_LINE]) for pattern in patterns if pattern)


class Checksums(io.RawIOBase):
    """Passes on a file's bytes, and works out the checksums that `control` asks for."""

    def __init__(self, stream: IO[bytes], layout: Layout) -> None:
        self._stream = stream
        self._hashes = {
            name: hashlib.new(name, usedforsecurity=False) for name in _CHECKSUMS if name in _groups(layout)
        }

    def read(self, size: int = -1) -> bytes:
        data = self._stream.read(size)
        for checksum in self._hashes.values():
            checksum.update(data)
        return data

    def of_whole_file(self, name: str) -> str:
        while self.read(2**20):
            pass
        return self._hashes[name].hexdigest()


class Companion(NamedTuple):
    """The text of the file that `control.file` names, and the checksums of the data file that it describes."""

    text: str
    checksums: Checksums


class ControlTotals:
    """Counts rows and adds up the columns that `control` names. Rows that are set aside count too."""

    def __init__(self, checker: Checker) -> None:
        self._checker, self._layout = checker, checker.layout
        self._patterns = self._layout.control.patterns if self._layout.control else ()
        groups = _groups(self._layout)
        self._places = {column.name: at for at, column in enumerate(self._layout.columns) if column.name in groups}
        self._rows = self._bad_rows = 0
        self._sums = dict.fromkeys(self._places, Fraction())
        self._bad_sums = dict.fromkeys(self._places, Fraction())
        self._magnitudes = dict.fromkeys(self._places, 0.0)  # They bound the rounding error of a FLOAT column's sum.

    def add(self, checked: Checked) -> None:
        self._rows += len(checked)
        self._bad_rows += len(checked.bad)
        for name, index in self._places.items():
            values = checked.good.column(index)
            if len(checked.bad) or self._layout.columns[index].anonymize:
                [values] = self._checker.values_in(checked.block, np.arange(len(checked)), [index])
            if pa.types.is_floating(values.type):
                self._magnitudes[name] += pc.sum(pc.abs(values)).as_py() or 0
            self._sums[name] += _sum(values)
            if len(checked.bad):
                self._bad_sums[name] += _sum(values.take(checked.bad))

    def restated_for_bad_rows(self, text: str) -> str:
        """Return these lines with the count and the sums of the rows that are set aside, in place of the file's."""
        if self._layout.control and self._layout.control.file and not self._layout.row_count:
            return text
        return "".join(map(self._restated_line, text.splitlines(keepends=True)))

    def _restated_line(self, line: str) -> str:
        spans: dict[tuple[int, int], str] = {}
        searched = line.rstrip("\r\n")[:LONGEST_LINE]
        if self._layout.row_count and (match := re.search(self._layout.row_count, searched)):
            spans[match.span(1)] = "rows"
        for pattern in self._patterns:
            if match := re.search(pattern, searched):
                spans |= {match.span(name): name for name in match.groupdict() if name not in _CHECKSUMS}
        for (start, end), name in sorted(spans.items(), reverse=True):
            if figure := _FIGURE.search(line, max(start, 0), max(end, 0)):
                line = line[: figure.start()] + self._restated_figure(name, figure[0]) + line[figure.end() :]
        return line

    def _restated_figure(self, name: str, written: str) -> str:
        """Write the new figure with the old one's decimal mark, and as wide as it was if its place is fixed."""
        figure = str(self._bad_rows)
        if name != "rows":
            total, mark = self._bad_sums[name], re.search(r"([.,])(\d{1,2}|\d{4,})$", written)
            if not mark:
                total *= 10 ** (self._layout.columns[self._places[name]].scale or 0)
            with localcontext(prec=15 if self._magnitudes[name] else 60):
                number = (Decimal(total.numerator) / total.denominator).normalize()
            places = max(len(mark[2]) if mark else 0, -int(number.as_tuple().exponent))
            figure = f"{number:.{places}f}".replace(".", mark[1] if mark else self._layout.decimal or ".")
        is_padded = written.startswith("0") or self._layout.format == "fixed"
        return figure.zfill(len(written)) if is_padded else figure

    def check_lines(self, lines: Sequence[Line]) -> None:
        """Refuse a table that disagrees with its own title, comment or footer lines."""
        if pattern := self._layout.row_count:
            self._check(pattern, lines, FileCode.WRONG_ROW_COUNT)
        if self._layout.control and not self._layout.control.file:
            for pattern in self._patterns:
                self._check(pattern, lines, FileCode.CONTROL_MISMATCH)

    def check_companion(self, companion: Companion) -> None:
        """Refuse a file that disagrees with its companion. A pattern may match one line of it, or run over several."""
        texts = [text[:LONGEST_LINE] for text in companion.text.removeprefix("\ufeff").splitlines()]
        for pattern in self._patterns:
            matching = [text for text in texts if re.search(pattern, text)] or ["\n".join(texts)]
            self._check(pattern, [Line(None, text) for text in matching], FileCode.CONTROL_MISMATCH, companion)

    def _check(self, pattern: str, lines: Sequence[Line], code: FileCode, companion: Companion | None = None) -> None:
        is_short_form = code is FileCode.WRONG_ROW_COUNT
        setting = "row_count" if is_short_form else "control"
        matches = [(line, match) for line in lines if (match := re.search(pattern, line.text[:LONGEST_LINE]))]
        claims = [
            _Claim(name, written.strip(_AROUND_A_VALUE), line.number)
            for line, match in matches
            for name, written in ({"rows": match[1]} if is_short_form else match.groupdict()).items()
            if written is not None and (not is_short_form or re.search(r"\d", written))
        ]
        # A pattern with no groups only asks that its line is there.
        if not (claims or (matches and not re.compile(pattern).groupindex and not is_short_form)):
            raise refusal(code, _not_stated(pattern, setting, is_in_companion=companion is not None))
        for claim in claims:
            if claim.name in _CHECKSUMS and companion:
                self._check_checksum(claim, companion.checksums)
            elif claim.name == "rows":
                self._check_rows(claim, code, "its control file says" if companion else "says")
            elif self._bad_rows <= self._layout.max_bad_rows:  # Otherwise the bad values are the real cause.
                self._check_sum(claim, "the control file" if companion else "the file")

    def _check_checksum(self, claim: _Claim, checksums: Checksums) -> None:
        if claim.written.lower() != checksums.of_whole_file(claim.name):
            message = Message(
                f"The file's {claim.name} checksum is not the one in its control file, so it was cut short or changed.",
                "Send both files again.",
            )
            raise refusal(FileCode.CONTROL_MISMATCH, message)

    def _check_rows(self, claim: _Claim, code: FileCode, says: str) -> None:
        digits = re.sub(r"\D", "", claim.written)
        if digits and int(digits) == self._rows:
            return
        stated = f"{int(digits):,}" if digits and not self._layout.anonymize_key else "another number"
        message = Message(
            f"The file has {counted(self._rows, 'row')}, but {says} that it has {stated}.",
            "Send the whole file, or correct its count.",
        )
        if code is FileCode.WRONG_ROW_COUNT:
            remedy = "If that number counts something else, remove `row_count`."
            raise refusal(code, message.plus(Message("", "", remedy, setting_edit("row_count", None))), claim.line)
        remedy = "If that number counts something else, take the group `rows` out of `control`."
        raise refusal(code, message.plus(Message(for_operator=remedy)), claim.line)

    def _check_sum(self, claim: _Claim, stater: str) -> None:
        readings = list(self._readings(claim))
        if any(self._is_sum(claim, number) for number in readings):
            return
        is_secret = self._layout.anonymize_key is not None
        value = None if is_secret else shortened(claim.written)
        if not readings:
            cause = f"What {stater} gives as this column's sum is not a number."
        elif is_secret:
            cause = f"This column does not add up to the sum that {stater} gives."
        else:
            is_scaled = self._layout.columns[self._places[claim.name]].scale
            stated = f"{Decimal(readings[0]).normalize():f}" if is_scaled else value
            cause = f"This column adds up to {self._shown_sum(claim.name)}, but {stater} gives its sum as {stated}."
        if self._bad_rows:
            cause += " Values that cannot be read are missing from the sum."
        message = Message(cause, "Send the whole file, or correct the sum.")
        raise Refusal(message.problem(FileCode.CONTROL_MISMATCH, line=claim.line, column=claim.name, value=value))

    def _readings(self, claim: _Claim) -> Iterator[Decimal | float]:
        """Yield the stated sum as its column reads numbers. One number cannot show its decimal mark, so try both."""
        column = self._checker.lenient[self._places[claim.name]].column
        if column.type is ColumnType.INTEGER:
            column = replace(column, type=ColumnType.NUMERIC)  # A sum may be larger than any INTEGER.
        if re.search("[.,]", claim.written):
            column = replace(column, scale=None)  # Its decimal places are written out, not implied.
        for mark in ".,":
            converter = Converter(column, replace(self._layout, decimal=mark), self._checker.now)
            number = converter.convert(pa.array([claim.written], pa.string())).values[0].as_py()
            if number is not None and math.isfinite(number):
                yield number

    def _is_sum(self, claim: _Claim, number: Decimal | float) -> bool:
        total = self._sums[claim.name]
        if isinstance(number, float):
            rounding = 10.0 ** -decimals_as_written(number, claim.written) / 2
            return abs(Fraction(number) - total) <= rounding + FLOAT_ERROR / 100 * self._magnitudes[claim.name]
        is_integer = self._layout.columns[self._places[claim.name]].type is ColumnType.INTEGER
        if is_integer and claim.written.isdigit() and len(claim.written) >= _SHORTEST_HASH_TOTAL and total > 0:
            total %= 10 ** len(claim.written)
        return Fraction(number) == total

    def _shown_sum(self, name: str) -> str:
        total = self._sums[name]
        with localcontext(prec=15 if self._magnitudes[name] else 60):
            return f"{(Decimal(total.numerator) / total.denominator).normalize():f}"


def _sum(values: pa.Array) -> Fraction:
    if not pa.types.is_floating(values.type):
        values = values.cast(pa.decimal256(60, 9))  # Arrow's sums overflow without a word.
    total = pc.sum(values).as_py() or 0
    return Fraction(total if math.isfinite(total) else 0)


def _groups(layout: Layout) -> set[str]:
    patterns = layout.control.patterns if layout.control else ()
    return {name for pattern in patterns for name in re.compile(pattern).groupindex}


def _not_stated(pattern: str, setting: str, *, is_in_companion: bool) -> Message:
    if is_in_companion:
        return Message(
            "The control file does not state what it usually does.",
            "Send both files again, whole.",
            f"`control` looks for {pattern} in it.",
        )
    wanted = "the number of rows" if setting == "row_count" else "the file's control totals"
    return Message(
        f"No title or footer line gives {wanted}, so the file may be cut short.",
        "Send the whole file.",
        f"`{setting}` looks for {pattern} above the header and in the last `footer_rows` lines.",
    )
