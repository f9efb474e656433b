"""What single cells look like, before any column has a type."""

import re
from collections.abc import Sequence
from functools import lru_cache

from dropload.columns.dates.suggest import candidates
from dropload.columns.number_advice import unit_in
from dropload.columns.number_forms import CURRENCY
from dropload.columns.parser import NO_VALUE

# Only these are proposed as a `unit`: other letters beside a number are as likely to make it a code.
CURRENCY_WORDS = frozenset(
    "USD EUR GBP CHF JPY CNY CAD AUD NZD SEK NOK DKK PLN CZK HUF RON BGN TRY RUB UAH INR BRL MXN ARS CLP COP ZAR SGD "  # noqa: SIM905
    "HKD KRW IDR THB AED SAR ILS kr kr. zł Kč Ft lei Fr. Rs Rs. Rp TL руб. грн 円 元 ,- .-".split()
)
COUNTING_UNITS = ("pcs", "Stk", "Stk.")
MEASURES = frozenset(
    "% ‰ ° °C °F mg g kg t lb lbs oz mm cm m km in ft mi ml l L m2 m² m3 m³ ha ms s sec min h hrs days km/h mph m/s W "  # noqa: SIM905
    "kW MW Wh kWh MWh V Hz Pa hPa bar ppm kcal KB kB MB GB TB".split()
).union(COUNTING_UNITS)

_VALUE = re.compile(
    rf"[-+−(]?(?:(?:{CURRENCY})\s?[-(]?)?[.,]?\d[\d\s.,:/'T+Z%-]*(?:[eE][-+]?\d+)?\)?\s?(?:{CURRENCY})?\)?"
    r"|(?i:true|false)|[^@\s]+@[^@\s]+\.\w+|https?://\S+"
)
_NO_VALUE = re.compile(NO_VALUE)
_LONGEST_VALUE = 100


@lru_cache(maxsize=4096)
def is_value(cell: str) -> bool:
    """Return whether the cell is a number, a date, an address or the like, and so hardly a name or a label."""
    text = cell.strip()
    if not text or len(text) > _LONGEST_VALUE:
        return False
    return bool(_VALUE.fullmatch(text) or (re.search(r"\d", text) and (candidates(text) or known_unit(text))))


def is_words(cell: str) -> bool:
    """Return whether the cell holds text that is no value, and does not stand for a missing one."""
    return bool(cell.strip()) and not is_value(cell) and not _NO_VALUE.fullmatch(cell.strip())


def known_unit(text: str) -> str | None:
    unit = unit_in(text)
    if unit in CURRENCY_WORDS:
        return unit
    # 5m may be five million, and m5 a code.
    is_measure = unit in MEASURES and (text.endswith(f" {unit}") or len(unit) > 1 or not unit.isalpha())
    return unit if unit and is_measure and (unit == "%" or not text.startswith(unit)) else None


def valued_places(rows: Sequence[Sequence[str]]) -> set[int]:
    """Return the positions of the columns that mostly hold values in these rows."""
    balance: dict[int, int] = {}
    for cells in rows:
        for place, cell in enumerate(cells):
            balance[place] = balance.get(place, 0) + is_value(cell) - is_words(cell)
    return {place for place, surplus in balance.items() if surplus > 0}


def filled(cells: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in cells if cell.strip()]
