"""An integration's reading settings for a sample, checked by reading the sample under them."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

from dropload.columns.codes import ValueCode
from dropload.config.columns import entries_in
from dropload.config.load import LocalFolder, parse_config
from dropload.core.errors import ConfigError
from dropload.core.problems import Problem
from dropload.core.scheme import ColumnType, Layout
from dropload.core.text import counted, one_line
from dropload.inference.better_settings import in_its_language, with_whole_rows
from dropload.inference.decide import Ask, SchemeDecision, decide
from dropload.inference.ending import LastRow
from dropload.inference.fixed_width import positions_needed, refuse_fixed_width, without_title
from dropload.inference.json_shapes import likeliest_list, refuse_other_shapes
from dropload.inference.outline import Outline, Settings, outline_of
from dropload.inference.scheme import named, scheme_settings, texts_scheme
from dropload.inference.survey import Survey, survey_keys, survey_rows
from dropload.reading.codes import FileCode, Refusal
from dropload.reading.file import read_file
from dropload.reading.sample import Sample, keyed_columns, rows_under, top_of
from dropload.reading.verdict import Verdict, listed, shortened

VALUE_CODES = {code.value for code in ValueCode}

# The settings that the command line can give, by the refusals that each may mend.
_MENDED_BY = {
    "encoding": (FileCode.BAD_ENCODING, FileCode.NUL_BYTES),
    "format": (FileCode.UNKNOWN_FORMAT,),
    "sheet": (FileCode.WHICH_SHEET,),
    "records": (FileCode.WHICH_RECORDS, FileCode.ROW_TOO_LONG),
    "delimiter": (FileCode.WHICH_DELIMITER, FileCode.NO_HEADER),
    "pgp_key": (FileCode.WRONG_KEY,),
}
_KEYED_FORMATS = ("json", "xml", "parquet", "avro")  # These name each value, and can say that one is missing.
_SAMPLE = "integrations.sample"
_ANY_SCHEME = {"scheme": "a:STRING"}


@dataclass(frozen=True)
class Proposal:
    settings: Settings
    decision: SchemeDecision
    verdict: Verdict  # of the sample, read under the settings
    footer: Sequence[LastRow] = ()


@dataclass(frozen=True, kw_only=True)
class Proposer:
    open_file: Callable[[], AbstractContextManager[BinaryIO]]
    name: str
    given: Mapping[str, Any]  # settings that the user has stated, such as the encoding
    header: bool | None = None  # None: the sample has to show
    positions: Sequence[str] = ()  # of a fixed-width file's columns, each as `at` writes it
    timezone: str
    ask: Ask
    now: datetime
    thorough: bool = False  # see `Evidence`

    def propose(self) -> Proposal:
        if self.positions and "format" not in self.given:
            return replace(self, given={**self.given, "format": "fixed"}).propose()
        if not all(re.fullmatch(r"[1-9]\d{0,6}(-[1-9]\d{0,6})?", position) for position in self.positions):
            raise ConfigError("--at takes each column's first and last character, from 1, like 1-6,7-13,14.")
        is_fixed = self.given.get("format") == "fixed"
        if self.positions and not is_fixed:
            raise ConfigError("--at is only for fixed-width files. Leave out --format.")
        try:
            scheme = (
                self._placed(texts_scheme([""] * len(self.positions or "1"), False))
                if is_fixed
                else _ANY_SCHEME["scheme"]
            )
            layout = self._layout({"scheme": scheme, **self.given})
        except ConfigError as error:
            raise _about_options(error) from None
        try:
            with self.open_file() as stream:
                sample = top_of(stream, self.name, layout)
            if is_fixed and not self.positions:
                raise positions_needed(self.name, list(sample.lines.values()), "is to be read as fixed-width text")
            return self._for_keys(sample) if sample.format in _KEYED_FORMATS else self._for_rows(sample)
        except Refusal as refusal:
            problem = refusal.problems[0]
            place = f", line {problem.line}" if problem.line else ""
            raise ConfigError(f"{self.name}{place}: {problem.message}{_option_hint(problem)}") from None

    def read(self, layout: Layout) -> Verdict:
        with self.open_file() as stream:
            return read_file(stream, self.name, layout, now=self.now, on_rows=lambda *_: None)

    def _for_keys(self, sample: Sample, keys_by_case: bool = False) -> Proposal:
        def survey(reading: Settings) -> Survey:
            layout = self._layout({**_ANY_SCHEME, **reading, "format": sample.format})
            with self.open_file() as stream, closing(keyed_columns(stream, self.name, layout)) as blocks:
                return survey_keys(blocks, layout, self.now, keys_by_case=keys_by_case, thorough=self.thorough)

        reading, notes = dict(self.given), []
        if sample.format == "json" and "records" not in reading:
            with self.open_file() as stream:
                refuse_other_shapes(stream, self.name, self._layout({**_ANY_SCHEME, **reading}), sample.lists)
        if sample.lists and "records" not in reading:
            reading["records"] = path = likeliest_list(sample.lists)
            others = listed(f"'{one_line(other)}'" for other in sample.lists if other != path)
            if sample.format == "xml":
                notes.append(f"Each element '{one_line(path)}' is a row. What lies around them is not read.")
            else:
                notes.append(f"The rows are the list at '{one_line(path)}'. What lies around it is not read.")
            notes += [f"There are other lists, at {others}. Choose one with --records."] if others else []
        found = in_its_language(survey(reading), survey, reading, notes)
        proposal = self._finish(found, reading, notes, {}, sample, commas=True)
        if not keys_by_case and any(problem.code == FileCode.REPEATED_COLUMN for problem in proposal.verdict.problems):
            return self._for_keys(sample, keys_by_case=True)
        return proposal

    def _for_rows(self, sample: Sample) -> Proposal:
        sample, title_line = without_title(sample) if self.positions else (sample, 0)
        outline = outline_of(sample, self.header)
        if not outline or not outline.names:
            raise ConfigError(f"{self.name} has nothing in it at all.")
        if sample.format == "csv" and not self.given.keys() & {"format", "delimiter"}:
            refuse_fixed_width(self.name, sample, outline)
        if self.positions:
            outline.names += [""] * (len(self.positions) - len(outline.names))
            outline.settings["header"] = outline.header
            if title_line:
                outline.settings.setdefault("skip_rows", title_line)
                outline.notes.append(f"Line {title_line} is passed over as a title.")
            outline.notes.append(
                "Digits with zeros in front stay STRING, as codes. For an amount, make the column NUMERIC and give its "
                "implied decimal places as `scale`."
            )

        def survey(reading: Settings) -> Survey:
            scheme = outline.with_optional(texts_scheme(outline.names, outline.header))
            layout = self._layout({"scheme": self._placed(scheme) if self.positions else scheme, **reading})
            with self.open_file() as stream, closing(rows_under(stream, self.name, layout, self.now)) as tables:
                return survey_rows(tables, outline, layout, self.now, thorough=self.thorough)

        reading, notes = {**outline.settings, **self.given}, list(outline.notes)
        if outline.header and not any("source" in entry for entry in texts_scheme(outline.names, True)):
            reading |= {"delimiter": outline.delimiter} if outline.delimiter else {}
            reading["skip_rows"] = outline.first_line - 1
        found = with_whole_rows(survey, reading, notes, sample, outline)
        found = in_its_language(found, survey, reading, notes)
        setting_notes = {}  # A note is taken back if the reader then overrules its setting.
        if found.footer:
            reading["footer_rows"] = sum(row.line_count for row in found.footer)
            setting_notes["footer_rows"] = (
                f"Passed over as a footer: {counted(reading['footer_rows'], 'line')}, from line "
                f"{found.footer[0].line:,} ({one_line(shortened(found.footer[0].text))})."
            )
        if found.row_count:
            reading["row_count"] = found.row_count
            setting_notes["row_count"] = "The file states how many rows it has, and `row_count` has that checked."
        proposal = self._finish(
            found, reading, notes, setting_notes, sample, commas=outline.delimiter == ",", outline=outline
        )
        if "short_rows" in reading and "short_rows" not in self.given:
            proposal = self._unless_rows_would_shift(proposal)
        if found.unnamed_last_line and proposal.verdict.rows == found.rows:
            proposal.decision.undecided.append(
                f"Line {found.unnamed_last_line:,} has no name, unlike the rows above it, and is read as data. If it "
                f"is a total, set `footer_rows` to {proposal.settings.get('footer_rows', 0) + 1}."
            )
        return proposal

    def _unless_rows_would_shift(self, proposal: Proposal) -> Proposal:
        """Keep `short_rows` only if the reader advises it, since a row that lacks a middle value would shift."""
        strict = {name: value for name, value in proposal.settings.items() if name != "short_rows"}
        verdict = self.read(self._layout(strict))
        if not any(edit.setting == "short_rows" for problem in verdict.problems for edit in problem.edits):
            return replace(proposal, settings=strict, verdict=verdict)
        short = counted(verdict.bad_rows - proposal.verdict.bad_rows, "row")
        proposal.decision.notes.append(f"The last values are missing in {short}, and are read as NULL.")
        return proposal

    def _finish(
        self,
        survey: Survey,
        reading: Settings,
        notes: list[str],
        setting_notes: Mapping[str, str],
        sample: Sample,
        commas: bool,
        outline: Outline | None = None,
    ) -> Proposal:
        header = reading.get("header", True)
        columns, naming = named(survey.columns, header)
        if not columns:
            raise ConfigError(f"{self.name} has no columns that can be told apart by name, or nothing in it at all.")
        has_nulls = sample.format in _KEYED_FORMATS
        decision = decide(
            columns, self.ask, self.now, decimal=self.given.get("decimal"), commas=commas, has_nulls=has_nulls
        )
        decision.notes[:0] = [*notes, *setting_notes.values(), *naming]
        tried = set()
        while True:
            settings = {**scheme_settings(decision.columns, header), **decision.settings, **reading}
            if self.positions:
                places = [column.evidence.position or 1 for column in decision.columns]
                settings["scheme"] = self._placed(entries_in(settings["scheme"]), places)
            if outline and outline.optional:
                settings["scheme"] = outline.with_optional(entries_in(settings["scheme"]))
            verdict = self.read(self._layout(settings))
            refused = {problem.column for problem in verdict.problems}
            if any(column.evidence.skimmed for column in decision.columns if column.name in refused):
                return replace(self, thorough=True).propose()
            if (pattern := _skip_matching(verdict)) and pattern != reading.get("skip_matching"):
                # The totals' labels and numbers were evidence for the types, so look at the rows again without them.
                proposal = replace(self, given={**self.given, "skip_matching": pattern}).propose()
                proposal.decision.undecided.append(
                    f"`skip_matching` passes over rows like line {verdict.problems[0].line:,}, which is the sum of the "
                    "rows next to it. If they are data, remove it and set `footer_rows` to 0."
                )
                return proposal
            tried.add(reading.get("footer_rows", 0))
            if not (
                _loosen(decision, verdict, has_nulls) or _mend_ending(decision, verdict, reading, setting_notes, tried)
            ):
                return Proposal(settings, decision, verdict, survey.footer)

    def _placed(self, entries: Sequence[Settings], places: Sequence[int] = ()) -> list[Settings]:
        """Give a scheme's entries their `at`. `places` count from 1, and are needed only if columns were left out."""
        positions = [self.positions[place - 1] for place in places] or self.positions or ["1"]
        return [
            {name: value for name, value in entry.items() if name != "position"} | {"at": at}
            for entry, at in zip(entries, positions, strict=True)
        ]

    def _layout(self, settings: Settings) -> Layout:
        document = {"timezone": self.timezone, "integrations": {"sample": {"file_name": "*", **settings}}}
        return parse_config(document, LocalFolder(Path())).integrations["sample"].layout


def _option(setting: str) -> str:
    return f"--{setting.replace('_', '-')}"


def _about_options(error: ConfigError) -> ConfigError:
    """Return the error with the command's options in place of the settings of the trial config."""
    if any("scheme" in step for step in error.path):
        return ConfigError(error.reason, path=("--at",))
    path = (
        _option(step.rpartition(".")[2]) if step.startswith(_SAMPLE) else step for step in error.path if step != _SAMPLE
    )
    return ConfigError(error.reason, path=tuple(path))


def _option_hint(problem: Problem) -> str:
    """Return a sentence that names the option for the setting in the operator's remedy, if there is one."""
    edited = {edit.setting for edit in problem.edits}
    settings = [setting for setting, codes in _MENDED_BY.items() if setting in edited or problem.code in codes]
    return f" Here the option is {_option(settings[0])}." if settings and problem.for_operator else ""


def _loosen(decision: SchemeDecision, verdict: Verdict, may_nest: bool) -> bool:
    """Give a wider type to each column of which the reader refused a value, and return whether there was one."""
    refused = {problem.column: problem for problem in reversed(verdict.problems) if problem.code in VALUE_CODES}
    widest = (ColumnType.STRING, ColumnType.JSON) if may_nest else (ColumnType.STRING,)
    narrow = [column for column in decision.columns if column.name in refused and column.type not in widest]
    for column in narrow:
        wider = ColumnType.JSON if column.type is ColumnType.STRING_ARRAY else ColumnType.STRING
        if column.type is ColumnType.NUMERIC and column.evidence.numbers.fits_a_float:
            column.type = ColumnType.FLOAT
            continue
        problem = refused[column.name]
        decision.notes.append(
            f"`{column.name}` is {wider}, not {column.type}, because of line {problem.line}: {problem.message}"
        )
        column.become(wider)
    return bool(narrow)


def _skip_matching(verdict: Verdict) -> str | None:
    """Return the pattern that the reader proposes for the totals among a file's rows."""
    edits = (edit for problem in verdict.problems[:1] for edit in problem.edits)
    return next((json.loads(edit.value) for edit in edits if edit.setting == "skip_matching"), None)


def _mend_ending(
    decision: SchemeDecision,
    verdict: Verdict,
    reading: Settings,
    setting_notes: Mapping[str, str],
    tried: set[int | None],
) -> bool:
    """Follow the reader where it sees the file's end otherwise, and return whether that changed `reading`."""
    if not verdict.problems:
        return False
    problem = verdict.problems[0]
    footer_rows = next((json.loads(edit.value) or 0 for edit in problem.edits if edit.setting == "footer_rows"), None)
    is_about_footer = problem.code in (FileCode.WRONG_TOTAL, FileCode.WRONG_FOOTER)
    if problem.code == FileCode.WRONG_ROW_COUNT and reading.pop("row_count", None):
        changed = "row_count"
    elif is_about_footer and footer_rows is not None and footer_rows not in tried:
        changed = "footer_rows"
        reading["footer_rows"] = footer_rows
        if footer_rows:
            decision.undecided.append(
                f"`footer_rows` is {footer_rows} because of line {problem.line:,}. Check that: {problem.cause}"
            )
        else:
            del reading["footer_rows"]  # A 0 would declare that totals are data.
    else:
        return False
    decision.notes = [note for note in decision.notes if note != setting_notes.get(changed)]
    return True
