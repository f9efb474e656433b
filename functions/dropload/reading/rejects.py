"""Keeping the rows that are set aside, and writing them as a file to mend and drop again."""

import pickle
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from shutil import copyfileobj
from typing import IO, Any, NamedTuple

from dropload.reading import limits
from dropload.reading.rules.footers import Footer
from dropload.reading.table import FileTable, Rejects, Restatement


class _Part(NamedTuple):
    write: Rejects
    extension: str
    start: int
    end: int


class SetAside:
    def __init__(self, stack: ExitStack) -> None:
        self._kept = stack.enter_context(scratch())
        self._parts: list[_Part] = []

    def add(self, originals: Any) -> None:
        pickle.dump(originals, self._kept)

    def end_part(self, table: FileTable, footer: Footer, restate: Callable[[str], str]) -> None:
        """Add the footer that the settings expect. `restate` makes its count and sums those of the set-aside rows."""
        start = self._parts[-1].end if self._parts else 0
        if self._kept.tell() == start:
            return
        write = table.rejects
        if table.restated_rejects:
            write = table.restated_rejects(Restatement(restate, footer.control_lines, footer.originals))
        else:
            for originals in footer.originals:
                self.add(originals)
        self._parts.append(_Part(write, table.extension, start, self._kept.tell()))

    def file(self) -> tuple[IO[bytes], str]:
        """Return the rewound file and its extension. Parts can differ in their headers, so several make a zip."""
        if len(self._parts) == 1:
            return self._file_of(self._parts[0]), self._parts[0].extension
        sink = scratch()
        with zipfile.ZipFile(sink, "w") as archive:
            for number, part in enumerate(self._parts, 1):
                name = zipfile.ZipInfo(f"part-{number:04}{part.extension}")
                with self._file_of(part) as file, archive.open(name, "w", force_zip64=True) as member:
                    copyfileobj(file, member)
        sink.seek(0)
        return sink, ".zip"

    def _file_of(self, part: _Part) -> IO[bytes]:
        def originals() -> Iterator[Any]:
            self._kept.seek(part.start)
            while self._kept.tell() < part.end:
                yield pickle.load(self._kept)

        sink = scratch()
        part.write(originals(), sink)
        sink.seek(0)
        return sink


def scratch() -> IO[bytes]:
    return tempfile.SpooledTemporaryFile(limits.MIB)
