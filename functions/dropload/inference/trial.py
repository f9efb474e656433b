"""Trying texts under a type, with the converter that a run would use."""

from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from dropload.columns.arrays import Mask, rows_of
from dropload.columns.convert import Converted, Converter
from dropload.core.scheme import Column, ColumnType, Layout

_NEARLY_ALL = 0.8
_PLAIN = Layout(
    columns=(),
    timezone=ZoneInfo("UTC"),
    format=None,
    delimiter=None,
    quote='"',
    escape=None,
    header=True,
    skip_rows=0,
    encoding="utf-8",
    decimal=None,
    null_values=None,
    extra_columns="ignore",
    max_bad_rows=0,
    anonymize_key=None,
)


@dataclass(frozen=True)
class Values:
    """One block of a column, trimmed, with no NULL or null marker."""

    texts: pa.Array
    numbers: Mask  # which were numbers in the file
    now: datetime

    @classmethod
    def of(cls, texts: list[str], now: datetime) -> "Values":
        return cls(pa.array(texts, pa.string()), np.zeros(len(texts), np.bool_), now)

    def __len__(self) -> int:
        return len(self.texts)

    def first(self, count: int) -> "Values":
        return Values(self.texts[:count], self.numbers[:count], self.now)

    def only(self, rows: Mask) -> "Values":
        return Values(rows_of(self.texts, rows), self.numbers[rows], self.now)

    def read_as(
        self,
        kind: ColumnType,
        *,
        decimal: str | None = None,
        unit: str | None = None,
        patterns: tuple[str, ...] = (),
        locale: str | None = None,
    ) -> Converted:
        column = Column(name="", source="", type=kind, date_formats=patterns, unit=unit)
        layout = replace(_PLAIN, decimal=decimal, locale=locale)
        return Converter(column, layout, self.now).convert(self.texts, self.numbers)

    def odd_one_out(self, converted: Converted, read_before: int) -> str | None:
        """Return the first refused text, if nearly all the others were read."""
        total = read_before + len(self.texts)
        if not len(converted.bad) or total - len(converted.bad) < _NEARLY_ALL * total:
            return None
        text: str = self.texts[int(converted.bad[0])].as_py()
        return text
