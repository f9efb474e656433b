"""Finding the elements that hold an XML document's rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from xml.sax.saxutils import escape, quoteattr

from dropload.core.problems import Message, setting_edit
from dropload.core.scheme import Layout
from dropload.reading import limits, text
from dropload.reading.codes import FileCode, Refusal, refusal, row_too_long
from dropload.reading.formats.xml.document import Element, XmlDocument, local_name
from dropload.reading.rules.control import is_control_line
from dropload.reading.rules.header import fold, sources_of
from dropload.reading.verdict import shortened

Path = tuple[str, ...]

_TREE_GROWTH = 4  # A tree takes many times the memory of its text, so blocks are smaller than in other formats.
_SURVEYED_BYTES = 4 * limits.MIB


@dataclass
class RowElements:
    elements: list[Element] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)  # what stands outside the rows and may state their count


class RowFinder:
    """Takes the rows out of a document. Without `records` they are the root's children, which must be of one name."""

    def __init__(self, document: XmlDocument, layout: Layout) -> None:
        self._document, self._layout = document, layout
        self._wanted = layout.records
        self._has_control = bool(layout.control or layout.row_count)
        self._first_steps = {fold(source.split(".")[0]) for column in layout.columns for source in sources_of(column)}
        self._batch = RowElements()
        self._is_record: dict[Path, bool] = {}
        self._likely: Path | None = None  # an element that is no row, but repeats or holds the declared columns
        self._unfinished: tuple[Element, int] | None = None  # the row being parsed, and the bytes read at its start
        self.path: Path = ()  # of the first row
        self.statements: dict[Path, str] = {}  # the last one at each path

    def batches(self) -> Iterator[RowElements]:
        handed_over = 0
        for root, goes_on in self._document.grow():
            self._visit(root, (local_name(root.tag),), goes_on)
            is_full = _TREE_GROWTH * (self._document.bytes_read - handed_over) >= text.BLOCK_BYTES
            if (is_full or not goes_on) and (self._batch.elements or self._batch.statements):
                yield self._batch
                self._batch, handed_over = RowElements(), self._document.bytes_read
        if self._likely and not self.path:
            raise self._which(f"This XML has no element '{self._wanted}'.", self._likely)

    def _visit(self, element: Element, path: Path, is_open: bool) -> None:
        """Take what is finished out of the element. Only the last child of an open element can be open."""
        if self._holds_a_row(path):
            self._take(element, path, is_open)
            return
        children = list(element)
        if not self.path and not self._likely and self._has_a_column(element, children):
            self._likely = path
        if self._has_control and not is_open:
            self._note_statement(element, path, is_leaf=not children)
        for tag, alike in groupby(children[:-1] if is_open else children, attrgetter("tag")):
            self._visit_finished(list(alike), (*path, local_name(tag)))
        if is_open and children:
            self._visit(children[-1], (*path, local_name(children[-1].tag)), is_open=True)
            del element[:-1]

    def _visit_finished(self, elements: list[Element], path: Path) -> None:
        if self._holds_a_row(path):
            self._add_rows(elements, path)
            return
        if self._wanted and not self._likely and len(elements) > 1 and (len(elements[0]) or elements[0].attrib):
            self._likely = path
        for element in elements:
            self._visit(element, path, is_open=False)

    def _add_rows(self, elements: list[Element], path: Path) -> None:
        self.path = self.path or path
        self._batch.elements += elements
        self._batch.lines += map(self._document.line_of, elements)

    def _take(self, element: Element, path: Path, is_open: bool) -> None:
        if not is_open:
            self._add_rows([element], path)
        elif not self._unfinished or self._unfinished[0] is not element:
            self._unfinished = element, self._document.bytes_read
        elif self._document.bytes_read - self._unfinished[1] > limits.ROW_BYTES:
            problem = row_too_long(self._document.line_of(element)).problems[0]
            remedy = Message(problem.cause, "Shorten it.", "If this element holds many rows, name theirs in `records`.")
            raise refusal(FileCode.ROW_TOO_LONG, remedy, problem.line)

    def _holds_a_row(self, path: Path) -> bool:
        found = self._is_record.get(path)
        if found is None:
            if self._wanted:
                found = f".{'.'.join(path)}".endswith(f".{self._wanted}")
            elif (found := len(path) == 2) and any(self._is_record.values()):
                raise self._which("The outermost element holds elements of several names, so the rows are in doubt.")
            if len(self._is_record) < limits.COLUMNS:
                self._is_record[path] = found
        return found

    def _has_a_column(self, element: Element, children: list[Element]) -> bool:
        names = [local_name(child.tag) for child in children] + [f"@{local_name(name)}" for name in element.attrib]
        found = self._first_steps.intersection(map(fold, names))
        return bool(self._wanted) and 2 * len(found) >= len(self._first_steps)

    def _note_statement(self, element: Element, path: Path, is_leaf: bool) -> None:
        """Keep an element outside the rows, written with no prefix or padding, if `control` reads from it."""
        name = path[-1]
        attributes = "".join(f" {local_name(key)}={quoteattr(value)}" for key, value in element.items())
        statement = f"<{name}{attributes}>"
        if is_leaf:
            statement += f"{escape((element.text or '').strip())}</{name}>"
        if is_control_line(statement, self._layout):
            self.statements[path] = statement
            self._batch.statements.append(statement)

    def _which(self, cause: str, likely: Path | None = None) -> Refusal:
        message = Message(cause, "Write each row as the expected element.")
        if likely and not self._layout.anonymize_key:
            name = shortened(likely[-1])
            advice = f"If each '{name}' is a row, set `records` to that name."
            remedy = Message(for_operator=advice, edits=setting_edit("records", name))
        else:
            remedy = Message(for_operator="Set `records` to the name of the element that holds one row.")
        return refusal(FileCode.WHICH_RECORDS, message.plus(remedy))


def repeating_elements(document: XmlDocument) -> dict[str, int]:
    """Return the elements near the top that may be rows, as `records` would name them, with how often each comes."""
    for root, _ in document.grow():  # noqa: B007
        if document.bytes_read > _SURVEYED_BYTES:
            break
    counts: Counter[Path] = Counter()
    sizes: dict[Path, int] = {}

    def count(element: Element, path: Path) -> None:
        counts[path] += 1
        values = sum(not len(child) and bool(child.text or not child.attrib) for child in element)
        values += len(element.attrib) if len(path) > 1 else 0
        sizes[path] = max(sizes.get(path, 0), values, 1 if len(element) and len(path) > 1 else 0)
        for child in element:
            count(child, (*path, local_name(child.tag)))

    count(root, (local_name(root.tag),))
    outermost = [path for path, times in counts.items() if times > 1 and counts[path[:-1]] == 1]
    likely = [path for path in outermost if sizes[path]] or [path for path in outermost if len(path) == 2]
    names = Counter(path[-1] for path in counts)
    return {
        path[-1] if names[path[-1]] == 1 else ".".join(path): counts[path]
        for path in likely or [max(sizes, key=sizes.__getitem__)]
    }
