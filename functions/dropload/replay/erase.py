"""Removing what may quote a cell from the history, once people have been erased from the archive."""

from collections.abc import Iterable

from msgspec import structs

from dropload.buckets.port import Bucket
from dropload.core.parallel import in_parallel
from dropload.core.problems import Problem
from dropload.core.results import FileResult
from dropload.state.documents import Document, paths_under
from dropload.state.history import Record

_ERASED = "The details have been erased."


def erase_quoted_cells(bucket: Bucket, integrations: Iterable[str]) -> None:
    """Keep every record, with its files, counts, actor and error codes, but no message or note. Safe to repeat."""
    paths = [path for name in integrations for path in paths_under(bucket, f"history/{name}")]
    in_parallel(lambda path: Document(bucket, path, Record).update(_erase), paths)


def _erase(record: Record) -> None:
    record.files = tuple(map(_without_cells, record.files))


def _without_cells(result: FileResult) -> FileResult:
    errors = (Problem(line=error.line, column=error.column, code=error.code, cause=_ERASED) for error in result.errors)
    return structs.replace(result, errors=tuple(errors), repeats=(), notes=())
