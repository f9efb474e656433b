"""The specification that a sender is given. It names no setting, table, address or secret."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import islice

from dropload.app.spec.sample import NoSample, SampleFile, format_of, make_sample
from dropload.app.spec.values import NUMBERS, TIMES
from dropload.app.spec.writing import delimiter_for
from dropload.columns.rule_values import shown
from dropload.config.companions import companion_template
from dropload.config.file_days import has_day, name_for_day
from dropload.config.model import Config, Integration, Strategy
from dropload.config.variants import for_file
from dropload.core.errors import ConfigError
from dropload.core.scheme import Column, ColumnType, Layout
from dropload.core.text import counted, one_line, printable
from dropload.deadlines.calendar import Calendar, terms_of

_DEADLINES_LISTED = 5
_LOOK_AHEAD = timedelta(days=800)
_TYPES = {
    ColumnType.STRING: "text",
    ColumnType.INTEGER: "a whole number",
    ColumnType.FLOAT: "a number",
    ColumnType.NUMERIC: "a decimal number",
    ColumnType.BOOLEAN: "true or false",
    ColumnType.DATE: "a date",
    ColumnType.TIME: "a time of day",
    ColumnType.DATETIME: "a date and time, with no zone",
    ColumnType.TIMESTAMP: "a date and time",
    ColumnType.STRING_ARRAY: "a list of texts",
    ColumnType.JSON: "JSON",
}
_ISO = {ColumnType.DATE: "yyyy-MM-dd", ColumnType.TIME: "HH:mm:ss"}
_COUNTS = {
    "epoch_seconds": "seconds since 1970",
    "epoch_millis": "milliseconds since 1970",
    "epoch_micros": "microseconds since 1970",
    "excel_serial": "Excel's day number",
}
_FORMATS = {"csv": "delimited text (CSV)", "fixed": "fixed-width text", "xlsx": "an Excel workbook (xlsx)"}
_STRATEGIES = {
    Strategy.APPEND: "Each file adds its rows to the earlier ones, so send each row only once.",
    Strategy.REPLACE: "Each file replaces all earlier rows, so it must be complete.",
    Strategy.REPLACE_FILE: "A file replaces the earlier file of the same name, so send a correction whole.",
    Strategy.REPLACE_PARTITIONS: "A file replaces all earlier rows of the days that it covers, so send whole days.",
    Strategy.UPSERT: "A row replaces the earlier row with the same key.",
}
_FIGURES = {"rows": "the number of rows", "md5": "the data file's MD5", "sha256": "the data file's SHA-256"}


@dataclass(frozen=True)
class Spec:
    text: str
    sample: Sequence[SampleFile]  # It is empty if none could be made.


def spec_of(config: Config, name: str, now: datetime) -> Spec:
    """Describe the files that the named integration takes today. Raises ConfigError."""
    integration = config.integration(name)
    if not integration.file_name:
        raise ConfigError(f"'{name}' pulls from a source, so nobody sends it files.")
    day, sample = now.astimezone(integration.layout.timezone).date(), []
    try:
        sample = make_sample(config, integration, day, now)
        about_sample = list(_sample(sample))
    except NoSample as reason:
        about_sample = [f"There is no sample, because {reason}"]
    file_name = sample[0].name if sample else name_for_day(integration, day)
    today = for_file(integration, file_name, day, now)
    file_format = format_of(today.layout, file_name)
    sections = {
        "Name": _naming(integration, day),
        "Deadline": _deadlines(integration, now),
        "Format": [*_format(today.layout, file_format, file_name), *_notation(today.layout)],
        "Columns": map(_column, today.layout.columns),
        "Rules": _rules(today),
        "Control lines": _control_lines(today),
    }
    parts = [f"# Files for {name}", printable(integration.description or "")]
    for title, lines in sections.items():
        if listed := "\n".join(f"- {one_line(line)}" for line in lines):
            parts += [f"## {title}", listed]
    return Spec("\n\n".join(filter(None, [*parts, "## Sample", *about_sample])) + "\n", sample)


def _naming(integration: Integration, day: date) -> Iterator[str]:
    pattern = integration.file_name or ""
    yield f"Name each file `{pattern}`, in any letter case.{' A * stands for any text.' if '*' in pattern else ''}"
    if has_day(integration):
        yield f"The braces stand for the date that the file is for. For {day}: `{name_for_day(integration, day)}`."
    if companion := companion_template(integration):
        meanings = {"{name}": "the data file's name", "{stem}": "the data file's name less its extension"}
        explained = "".join(f" {field} is {meaning}." for field, meaning in meanings.items() if field in companion)
        yield f"With each file, send a control file named `{companion}` to the same folder.{explained}"
    if integration.wait_for:
        yield f"When all the parts are there, send an empty file named `{integration.wait_for}` to the same folder."
    for variant in integration.variants:
        if variant.file_name and day <= (variant.last_day or day):
            yield f"Files named `{variant.file_name}` have a layout of their own. This one is the sample's."
        elif variant.first_day and variant.first_day > day:
            yield f"The layout changes on {variant.first_day}. This is the one until then."
        elif variant.last_day and variant.last_day >= day:
            yield f"The layout changes after {variant.last_day}. This is the one until then."


def _deadlines(integration: Integration, now: datetime) -> Iterator[str]:
    zone = integration.layout.timezone
    if period := integration.expect_every:
        yield f"Send a file at least once in every {_length_of(period.after(now) - now)}."
    if not (terms := terms_of(integration)):
        if not period:
            yield "There is no deadline."
        return
    for deadline in islice(Calendar(terms).deadlines(now, now + _LOOK_AHEAD), _DEADLINES_LISTED):
        wanted = name_for_day(integration, deadline.day)
        yield f"By {deadline.at.astimezone(zone):%a %Y-%m-%d %H:%M} ({zone.key}): `{wanted}`"
    holidays = f" None falls on a holiday ({terms.holidays})." if terms.holidays else ""
    yield f"Later ones follow in the same way.{holidays}"


def _length_of(span: timedelta) -> str:
    units = {"day": timedelta(days=1), "hour": timedelta(hours=1), "minute": timedelta(minutes=1)}
    exact = (counted(span // unit, noun) for noun, unit in units.items() if not span % unit)
    return next(exact, counted(int(span.total_seconds()), "second"))


def _format(layout: Layout, file_format: str, name: str) -> Iterator[str]:
    is_text = file_format in ("csv", "fixed", "json", "xml")
    yield f"The file is {_FORMATS.get(file_format, file_format.upper())}{f', in {layout.encoding}' if is_text else ''}."
    if file_format == "csv":
        delimiter = layout.delimiter or delimiter_for(name)
        yield "Separate values with " + ("a tab." if delimiter == "\t" else f"`{delimiter}`.")
        inside = f"write a quote inside as `{layout.escape or layout.quote}{layout.quote}`"
        quoting = f"Put `{layout.quote}` around a value that holds a separator, quote or line break, and {inside}."
        yield quoting if layout.quote else "Values are never quoted, so none may hold a separator or a line break."
    if layout.sheets and layout.sheets != ("*",):
        yield f"Put the rows on the sheet {' and '.join(f'`{sheet}`' for sheet in layout.sheets)}."
    if file_format in ("csv", "fixed", "xlsx", "xls"):
        if layout.skip_rows:
            yield f"Start with exactly {counted(layout.skip_rows, 'title line')}."
        yield "A header line names the columns." if layout.header else "There is no header line."
        if layout.skip_after_header:
            yield f"Leave exactly {counted(layout.skip_after_header, 'line')} between the header and the rows."
        if layout.footer_rows:
            yield f"End with exactly {counted(layout.footer_rows, 'footer line')}, after the last row."
    if layout.records:
        yield f"The rows are at `{layout.records}`."
    if layout.comment:
        yield f"Lines that start with `{layout.comment}` are not read."
    if layout.skip_matching:
        yield f"A row whose first value matches `{layout.skip_matching}` is not read."


def _notation(layout: Layout) -> Iterator[str]:
    if any(column.type in NUMBERS and column.type is not ColumnType.INTEGER for column in layout.columns):
        yield f"Write `{layout.decimal or '.'}` as the decimal mark, and no thousands separators."
    if any(column.type is ColumnType.TIMESTAMP for column in layout.columns):
        yield f"A time with no offset is taken to be in {layout.timezone.key}."
    if layout.locale:
        yield f"Names of months and days are in the language `{layout.locale}`."
    if nothing := [f"`{text}`" for text in layout.null_values or () if text]:
        yield f"Where there is no value, write {' or '.join(nothing)}."
    if layout.pgp_key:
        yield "The file may be encrypted with the PGP public key that you were given."


def _column(column: Column) -> str:
    names = " or ".join(f"`{source}`" for source in (column.source, *column.other_sources))
    facts = "; ".join([*_form_of(column), *_rules_of(column)])
    return f"{names}: {facts}. {column.description or ''}".rstrip()


def _form_of(column: Column) -> list[str]:
    facts = [_TYPES[column.type]]
    if column.type in TIMES:
        patterns = [_COUNTS.get(pattern, f"`{pattern}`") for pattern in column.date_formats]
        iso = _ISO.get(column.type, "yyyy-MM-dd'T'HH:mm:ss")
        facts.append(f"written as {' or '.join(patterns) or f'`{iso}`'}")
    if column.from_path:
        facts.append(f"not in the file but in its name, which must match `{column.from_path}`")
    if column.at:
        facts.append(f"characters {column.at[0]} to {column.at[1]}")
    elif column.position:
        facts.append(f"in place {column.position}")
    if column.scale:
        facts.append(f"with no decimal mark, the last {counted(column.scale, 'digit')} being decimals")
    if column.unit:
        facts.append(f"in {column.unit}")
    return facts


def _rules_of(column: Column) -> list[str]:
    facts = []
    if column.required or column.in_key:
        facts.append("required")
    elif not column.from_path:
        facts.append("may be left out" if column.may_be_absent else "may be empty")
    if column.enum:
        facts.append(f"one of {', '.join(f'`{shown(value)}`' for value in column.enum)}")
    if column.minimum is not None:
        facts.append(f"at least {shown(column.minimum)}")
    if column.maximum is not None:
        facts.append(f"at most {shown(column.maximum)}")
    if column.pattern:
        facts.append(f"matching `{column.pattern}`")
    if column.unique:
        facts.append("different in every row")
    return facts


def _rules(integration: Integration) -> Iterator[str]:
    layout = integration.layout
    yield _STRATEGIES[integration.strategy]
    if integration.key:
        sources = {column.name.lower(): column.source for column in layout.columns}
        yield f"The key is {' and '.join(f'`{sources.get(name.lower(), name)}`' for name in integration.key)}."
    if integration.delete_when:
        yield f"To delete a key, send a row in which `{integration.delete_when}`."
    if layout.max_bad_rows:
        yield f"Rows that break a rule are left out. With over {layout.max_bad_rows:,} of them, the file is refused."
    else:
        yield "If any row breaks a rule, the whole file is refused."
    yield (
        "A file with further columns is refused." if layout.extra_columns == "fail" else "Further columns are not read."
    )
    for check in integration.checks:
        yield f'The rows must pass the check "{check}".'


def _control_lines(integration: Integration) -> Iterator[str]:
    layout = integration.layout
    if layout.row_count:
        yield f"A title or footer line must match `{layout.row_count}`, with the number of rows in the brackets."
    if not layout.control:
        return
    sums = {column.name: f"the sum of `{column.source}`" for column in layout.columns}
    place = "A line of the control file" if layout.control.file else "A title or footer line"
    for pattern in layout.control.patterns:
        meanings = (f" <{group}> is {(sums | _FIGURES)[group]}." for group in re.compile(pattern).groupindex)
        yield f"{place} must match `{pattern}`.{''.join(meanings)}"


def _sample(files: Sequence[SampleFile]) -> Iterator[str]:
    yield "The values are made up. Do not send this sample, since it would be taken for real rows."
    for file in files:
        if file.text:
            packed = ", before it is packed" if file.name.lower().endswith((".gz", ".zip")) else ""
            yield f"`{one_line(file.name)}`{packed}:\n\n```\n{printable(file.text)}```"
        else:
            yield f"`{one_line(file.name)}` is empty."
