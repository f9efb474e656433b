"""Every element and attribute of an XML file's rows, for proposing a scheme."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from dropload.core.scheme import Layout
from dropload.reading.formats.xml.document import XmlDocument
from dropload.reading.formats.xml.file import OWN_TEXT, as_json
from dropload.reading.formats.xml.records import RowFinder
from dropload.reading.packings.compression import Source
from dropload.reading.sample import RawColumn

_TEXTS, _ANYTHING = pa.list_(pa.string()), pa.struct([])


def xml_columns(source: Source, layout: Layout) -> Iterator[list[RawColumn]]:
    for batch in RowFinder(XmlDocument(source, layout.encoding), layout).batches():
        texts: dict[str, list[str | None]] = defaultdict(list)
        whole: dict[str, pa.DataType] = {}
        for element in batch.elements:
            row = as_json(element)
            for name, value in (row if isinstance(row, dict) else {OWN_TEXT: row}).items():
                if name != OWN_TEXT or (value and not len(element)):
                    _add(name, value, texts, whole)
        yield [
            RawColumn(path, pa.array(values, pa.string()), arrow_type=whole.get(path), repeats=path in whole)
            for path, values in texts.items()
        ]


def _add(path: str, value: Any, texts: dict[str, list[str | None]], whole: dict[str, pa.DataType]) -> None:
    is_list = isinstance(value, list)
    is_mixed = isinstance(value, dict) and OWN_TEXT in value and any(name[0] not in "@#" for name in value)
    if is_list or is_mixed:
        texts[path].append(None)
        holds_texts = is_list and not any(isinstance(item, dict) for item in value)
        whole[path] = whole.get(path, _TEXTS) if holds_texts else _ANYTHING
    elif isinstance(value, dict):
        for name, member in value.items():
            _add(path if name == OWN_TEXT else f"{path}.{name}", member, texts, whole)
    else:
        texts[path].append(value)
