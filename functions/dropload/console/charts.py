"""The geometry of a chart. Places are percentages, so the SVG fits any width while its text keeps its size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import NamedTuple

from dropload.console import formats
from dropload.metrics.figures import Number

_LABELS = 6
_LONG_LABELS = 4
_BAR_SHARE = 0.72
_SUFFIXES = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))


class Point(NamedTuple):
    label: str  # under the axis
    title: str
    value: Number | None
    link: str | None = None  # where a click on it leads


class Mark(NamedTuple):
    point: Point
    x: float  # its middle
    y: float | None


class Tick(NamedTuple):
    at: float
    text: str


@dataclass(frozen=True, kw_only=True)
class Chart:
    marks: list[Mark]
    slot: float  # the width that each point has
    zero: float
    levels: list[Tick]
    labels: list[Tick]

    @property
    def bar(self) -> float:
        return round(self.slot * _BAR_SHARE, 3)

    @property
    def lines(self) -> list[str]:
        """The `points` of each unbroken stretch."""
        stretches = groupby(self.marks, key=lambda mark: mark.y is not None)
        return [" ".join(f"{mark.x},{mark.y}" for mark in marks) for known, marks in stretches if known]


def chart_of(points: Sequence[Point]) -> Chart:
    values = [_drawable(point.value) for point in points]
    known = [0.0, *(value for value in values if value is not None)]
    whole = all(value.is_integer() for value in known)
    step = max(_round_step((max(known) - min(known)) / 4 or 1), float(whole))
    low, high = math.floor(min(known) / step), math.ceil(max(known) / step)
    high += low == high

    def height(value: float) -> float:
        return round(100 * (high - value / step) / (high - low), 2)

    slot = 100 / len(points)
    marks = [
        Mark(point, round(slot * (place + 0.5), 3), None if value is None else height(value))
        for place, (point, value) in enumerate(zip(points, values, strict=True))
    ]
    every = math.ceil(
        len(marks) / (_LABELS if max(len(point.label) for point in points) <= len("30 Aug") else _LONG_LABELS)
    )
    return Chart(
        marks=marks,
        slot=round(slot, 3),
        zero=height(0),
        levels=[Tick(height(level * step), _short(level * step)) for level in range(low, high + 1)],
        labels=[Tick(mark.x, mark.point.label) for mark in marks[every // 2 :: every]],
    )


def chart_by_day(
    days: Sequence[date], today: date, values: Sequence[Number | None], link: Callable[[date], str] | None = None
) -> Chart:
    """Chart one value for each day. The labels have the year, unless all the days are of this one."""
    this_year = all(day.year == today.year for day in days)
    labels = [f"{day.day} {day:%b}" if this_year else formats.day(day) for day in days]
    links = [link(day) if link else None for day in days]
    return chart_of(list(map(Point, labels, map(formats.day, days), values, links)))


def _drawable(value: Number | None) -> float | None:
    return float(value) if value is not None and math.fabs(value) < 1e300 else None


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(max(least, 1e-300)))
    return next(power * multiple for multiple in (1, 2, 5, 10) if power * multiple >= least)


def _short(value: float) -> str:
    size, suffix = next((unit for unit in _SUFFIXES if unit[0] <= abs(value) < unit[0] * 1000), (1, ""))
    return f"{value / size:g}{suffix}"
