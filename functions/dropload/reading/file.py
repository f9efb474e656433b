"""Reading one dropped file."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime
from typing import IO, cast

from msgspec import structs

from dropload.columns.codes import ValueCode
from dropload.core.problems import Problem
from dropload.core.scheme import Layout
from dropload.core.streams import shielded, unshielding
from dropload.reading.codes import FileCode, Refusal, in_part
from dropload.reading.formats import OpenSeekable
from dropload.reading.formats.csv.file import csv_table
from dropload.reading.opening import Content, Unpacker
from dropload.reading.rules.control import Checksums, Companion
from dropload.reading.table import FileTable
from dropload.reading.tally import OnRows, Rereading, read_tables
from dropload.reading.text import Text
from dropload.reading.verdict import Verdict


def read_file(
    stream: IO[bytes],
    name: str,
    layout: Layout,
    *,
    now: datetime,
    on_rows: OnRows,
    open_seekable: OpenSeekable | None = None,
    rereading: Rereading | None = None,
    companion: str | None = None,
) -> Verdict:
    """Hand `on_rows` the good rows and their lines, in order, on this thread. What it or a stream raises passes.

    `open_seekable` opens the same bytes again, which spares a zip, a workbook or Parquet a temporary copy.
    `companion` is the text of the file that `control.file` names. Without it, those patterns are not checked.
    Raises ConfigError if the file needs a secret or an extra that is missing.
    """
    unpacker = Unpacker(layout.format, layout.pgp_key, layout.pgp_passphrase)

    @contextmanager
    def open_shielded() -> Iterator[IO[bytes]]:
        assert open_seekable
        with open_seekable() as seekable:
            yield shielded(seekable)

    checksums = Checksums(shielded(stream), layout)
    stated = None if companion is None else Companion(companion, checksums)
    contents = unpacker.contents(cast(IO[bytes], checksums), name, open_seekable and open_shielded)
    with unshielding(), closing(contents):
        verdict = read_tables(lambda _: tables_in(contents, layout), layout, now, on_rows, name, rereading, stated)
        try:
            unpacker.check_integrity()
        except Refusal as altered:
            verdict = Verdict(ok=False, problems=list(altered.problems))
    if (layout.pgp_key or layout.pgp_passphrase) and unpacker.held_plain_text:
        verdict.came_unencrypted = True
        verdict.notes.append("This file was not encrypted, although a PGP key or passphrase is set for it.")
    return _without_plaintext(verdict) if unpacker.was_encrypted else verdict


def tables_in(contents: Iterator[Content], layout: Layout) -> Iterator[FileTable]:
    for content in contents:
        with in_part(content.part):
            for table in _tables_of(content, layout):
                part = ", ".join(filter(None, (content.part, table.part)))
                yield replace(table, part=part, rejects=_no_rejects if content.is_decrypted else table.rejects)


def _tables_of(content: Content, layout: Layout) -> Iterator[FileTable]:
    if content.format == "csv":
        yield csv_table(_text_of(content, layout), layout, content.extension)
    elif content.format == "fixed":
        from dropload.reading.formats.fixed.file import fixed_table

        yield fixed_table(_text_of(content, layout), layout, content.extension)
    elif content.format == "xml":
        from dropload.reading.formats.xml.file import xml_table

        yield xml_table(content.source, layout)
    elif content.format == "avro":
        from dropload.reading.formats.avro.file import avro_table

        yield avro_table(content.source, layout)
    elif content.seekable is None:
        from dropload.reading.formats.json.file import json_table

        yield json_table(_text_of(content, layout), layout, content.extension)
    elif content.format == "parquet":
        from dropload.reading.formats.parquet import parquet_table

        yield parquet_table(content.seekable, layout)
    else:
        from dropload.reading.formats.xlsx.file import xlsx_tables

        yield from xlsx_tables(content.seekable, layout)


def _text_of(content: Content, layout: Layout) -> Text:
    return Text(content.source, layout.encoding, has_loaded=layout.has_loaded)


def _no_rejects(originals: Iterator[object], sink: IO[bytes]) -> None:
    """Write nothing, since a writer may use temporary files."""


def _without_plaintext(verdict: Verdict) -> Verdict:
    """Remove an encrypted file's values from its report and set-aside rows, which are kept and mailed unencrypted."""
    if verdict.rejects:
        verdict.rejects.close()
        verdict.notes.append("The rows that were set aside are only in the encrypted file.")
    return replace(
        verdict,
        problems=list(map(_without_value, verdict.problems)),
        rejects=None,
    )


def _without_value(problem: Problem) -> Problem:
    """Drop the value. A message that quotes it gives way to its code's general one."""
    if problem.value and problem.value in problem.message and problem.code in set(ValueCode):
        problem = problem.saying(ValueCode(problem.code).general)
    elif problem.value and problem.code in (FileCode.CONTROL_MISMATCH, FileCode.WRONG_TOTAL):
        problem = problem.saying(FileCode(problem.code).general)
    return structs.replace(problem, value=None, edits=tuple(edit for edit in problem.edits if not edit.adds))
