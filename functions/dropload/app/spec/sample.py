"""A made-up file for an integration. It is read as a run would read it, and offered only if it loads whole."""

import gzip
import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from itertools import islice
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import pyarrow as pa
from babel.dates import format_datetime

from dropload.app.local_checks import read_and_check
from dropload.app.spec.examples import example_of
from dropload.app.spec.values import value_for
from dropload.app.spec.writing import TEXT_FORMATS, companion_text, text_of
from dropload.app.wiring import deployment_for, without_mail
from dropload.buckets.folder.bucket import FolderBucket
from dropload.config.companions import companion_name
from dropload.config.file_days import split_pattern
from dropload.config.matching import is_temporary, takers
from dropload.config.model import Config, Integration, Strategy
from dropload.config.variants import for_file
from dropload.core.errors import ConfigError, Outage, QueryError
from dropload.core.names import unpacked_name
from dropload.core.results import Status
from dropload.core.scheme import FORMATS, Layout
from dropload.pipeline.check import Trial, try_file
from dropload.pipeline.stage.files import OnRows
from dropload.shaping.preview import preview
from dropload.warehouses.duckdb.warehouse import DuckDBWarehouse

_ROW_COUNTS = (3, 2, 1)  # A unique column with few allowed values has room for fewer rows.
_NAMES_TRIED = 4


@dataclass(frozen=True, kw_only=True)
class SampleFile:
    name: str
    text: str  # Before it is encoded and packed.
    content: bytes


class NoSample(Exception):
    """No sample could be made. The message says why, in words for the sender."""


def format_of(layout: Layout, name: str) -> str:
    return layout.format or FORMATS.get(PurePosixPath(unpacked_name(name)).suffix.lower(), "csv")


def make_sample(config: Config, integration: Integration, day: date, now: datetime) -> list[SampleFile]:
    """Return that day's data file, and then its companion and its marker if it needs them. Raises NoSample."""
    names = list(islice(_names(config, integration, day), _NAMES_TRIED))
    if not names:
        raise NoSample("no name could be made up that fits.")
    for name in names:
        for count in _ROW_COUNTS:
            files = _files(for_file(integration, name, day, now), name, count, day)
            if _loads(config, integration, files, count, now):
                return files
    raise NoSample("no made-up rows were found that keep all the rules.")


def _names(config: Config, integration: Integration, day: date) -> Iterator[str]:
    """Yield names that only this integration takes, and that hold the values which it reads from the name."""
    from_paths = [column.from_path for column in integration.layout.columns if column.from_path]
    glob = _glob_for(integration, day)
    examples = [example_of(pattern) for pattern in from_paths]
    pieces = [piece for example in examples for piece in (example, *re.split(r"[/_.=]", example)) if piece]
    fillers = ["sample", f"{day:%Y%m%d}", str(day), "1", *pieces, "_".join(examples)]
    names = (_filled(glob, filler) for filler in fillers)
    for name in dict.fromkeys(names):
        has_values = all(re.search(pattern, name) for pattern in from_paths)
        is_taken_alone = [taker.name for taker in takers(config.integrations.values(), name)] == [integration.name]
        if has_values and is_taken_alone and not is_temporary(name):
            yield name


def _glob_for(integration: Integration, day: date) -> str:
    """Return `file_name` with nine o'clock on that day in its braces."""
    moment = datetime.combine(day, time(9))
    return "".join(
        token if isinstance(token, str) else format_datetime(moment, token.letter * token.count, locale="en_US")
        for token in split_pattern(integration.file_name or "")
    )


def _filled(glob: str, filler: str) -> str:
    name = re.sub(r"\[(!?)([\w{}-]+)\]", lambda found: example_of(f"[{'^' * len(found[1])}{found[2]}]"), glob)
    name = name.replace("**/", "").replace("?", "1")
    if name.endswith("*") and "." not in name.rpartition("/")[2]:
        name += ".csv"
    return re.sub(r"\*+", lambda _: filler, re.sub(r"\.\*$", ".csv", name))


def _files(integration: Integration, name: str, count: int, day: date) -> list[SampleFile]:
    layout = integration.layout
    file_format = format_of(layout, name)
    if file_format not in TEXT_FORMATS:
        raise NoSample(f"{file_format} files cannot be shown as text.")
    columns = [column for column in layout.columns if not column.from_path]
    if not columns:
        raise NoSample("no column is read from the file itself.")
    rows = [{column: value_for(column, layout, row, day) for column in columns} for row in range(count)]
    text = text_of(rows, layout, file_format, name)
    files = [SampleFile(name=name, text=text, content=_packed(name, _encoded(text, layout)))]
    if companion := companion_name(integration, name):
        text = companion_text(rows, layout, files[0].content)
        files.append(SampleFile(name=companion, text=text, content=_encoded(text, layout)))
    if integration.wait_for:
        files.append(SampleFile(name=str(PurePosixPath(name).with_name(integration.wait_for)), text="", content=b""))
    return files


def _encoded(text: str, layout: Layout) -> bytes:
    try:
        return text.encode(layout.encoding)
    except UnicodeEncodeError:
        raise NoSample(f"its text cannot be written in {layout.encoding}.") from None


def _packed(name: str, content: bytes) -> bytes:
    packing = name[len(unpacked_name(name)) :].lower()
    if packing == ".gz":
        return gzip.compress(content, mtime=0)
    if packing == ".zip":
        packed, member = io.BytesIO(), PurePosixPath(unpacked_name(name))
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr(zipfile.ZipInfo(member.name if member.suffix else f"{member.name}.csv"), content)
        return packed.getvalue()
    if packing:
        raise NoSample(f"{packing} files cannot be shown as text.")
    return content


def _loads(config: Config, integration: Integration, files: list[SampleFile], count: int, now: datetime) -> bool:
    """Read, check and shape the sample, changing nothing."""
    data, control = files[0], integration.layout.control
    companion = files[1].text if control and control.file and control.patterns else None

    def read(on_rows: OnRows | None) -> Trial:
        stream = io.BytesIO(data.content)
        return try_file(config, integration, stream, data.name, now, count, None, companion=companion, also_to=on_rows)

    try:
        has_checks = integration.checks or integration.delete_when
        trial = read_and_check(config, integration, data.name, now, read) if has_checks else read(None)
        if (trial.result.status, trial.result.rows, trial.result.bad_rows) != (Status.VALID, count, 0):
            return False
        return not (integration.shaping and trial.first_rows) or _can_be_shaped(
            config, integration, trial.first_rows, now
        )
    except QueryError:
        return False


def _can_be_shaped(config: Config, integration: Integration, rows: pa.Table, now: datetime) -> bool:
    shaping = integration.shaping
    if not (shaping.derive or shaping.drops_rows):
        return True
    if shaping.joins:  # Only the real warehouse has the tables to look in. It is only read.
        try:
            shaped = preview(config, integration, rows, deployment_for(without_mail(config), lambda: now).warehouse)
        except (ConfigError, Outage):
            raise NoSample("the data that its rows are looked up in cannot be reached just now.") from None
    else:
        with TemporaryDirectory(prefix="dropload-") as folder:
            warehouse = DuckDBWarehouse(Path(folder, "sample.duckdb"), FolderBucket(Path(folder)))
            shaped = preview(config, integration, rows, warehouse)
    # A file that leaves no rows is refused where it would replace others.
    return bool(shaped) or integration.strategy is Strategy.APPEND
