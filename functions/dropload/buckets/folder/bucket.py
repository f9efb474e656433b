"""A folder as a bucket."""

import io
import os
import secrets
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock
from typing import Any, BinaryIO, cast

from filelock import FileLock

from dropload.buckets.folder.writers import open_for_writing
from dropload.buckets.port import (
    OWN_FOLDERS,
    STAGING,
    STATE,
    NewObject,
    ObjectVersion,
    OnSkipped,
    PreconditionFailed,
    Skipped,
    VersionNotFound,
)
from dropload.core.disk import sync_folder
from dropload.core.errors import Outage

_SETTLE_SECONDS = 1.0
_STALE_TEMPORARY_SECONDS = 24 * 3600
_MISSING = (FileNotFoundError, NotADirectoryError)
# A disk has these whoever uses it, and their being closed is nobody's fault.
_SYSTEM_FOLDERS = ("lost+found", "System Volume Information", "$RECYCLE.BIN", ".Trash", ".Spotlight-", ".fseventsd")


class FolderBucket:
    dates_uploads = False

    def __init__(self, root: Path) -> None:
        self._root = root
        self._temporaries = root / STATE / "tmp"
        self._threads = Lock()
        self._processes = FileLock(root / STATE / "bucket.lock", timeout=60, thread_local=False)
        self._has_cleared_temporaries = False

    def locate(self, name: str) -> str:
        return str(self._path(name))

    def keeps_versions(self) -> bool:
        return False

    def drops(self, on_skipped: OnSkipped | None = None) -> list[ObjectVersion]:
        on_skipped = on_skipped or (lambda skipped: None)
        with _faults():
            return _finished(self._settled(list(self._walk("", on_skipped)), on_skipped), on_skipped)

    def under(self, prefix: str) -> Iterator[ObjectVersion]:
        with _faults():
            yield from self._walk(prefix)

    def find(self, name: str) -> ObjectVersion | None:
        with _faults():
            try:
                return _stored(name, self._path(name).lstat())
            except _MISSING:
                return None

    def holds(self, stored: ObjectVersion) -> bool:
        live = self.find(stored.name)
        return live is not None and live.version == stored.version

    @contextmanager
    def open(self, stored: ObjectVersion) -> Iterator[BinaryIO]:
        with _faults():
            try:
                file = self._path(stored.name).open("rb", buffering=0)
            except _MISSING:
                raise VersionNotFound(stored.name) from None
        with file:
            pinned = _PinnedFile(file, stored)
            pinned.check()
            yield io.BufferedReader(pinned)

    open_seekable = open

    @contextmanager
    def create(self, name: str) -> Iterator[NewObject]:
        # Not synced: a staged file that a power cut tears cannot be committed, and its drop is still there.
        with _faults(), self._temporary() as temporary:
            with temporary.open("wb") as file:
                sink = cast(NewObject, file)
                yield sink
            sink.stored = _stored(name, temporary.stat())
            self._rename(temporary, name)

    def get(self, name: str) -> tuple[bytes, str] | None:
        with _faults():
            try:
                with self._path(name).open("rb") as file:
                    return file.read(), _stored(name, os.fstat(file.fileno())).version
            except _MISSING:
                return None

    def put(self, name: str, content: bytes, *, replacing: str | None) -> str:
        with _faults(), self._temporary() as temporary:
            with temporary.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            with self._alone():
                live = self.find(name)
                if (live.version if live else None) != replacing:
                    raise PreconditionFailed(name)
                # Inodes are reused and file times are coarse, so a swap must move the time on itself.
                written = max(time.time_ns(), self._path(name).stat().st_mtime_ns + 1000 if live else 0)
                os.utime(temporary, ns=(written, written))
                version = _stored(name, temporary.stat()).version
                self._rename(temporary, name)
            sync_folder(self._path(name).parent)
            return version

    def copy(self, stored: ObjectVersion, to: str) -> ObjectVersion:
        with _faults(), self._temporary() as temporary:
            try:
                shutil.copyfile(self._path(stored.name), temporary)
            except _MISSING:
                raise VersionNotFound(stored.name) from None
            if not self.holds(stored):
                raise VersionNotFound(stored.name)
            copied = _stored(to, temporary.stat())
            self._rename(temporary, to)
            return copied

    def move(self, stored: ObjectVersion, to: str) -> ObjectVersion:
        with _faults(), self._alone():
            present = self.holds(stored)
            if at_target := self.find(to):
                if at_target.version == stored.version and not present:
                    return at_target
                raise PreconditionFailed(to)
            if not present:
                raise VersionNotFound(stored.name)
            self._rename(self._path(stored.name), to)
            moved = _stored(to, self._path(to).lstat())
            if moved.version != stored.version:
                # A sender replaced the file between the look and the rename: that one is a new drop.
                if not self.find(stored.name):
                    self._rename(self._path(to), stored.name)
                raise VersionNotFound(stored.name)
            return moved

    def delete(self, stored: ObjectVersion) -> None:
        # No staged file is ever replaced, so deleting one needs no lock, which costs more than the deletion.
        with _faults(), nullcontext() if stored.name.startswith(STAGING) else self._alone():
            if self.holds(stored):
                self._path(stored.name).unlink(missing_ok=True)

    def _path(self, name: str) -> Path:
        if name.startswith("/") or ".." in name.split("/"):
            raise ValueError(f"{name!r} is outside the bucket")
        return self._root / name

    def _walk(self, prefix: str, on_skipped: OnSkipped | None = None) -> Iterator[ObjectVersion]:
        """Yield the files below a prefix, in name order.

        With `on_skipped`, only the drop area is walked, and a subfolder that cannot be read is reported and skipped.
        """
        ahead: list[str | ObjectVersion] = [prefix]
        while ahead:
            entry = ahead.pop()
            if isinstance(entry, ObjectVersion):
                yield entry
            elif not (on_skipped and entry in OWN_FOLDERS):
                try:
                    ahead += reversed(self._entries(entry))
                except OSError as error:
                    if not (on_skipped and entry):
                        raise
                    if not entry.split("/")[-2].startswith(_SYSTEM_FOLDERS):
                        on_skipped(Skipped(entry, f"The folder cannot be read: {error.strerror}."))

    def _entries(self, folder: str) -> list[str | ObjectVersion]:
        """List a folder's files and the names of its subfolders, in order. Links could lead out, and are skipped."""
        found: dict[str, str | ObjectVersion] = {}
        with suppress(*_MISSING), os.scandir(self._path(folder)) as listing:
            for entry in listing:
                name = folder + entry.name
                with suppress(*_MISSING):
                    if entry.is_dir(follow_symlinks=False):
                        found[f"{name}/"] = f"{name}/"
                    elif stat.S_ISREG((status := entry.stat(follow_symlinks=False)).st_mode):
                        found[name] = _stored(name, status)
        return [found[name] for name in sorted(found)]

    def _settled(self, files: list[ObjectVersion], on_skipped: OnSkipped) -> list[ObjectVersion]:
        """Keep the files that have not changed for a second, since a writer on another machine shows no other sign."""
        ages = [time.time() - file.uploaded.timestamp() for file in files]
        fresh = [age for age in ages if abs(age) < _SETTLE_SECONDS]
        if not fresh:
            return files
        time.sleep(_SETTLE_SECONDS - max(0.0, min(fresh)))
        settled = []
        for listed in files:
            live = self.find(listed.name)
            if live == listed:
                settled.append(listed)
            elif live:
                on_skipped(Skipped(live.name, "It is still being written.", live))
        return settled

    def _rename(self, path: Path, to: str) -> None:
        target = self._path(to)
        try:
            path.replace(target)
        except FileNotFoundError:
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)

    @contextmanager
    def _temporary(self) -> Iterator[Path]:
        self._temporaries.mkdir(parents=True, exist_ok=True)
        if not self._has_cleared_temporaries:
            self._has_cleared_temporaries = True
            self._clear_temporaries()
        path = self._temporaries / secrets.token_hex(12)
        try:
            yield path
        except BaseException:
            path.unlink(missing_ok=True)
            raise

    def _clear_temporaries(self) -> None:
        for left in self._walk(f"{STATE}tmp/"):
            if time.time() - left.uploaded.timestamp() > _STALE_TEMPORARY_SECONDS:
                self._path(left.name).unlink(missing_ok=True)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Hold the bucket's lock, so that a check and a rename are one step. A killed process frees its lock."""
        with self._threads, self._processes:
            yield


class _PinnedFile(io.RawIOBase):
    """An open file that raises VersionNotFound from the first read after someone has written to it."""

    def __init__(self, file: io.FileIO, stored: ObjectVersion) -> None:
        self._file = file
        self._stored = stored

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _faults():
            count = self._file.readinto(buffer) or 0
        self.check()
        return count

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def check(self) -> None:
        if _stored(self._stored.name, os.fstat(self._file.fileno())).version != self._stored.version:
            raise VersionNotFound(self._stored.name)


def _finished(files: list[ObjectVersion], on_skipped: OnSkipped) -> list[ObjectVersion]:
    """Keep the files that no process is seen to have open for writing."""
    if not files:
        return []
    # The inode, since the file may have grown since it was listed.
    writing = {(base, str(status.st_ino)) for base, status in open_for_writing({_base(file) for file in files})}
    finished = []
    for file in files:
        if (_base(file), file.version.partition("-")[0]) in writing:
            on_skipped(Skipped(file.name, "A program still has it open for writing.", file))
        else:
            finished.append(file)
    return finished


def _base(stored: ObjectVersion) -> str:
    return stored.name.rpartition("/")[2]


def _stored(name: str, status: os.stat_result) -> ObjectVersion:
    version = f"{status.st_ino}-{status.st_mtime_ns}-{status.st_size}"
    return ObjectVersion(name, version, status.st_size, datetime.fromtimestamp(status.st_mtime, UTC))


@contextmanager
def _faults() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Outage(f"The bucket folder cannot be used: {error}") from error
