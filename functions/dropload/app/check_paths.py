"""Which files `dropload check` is to try, and the name and integration that each would have in a run."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

from dropload.app.wiring import deployment_for, without_mail
from dropload.buckets.port import FAILED, UPLOADED
from dropload.config.companions import is_companion_of
from dropload.config.matching import is_marker_of, is_temporary, matches, nearest, takers
from dropload.config.model import Config, Integration
from dropload.core.clock import Clock
from dropload.core.errors import ConfigError, Outage
from dropload.core.names import upload_day_in
from dropload.pipeline.failed import read_failed
from dropload.state.delivery_log import delivery_logs

_REPORT = re.compile(r"\.(errors\.csv|rejected(\.\w+)*)$")
# The archive puts the upload day before a name, and where that name is taken, the time and then a number.
_ARCHIVE_PREFIXES = (r"\d{8}_", r"\d{8}_\d{6}_", r"\d{8}_\d{6}_\d+_")


@dataclass(frozen=True)
class Candidate:
    """A local file, and how a run would take it."""

    path: Path
    name: str  # The name that it would have, or once had, in the bucket.
    integrations: Sequence[Integration]  # If there are several, the file would fail as ambiguous.
    uploaded: datetime | None = None  # Known for an archived file.
    has_loaded: bool = False  # It lies in Uploaded/.


class Finder:
    """Finds the candidates among files and folders. With a `name`, that integration takes every file."""

    def __init__(self, config: Config, name: str | None, clock: Clock, downloads: Path) -> None:
        self._config, self._clock, self._downloads = config, clock, downloads
        self._named = config.integration(name) if name else None
        self.passed_over: list[Path] = []  # The files in folders that no integration takes.

    def candidates(self, paths: Sequence[Path]) -> list[Candidate]:
        """List the files to check. Raise ConfigError if a path is missing, or no integration takes its file."""
        found: list[Candidate] = []
        for path in map(self._on_this_machine, paths):
            found += self._in_folder(path) if path.is_dir() else [self._candidate(path)]
        if not found:
            raise ConfigError(f"No integration takes any file in {', '.join(map(str, paths))}.")
        return list({candidate.path.resolve(): candidate for candidate in found}.values())

    def _on_this_machine(self, path: Path) -> Path:
        """Return the local path of a file.

        An archived file's path in the bucket is accepted too, since messages name it so.
        """
        name, bucket = path.as_posix(), self._config.bucket
        if path.exists():
            return path
        if f"{name}/".startswith((FAILED, UPLOADED)) and ".." not in path.parts:
            if "://" not in bucket and Path(bucket, path).exists():
                return Path(bucket, path)
            if "://" in bucket and (copy := self._download(name)):
                return copy
        raise ConfigError(f"There is no file {path}.")

    def _download(self, name: str) -> Path | None:
        bucket, copy = deployment_for(without_mail(self._config), self._clock).bucket, self._downloads / name
        if not (stored := bucket.find(name)):
            return None
        copy.parent.mkdir(parents=True, exist_ok=True)
        with bucket.open(stored) as stream, copy.open("wb") as sink:
            shutil.copyfileobj(stream, sink)
        return copy

    def _in_folder(self, folder: Path) -> Iterator[Candidate]:
        integrations = self._config.integrations.values()
        for path in sorted(folder.rglob("*")):
            inner = path.relative_to(folder).as_posix()
            if not path.is_file() or is_temporary(inner) or inner.startswith(("_dropload/", FAILED, UPLOADED)):
                continue
            archived = self._archived_name(path)
            if archived and _REPORT.search(archived):
                continue
            names = _first_names(archived) if archived else self._endings(path)
            if any(
                is_companion_of(integration, name) or is_marker_of(integration, name.rpartition("/")[2])
                for integration in integrations
                for name in names
            ):
                continue
            try:
                yield self._candidate(path)
            except ConfigError:
                self.passed_over.append(path)

    def _candidate(self, path: Path) -> Candidate:
        if (archived := self._archived_name(path)) and (candidate := self._from_archive(path, archived)):
            return candidate
        integrations = [self._named] if self._named else list(self._config.integrations.values())
        for name in self._endings(path):
            if not self._named and any(is_companion_of(integration, name) for integration in integrations):
                raise ConfigError(f"{path.name} is a companion. Check its data file, and it is read from beside that.")
            if matching := takers(integrations, name):
                return Candidate(path, name, matching)
        by_base = [
            integration
            for integration in integrations
            if integration.file_name and matches(integration.file_name.rpartition("/")[2], path.name)
        ]
        if self._named or len(by_base) == 1:
            return Candidate(path, path.name, by_base or integrations)
        takes_files = [integration for integration in integrations if integration.file_name]
        near = takes_files[0] if len(takes_files) == 1 else nearest(integrations, path.name)
        advice = f" The nearest pattern is '{near.file_name}'." if near else ""
        raise ConfigError(
            f"No integration takes a file named {path.name}.{advice} Rename it, or name one with --integration."
        )

    def _endings(self, path: Path) -> list[str]:
        """Return ever longer ends of the path, since a sender has the file outside the bucket."""
        parts = self._parts(path)
        return ["/".join(parts[start:]) for start in reversed(range(len(parts)))]

    def _parts(self, path: Path) -> tuple[str, ...]:
        resolved, bucket = path.resolve(), self._config.bucket
        return resolved.relative_to(bucket).parts if resolved.is_relative_to(bucket) else path.absolute().parts[1:]

    def _archived_name(self, path: Path) -> str | None:
        """Return the file's name in the bucket, if it lies in the archive or in a copy of it."""
        if not re.match(_ARCHIVE_PREFIXES[0], path.name):
            return None
        return next((name for name in self._endings(path) if name.startswith((FAILED, UPLOADED))), None)

    def _from_archive(self, path: Path, archived: str) -> Candidate | None:
        integrations = [self._named] if self._named else list(self._config.integrations.values())
        names, recorded = _first_names(archived), None
        if archived.startswith(FAILED):
            recorded = self._failed.get(archived)
        elif len(names) > 1:  # The logs are long, so they are read only where the name leaves a doubt.
            recorded = self._delivered.get(archived)
        names = [recorded[0]] if recorded else names
        name = next((name for name in names if takers(integrations, name)), names[0])
        matching = takers(integrations, name) or (integrations if self._named else [])
        if not matching:
            return None
        uploaded = recorded[1] if recorded else upload_day_in(archived, matching[0].layout.timezone)
        return Candidate(path, name, matching, uploaded, has_loaded=archived.startswith(UPLOADED))

    @cached_property
    def _failed(self) -> dict[str, tuple[str, datetime]]:
        """Return each failed file's first name and upload time, or nothing if the bucket is out of reach."""
        with suppress(ConfigError, Outage):
            drops = read_failed(deployment_for(without_mail(self._config), self._clock)).drops
            return {archived: (name, drop.failure.dated) for drop in drops for name, archived in drop.failure.parts}
        return {}

    @cached_property
    def _delivered(self) -> dict[str, tuple[str, datetime]]:
        """Return the same for each file that has loaded."""
        with suppress(ConfigError, Outage):
            logs = delivery_logs(deployment_for(without_mail(self._config), self._clock).bucket)
            return {
                file.archived: (file.name, delivery.dated or delivery.uploaded)
                for log in logs
                for delivery in log.newest_first()
                for file in delivery.files
                if file.archived
            }
        return {}


def _first_names(archived: str) -> list[str]:
    """Return the names under which an archived file may have been dropped, the likeliest first."""
    *folders, base = archived.split("/")[1:]
    prefixes = filter(None, (re.match(prefix, base) for prefix in _ARCHIVE_PREFIXES))
    return ["/".join([*folders, base[prefix.end() :]]) for prefix in prefixes]
