"""The words that mark a row as a total, a summary or a header. The readers and `init` share this one list."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.arrays import mask_of, only, text_bytes, texts_of
from dropload.reading.rules.header import fold
from dropload.reading.scan import NONE, Indices

_TOTALS = (
    "totals|total|totales|totalen|totale|totali|totaal|totalt|totaux|summe|sum|gesamt|insgesamt|gesamtergebnis"
    "|gesamtbetrag|teilergebnis|i alt|yhteensä|razem|ogółem|celkem|spolu|összesen|toplam|итого|всего|разом|σύνολο"
)
_PREFIXES = "sub-?|zwischen|gesamt|end|eind|sous-"
_UNSPACED_TOTALS = "合计|总计|小计|合計|総計|總計|小計|합계|총계|소계"  # These follow a name with no space.
# These are names too, as the Somme is a department of France. They may fail a file, but never leave a row out.
_ALSO_NAMES = "somme|soma|suma|summa|ergebnis"
COUNTED = r"records?|rows?|lines?|entries|items|transactions|datensätze|zeilen|lignes"
SUMMARY_WORDS = rf"{COUNTED}|count|anzahl|balance|saldo|kontostand|solde|average|avg|mean|median|minimum|maximum"

_TOTAL = rf"(?:{_PREFIXES})?(?:{_TOTALS})|{_UNSPACED_TOTALS}"
_SPACED_WORD = rf"(?:{_PREFIXES})?(?:{_TOTALS}|{_ALSO_NAMES})"
TOTAL_WORD = re.compile(rf"(?<!\w)(?:{_SPACED_WORD})(?!\w)|{_UNSPACED_TOTALS}", re.IGNORECASE)
# Arrow's patterns cannot look around, and Unicode's own class of letters takes milliseconds to compile for each call.
_NO_LETTER = r"[^0-9A-Za-z_À-ÖØ-öø-\x{1fff}\x{3040}-\x{d7ff}]"
_TOTAL_WORD_FOR_ARROW = rf"(?:^|{_NO_LETTER})(?i:{_SPACED_WORD})(?:$|{_NO_LETTER})|{_UNSPACED_TOTALS}"

# These stay texts, since compiling them takes longer than reading a small file and most files need none.
_ENDING = r"(?: ?\(.*\)|: ?\d.*)?\W*"  # As in "Total (EUR):" and "Total: 3 items".
_OF_WHAT = r"(?:for|of|as of|as at|per|am|au|für|pour)"
_LABEL = (
    rf"\W*(?:(?:grand|gran|report|overall|net|sum|sub|genel|общий) )?(?:{_TOTAL})"
    rf"(?: (?:général|general|generale|geral|complessivo|sum|all))?{_ENDING}"
)
_GROUP_LABEL = rf".*(?:(?<!\w)(?:{_TOTAL})|{_UNSPACED_TOTALS}){_ENDING}|\W*(?:{_TOTAL}) {_OF_WHAT} .+|sub-?total\b.*"
_TRAILER = (
    rf"trl|trailer|footer|eof|\W*end of \w+\W*|(?:closing|ending|final) balance|(?:end|schluss)saldo"
    rf"|(?:{COUNTED}) count|(?:total|number of|anzahl) (?:{COUNTED})|(?:{COUNTED}|count|anzahl):\s*[\d,.]*"
    rf"|page \d+ of \d+|\(\d+ (?:{COUNTED})(?: \w+)?\)"
)
_SUMMARY = (
    rf"\W*(?:(?:opening|closing|ending|final|available|current|total|neuer|nouveau|\d+) )?"
    rf"(?:{SUMMARY_WORDS}|{_TOTAL}|{_TRAILER})"
    rf"(?: (?:amount|value|final|brought forward|carried forward))?(?: {_OF_WHAT} .+| \d.*)?{_ENDING}"
)
_COLUMN_NAME = (
    r"(?:.*[\W_])?(?:id|name|date|datum|time|year|month|code|amount|value|price|cost|count|qty|quantity|number|type"
    r"|status|category|description|product|item|sku|stock|customer|supplier|vendor|employee|department|role|title"
    r"|city|country|region|address|email|phone|colou?r|size|notes?|comments?|reason)"
)
_PLACEHOLDER = r"n/?a|null|none|nil|nan|unknown|missing|pending|tb[acd]|not .*|no .*"
_LONGEST_LABEL = 100

_ANY_WORD = f"{_TOTALS}|{_ALSO_NAMES}|{_UNSPACED_TOTALS}"  # It lists plain words, so that it can be split.
_FOLDED_WORDS = _ANY_WORD.casefold().split("|")
_FEW_BYTES = 4096  # Python searches this many sooner than Arrow compiles the pattern.


def is_total_label(text: str) -> bool:
    """Return whether a cell says no more than that its row is a total. `Total Wine` is a shop."""
    return _is_wholly(_LABEL, text)


def is_group_label(text: str) -> bool:
    """Return whether a cell is worded like the total of a table or a group: `East Total`, `Total for May`."""
    return is_total_label(text) or _is_wholly(_GROUP_LABEL, text)


def is_trailer_label(text: str) -> bool:
    """Return whether a cell ends a table, whatever stands beside it: `TRL`, `Closing balance`."""
    return _is_wholly(_TRAILER, text)


def is_summary_label(text: str) -> bool:
    """Return whether a cell wholly names a total, a balance or a count. `Delta Air Lines` is an airline."""
    return is_total_label(text) or _is_wholly(_SUMMARY, text)


def is_column_name(text: str) -> bool:
    return _is_wholly(_COLUMN_NAME, text)


def is_placeholder(text: str) -> bool:
    """Return whether a cell is what people write where they have no number or date."""
    return _is_wholly(_PLACEHOLDER, text)


def with_total_word(texts: pa.Array) -> Indices:
    """Return the places of the short texts that hold a word for a total."""
    if texts.type != pa.string() or not len(texts) or not _may_hold_total_word(texts):
        return NONE
    is_short = mask_of(pc.less(pc.utf8_length(texts), _LONGEST_LABEL))
    return np.flatnonzero(mask_of(pc.match_substring_regex(only(texts, is_short), _TOTAL_WORD_FOR_ARROW)))


def _may_hold_total_word(texts: pa.Array) -> bool:
    """Search all the bytes at once. Most columns hold no such word, and a search of each cell is far slower."""
    data, _ = text_bytes(texts)
    if len(data) <= _FEW_BYTES:
        folded = data.tobytes().decode(errors="replace").casefold()
        return any(word in folded for word in _FOLDED_WORDS)
    joined = texts_of(data, np.array([0, len(data)], np.int32))
    return bool(pc.match_substring_regex(joined, f"(?i){_ANY_WORD}")[0].as_py())


def _is_wholly(pattern: str, text: str) -> bool:
    return len(text) < _LONGEST_LABEL and bool(re.fullmatch(pattern, fold(text)))
