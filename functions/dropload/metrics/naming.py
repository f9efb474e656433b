"""The metrics that an application has now: those it declares, and those that its rows have named."""

from collections import Counter
from collections.abc import Iterable, Mapping
from decimal import Decimal
from itertools import chain, count
from typing import NamedTuple

from dropload.core.errors import did_you_mean
from dropload.metrics.figures import Number
from dropload.metrics.formulas import working_order
from dropload.metrics.model import Aggregate, Application

_EXACT_PLACES = 9
AMOUNT_PLACES = 2


class MetricKey(NamedTuple):
    """A metric as it is stored."""

    metric: str
    discovered_from: str | None
    aggregate: str


class Metrics:
    def __init__(self, application: Application, stored: Iterable[MetricKey]) -> None:
        self._calculated = application.calculated
        self._order = working_order(application.calculated)
        discovered = _discovered_names(application, stored)
        self._names = {
            MetricKey(name, None, aggregate): name for name, aggregate in application.static.items()
        } | discovered
        self.declared = [*application.static, *application.calculated]
        self.names = [*self.declared, *discovered.values()]
        self.least_places = self._least_places(application)

    def values(self, figures: Mapping[MetricKey, Decimal]) -> dict[str, Number | None]:
        """Work out every metric from one row's rolled-up figures. A count or sum of nothing is 0."""
        values: dict[str, Decimal | None] = {
            name: figures.get(key, Decimal(0) if key.aggregate in (Aggregate.COUNT, Aggregate.SUM) else None)
            for key, name in self._names.items()
        }
        for name in self._order:
            values[name] = self._calculated[name].value(values)
        return {name: _number(values[name]) for name in self.names}

    def unknown(self) -> list[str]:
        """Return a note for each unknown name in a formula: it is a typo, or a value that no row has had yet."""
        return [
            f"The formula of '{name}' reads '{read}' as NULL, since no row has named such a metric."
            + did_you_mean(read, set(self.names) - {name})
            for name, formula in self._calculated.items()
            for read in formula.names
            if read not in self.names
        ]

    def _least_places(self, application: Application) -> dict[str, int]:
        """Return the decimals that each metric is always shown with, so that 12.50 does not become 12.5."""
        amounts = {
            (measure.family or measure.name, bool(measure.column), measure.aggregate.value)
            for measure in application.measures
            if measure.is_amount
        }
        places = {}
        for key, name in self._names.items():
            is_amount = (key.discovered_from or key.metric, bool(key.discovered_from), key.aggregate) in amounts
            places[name] = AMOUNT_PLACES if is_amount else 0
        for name in self._order:
            formula = self._calculated[name]
            inherited = max((places.get(read, 0) for read in formula.names), default=0)
            places[name] = inherited if formula.rounded_to is None else min(formula.rounded_to, _EXACT_PLACES)
        return places


def _discovered_names(application: Application, stored: Iterable[MetricKey]) -> dict[MetricKey, str]:
    columns = {
        (measure.family, measure.aggregate.value): measure.column for measure in application.measures if measure.column
    }
    families = list(columns)
    keys = sorted(
        (key for key in set(stored) if key[1:] in columns),
        key=lambda key: (families.index(key[1:]), key.metric.casefold(), key.metric),
    )
    uses = Counter([*application.headings, *application.static, *application.calculated, *(key.metric for key in keys)])
    names, taken = {}, set(uses)
    for key in keys:
        name, column = key.metric, columns[key[1:]]
        if uses[name] > 1:
            fuller = f"{column}_{key.aggregate}_{name}"
            choices = chain([f"{column}_{name}", fuller], (f"{fuller}_{number}" for number in count(2)))
            name = next(choice for choice in choices if choice not in taken)
            taken.add(name)
        names[key] = name
    return names


def _number(value: Decimal | None) -> Number | None:
    """Return the number exactly where NUMERIC could hold it. A quotient with no end becomes a float."""
    if value is None:
        return None
    if not value.is_finite():
        return float(value)
    if value == value.to_integral_value() and value.adjusted() < 80:
        return int(value)
    digits = f"{value:f}".rstrip("0") if abs(value.adjusted()) < 80 else ""
    return Decimal(digits) if 0 < len(digits.partition(".")[2]) <= _EXACT_PLACES else float(value)
