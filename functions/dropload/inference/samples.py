"""Finding the sample files that `init` is given, and grouping them into feeds."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO

from dropload.buckets.port import FAILED, STATE, UPLOADED
from dropload.config.matching import is_temporary
from dropload.core.errors import ConfigError
from dropload.inference.draft import FeedFile
from dropload.inference.file_names import PARTITION
from dropload.inference.names import integration_name, steady_part

_OWN_FOLDERS = (UPLOADED, FAILED, STATE)


def samples_in(paths: Sequence[Path], bucket: str) -> list[FeedFile]:
    """Return the files, and those below the folders, each with the name that it would have in the bucket."""
    samples: dict[Path, FeedFile] = {}
    for path in paths:
        for file, name in _named(path, bucket):
            opener = partial(_open, file)
            sample = FeedFile(name=name, label=str(file), open=opener, size=file.stat().st_size)
            samples.setdefault(file.absolute(), sample)
    return list(samples.values())


def feeds_among(samples: Sequence[FeedFile]) -> dict[str, list[FeedFile]]:
    """Group the files whose paths differ only in dates, numbers and ids, and give each group a name."""
    groups = defaultdict(list)
    for sample in samples:
        groups[steady_part(PARTITION.sub(r"\1=", sample.name))].append(sample)
    feeds: dict[str, list[FeedFile]] = {}
    for files in groups.values():
        name = stem = _feed_name(files[0].name)
        while name in feeds:
            name = f"{stem}_{sum(other.startswith(stem) for other in feeds) + 1}"
        feeds[name] = files
    return feeds


def in_natural_order(sample: FeedFile) -> list[str]:
    """Sort report_9 before report_10."""
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", sample.label)]


def _feed_name(path: str) -> str:
    if (partition := PARTITION.search(path)) and partition.start():
        path = path[: partition.start() - 1]
    return integration_name(path.replace("/", " "))


def _named(path: Path, bucket: str) -> Iterator[tuple[Path, str]]:
    is_folder = path.is_dir()
    for file in sorted(found for found in path.rglob("*") if found.is_file()) if is_folder else [path]:
        resolved = file.parent.resolve() / file.name
        in_bucket = resolved.relative_to(bucket).as_posix() if resolved.is_relative_to(bucket) else None
        if is_folder:
            name = in_bucket or file.relative_to(path).as_posix()
            is_hidden = any(step.startswith(".") for step in name.split("/")) or file.name.startswith("_")
            is_own = name.startswith(_OWN_FOLDERS) or file.name == "dropload.json" or ".duckdb" in file.suffixes
            if is_hidden or is_own or is_temporary(name):
                continue
            yield file, name if in_bucket or not PARTITION.match(name) else _from_table_folder(resolved)
        elif in_bucket and not in_bucket.startswith(_OWN_FOLDERS):
            yield file, in_bucket
        else:
            yield file, _from_table_folder(resolved)


def _from_table_folder(file: Path) -> str:
    """Return the file's name, or if it lies in key=value folders, its path from the folder above those."""
    steps = 1
    while PARTITION.match(f"{file.parts[-steps - 1]}/"):
        steps += 1
    return file.name if steps == 1 else "/".join(file.parts[1:][-steps - 1 :])


def _open(file: Path) -> BinaryIO:
    if not file.is_file():
        raise ConfigError(f"{file} is not a regular file. The sample is read more than once, so save it first.")
    try:
        return file.open("rb")
    except OSError as error:
        raise ConfigError(f"Cannot read {file}: {error.strerror}.") from None
