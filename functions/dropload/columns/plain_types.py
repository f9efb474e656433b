"""STRING and BOOLEAN."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.arrays import booleans_of, mask_of, matches, present, rows_of
from dropload.columns.codes import ValueCode
from dropload.columns.parser import Advice, Parsed, Parser, or_another_type
from dropload.core.problems import Message

_MEANINGS = {
    spelling: truth
    for truth, words in ((True, "true t yes y 1"), (False, "false f no n 0"))
    for word in words.split()
    for spelling in (word, word.upper(), word.title())
}
_TRIAL_ROWS = 64
_WORDS = pa.array(list(_MEANINGS))
_TRUTHS = pa.array(list(_MEANINGS.values()))


class StringParser(Parser):
    def parse(self, texts: pa.Array) -> Parsed:
        return Parsed.clean(texts)

    quick = parse

    def advise(self, text: str, code: ValueCode) -> Advice:
        return Advice(
            Message("This value cannot be written as text.", "Correct it at the source."), "cannot be written as text"
        )


def without_excel_wrapper(texts: pa.Array) -> pa.Array:
    """Return the cells of a CSV file with ="01234" as 01234.

    Exports write that formula so that Excel keeps the zeros.
    """
    wrapped = mask_of(pc.starts_with(texts, '="'))
    if not wrapped.any():
        return texts
    wrapped &= matches(texts, '="(?:[^"]|"")*"')
    inner = pc.replace_substring(pc.utf8_slice_codeunits(rows_of(texts, wrapped), 2, -1), '""', '"')
    return pc.replace_with_mask(texts, booleans_of(wrapped), inner)


class BooleanParser(Parser):
    def quick(self, texts: pa.Array) -> Parsed:
        # Arrow's cast knows true, false, 1 and 0. It is slow to fail, so a few rows go first.
        with suppress(pa.ArrowInvalid):
            texts[:_TRIAL_ROWS].cast(pa.bool_())
            return Parsed.clean(texts.cast(pa.bool_()))
        return _truths_of(texts)

    def parse(self, texts: pa.Array) -> Parsed:
        parsed = _truths_of(pc.ascii_lower(texts))
        return parsed.refusing(~present(parsed.values), ValueCode.NOT_A_BOOLEAN)

    def advise(self, text: str, code: ValueCode) -> Advice:
        return Advice(
            Message("This is neither yes nor no.", "Write true or false, yes or no, or 1 or 0.").plus(
                or_another_type(text)
            ),
            "are not yes or no",
        )


def _truths_of(texts: pa.Array) -> Parsed:
    return Parsed.clean(_TRUTHS.take(pc.index_in(texts, value_set=_WORDS)))
