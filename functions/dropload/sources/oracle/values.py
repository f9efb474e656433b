"""Ids and times, which the API sends and takes as text."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime

from dropload.core.scheme import ColumnType
from dropload.sources.id_ranges import not_whole_numbers
from dropload.sources.port import Watermark

# For each type: how the API writes its values, and how the names of its standard fields end.
_DATED = {
    ColumnType.TIMESTAMP: (re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)"), "Time"),
    ColumnType.DATE: (re.compile(r"\d{4}-\d\d-\d\d"), "Date"),
}


def type_of_texts(name: str, texts: Sequence[object]) -> ColumnType:
    """Guess a field's type by its values or, while it has none, by its name."""
    values = [str(text) for text in texts if text not in (None, "")]
    for kind, (form, ending) in _DATED.items():
        if all(map(form.fullmatch, values)) if values else name.endswith(ending):
            return kind
    return ColumnType.STRING


def whole(text: object) -> int | None:
    try:
        return None if text in (None, "") else int(str(text))
    except ValueError:
        raise not_whole_numbers() from None


def written(mark: Watermark) -> str:
    if isinstance(mark, datetime):
        utc = mark.astimezone(UTC) if mark.tzinfo else mark
        return utc.replace(tzinfo=None).isoformat(timespec="seconds") + "Z"
    return mark.isoformat() if isinstance(mark, date) else str(mark)
