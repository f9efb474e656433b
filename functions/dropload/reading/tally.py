"""Running a file's tables through the checks, and adding up the verdict."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pyarrow as pa

from dropload.columns.codes import ValueCode
from dropload.columns.flags import Flags
from dropload.core.problems import Message, Problem, Repeat, column_edit, setting_edit
from dropload.core.scheme import Layout
from dropload.core.text import counted
from dropload.reading import limits
from dropload.reading.checking import Checked, Checker
from dropload.reading.codes import FileCode, Refusal, about_part, in_part, of_part, refusal
from dropload.reading.rejects import SetAside
from dropload.reading.remedies import Remedies
from dropload.reading.repeats import PartRows, UniqueValues
from dropload.reading.report import LISTED_PROBLEMS, ProblemReport, without_values
from dropload.reading.rules.control import Companion, ControlTotals
from dropload.reading.rules.footers import Footer
from dropload.reading.rules.header import names_of
from dropload.reading.rules.later_headers import LaterHeaders
from dropload.reading.rules.renames import if_renamed, most_alike
from dropload.reading.table import FileTable
from dropload.reading.threads import in_order
from dropload.reading.verdict import Keys, Verdict, listed, shortened

OnRows = Callable[[pa.RecordBatch, np.ndarray], None]

_ENOUGH_BAD_ROWS = 100_000  # reading on in a failed file would tell its sender nothing new
_LINE_BITS = 40  # a row's place in a file is its part's number, then its line


@dataclass(frozen=True)
class Rereading:
    """What reading a file again from the archive needs beyond its layout."""

    is_edited: bool  # Rows were erased from it, so its totals and its count of rows no longer add up.
    # Called before `on_rows` for each block, with its part, the lines of all its rows and the indices of the bad ones.
    on_block: Callable[[str, np.ndarray, np.ndarray], None]


def read_tables(
    open_tables: Callable[[ExitStack], Iterable[FileTable]],
    layout: Layout,
    now: datetime,
    on_rows: OnRows,
    path: str | None,
    rereading: Rereading | None = None,
    companion: Companion | None = None,
) -> Verdict:
    """Read a file's parts in turn, as one table. Pulled rows have no `path`, and no footer or totals either."""
    with ExitStack() as stack:
        try:
            tally = _Tally(Checker(layout, now, path or ""), on_rows, stack, rereading, has_footers=path is not None)
        except Refusal as refused:
            return Verdict(ok=False, problems=list(refused.problems))
        try:
            for table in open_tables(stack):
                with in_part(table.part):
                    tally.read(table)
                if tally.has_seen_enough:
                    break
            tally.judge_whole(companion)
        except Refusal as refused:
            tally.fatal += refused.problems
        return tally.verdict()


class _Tally:
    def __init__(
        self, checker: Checker, on_rows: OnRows, stack: ExitStack, rereading: Rereading | None, *, has_footers: bool
    ) -> None:
        self._rereading = rereading
        self._is_edited = bool(rereading and rereading.is_edited)
        self._file_totals = ControlTotals(checker)
        self.fatal: list[Problem] = []  # what fails the file, whatever `max_bad_rows` says
        self._checker, self._on_rows, self._has_footers = checker, on_rows, has_footers
        self._layout = layout = checker.layout
        self._secret = layout.anonymize_key is not None
        self._report = ProblemReport(layout, checker.converters)
        self._remedies = Remedies(checker)
        self._set_aside = SetAside(stack)
        self._rows = self._bad_rows = 0
        self._parts: list[str] = []
        self._part_rows = PartRows()
        self._unique = {index: UniqueValues(stack) for index, column in enumerate(layout.columns) if column.unique}
        self._repeats: list[Repeat] = []
        self._extra: dict[str, int | None] = {}
        self._remarks: dict[tuple[str, str], tuple[int, int]] = {}  # by part and remark, the first line and count
        self._notes: list[str] = []
        self._keys: Keys | None = None
        self._currencies: dict[str, str] = {}
        self._read_by_format: frozenset[str] = frozenset()
        self._swallowed: Problem | None = None

    @property
    def has_seen_enough(self) -> bool:
        return not self._within_allowance and self._bad_rows >= _ENOUGH_BAD_ROWS

    def read(self, table: FileTable) -> None:
        self._parts.append(table.part)
        self._note(table.notes)
        self._add_extra(table.extra)
        footer = Footer(self._checker, table.titles, is_edited=self._is_edited)
        # A companion describes the whole file, but each part or sheet has its own title and footer.
        table_totals = ControlTotals(self._checker)
        has_companion = bool(self._layout.control and self._layout.control.file)
        flags = [Flags()] * len(self._layout.columns)
        absent: frozenset[int] | None = None
        with closing(in_order(self._checker.check, table.blocks)) as blocks:
            for checked in self._data_rows(blocks, table, footer):
                self._add(checked, table)
                table_totals.add(checked)
                if has_companion:
                    self._file_totals.add(checked)
                flags = [so_far.merge(new) if new else so_far for so_far, new in zip(flags, checked.flags, strict=True)]
                if not checked.block.broken.all():
                    absent = checked.block.absent if absent is None else absent & checked.block.absent
                if self.has_seen_enough:
                    self._note([f"The counts go only as far as line {checked.block.lines[-1]:,}."])
                    break
                del checked  # It may hold a very long row, and so may the next.
        if self._has_footers and not (self.has_seen_enough or self._is_edited):
            table_totals.check_lines(footer.lines)
        if table.at_end and not self.has_seen_enough:
            table.at_end()
        self._note(footer.notes)
        self._set_aside.end_part(table, footer, table_totals.restated_for_bad_rows)
        self._judge_absent(absent or frozenset())
        self._judge_values(flags, table)

    def judge_whole(self, companion: Companion | None) -> None:
        if companion and not (self.has_seen_enough or self._is_edited):
            self._file_totals.check_companion(companion)
        if parts := self._part_rows.repeating():
            first, second = (self._parts[part] for part in parts)
            message = Message(
                f"The same rows are in {first} and in {second}, and would be loaded twice.",
                "Remove one of the two.",
                "To read only some sheets, list them in `sheet`." if self._layout.sheets else "",
            )
            raise refusal(FileCode.REPEATED_PART, message)
        for index, values in self._unique.items():
            self._judge_unique(self._layout.columns[index].name, values)

    def verdict(self) -> Verdict:
        ok = not self.fatal and self._within_allowance
        verdict = Verdict(
            ok=ok,
            rows=self._rows,
            bad_rows=self._bad_rows,
            problems=(self.fatal + self._remedies.judged(self._report.problems))[:LISTED_PROBLEMS],
            packed_problems=self._report.packed if ok else (),
            repeats=self._repeats + self._report.repeats(),
            notes=[*self._notes, *self._closing_notes(ok)],
            undeclared=tuple(self._extra),
            keys=self._keys,
            currencies=self._currencies,
            read_by_format=self._read_by_format,
            swallowed_rows=self._swallowed,
        )
        if ok and self._bad_rows and not self._secret:
            verdict.rejects, verdict.rejects_extension = self._set_aside.file()
        return verdict

    @property
    def _within_allowance(self) -> bool:
        return self._bad_rows <= self._layout.max_bad_rows

    def _data_rows(self, blocks: Iterator[Checked], table: FileTable, footer: Footer) -> Iterator[Checked]:
        if not table.header:
            return footer.drop(blocks) if self._has_footers else blocks
        headers = LaterHeaders(table.header, self._checker)
        # A footer can look like another table, so it goes first.
        return headers.refuse_other_tables(footer.drop(headers.drop_repeats(blocks)))

    def _add(self, checked: Checked, table: FileTable) -> None:
        block, part = checked.block, len(self._parts) - 1
        if self._rereading:
            self._rereading.on_block(table.part, block.lines, checked.bad)
        self._add_extra(block.extra)
        self._remedies.add(checked)
        self._rows += checked.good.num_rows
        self._bad_rows += len(checked.bad)
        if block.keys:
            self._keys = self._keys.merge(block.keys) if self._keys else block.keys
        self._read_by_format |= block.read_by_format
        if checked.swallowing and not self._swallowed:
            self._swallowed = of_part(_swallowed_rows(checked.swallowing), table.part)
        for remark, lines in block.remarks.items():
            first, count = self._remarks.get((table.part, remark), (int(lines[0]), 0))
            self._remarks[table.part, remark] = min(first, int(lines[0])), count + len(lines)
        if len(checked.bad):
            self._report.add(checked, table.part, every_row=self._within_allowance)
            if self._within_allowance and not self._secret:
                self._set_aside.add(block.originals(checked.bad))
        if checked.good.num_rows:
            for index, values in self._unique.items():
                values.add(checked.good.column(index), checked.good_lines + (part << _LINE_BITS))
            if table.part:
                self._part_rows.add(part, checked.good)
            if self._within_allowance:
                self._on_rows(checked.good, checked.good_lines)

    def _note(self, notes: Iterable[str]) -> None:
        self._notes += [about_part(note, self._parts[-1]) for note in notes]

    def _add_extra(self, extra: Mapping[str, int | None]) -> None:
        if extra and self._layout.extra_columns == "fail":
            message = Message(
                "This column is not one of those expected.",
                "Remove it.",
                "To keep its values, declare it, as `dropload fix` does. "
                'To load the rest without them, set `extra_columns` to "ignore".',
                setting_edit("extra_columns", "ignore"),
            )
            raise Refusal(
                *(
                    message.problem(FileCode.EXTRA_COLUMN, line=line, value=None if self._secret else shortened(name))
                    for name, line in extra.items()
                )
            )
        if len(self._extra) < limits.COLUMNS:
            self._extra.update((shortened(name), line) for name, line in extra.items())

    def _judge_absent(self, absent: frozenset[int]) -> None:
        held = {index: column for index, column in enumerate(self._layout.columns) if not column.from_path}
        if absent and absent >= held.keys():
            found = f" Its keys are {self._extra_names()}." if self._extra and not self._secret else ""
            raise refusal(
                FileCode.MISSING_COLUMN,
                Message(
                    f"No row has any of the keys {listed(map(names_of, held.values()))}.{found}",
                    "Write each row as an object with the expected keys.",
                    "If the rows are a list inside an outer object, set `records` to its path; "
                    "if the keys have other names, add each to its column's `source`, or run `dropload fix`.",
                ),
            )
        if missing := [column for index, column in held.items() if index in absent and not column.may_be_absent]:
            new_name = None if self._secret else most_alike(missing[0].source, self._extra)
            hint = if_renamed(missing[0], new_name).for_operator if new_name else ""
            self._note(
                [f"Keys that no row has, and that read as NULL: {listed(map(names_of, missing))}. {hint}".rstrip()]
            )

    def _judge_values(self, all_flags: Iterable[Flags], table: FileTable) -> None:
        for converter, flags in zip(self._checker.converters, all_flags, strict=True):
            if not flags:
                continue
            judgement = converter.judge(flags, table.point_is_usual)
            if self._secret:
                judgement = without_values(judgement, converter, flags)
            self.fatal += [of_part(problem, table.part) for problem in judgement.problems]
            self._note(judgement.notes)
            name = converter.column.name
            for sign in flags.currencies[:1]:
                if self._currencies.setdefault(name, sign) != sign:
                    code = ValueCode.MIXED_CURRENCIES
                    message = Message("This column has another currency sign than in an earlier part.").plus(
                        code.general
                    )
                    problem = message.problem(code, line=flags.seen[sign].place, column=name)
                    self.fatal.append(of_part(problem, table.part))

    def _judge_unique(self, name: str, values: UniqueValues) -> None:
        count, repeats = values.repeats(LISTED_PROBLEMS)
        for repeat in repeats:
            (part, line), (first_part, first_line) = (divmod(at, 1 << _LINE_BITS) for at in repeat[:2])
            where = f"line {first_line:,}" + (f" of {self._parts[first_part]}" if first_part != part else "")
            message = Message(
                f"This value is on {where} too, and may come only once.",
                "Correct or remove one of the rows.",
                "If values may repeat, set `unique` to false for this column.",
                column_edit("unique", False),
            )
            value = None if self._secret else shortened(repeat.text)
            problem = message.problem(FileCode.NOT_UNIQUE, line=line, column=name, value=value)
            self.fatal.append(of_part(problem, self._parts[part]))
        if count > 1:
            finding = "repeat an earlier one"
            summary = f"{count:,} values in `{name}` {finding}"
            self._repeats.append(
                Repeat(code=FileCode.NOT_UNIQUE, column=name, count=count, summary=summary, finding=finding)
            )

    def _closing_notes(self, ok: bool) -> Iterator[str]:
        if self._extra:
            names = "" if self._secret else f": {self._extra_names()}"
            yield f"Ignored {counted(len(self._extra), 'column')} that the scheme does not declare{names}."
        for (part, remark), (first, count) in self._remarks.items():
            yield about_part(f"{remark} (line {first:,}{f' and {count - 1:,} more' if count > 1 else ''}).", part)
        if not self._within_allowance and self._layout.max_bad_rows:
            yield f"{self._bad_rows:,} rows are bad, and `max_bad_rows` allows {self._layout.max_bad_rows:,}."
        if ok and self._bad_rows > 1 and any(repeat.column for repeat in self._report.repeats()):
            yield "Several rows are bad for one reason. If the feed has changed, `dropload fix` can take them in."
        if ok and not self._rows + self._bad_rows:
            yield "The file has no rows."

    def _extra_names(self) -> str:
        return listed(f"'{name}'" for name in self._extra)


def _swallowed_rows(line: int) -> Problem:
    message = Message(
        "A quoted value in this row runs over lines that would each pass as a row of their own, so stray "
        "quotes may have swallowed them.",
        "If they are rows, remove those quotes.",
        'If this file never quotes values, set `quote` to "".',
        setting_edit("quote", ""),
    )
    return message.problem(FileCode.SWALLOWED_ROWS, line=line)
