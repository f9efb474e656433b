"""How archived files would come out under today's settings, compared with earlier ones."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial

import numpy as np
import pyarrow as pa

from dropload.buckets.port import ObjectVersion, VersionNotFound
from dropload.config.model import Integration
from dropload.config.variants import for_file
from dropload.core.errors import QueryError
from dropload.core.results import FileResult, Status
from dropload.core.streams import watched
from dropload.core.text import counted, one_line, place_of
from dropload.pipeline.check import try_file
from dropload.pipeline.context import Deployment
from dropload.reading.verdict import shortened
from dropload.shaping.fields import is_private
from dropload.shaping.preview import preview
from dropload.state.deliveries import Delivery

_MOST_CELLS = 500_000  # The values of a file's first rows are compared. The rest are only validated and counted.
_ROWS_SHAPED = 200


@dataclass(frozen=True)
class _Reading:
    """One archived file, read under one version of the settings."""

    result: FileResult
    first_rows: pa.Table | None
    lines: list[int]  # Of the first rows.


def differences(
    deployment: Deployment, earlier: Integration, today: Integration, deliveries: Sequence[Delivery], notes: list[str]
) -> Iterator[str]:
    """Yield a sentence for each kind of difference, from the first file that shows it. Raises Outage or ConfigError."""
    hides_values = any(
        is_private(deployment.config, version) or version.layout.pgp_key or version.layout.pgp_passphrase
        for version in (earlier, today)
    )
    shapes_otherwise = _shaping_of(earlier) != _shaping_of(today)
    told: set[str] = set()
    gone = 0
    for delivery in deliveries:
        versions = [
            for_file(version, delivery.name, delivery.day, delivery.dated or delivery.uploaded)
            for version in (earlier, today)
        ]
        if versions[0].layout == versions[1].layout and not shapes_otherwise:
            continue
        stored = deployment.bucket.find(delivery.files[0].archived or "")
        try:
            readings = [_read(deployment, version, delivery, stored) for version in versions] if stored else []
        except VersionNotFound:
            readings = []
        if not readings:
            gone += 1
            continue
        before, now = readings
        found = dict(_read_differently(delivery.label, before, now, hides_values))
        if shapes_otherwise and before.first_rows and now.first_rows:
            try:
                shaped = [
                    preview(deployment.config, version, rows[:_ROWS_SHAPED], deployment.warehouse)
                    for version, rows in ((earlier, before.first_rows), (today, now.first_rows))
                ]
                tried = min(len(now.first_rows), _ROWS_SHAPED)
                found = dict(_shaped_differently(delivery.label, shaped[0], shaped[1], tried, hides_values)) | found
            except QueryError as error:
                found["shaping"] = f"{delivery.label} could not be shaped.{'' if hides_values else f' {error}'}"
        yield from (sentence for subject, sentence in found.items() if subject not in told)
        told.update(found)
    if gone:
        notes.append(f"'{today.name}' was not compared on {counted(gone, 'file')} that Uploaded/ no longer has.")


def _shaping_of(integration: Integration) -> tuple[object, ...]:
    """Return the settings that shape rows, without `keep`, whose changes are reported from the table itself."""
    shaping = integration.shaping
    return shaping.joins, shaping.conditions, shaping.derive, shaping.filter


def _read(deployment: Deployment, integration: Integration, delivery: Delivery, stored: ObjectVersion) -> _Reading:
    bucket, kept = deployment.bucket, max(_ROWS_SHAPED, _MOST_CELLS // len(integration.layout.columns))
    lines: list[int] = []

    def note_lines(_: pa.RecordBatch, numbers: np.ndarray) -> None:
        lines.extend(numbers[: kept - len(lines)].tolist())

    with bucket.open(stored) as raw:
        trial = try_file(
            deployment.config,
            replace(integration, allow_empty=True),
            watched(raw, lambda block: deployment.on_progress(stored.name, len(block), 2 * stored.size)),
            delivery.name,
            delivery.loaded,
            kept,
            partial(bucket.open_seekable, stored),
            also_to=note_lines,
            uploaded=delivery.dated or delivery.uploaded,
        )
    return _Reading(trial.result, trial.first_rows, lines)


def _read_differently(label: str, before: _Reading, now: _Reading, hides_values: bool) -> Iterator[tuple[str, str]]:
    """Yield each difference with its subject, by which it is told only once."""
    if before.result.status is not Status.VALID:
        return  # It loaded under still older settings, so it shows nothing about this change.
    if now.result.status is not Status.VALID:
        problem = now.result.errors[0]
        reason = f"[{problem.code}]" if hides_values else f"{place_of(problem) or 'The file'}: {problem.cause}"
        yield "it fails", f"{label} would no longer load, and nor would a file like it. {reason}"
        return
    if before.result.rows != now.result.rows:
        yield "its rows", f"{label} would give {counted(now.result.rows, 'row')} in place of {before.result.rows:,}."
    if not before.first_rows or not now.first_rows:
        return
    # Rows are paired by their lines, since one reading may pass over rows that the other takes.
    places_before, places_now = _places(before.lines), _places(now.lines)
    shared = [row for row in places_now if row in places_before]
    rows_before = before.first_rows.take(pa.array([places_before[row] for row in shared], pa.int64()))
    rows_now = now.first_rows.take(pa.array([places_now[row] for row in shared], pa.int64()))
    names_before = {name.lower(): name for name in rows_before.column_names}
    for name in rows_now.column_names:
        if name.lower() not in names_before or (old := rows_before[names_before[name.lower()]]).equals(rows_now[name]):
            continue
        pairs = zip(shared, old.to_pylist(), rows_now[name].to_pylist(), strict=True)
        if changed := [(line, first, second) for (line, _), first, second in pairs if _differ(first, second)]:
            line, first, second = changed[0]
            example = "" if hides_values else f" On line {line:,}, {_shown(first)} would become {_shown(second)}."
            compared = f"{'the first ' if len(now.lines) < now.result.rows else ''}{counted(len(shared), 'row')}"
            yield name, f"`{name}` would be read differently in {len(changed):,} of {compared} of {label}.{example}"


def _shaped_differently(
    label: str, before: list[dict[str, object]], now: list[dict[str, object]], tried: int, hides_values: bool
) -> Iterator[tuple[str, str]]:
    if len(before) != len(now):
        yield (
            "its shaped rows",
            f"Of the first {counted(tried, 'row')} of {label}, {len(now):,} would reach the table in place of "
            f"{len(before):,}.",
        )
        return
    for name in [name for name in now[0] if name in before[0]] if now else ():
        pairs = ((old[name], new[name]) for old, new in zip(before, now, strict=True))
        if changed := [pair for pair in pairs if _differ(*pair)]:
            example = "" if hides_values else f" For one, {' would become '.join(map(_shown, changed[0]))}."
            yield name, f"`{name}` would differ in {len(changed):,} of the first {len(now):,} of {label}.{example}"


def _places(lines: Sequence[int]) -> dict[tuple[int, int], int]:
    """Return each row's index by its line and its turn on that line, since sheets and JSON repeat line numbers."""
    turns = Counter[int]()
    places = {}
    for index, line in enumerate(lines):
        turns[line] += 1
        places[line, turns[line]] = index
    return places


def _differ(first: object, second: object) -> bool:
    """Return whether two values differ.

    The texts are compared too, since NaN is not equal to itself, and 0.1 as NUMERIC is not 0.1 as FLOAT.
    """
    if isinstance(first, Decimal | float) and isinstance(second, Decimal | float) and type(first) is not type(second):
        return float(first) != float(second)
    return first != second and (None in (first, second) or str(first) != str(second))


def _shown(value: object) -> str:
    if value is None:
        return "NULL"
    return one_line(f'"{shortened(value)}"' if isinstance(value, str) else shortened(str(value)))
