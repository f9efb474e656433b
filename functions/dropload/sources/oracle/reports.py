"""An analytics report, cut up by its RANGE_COUNT filter. Its rows come in an order of its own."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from dropload.core.errors import ConfigError
from dropload.core.scheme import ColumnType
from dropload.reading.rules.header import fold
from dropload.sources.codes import SourceCode, Unloadable
from dropload.sources.oracle.client import OracleClient, column_type
from dropload.sources.oracle.values import whole, written
from dropload.sources.port import IdRange, Page, Selection, SourceColumn, Through, TooLarge, Watermark
from dropload.sources.settings import EPOCH, SourceSettings

MOST_ROWS = 10_000
_FILL = 0.9  # the share of a page that each request aims to fill
_PLAN_COLUMNS = ("MIN_VALUE", "MAX_VALUE", "COUNT")
_QUOTED_TIME = re.compile(r"'(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d:\d\d(?:\.\d+)?)(Z?))?'")


class ReportReader:
    def __init__(self, client: OracleClient, source: SourceSettings, *, in_utc: bool) -> None:
        """Set up the reader. With `in_utc`, a time that has no zone is in UTC, as it was asked for."""
        self._client, self._source, self._in_utc = client, source, in_utc

    def columns(self, selection: Selection) -> list[SourceColumn]:
        report = self._source.report
        if isinstance(report, str):
            raise ConfigError("To take the scheme from a report, give its id as 'report'. Or set 'scheme'.")
        described = self._client.call("GET", f"analyticsReports/{report}").get("columns", [])
        types = {
            description.get("heading"): (description.get("dataType") or {}).get("lookupName")
            for description in described
        }
        names = self._run(report, selection, IdRange(0, 0), 1).names
        return [SourceColumn(name, column_type(types.get(name))) for name in names]

    def guess(self, selection: Selection, names: Sequence[str]) -> dict[str, ColumnType]:
        return {}  # a report declares every column's type

    def everything(self, selection: Selection) -> Iterator[Page]:
        return (id_page for id_page in self.by_id(selection, IdRange()) if isinstance(id_page, Page))

    def by_id(self, selection: Selection, ids: IdRange) -> Iterator[Page | Through]:
        """Read the rows in rising ranges of ids.

        Each range's width follows from what the one before held, so a gap costs one request.
        """
        low, high, rows = self._plan(selection)
        if low is None or high is None:
            return
        target = max(1, min(self._source.chunk_rows, int(MOST_ROWS * _FILL)))
        width = max(1, (high - low + 1) * target // max(1, rows or 1))
        low, high = max(low, low if ids.low is None else ids.low), min(high, high if ids.high is None else ids.high)
        while low <= high:
            end = min(high, low + width - 1)
            page = self._rows(selection, IdRange(low, end))
            if page is None or len(page) >= MOST_ROWS:
                width = self._narrower(page, low, end, target)
                continue
            yield from (page, Through(end))
            width = max(1, (end - low + 1) * target // len(page)) if len(page) else high - end
            low = end + 1

    def without_id(self, selection: Selection) -> Iterator[Page]:
        return iter(())  # A report's filter takes only ranges, so it cannot ask for NULL ids.

    def count(self, selection: Selection, last_id: int | None = None) -> None:
        return None

    def newest(self, now: datetime) -> Watermark:
        return now  # a report need not show what INCREMENTAL_LOAD filters on

    def _narrower(self, page: Page | None, low: int, end: int, target: int) -> int:
        if low == end:
            raise Unloadable(
                SourceCode.CUT_OFF,
                f"The report has {MOST_ROWS:,} rows or more for one id, or does not apply its RANGE_COUNT filter.",
                "Put that filter on a column that tells the rows apart.",
            )
        seen = sorted(page.ids) if page else []
        half = (end - low + 1) // 2
        return max(1, min(half, seen[target] - low) if seen else half // 2)

    def _plan(self, selection: Selection) -> list[int | None]:
        page = self._run(self._source.helper_report, selection, None, 2)
        values = {name.strip().upper(): column for name, column in zip(page.names, page.columns, strict=True)}
        if len(page) > 1 or not values.keys() >= set(_PLAN_COLUMNS):
            raise ConfigError(f"The 'helper_report' must return one row with the columns {', '.join(_PLAN_COLUMNS)}.")
        return [whole(values[name][0]) if len(page) else None for name in _PLAN_COLUMNS]

    def _rows(self, selection: Selection, ids: IdRange) -> Page | None:
        """Return None if the range is too large to run."""
        try:
            page = self._run(self._source.report, selection, ids, MOST_ROWS)
        except TooLarge:
            if ids.low == ids.high:
                raise
            return None
        columns = [[self._unquoted(value) for value in column] for column in page.columns]
        if not self._source.id_column:
            return Page(page.names, columns)
        found = dict(zip(map(fold, page.names), columns, strict=True)).get(fold(self._source.id_column))
        numbers: list[Any] = [whole(cell) for cell in found or ()]
        if found is None or not all(number is not None and ids.low <= number <= ids.high for number in numbers):
            raise Unloadable(
                SourceCode.BAD_ID_COLUMN,
                f"The report has no column '{self._source.id_column}', or its RANGE_COUNT filter is on another.",
                "Set 'id_column' to the heading of the filtered column.",
            )
        return Page(page.names, columns, numbers)

    def _run(self, report: int | str | None, selection: Selection, ids: IdRange | None, limit: int) -> Page:
        # The operators are the report's own.
        filters = [{"name": "INCREMENTAL_LOAD", "values": [written(selection.changed_since or EPOCH)]}]
        if ids:
            filters.append({"name": "RANGE_COUNT", "values": [str(ids.low), str(ids.high)]})
        body = {"lookupName" if isinstance(report, str) else "id": report, "limit": limit, "filters": filters}
        return self._client.page_of(self._client.call("POST", "analyticsReportResults", json=body))

    def _unquoted(self, value: Any) -> Any:
        found = isinstance(value, str) and value.startswith("'") and _QUOTED_TIME.fullmatch(value)
        if not found:
            return value
        day, clock, zone = found.groups()
        return f"{day}T{clock}{zone or ('Z' if self._in_utc else '')}" if clock else day
