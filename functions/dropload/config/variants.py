"""The `variants` setting, which gives other reading settings to some of an integration's files."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date, datetime
from typing import Any

from dropload.config.columns import entries_in
from dropload.config.file_days import has_day
from dropload.config.layout import parse_layout, with_reading_defaults
from dropload.config.matching import matches
from dropload.config.model import Integration, Variant
from dropload.config.patterns import check_file_name
from dropload.core.errors import ConfigError, at_setting, did_you_mean
from dropload.core.scheme import Layout

SELECTORS = ("from", "until", "file_name")
_DATED = ("DATE", "TIMESTAMP")  # The names of the types that take the integration's `date_format` start so.


def for_file(integration: Integration, name: str, day: date | None, uploaded: datetime) -> Integration:
    """Return the integration with the layout of the first variant that fits a file, or else with its own.

    `name` is the file's path as it was dropped, and `day` is the day in that name.
    """
    if not integration.variants:
        return integration
    own = integration.layout
    if day is None or not has_day(integration):
        day = uploaded.astimezone(own.timezone).date()
    variant = next((variant for variant in integration.variants if _fits(variant, name, day)), None)
    if not variant:
        return replace(integration, variants=())
    # Recorded settings hold no secrets, so the keys always come from the integration.
    layout = replace(variant.layout, pgp_key=own.pgp_key, pgp_passphrase=own.pgp_passphrase)
    return replace(integration, layout=layout, variants=(), chosen_variant=variant)


def layout_for(integration: Integration, name: str, day: date | None, uploaded: datetime) -> Layout:
    """Return the layout under which a run reads this file."""
    return for_file(integration, name, day, uploaded).layout


def variant_notes(integration: Integration) -> tuple[str, ...]:
    """Name the variant that `for_file` chose, since a change to the integration's own settings may not reach it."""
    variant = integration.chosen_variant
    if not variant:
        return ()
    selectors = zip(SELECTORS, (variant.first_day, variant.last_day, variant.file_name), strict=True)
    chosen_by = ", ".join(f"{setting} {value}" for setting, value in selectors if value)
    return (f"It was read under `variants[{variant.index}]` ({chosen_by}), whose settings come first.",)


def _fits(variant: Variant, name: str, day: date) -> bool:
    if not (variant.first_day or date.min) <= day <= (variant.last_day or date.max):
        return False
    pattern = variant.file_name
    return not pattern or matches(pattern, name if "/" in pattern else name.rpartition("/")[2])


def parse_variants(
    path: str, written: Mapping[str, Any], own: Layout, document: Mapping[str, Any]
) -> tuple[Variant, ...]:
    """Parse an integration's variants. `written` holds its settings without defaults, and `own` is their layout."""
    if written.get("variants") and "source" in written:
        raise ConfigError("A 'source' has no files, so it takes no 'variants'.", path=(path,))
    variants: list[Variant] = []
    for index, entry in enumerate(written.get("variants", ())):
        place = f"{path}.variants[{index}]"
        with at_setting(place):
            _check_entry(entry, written)
            settings = with_reading_defaults(settings_under(entry, written))
            first_day, last_day = _day(entry, "from"), _day(entry, "until")
        layout = parse_layout(place, settings, document)
        with at_setting(f"{place}.file_name"):
            check_file_name(entry.get("file_name", ""), layout)
        variant = Variant(
            index=index, first_day=first_day, last_day=last_day, file_name=entry.get("file_name"), layout=layout
        )
        with at_setting(place):
            _check_can_apply(variant, variants)
            _check_companion(layout, own)
        variants.append(variant)
    return tuple(variants)


def settings_under(entry: Mapping[str, Any], written: Mapping[str, Any]) -> dict[str, Any]:
    """Return an integration's settings as one entry of its `variants` changes them."""
    changes = {name: value for name, value in entry.items() if name not in (*SELECTORS, "columns")}
    for_every_column: dict[str, None] = {}
    if changes.get("format") == "fixed":
        changes, for_every_column = {"delimiter": None} | changes, {"position": None}
    elif "format" in changes:
        for_every_column = {"at": None}
    by_column = {name.lower(): settings for name, settings in entry.get("columns", {}).items()}
    scheme = [
        _overlaid(column, for_every_column | by_column.get(column["name"].lower(), {}))
        for column in entries_in(written["scheme"])
    ]
    return _overlaid(written, changes | {"scheme": scheme, "variants": None})


def _overlaid(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Apply the changes. A null takes a setting away, so that its default holds."""
    return {name: value for name, value in {**settings, **changes}.items() if value is not None}


def _day(entry: Mapping[str, Any], setting: str) -> date | None:
    try:
        return date.fromisoformat(entry[setting]) if setting in entry else None
    except ValueError:
        raise ConfigError(f"'{entry[setting]}' in '{setting}' is not a day such as 2027-03-12.") from None


def _check_entry(entry: Mapping[str, Any], written: Mapping[str, Any]) -> None:
    if entry.keys().isdisjoint(SELECTORS):
        raise ConfigError("Say which files it is for, with 'from', 'until' or 'file_name'.")
    columns = {column["name"].lower(): column for column in entries_in(written["scheme"])}
    for name in entry.get("columns", ()):
        if name.lower() not in columns:
            advice = did_you_mean(name, [column["name"] for column in columns.values()])
            raise ConfigError(f"The scheme has no column '{name}', and a variant cannot add one.{advice}")
    if entry.get("date_format"):
        dated = [column for column in columns.values() if column["type"].strip().upper().startswith(_DATED)]
        in_file = [column for column in dated if "from_path" not in column]
        if in_file and all("date_format" in column for column in in_file):
            raise ConfigError(
                "Its 'date_format' would reach no column, since each has its own. Write it as "
                f'"columns": {{"{in_file[0]["name"]}": {{"date_format": ...}}}}.'
            )


def _check_can_apply(variant: Variant, earlier: list[Variant]) -> None:
    first_day, last_day = variant.first_day or date.min, variant.last_day or date.max
    if first_day > last_day:
        raise ConfigError("'from' is after 'until', so no file would fit.")
    for other in earlier:
        covers_days = (other.first_day or date.min) <= first_day and last_day <= (other.last_day or date.max)
        if covers_days and other.file_name in (None, variant.file_name):
            raise ConfigError(
                f"No file would get it, since variants[{other.index}] fits them all and only the first that fits "
                "applies. Put this one first, with all the settings that its files need."
            )


def _check_companion(layout: Layout, own: Layout) -> None:
    """Refuse a variant with another companion, since companions are fetched before a variant is chosen."""

    def companion_of(chosen: Layout) -> tuple[str, bool] | None:
        control = chosen.control
        return (control.file, bool(control.patterns)) if control and control.file else None

    if companion_of(layout) != companion_of(own):
        raise ConfigError(
            "Its 'control' must name the same companion 'file' as the integration's, and have a 'pattern' for it only "
            "if that has. For files with another companion, add a second integration with the same 'table'."
        )
