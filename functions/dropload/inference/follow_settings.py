"""Following a file that is laid out otherwise than those before it: another separator, decimal mark or footer."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from dropload.core.text import one_line
from dropload.inference.cells import filled, is_words
from dropload.inference.draft import Draft, FeedFile
from dropload.inference.outline import Settings
from dropload.inference.propose import Proposal
from dropload.inference.timeline import vary
from dropload.reading.rules.labels import is_total_label, is_trailer_label
from dropload.reading.utf8 import TO_UTF8

# `row_count` and `control` are not among these, since they are checks.
_FOLLOWED = (
    "delimiter", "quote", "escape", "comment", "skip_rows", "skip_after_header", "short_rows", "footer_rows",
    "skip_matching", "records", "sheet", "decimal", "locale", "encoding", "format",
)  # fmt: skip
# Under these, a later file in the old form would load without an error, and wrongly.
_FOR_ONE_FILE = {"encoding", "short_rows", "skip_after_header"}
_WORDS_OF_A_NOTE = 3


def follow_settings(
    draft: Draft, files: Sequence[FeedFile], file: FeedFile, fresh: Proposal, earlier: Proposal | None
) -> None:
    """Take on those settings of the file's own proposal that it cannot do without."""
    if not any(draft.read(file).badness):
        return
    _pass_over_notes(draft, file, fresh)
    present, reading = draft.settings_of(file), draft.read(file)
    edit = {name: fresh.settings.get(name) for name in _FOLLOWED if fresh.settings.get(name) != present.get(name)}
    if 2 * reading.bad_rows < reading.rows + reading.bad_rows or not edit.get("short_rows"):
        edit.pop("short_rows", None)  # A few short rows are damaged, and may lack a value in the middle.
    if edit.get("footer_rows", True) is None and not (earlier and _notes_of(earlier)):
        del edit["footer_rows"]  # A missing trailer shows that a file was cut short.
    adds_sheets = _are_several(edit.get("sheet")) and not _are_several(present.get("sheet"))
    if adds_sheets and any(other.is_loaded for other in files):
        draft.doubts.append(
            f"{one_line(file.label)} has several sheets that could be loaded, and some may repeat earlier files. If "
            'all hold new rows, set `sheet` to "*". Otherwise remove the others from the file. Then `dropload retry`.'
        )
        return
    if not edit or not any(reading.badness):
        return
    best = _badness_under(draft, files, file, edit)
    if best >= reading.badness:
        return
    for name in list(edit):
        others = {other: value for other, value in edit.items() if other != name}
        if others and _badness_under(draft, files, file, others) <= best:
            edit = others
    _apply(draft, files, file, edit)
    needs = (
        f"no `{name}`" if value is None else f"`{name}` set to {json.dumps(value)}" for name, value in edit.items()
    )
    draft.changes.append(f"{one_line(file.label)} needs {' and '.join(needs)}.")


def follow_to_utf8(draft: Draft, files: Sequence[FeedFile], file: FeedFile) -> None:
    """Read a file as UTF-8 if it was refused for being that.

    The change lasts, since a later file in the old encoding is refused under it, and not misread.
    """
    if not any(problem.edits == TO_UTF8 for problem in draft.read(file).problems):
        return
    if _apply(draft, files, file, {"encoding": "utf-8"}):
        draft.changes.append(f'{one_line(file.label)} needs `encoding` set to "utf-8".')


def _are_several(sheets: object) -> bool:
    return sheets == "*" or (isinstance(sheets, list) and len(sheets) > 1)


def _apply(draft: Draft, files: Sequence[FeedFile], file: FeedFile, edit: Mapping[str, Any]) -> bool:
    if file is files[0] and not any(other.is_loaded for other in files) and not draft.variant_of(file):
        return draft.change(edit)  # No file is known to need the settings as they are.
    # With no `decimal`, each file shows its own mark or is refused, which is safer than a mark that lasts.
    is_risky = not _FOR_ONE_FILE.isdisjoint(edit) or ("decimal" in edit and "decimal" not in draft.settings)
    is_risky &= edit != {"encoding": "utf-8"}
    return vary(draft, files, [file], edit, lasts=not (file.is_loaded or is_risky))


def _badness_under(draft: Draft, files: Sequence[FeedFile], file: FeedFile, edit: Settings) -> tuple[int, ...]:
    take_back = draft.checkpoint()
    if not _apply(draft, files, file, edit):
        take_back()
    badness = draft.read(file).badness
    take_back()
    return badness


def _notes_of(proposal: Proposal) -> list[str]:
    """Return the lines of the file's footer, if all of them are prose."""
    rows = [filled(row.cells) for row in proposal.footer]
    are_notes = all(
        cells
        and (row.broken or all(map(is_words, cells)))
        and " " in cells[0]
        and is_words(cells[0])
        and not (is_total_label(cells[0]) or is_trailer_label(cells[0]))
        for cells, row in zip(rows, proposal.footer, strict=True)
    )
    return [cells[0] for cells in rows] if are_notes else []


def _pass_over_notes(draft: Draft, file: FeedFile, fresh: Proposal) -> None:
    """Skip the notes under a table by their first words, not by their number, since they come and go."""
    notes = _notes_of(fresh)
    if not notes or draft.layout_of(file).footer_rows or draft.is_private:
        return
    before, take_back = draft.read(file), draft.checkpoint()
    starts = (
        r"\s+".join(re.sub(r"\d+", r"\\d+", re.escape(word)) for word in note.split()[:_WORDS_OF_A_NOTE])
        for note in notes
    )
    patterns = [
        *filter(None, [draft.settings.get("skip_matching")]),
        *dict.fromkeys(rf"{start}[\s\S]*" for start in starts),
    ]
    if draft.change({"skip_matching": "|".join(patterns)}):
        after = draft.read(file)
        if (
            after.badness < before.badness
            and after.rows + after.bad_rows == fresh.verdict.rows + fresh.verdict.bad_rows
        ):
            draft.changes.append(
                f"{one_line(file.label)} has notes under its table, which `skip_matching` passes over."
            )
            return
    take_back()
