"""The error reports and set-aside rows that a sender gets by email, since senders cannot open the archive."""

import csv
import io
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import PurePosixPath
from typing import NamedTuple

from dropload.alerts.plain_words import code_for_sender, problem_for_sender
from dropload.buckets.port import Bucket, VersionNotFound
from dropload.core.errors import Outage
from dropload.core.results import FileResult
from dropload.core.text import inert, one_line

MOST_BYTES = 5_000_000  # about 7 MB once encoded, and the usual smallest limit of a mail server is 10
_LONGEST_REPORT = 1_000_000


class Attachment(NamedTuple):
    name: str
    content: bytes


class Enclosed(NamedTuple):
    """What is attached for one file."""

    report: Attachment | None = None
    rejects: Attachment | None = None


def enclose(bucket: Bucket, files: Sequence[FileResult]) -> list[Enclosed]:
    """Return each file's attachments, as far as they fit in one email."""
    room, names = MOST_BYTES, set[str]()

    def fit(result: FileResult, suffix: str, content: bytes | None) -> Attachment | None:
        nonlocal room
        if not content or len(content) > room:
            return None
        room -= len(content)
        stem = one_line(PurePosixPath(result.file).name[-100:]).replace("\\", "_").replace("=?", "=_")
        name = f"{stem}.{len(names)}{suffix}" if stem + suffix in names else stem + suffix
        names.add(name)
        return Attachment(name, content)

    enclosed = []
    for result in files:
        rows, whole = _read(bucket, result.rejects, room)
        rejects = fit(result, f".rejected{PurePosixPath(result.rejects or '').suffix}", rows if whole else None)
        report = fit(result, ".errors.csv", _report(bucket, result)) if result.errors else None
        enclosed.append(Enclosed(report, rejects))
    return enclosed


def _report(bucket: Bucket, result: FileResult) -> bytes:
    content, whole = _read(bucket, result.report, _LONGEST_REPORT)
    rows: Iterable[Sequence[object]]
    stored = list(csv.reader(io.StringIO(content.decode("utf-8-sig", "replace"), newline="")))[
        1 : None if whole else -1
    ]
    if stored and all(len(row) == 5 for row in stored):
        # The stored report has only the operator's text. The notice has the parts of its first problems, and the
        # other rows get their code's general words.
        known = {inert(problem.message): inert(problem_for_sender(problem)) for problem in result.errors}
        general = cache(code_for_sender)
        rows = ([*place, code, known.get(message) or general(code)] for *place, code, message in stored)
    else:  # It has been deleted or edited since, and the notice still has its first lines.
        cells = (
            (error.line, error.column, error.value, error.code, problem_for_sender(error)) for error in result.errors
        )
        rows = ([line, *(inert(cell or "") for cell in rest)] for line, *rest in cells)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerows([["line", "column", "value", "code", "message"], *rows])
    if not whole:
        writer.writerow(["", "", "", "", "There are more problems than fit in an email."])
    return text.getvalue().encode("utf-8-sig")  # Excel reads UTF-8 only after a BOM.


def _read(bucket: Bucket, name: str | None, limit: int) -> tuple[bytes, bool]:
    """Return the start of an object, and whether that is all of it.

    One that cannot be read must not hold up the email.
    """
    try:
        if not name or not (stored := bucket.find(name)):
            return b"", True
        with bucket.open(stored) as stream:
            return stream.read(limit), stored.size <= limit
    except (VersionNotFound, Outage):
        return b"", True
