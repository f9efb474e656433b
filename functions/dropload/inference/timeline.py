"""Giving some of a feed's files other reading settings, as entries of `variants`."""

import re
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any

from dropload.config.variants import SELECTORS
from dropload.inference.draft import Draft, FeedFile
from dropload.inference.outline import Settings

_DAY = timedelta(days=1)


def vary(
    draft: Draft, files: Sequence[FeedFile], chosen: Sequence[FeedFile], edit: Mapping[str, Any], *, lasts: bool
) -> bool:
    """Apply an edit to the `chosen` files, which follow each other in `files`. Return whether that can be written.

    If the change `lasts`, it also holds for later files, up to the next one that has loaded without it.
    """
    first, last = draft.day_for_variants(chosen[0]), draft.day_for_variants(chosen[-1])
    start = files.index(chosen[0])
    later = files[start + len(chosen) :]
    others = [*files[:start], *(file for file in later if file.is_loaded or not lasts)]
    variant = draft.variant_of(chosen[0])
    days_of_others = [day for file in others if (day := draft.day_for_variants(file))]
    if not first or not last or "file_name" in variant or any(first <= day <= last for day in days_of_others):
        return all(_vary_by_name(draft, files, file, edit) for file in chosen)
    if any(draft.variant_of(file) != variant for file in chosen):
        return all(vary(draft, files, [file], edit, lasts=lasts and file is chosen[-1]) for file in chosen)
    if lasts:
        last = min((day - _DAY for day in days_of_others if day > last), default=date.max)
    entries = draft.settings.get("variants", [])
    by_name = [entry for entry in entries if "file_name" in entry]
    by_day = [piece for entry in entries if "file_name" not in entry for piece in _outside(entry, first, last)]
    if settings := _combined(draft, variant, edit):
        by_day.append(_spanning(settings, first, last))
    return draft.change({"variants": [*by_name, *_joined(by_day)] or None})


def _vary_by_name(draft: Draft, files: Sequence[FeedFile], file: FeedFile, edit: Mapping[str, Any]) -> bool:
    day = draft.day_for_variants(file)
    namesakes = [other for other in files if other.name == file.name and other is not file]
    if any(draft.day_for_variants(other) == day for other in namesakes):
        return False
    selectors = {"file_name": re.sub(r"[\[*?{]", r"[\g<0>]", file.name)}
    if namesakes and day:
        selectors = _spanning(selectors, day, day)
    entries = [entry for entry in draft.settings.get("variants", []) if _selectors_of(entry) != selectors]
    return draft.change({"variants": [selectors | _combined(draft, draft.variant_of(file), edit), *entries]})


def _combined(draft: Draft, variant: Settings, edit: Mapping[str, Any]) -> Settings:
    """Return what a variant and an edit to it change, less what the integration says anyway."""
    entries, columns = draft.entries(), {}
    for name in {**variant.get("columns", {}), **edit.get("columns", {})}:
        changed = variant.get("columns", {}).get(name, {}) | edit.get("columns", {}).get(name, {})
        if differing := {key: value for key, value in changed.items() if entries.get(name, {}).get(key) != value}:
            columns[name] = differing
    combined = {**_settings_of(variant), **edit, "columns": columns or None}
    return {name: value for name, value in combined.items() if draft.settings.get(name) != value}


def _selectors_of(entry: Settings) -> Settings:
    return {name: value for name, value in entry.items() if name in SELECTORS}


def _settings_of(entry: Settings) -> Settings:
    return {name: value for name, value in entry.items() if name not in SELECTORS}


def _span_of(entry: Settings) -> tuple[date, date]:
    return date.fromisoformat(entry.get("from", str(date.min))), date.fromisoformat(entry.get("until", str(date.max)))


def _spanning(entry: Settings, first: date, last: date) -> Settings:
    bounds = {name: str(day) for name, day in (("from", first), ("until", last)) if day not in (date.min, date.max)}
    return bounds | {name: value for name, value in entry.items() if name not in ("from", "until")}


def _outside(entry: Settings, first: date, last: date) -> list[Settings]:
    """Return the parts of a variant that lie before and after a span of days."""
    start, end = _span_of(entry)
    before = [_spanning(entry, start, min(end, first - _DAY))] if start < first else []
    after = [_spanning(entry, max(start, last + _DAY), end)] if end > last else []
    return before + after


def _joined(entries: Sequence[Settings]) -> list[Settings]:
    """Join variants that say the same and follow each other without a gap."""
    joined: list[Settings] = []
    for entry in entries:
        start, end = _span_of(entry)
        is_alike = joined and _settings_of(joined[-1]) == _settings_of(entry)
        if is_alike and start - _span_of(joined[-1])[1] == _DAY:
            joined[-1] = _spanning(entry, _span_of(joined[-1])[0], end)
        else:
            joined.append(entry)
    return joined
