"""Whether a column holds numbers, of which type, in which unit and under which decimal marks."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from dropload.columns.arrays import booleans_of, matches
from dropload.columns.number_forms import CURRENCY_WORDS
from dropload.columns.numbers import shapes_of
from dropload.core.scheme import ColumnType
from dropload.inference.cells import COUNTING_UNITS, known_unit
from dropload.inference.trial import Values

# Texts that would read as numbers and lose something by it.
_CODE = re.compile(
    "|".join(
        (
            r"[-+(]?0\d.*",  # 04101
            r"-?\d{19,}",
            r"\+[\d ]{7,}|\d+( \d{3}){2,}",  # telephone numbers
            r"\d+[eE]\d+",
            r"\d{1,3}(\.\d{3}){3}",  # an IP address
        )
    )
)
_PADDED = re.compile(r"-?0\d")  # as a cell's format can show a real number
_NUMBER_LIKE = r"\D{0,8}\d[-+\d.,eE'’\s\p{Zs}]*\D{0,8}\d?"
_NUMBER = re.compile(r"(?P<digits>[\d.,'’\s]*\d[\d.,'’\s]*)(?P<exponent>[eE][-+]?\d)?")
_UNSURE = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_SHORT_VERSION = r"\d{1,2}(\.(0|[1-9]\d?))?"
_MOST_VERSIONS = 200
_EXACT_IN_A_FLOAT = 15
_PRINTED_BY_A_FLOAT = 17
_TRIAL_ROWS = 100


class NumberEvidence:
    def __init__(self) -> None:
        every_type = (ColumnType.INTEGER, ColumnType.FLOAT, ColumnType.NUMERIC)
        self._readings = {(mark, kind) for mark in ".," for kind in every_type}
        self._seen: set[tuple[bytes, int]] = set()
        self._count = 0
        self._most_digits = 0
        self._fractions = False  # shown by an exponent or a real number, so under either mark
        self._has_bare_number = False
        self._fewest_digits = _PRINTED_BY_A_FLOAT
        self._versions: set[str] | None = set()  # Every text, for as long as all of them could be versions.
        self.has_signs = False
        self.written_marks: set[str] = set()
        self.unsure: dict[str, str] = {}  # by mark, a text such as 1,234
        self.unit: str | None = None
        self.currencies: set[str] = set()
        self.odd_one_out: str | None = None

    @property
    def is_open(self) -> bool:
        return bool(self._readings)

    @property
    def is_money(self) -> bool:
        return bool(self.currencies) or self.unit in CURRENCY_WORDS

    @property
    def has_fractions(self) -> bool:
        return self._fractions or self.marks <= self.written_marks

    @property
    def fits_a_float(self) -> bool:
        return bool(self._count) and self._most_digits <= _PRINTED_BY_A_FLOAT

    @property
    def may_be_labels(self) -> bool:
        """Whether the column holds only such as (1) or 12-, which are negative only to an accountant."""
        return not (self._has_bare_number or self.written_marks or self.is_money or self.unit)

    @property
    def version_twins(self) -> tuple[str, str] | None:
        """Return two texts such as 1.1 and 1.10. Beside 1.5, a 1.50 is more likely the same measure."""
        texts = self._versions or set()
        twins = sorted((text, f"{text}0") for text in texts if "." in text and f"{text}0" in texts)
        return twins[0] if twins and all(text[-1] in "123" for text, _ in twins) else None

    def all_have_digits(self, count: int) -> bool:
        """Say whether every value is this many digits or more, with no sign or mark."""
        return self._fewest_digits >= count and not (self.has_signs or self.written_marks)

    def add(self, values: Values) -> None:
        if not self._readings:
            return
        first = values.first(_TRIAL_ROWS)
        if not self._count and 2 * np.count_nonzero(matches(first.texts, _NUMBER_LIKE)) < len(first):
            self._readings.clear()
        elif len(examples := self._of_new_shapes(values)):
            self._examine(examples, values)
        if self._readings and self._versions is not None:
            self._note_versions(values)
        self._count += len(values)

    def _note_versions(self, values: Values) -> None:
        assert self._versions is not None
        # The first few values rule out most columns, which spares finding the distinct ones.
        if matches(values.first(_TRIAL_ROWS).texts, _SHORT_VERSION).all():
            texts = values.texts.unique()
            if len(texts) + len(self._versions) <= 2 * _MOST_VERSIONS and matches(texts, _SHORT_VERSION).all():
                self._versions.update(texts.to_pylist())
                return
        self._versions = None

    @property
    def marks(self) -> set[str]:
        """The settings of `decimal` under which every value is a number."""
        return {mark for mark in ".," if self.type_under(mark)}

    def type_under(self, mark: str, *, money: bool = False) -> ColumnType | None:
        fitting = {kind for read_by, kind in self._readings if read_by == mark}
        # A share or a measure that is whole in the sample need not be in the next file.
        is_whole = mark not in self.written_marks and not self._fractions and self.unit in (None, *COUNTING_UNITS)
        if ColumnType.NUMERIC in fitting and (money or (self._most_digits > _EXACT_IN_A_FLOAT and not is_whole)):
            return ColumnType.NUMERIC
        if is_whole:
            return ColumnType.INTEGER if ColumnType.INTEGER in fitting else None
        return ColumnType.FLOAT if ColumnType.FLOAT in fitting and self.fits_a_float else None

    def mark_with_no_setting(self, comma_separated: bool) -> str | None:
        """Return the mark by which a run would read the column unaided, or None if it would find a value ambiguous."""
        marks = self.marks
        point_is_plain = "." in marks and ((comma_separated and not self.is_money) or marks == {"."})
        if "," in self.unsure or ("." in self.unsure and not point_is_plain):
            return None
        return max(marks, default=None)

    def _of_new_shapes(self, values: Values) -> Values:
        """Return one text of each new shape, and the one with most digits where a float may not hold them."""
        shapes, index = shapes_of(values.texts)
        index = 2 * index + values.numbers
        chosen = np.zeros(len(values), np.bool_)
        for variant in np.flatnonzero(np.bincount(index)).tolist():
            if (kind := (shapes[variant // 4], variant % 4)) not in self._seen:
                self._seen.add(kind)
                chosen[(index == variant).argmax()] = True
        if self._most_digits <= _PRINTED_BY_A_FLOAT < max(shape.count(b"1") for shape in shapes):
            significant = pc.ascii_trim(values.texts, "-0.,")
            marks = pc.count_substring(significant, ".").to_numpy()
            chosen[(pc.binary_length(significant).to_numpy() - marks).argmax()] = True
        return values.only(chosen)

    def _examine(self, examples: Values, block: Values) -> None:
        texts = list(zip(examples.texts.to_pylist(), examples.numbers.tolist(), strict=True))
        if any(_CODE.fullmatch(text) for text, is_real in texts if not is_real or _PADDED.match(text)):
            self._readings.clear()
            return
        self.unit = self.unit or next(filter(None, (known_unit(text) for text, _ in texts[:_TRIAL_ROWS])), None)
        examples = _without_percent_formats(examples)
        tried = {
            reading: examples.read_as(reading[1], decimal=reading[0], unit=self.unit)
            for reading in sorted(self._readings)
        }
        self._readings = {reading for reading, converted in tried.items() if not len(converted.bad)}
        for converted in tried.values():
            self.currencies.update(converted.flags.currencies)
        if not self._readings:
            mark, kind = min(tried, key=lambda reading: len(tried[reading].bad))
            self.odd_one_out = block.odd_one_out(
                _without_percent_formats(block).read_as(kind, decimal=mark, unit=self.unit), self._count
            )
            return
        for text, is_real in texts:
            self._note(text.replace(self.unit, "") if self.unit else text, is_real)

    def _note(self, text: str, is_real: bool) -> None:
        found = _NUMBER.search(text)
        assert found
        number = found["digits"].strip()
        self.has_signs |= text.startswith(("-", "−", "(")) or text.endswith("-")
        self._fewest_digits = min(self._fewest_digits, len(number))
        self._has_bare_number |= not text.endswith((")", "-"))
        self._fractions |= bool(found["exponent"]) or (is_real and "." in number)
        if not is_real:
            self.written_marks.update(set(number) & set(".,"))
            if not found["exponent"] and (unsure := _UNSURE.fullmatch(number)):
                self.unsure.setdefault(unsure[1], text.strip())
        # A short text stands for others of its shape, which need not end in zeros.
        digits = re.sub(r"\D", "", number).lstrip("0")
        self._most_digits = max(self._most_digits, min(len(digits), _PRINTED_BY_A_FLOAT), len(digits.rstrip("0")))


def _without_percent_formats(values: Values) -> Values:
    """Return the values as a column with the unit % gets them, in which a cell shown as 72% is the number 72."""
    if not values.numbers.any():
        return values
    bare = pc.ascii_rtrim(values.texts, "%")
    return replace(values, texts=pc.if_else(booleans_of(values.numbers), bare, values.texts))
