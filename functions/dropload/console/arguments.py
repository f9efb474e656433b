"""The parts of an address that several pages have."""

from datetime import date

from flask import abort, request

from dropload.metrics.days import FIRST_DAY, LAST_DAY

_LAST_PAGE = 10_000
_LONGEST_QUOTED = 80


def requested_page() -> int:
    return min(max(request.args.get("page", 1, type=int), 1), _LAST_PAGE)


def requested_days() -> tuple[date | None, date | None]:
    """Return `from` and `to`, the earlier first. Answer with an error page if either is no day."""
    for name in _unreadable_days():
        abort(400, f"Write '{name}' as a day, such as 2026-08-23.")
    return readable_days()


def readable_days() -> tuple[date | None, date | None]:
    """Return `from` and `to`, the earlier first. One that is no day is None, and `day_faults` says so."""
    first, last = _day("from"), _day("to")
    return (last, first) if first and last and first > last else (first, last)


def day_faults() -> list[str]:
    """Return a message for each of `from` and `to` that is no day, and that the page therefore does without."""
    return [
        f"'{shortened(request.args[name])}' is not a day, so '{name}' was left out. Write it as 2026-08-23."
        for name in _unreadable_days()
    ]


def shortened(argument: str) -> str:
    """Cut an argument to a length that a message can quote."""
    return argument if len(argument) <= _LONGEST_QUOTED else f"{argument[:_LONGEST_QUOTED]}…"


def _unreadable_days() -> list[str]:
    return [name for name in ("from", "to") if request.args.get(name, "").strip() and not _day(name)]


def _day(name: str) -> date | None:
    try:
        return min(max(date.fromisoformat(request.args.get(name, "").strip()), FIRST_DAY), LAST_DAY)
    except ValueError:
        return None
