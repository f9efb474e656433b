"""How a file differs from the integration that takes it, and the edit to the config that would follow it."""

import json
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from dropload.config.columns import entries_in
from dropload.core.errors import ConfigError
from dropload.core.names import unpacked_name
from dropload.core.scheme import Column, ColumnType, Layout
from dropload.inference.decide import Choice
from dropload.inference.outline import Settings
from dropload.inference.propose import VALUE_CODES, Proposal, Proposer
from dropload.inference.scheme import entries_of, one_or_list
from dropload.reading.rules.header import fold, sources_of
from dropload.reading.verdict import Verdict

# What says how to open the file. It is taken as it stands, where the rest is found out afresh.
_OPENING = ("format", "encoding", "sheet", "pgp_key", "pgp_passphrase")
_FOLLOWED = (
    "delimiter", "quote", "escape", "comment", "skip_rows", "skip_after_header", "short_rows", "footer_rows",
    "skip_matching", "records", "sheet", "decimal", "locale", "null_values",
)  # fmt: skip
_NUMBERS = (ColumnType.INTEGER, ColumnType.NUMERIC, ColumnType.FLOAT)
_DATED = (ColumnType.DATE, ColumnType.TIMESTAMP)
_RULE_CODES = {"not-allowed", "below-minimum", "above-maximum", "wrong-pattern", "missing-value"}
_ALIKE = 0.6


@dataclass(frozen=True)
class Changes:
    sentences: list[str]
    edit: Settings  # the settings to change, whole
    before: Verdict  # of the file under the config as it is
    after: Verdict


def changes_for(proposer: Proposer, written: Settings, layout_of: Callable[[Settings], Layout]) -> Changes:
    """`written` are the integration's settings. `layout_of` gives its layout with some of them replaced."""
    layout = layout_of({})
    given = {name: written[name] for name in _OPENING if name in written} | dict(proposer.given)
    if layout.records and (layout.format == "xml" or unpacked_name(proposer.name).lower().endswith(".xml")):
        given.setdefault("records", layout.records)
    positions = [f"{column.at[0]}-{column.at[1]}" for column in layout.columns if column.at]
    fresh = replace(proposer, given=given, header=layout.header, positions=positions).propose()
    editor = _Editor(layout, written, fresh, lambda edit: proposer.read(layout_of(edit)))
    before = editor.verdict
    editor.follow_options(dict(proposer.given))
    editor.follow_columns()
    editor.follow_settings()
    editor.follow_values()
    return Changes(editor.sentences, editor.edit, before, editor.verdict)


class _Editor:
    def __init__(self, layout: Layout, written: Settings, fresh: Proposal, read: Callable[[Settings], Verdict]) -> None:
        self._layout, self._written, self._fresh, self._read = layout, written, fresh, read
        self._entries = deepcopy(entries_in(written["scheme"]))
        self._found: dict[str, Choice] = {}  # by the name of the declared column that each is
        self.sentences: list[str] = []
        self.edit: Settings = {}
        self.verdict = read({})

    def follow_options(self, options: Settings) -> None:
        if changed := {name: value for name, value in options.items() if self._written.get(name) != value}:
            self._apply(changed)

    def follow_columns(self) -> None:
        declared = [column for column in self._layout.columns if not column.from_path]
        new = list(self._fresh.decision.columns)
        for place, column in enumerate(declared, 1):
            if found := next((candidate for candidate in new if self._is(column, place, candidate)), None):
                self._found[column.name] = found
        new = [candidate for candidate in new if candidate not in self._found.values()]
        gone = [column for column in declared if column.name not in self._found and not column.may_be_absent]
        entries = {entry["name"]: entry for entry in self._entries}
        for column in gone:
            if found := _renamed(column, declared.index(column) + 1, new):
                self._found[column.name] = found
                new.remove(found)
                entries[column.name]["source"] = [*sources_of(column), found.evidence.source]
                self.sentences.append(f"'{column.source}' seems to be named '{found.evidence.source}' now.")
            elif column.needs_value:
                self.sentences.append(f"'{column.source}' is gone, and no row can load without it.")
            else:
                entries[column.name]["may_be_absent"] = True
                self.sentences.append(f"'{column.source}' is gone.")
        proposed = zip(self._fresh.decision.columns, entries_of(self._fresh.decision.columns, True), strict=True)
        for choice, entry in proposed:
            if choice in new:
                self._add(choice, entry)
        if self._entries != entries_in(self._written["scheme"]):
            self._apply({"scheme": self._entries})

    def follow_settings(self) -> None:
        """If the file still fails, take on only the settings that it cannot load without."""
        proposed = self._fresh.settings
        differing = {
            name: proposed[name] for name in _FOLLOWED if proposed.get(name) not in (None, self._written.get(name))
        }
        if "null_values" in differing:
            differing["null_values"] = sorted({*differing["null_values"], *self._written.get("null_values", ())})
        if self._written.get("footer_rows") and "footer_rows" not in proposed:
            differing["footer_rows"] = 0
        if self.verdict.ok or not differing:
            return
        with_all = _faults(self._read(self.edit | differing))
        for name in list(differing):
            others = {new_value: value for new_value, value in differing.items() if new_value != name}
            if _faults(self._read(self.edit | others)) <= with_all:
                differing = others
        self.sentences += [f"It needs `{name}` set to {json.dumps(value)}." for name, value in differing.items()]
        if differing:
            self._apply(differing)

    def follow_values(self) -> None:
        refused = {refusal.column for refusal in self.verdict.problems if refusal.code in VALUE_CODES - _RULE_CODES}
        entries = {entry["name"]: entry for entry in self._entries}
        for column in self._layout.columns:
            if column.name in refused and column.name in self._found:
                for settings, sentence in _value_changes(column, self._found[column.name]):
                    if self._try(entries[column.name], settings):
                        self.sentences.append(sentence)
                        break

    def _is(self, column: Column, place: int, found: Choice) -> bool:
        if column.position or column.at or not self._layout.header:
            return found.evidence.position == (column.position or place)
        names = {fold(source) for source in sources_of(column)}
        return any(
            name == fold(found.evidence.source) or name.startswith(f"{fold(found.evidence.source)}.") for name in names
        )

    def _add(self, choice: Choice, entry: Settings) -> None:
        taken = {other_entry["name"].lower() for other_entry in self._entries}
        if entry["name"].lower() in taken:
            entry = {"source": choice.evidence.source, **entry, "name": f"{entry['name']}_{len(taken) + 1}"}
        if not self._layout.header and not any("position" in other_entry for other_entry in self._entries):
            entry = {name: value for name, value in entry.items() if name not in ("position", "source")}
        self._entries.append({**entry, "may_be_absent": True})
        self.sentences.append(f"'{choice.evidence.source or choice.name}' is new, and holds {choice.type}.")

    def _try(self, entry: Settings, settings: Settings) -> bool:
        """Change the column's entry, if the config then stands and the column's values load."""
        edited = {name: value for name, value in {**entry, **settings}.items() if value is not None}
        changed = [edited if other_entry is entry else other_entry for other_entry in self._entries]
        try:
            verdict = self._read(self.edit | {"scheme": changed})
        except ConfigError:
            return False
        if any(refusal.column == entry["name"] and refusal.code not in _RULE_CODES for refusal in verdict.problems):
            return False
        self._entries, self.edit["scheme"], self.verdict = changed, changed, verdict
        return True

    def _apply(self, settings: Settings) -> None:
        self.edit |= settings
        self.verdict = self._read(self.edit)


def _renamed(column: Column, place: int, new: Sequence[Choice]) -> Choice | None:
    """Return the new column that has a like name, or that stands in the missing one's place with like values."""

    def likeness(candidate: Choice) -> float:
        return SequenceMatcher(None, fold(column.source), fold(candidate.evidence.source)).ratio()

    fitting = [candidate for candidate in new if candidate.evidence.source and _could_hold(column.type, candidate)]
    nearest = max(fitting, key=likeness, default=None)
    if nearest and likeness(nearest) >= _ALIKE:
        return nearest
    return next((candidate for candidate in fitting if candidate.evidence.position == place), None)


def _could_hold(kind: ColumnType, found: Choice) -> bool:
    is_kin = any(kind in family and found.type in family for family in (_NUMBERS, _DATED))
    return is_kin or kind is found.type or not found.evidence.has_values


def _value_changes(column: Column, found: Choice) -> Iterator[tuple[Settings, str]]:
    """Yield edits to a column whose values are refused, the least first."""
    name = f"`{column.name}`"
    if column.type in _DATED and found.patterns:
        written = f"{name} has dates like {' or '.join(found.patterns)}"
        yield {"date_format": one_or_list(list(dict.fromkeys(column.date_formats + found.patterns)))}, f"{written}."
        yield {"date_format": one_or_list(found.patterns)}, f"{written}, and earlier files would be read otherwise."
    if column.type in _NUMBERS and found.unit:
        yield {"unit": found.unit}, f"{name} is written in {found.unit}."
    if column.type is ColumnType.INTEGER and found.type in _NUMBERS:
        widened = {"type": "NUMERIC", "unit": found.unit or column.unit}
        yield widened, f"{name} has fractions. The table's INTEGER widens to NUMERIC at the next load."
    if found.type is not column.type:
        patterns = one_or_list(found.patterns) if found.patterns else None
        yield (
            {"type": found.type.value, "unit": found.unit, "date_format": patterns},
            f"{name} holds {found.type}, not {column.type}. A table that exists then needs `dropload reload`.",
        )


def _faults(verdict: Verdict) -> tuple[bool, bool, int]:
    """Order verdicts from good to bad. A file that is refused before its first row is worst."""
    return not verdict.ok, not verdict.rows + verdict.bad_rows, len(verdict.problems)
