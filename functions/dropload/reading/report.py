"""Bad rows in words: each problem, and the repeats among them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import itemgetter

import numpy as np
from msgspec.structs import replace

from dropload.columns.codes import ValueCode
from dropload.columns.convert import Converter, Explanation
from dropload.columns.flags import Flags, Judgement, Sign
from dropload.core.problems import Message, Problem, Repeat, setting_edit
from dropload.core.scheme import Layout
from dropload.core.text import counted
from dropload.reading.checking import BadValues, Checked
from dropload.reading.codes import of_part
from dropload.reading.scan import Indices
from dropload.reading.table import Fault
from dropload.reading.verdict import Place, packed, placed, shortened

LISTED_PROBLEMS = 1_000  # a failed file lists this many; one that loads goes on with one problem for each row

_EXPLAINED_PROBLEMS = 200  # explaining a value is slow, so later ones get their code's meaning
_SUMMARY_SAMPLE = 10
_PACKED_TOGETHER = 10_000
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A|\d)|//|--(?= )|%(?= )")  # but no spreadsheet's error and no #1
_SIGNS_OF_DATA = ("type", "date_format", "locale", "decimal", "scale")  # A value that these mend is a number or date.
_LONGEST_EXPLAINED = 10_000

Kind = tuple[int | None, str]  # column and code


class ProblemReport:
    def __init__(self, layout: Layout, converters: Sequence[Converter]) -> None:
        self.problems: list[Problem] = []
        self.packed: list[bytes] = []  # those after the first `LISTED_PROBLEMS`
        self._columns = layout.columns
        self._converters = converters
        self._comment = layout.comment
        # In a row with shifted cells any cell could be the anonymized one, so none is shown or explained.
        self._secret = layout.anonymize_key is not None
        self._counts: Counter[Kind] = Counter()
        self._summaries: dict[Kind, list[str]] = defaultdict(list)
        self._explain = lru_cache(_EXPLAINED_PROBLEMS)(self._explanation)

    def add(self, checked: Checked, part: str, every_row: bool) -> None:
        groups: list[Fault | BadValues] = [*checked.block.faults, *checked.bad_values]
        groups.sort(key=lambda group: -1 if group.column is None else group.column)
        for group in groups:
            self._count(group)
        room = LISTED_PROBLEMS - len(self.problems)
        if not room and not every_row:
            return
        rows = np.concatenate([group.rows for group in groups])
        order = np.argsort(rows, kind="stable")
        listed, explained = np.zeros((2, len(rows)), np.bool_)
        listed[order] = every_row and np.diff(rows[order], prepend=-1) != 0
        listed[order[:room]] = True
        explained[order[: max(_EXPLAINED_PROBLEMS - len(self.problems), 0)]] = True
        owners = np.repeat(np.arange(len(groups)), [len(group.rows) for group in groups])
        starts = np.searchsorted(owners, np.arange(len(groups)))
        order = order[listed[order]]
        for start in range(0, len(order), _PACKED_TOGETHER):
            chosen = np.sort(order[start : start + _PACKED_TOGETHER])
            kinds: list[Problem] = []
            places: list[Place] = []
            for owner in np.unique(owners[chosen]).tolist():
                owned = chosen[owners[chosen] == owner]
                places += self._places(
                    groups[owner], owned - starts[owner], int(explained[owned].sum()), checked, kinds
                )
            kinds = [of_part(problem, part) for problem in kinds]
            places.sort(key=itemgetter(0))
            room = LISTED_PROBLEMS - len(self.problems)
            self.problems += placed(kinds, places[:room])
            if len(places) > room:
                self.packed.append(packed(kinds, places[room:]))

    def repeats(self) -> list[Repeat]:
        repeats = []
        for (column, code), count in self._counts.most_common():
            name = None if column is None else self._columns[column].name
            subject = f"{counted(count, 'value')} in `{name}`" if name else counted(count, "row")
            summaries = set(self._summaries[column, code])
            finding = summaries.pop() if len(summaries) == 1 else f"are refused as {code}"
            if count > 1:
                repeats.append(
                    Repeat(code=code, column=name, count=count, summary=f"{subject} {finding}", finding=finding)
                )
        return repeats

    def _count(self, group: Fault | BadValues) -> None:
        kind = group.column, group.code.value
        self._counts[kind] += len(group.rows)
        summaries = self._summaries[kind]
        if isinstance(group, Fault):
            summaries[:] = [group.summary]
        elif not self._secret and (wanted := _SUMMARY_SAMPLE - len(summaries)):
            texts = group.texts(np.arange(min(wanted, len(group.rows))), _LONGEST_EXPLAINED)
            summaries += [self._explain(group.column, group.code, text).summary for text in texts]

    def _places(
        self, group: Fault | BadValues, chosen: Indices, explained: int, checked: Checked, kinds: list[Problem]
    ) -> Iterator[Place]:
        """Yield the place of each chosen row, and add to `kinds` one problem for each distinct message."""
        rows = group.rows[chosen]
        values: Sequence[str | None] = [None] * len(rows)
        if isinstance(group, Fault):
            messages = [group.message(row) for row in rows.tolist()]
            values = values if self._secret else [group.value(row) for row in rows.tolist()]
        elif self._secret:
            messages = [group.code.general] * len(rows)
        else:
            values = group.texts(chosen, _LONGEST_EXPLAINED)
            messages = [self._explain(group.column, group.code, text).message for text in values[:explained]]
            messages += [group.code.general] * (len(rows) - explained)
            if group.code is ValueCode.WRONG_KIND and explained:
                messages = [self._converters[group.column].explain_kind(group.cells[:1])] * len(rows)
        column = None if group.column is None else self._columns[group.column].name
        code = group.code.value
        for at, row in enumerate(rows[:explained].tolist()):
            messages[at] = self._with_advice(messages[at], checked, row)
        known: dict[Message, int] = {}
        for line, value, message in zip(checked.block.lines[rows].tolist(), values, messages, strict=True):
            kind = known.setdefault(message, len(kinds))
            if kind == len(kinds):
                kinds.append(message.problem(code, column=column))
            yield line, value and shortened(value), kind

    def _with_advice(self, message: Message, checked: Checked, row: int) -> Message:
        """Add the setting that passes over a bad row, if it may be no data at all."""
        block = checked.block
        if block.row_cells and not self._comment and (mark := _COMMENT.match(block.text_of(row))):
            remedy = f'If lines that start like this are comments, set `comment` to "{mark[0]}".'
            return replace(message, for_operator=remedy, edits=setting_edit("comment", mark[0]))
        advice = checked.advice.get(int(block.lines[row]))
        edited = {edit.setting: edit.value for edit in message.edits}
        if advice and edited.get("type") == '"STRING"':  # That would load a line of units or a footer as a row.
            return replace(message, for_operator=advice.for_operator, edits=())
        if advice and edited.keys().isdisjoint(_SIGNS_OF_DATA):
            # One edit would lose the row if it is data, and the other would load it if it is not. A person must choose.
            return replace(message.plus(advice), edits=())
        return message

    def _explanation(self, column: int, code: ValueCode, text: str | None) -> Explanation:
        if text and len(text) >= _LONGEST_EXPLAINED:
            return Explanation(code, code.general, "are very long")
        return self._converters[column].explain(text, code)


def without_values(judgement: Judgement, converter: Converter, flags: Flags) -> Judgement:
    """Return the same judgement of a column, for a file that has an anonymized one."""
    marks = (Sign.DECIMAL_POINT, Sign.DECIMAL_COMMA, Sign.POINT_OR_THOUSANDS)
    hidden = {sign: first._replace(text="not shown") for sign, first in flags.seen.items() if sign not in marks}
    return Judgement(
        [replace(problem.saying(ValueCode(problem.code).general), value=None) for problem in judgement.problems],
        converter.judge(Flags(hidden), True).notes,
    )
