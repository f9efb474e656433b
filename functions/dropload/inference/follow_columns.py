"""Following a file's header: columns that are renamed, gone or new."""

import re
from collections import Counter
from collections.abc import Callable, Sequence, Set

from dropload.core.scheme import Column, Layout
from dropload.core.text import one_line
from dropload.inference.decide import Choice
from dropload.inference.draft import Draft, FeedFile
from dropload.inference.outline import Settings
from dropload.inference.propose import Proposal
from dropload.inference.renames import find_renames, find_renames_by_older_file
from dropload.inference.scheme import entries_of, one_or_list
from dropload.inference.timeline import vary
from dropload.reading.rules.header import fold, sources_of


def declared_columns(layout: Layout, fresh: Proposal) -> dict[str, Choice]:
    """Return the columns of a file that the layout declares, by their declared names."""
    found = {}
    for place, column in enumerate(_in_file(layout), 1):
        if matching := _matching(layout, column, place, fresh.decision.columns):
            found[column.name] = matching[0]
    return found


def follow_columns(
    draft: Draft,
    files: Sequence[FeedFile],
    file: FeedFile,
    fresh: Proposal,
    earlier: Proposal | None,
    older: Callable[[], Proposal | None],
    *,
    may_add: bool,
) -> dict[str, Choice] | None:
    """Edit the scheme for the file's header, and return its columns by their declared names.

    `fresh` is what `init` makes of this file alone, `earlier` of one before it, and `older` of one before that.
    Returns None, with nothing changed, if the file has too little in common with the feed to be one of its own.
    """
    take_back = draft.checkpoint()
    _part_false_renames(draft, file, fresh)
    _release_taken_positions(draft, files, file, fresh)
    layout, choices = draft.layout_of(file), fresh.decision.columns
    found = declared_columns(layout, fresh)
    taken = {id(choice) for choice in found.values()}
    new = [choice for choice in choices if id(choice) not in taken]
    gone = [column for column in _in_file(layout) if column.name not in found]
    before = declared_columns(layout, earlier) if earlier else {}
    usual = [column.name for column in _in_file(layout) if not column.may_be_absent]
    if earlier:
        name_of = {id(choice): name for name, choice in before.items()}
        usual = [name_of[id(choice)] for choice in earlier.decision.columns if id(choice) in name_of]
    named_gone = [column for column in gone if layout.header and not column.position]
    named_new = [choice for choice in new if choice.evidence.source.strip()]
    renames = find_renames(
        named_gone,
        named_new,
        order_before=usual,
        order_now=choices,
        known=found,
        values_before=before,
    )
    renames |= find_renames_by_older_file(
        [column for column in named_gone if column.name not in renames],
        [choice for choice in named_new if id(choice) not in map(id, renames.values())],
        lambda: declared_columns(layout, proposal) if (proposal := older()) else {},
    )
    found |= renames
    if not found or 3 * len(found) < min(len(usual), len(choices)) or (len(choices) == 1 and len(usual) > 2):
        take_back()
        return None

    entries, where = draft.entries(), one_line(file.label)
    for column in gone:
        if column.name in renames:
            source = renames[column.name].evidence.source.strip()
            entries[column.name]["source"] = [*sources_of(column), source]
            draft.changes.append(f"`{column.name}` is named '{one_line(source)}' in {where}. Both names are read.")
        elif not column.may_be_absent and not (column.needs_value or column.required):
            entries[column.name]["may_be_absent"] = True
            draft.changes.append(f"`{column.name}` is missing from {where}, and is NULL in files that lack it.")
    renamed = {id(choice) for choice in renames.values()}
    positions = {}
    for choice, entry in zip(choices, entries_of(choices, True), strict=True):
        if may_add and id(choice) not in taken | renamed:
            # Other files may have a named column in the place of a nameless one, so its position is for this file only.
            position = entry.pop("position", None) if layout.header else None
            if position and (again := _nameless_among(gone, choice, entries.keys() - found.keys())):
                found[again], positions[again] = choice, {"position": position}
                continue
            entry = _fitted(entry, choice, entries, layout, is_placed=bool(position))
            positions |= {entry["name"]: {"position": position}} if position else {}
            entries[entry["name"]], found[entry["name"]] = entry, choice
            if choice.evidence.has_values or choice.evidence.stored:
                draft.changes.append(f"`{entry['name']}` is new in {where}, and holds {choice.type}.")
            else:
                draft.changes.append(f"`{entry['name']}` is new in {where}.")
                draft.guessed.add(entry["name"])
    if not draft.change({"scheme": list(entries.values())}):
        take_back()
        return declared_columns(draft.layout_of(file), fresh)
    if positions:
        vary(draft, files, [file], {"columns": positions}, lasts=False)
    return found


def _nameless_among(gone: Sequence[Column], choice: Choice, free: Set[str]) -> str | None:
    """Return the column that an earlier file had without a name, and that is not found in this one yet."""
    nameless = (
        column.name for column in gone if column.name in free and re.fullmatch(r"column_\d{1,3}", column.source)
    )
    is_repeat = bool(choice.evidence.source.strip())
    return (choice.name if choice.name in free else None) if is_repeat else next(nameless, None)


def _release_taken_positions(draft: Draft, files: Sequence[FeedFile], file: FeedFile, fresh: Proposal) -> None:
    """Stop reading a column by its position, where this file has another declared column in that place."""
    layout = draft.layout_of(file)
    by_name = {fold(source) for column in layout.columns if not column.position for source in sources_of(column)}
    in_file = Counter(fold(choice.evidence.source) for choice in fresh.decision.columns)
    taken = {
        choice.evidence.position
        for choice in fresh.decision.columns
        if (name := fold(choice.evidence.source)) in by_name and in_file[name] == 1
    }
    for column in layout.columns if layout.header else ():
        if column.position and column.position in taken:
            edit = {"columns": {column.name: {"position": None}}}
            vary(draft, files, [file], edit, lasts=not file.is_loaded)


def _in_file(layout: Layout) -> list[Column]:
    return [column for column in layout.columns if not column.from_path]


def _matching(layout: Layout, column: Column, place: int, choices: Sequence[Choice]) -> list[Choice]:
    if column.position or column.at or not layout.header:
        return [choice for choice in choices if choice.evidence.position == (column.position or place)]
    names = {fold(source) for source in sources_of(column)}
    matching = [
        choice
        for choice in choices
        if (key := fold(choice.evidence.source)) in names or any(name.startswith(f"{key}.") for name in names)
    ]
    return sorted(matching, key=lambda choice: choice.evidence.source.strip() not in sources_of(column))


def _part_false_renames(draft: Draft, file: FeedFile, fresh: Proposal) -> None:
    """Take the later name out of a `source` that has two names which stand in one file, as they are two columns."""
    in_file = {fold(choice.evidence.source) for choice in fresh.decision.columns}
    for column in _in_file(draft.layout_of(file)):
        present = list({fold(source): source for source in sources_of(column) if fold(source) in in_file}.values())
        kept = [source for source in sources_of(column) if source not in present[1:]]
        if len(present) > 1 and draft.change_column(column.name, {"source": one_or_list(kept)}):
            draft.changes.append(
                f"{one_line(file.label)} has both '{one_line(present[0])}' and '{one_line(present[1])}', so they are "
                "two columns after all."
            )


def _fitted(
    entry: Settings, choice: Choice, entries: dict[str, Settings], layout: Layout, *, is_placed: bool
) -> Settings:
    """Return a new column's entry as it can join the scheme."""
    taken = {name.lower() for name in entries}
    name, number = entry["name"], 1
    while name.lower() in taken:
        number += 1
        name = f"{entry['name']}_{number}"
    if name != entry["name"] and not is_placed and "position" not in entry:
        entry = {**entry, "source": choice.evidence.source.strip()}
    if not layout.header and not any("position" in other for other in entries.values()):
        entry = {key: value for key, value in entry.items() if key not in ("position", "source")}
    return {**entry, "name": name, "may_be_absent": True}
