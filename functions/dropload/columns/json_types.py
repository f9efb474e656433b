"""ARRAY<STRING> and JSON: the types that are written as JSON."""

import math
import re
from decimal import Decimal

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.arrays import Mask, mask_of, matches, only, present, rows_holding, rows_of, slices, text_bytes
from dropload.columns.codes import ValueCode
from dropload.columns.parser import Advice, Parsed, Parser, or_another_type
from dropload.core.problems import Message, column_edit

DEEPEST_JSON = 500  # BigQuery's limit

_TEXTS = msgspec.json.Decoder(list[str])
_ANYTHING = msgspec.json.Decoder(list[msgspec.Raw])
_JSON_CHECKER = msgspec.json.Decoder(msgspec.Raw)

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_ALL_BUT_BRACKETS = re.compile(rf'{_STRING}|[^][{{}}"]+')
_SIMPLE_STRING = r'"[^"\\\x00-\x1f]*"'
_SIMPLE_LIST = rf"\[ *(?:{_SIMPLE_STRING} *(?:, *{_SIMPLE_STRING} *)*)?\]"

# A double holds any number of up to 15 digits with an exponent of up to two.
_ALWAYS_KEPT = 15
_FAR_EXPONENT = r"[0-9][eE][-+]?[0-9]{3,}(?:[],}\s]|$)"
_NUMBERS = re.compile(rf"{_STRING}|(-?[0-9][-+0-9.eE]*+)")
_LONGEST_WHOLE = 20  # characters of a 64-bit integer
_SURELY_WHOLE = 18  # digits that always fit one
_AS_JSON = Message(for_operator="Or have the column declared as JSON.", edits=column_edit("type", "JSON"))
_LONGEST_SHOWN = 40
_LOWER_CASE = np.uint8(0x20)


class StringArrayParser(Parser):
    """ARRAY<STRING>, written as a JSON list."""

    def quick(self, texts: pa.Array) -> Parsed:
        """Read lists of texts with no escapes, whose items are just what lies between each pair of quotes."""
        simple = matches(texts, _SIMPLE_LIST)
        parsed = Parsed.clean(pa.nulls(len(texts), pa.list_(pa.string())))
        if not simple.any():
            return parsed
        data, offsets = text_bytes(rows_of(texts, simple))
        quotes = np.flatnonzero(data == ord('"')).astype(np.int32)
        items = slices(data, quotes[0::2] + 1, quotes[1::2]).view(pa.string())
        firsts = np.searchsorted(quotes[0::2], offsets).astype(np.int32)
        return parsed.filled(simple, Parsed.clean(pa.ListArray.from_arrays(firsts, items)))

    def parse(self, texts: pa.Array) -> Parsed:
        lists = pa.array([_list_items(text) for text in texts.to_pylist()], pa.list_(pa.string()))
        return Parsed.clean(lists).refusing(~present(lists), ValueCode.NOT_A_LIST)

    def advise(self, text: str, code: ValueCode) -> Advice:
        other = or_another_type(text) if _json_fault(text) else _AS_JSON
        return Advice(
            Message(
                "This is not a list of texts.",
                'Write it like ["red", "green"], with no null and no further list or object inside.',
            ).plus(other),
            "are not lists of texts",
        )


def _list_items(text: str) -> list[str] | None:
    try:
        try:
            return _TEXTS.decode(text)
        except msgspec.ValidationError:
            written = [bytes(item).decode() for item in _ANYTHING.decode(text)]
        if any(item.startswith(("null", "[", "{")) for item in written):
            return None
        # Numbers and booleans keep their spelling, as they do in a STRING column.
        return [msgspec.json.decode(item) if item.startswith('"') else item for item in written]
    except (msgspec.DecodeError, RecursionError):
        return None


class JsonParser(Parser):
    """JSON is checked, and kept as written."""

    def quick(self, texts: pa.Array) -> Parsed | None:
        """Check the block's shorter objects and lists at once, as the items of one list."""
        data, offsets = text_bytes(texts)
        if not len(data):
            return None
        lengths, firsts = np.diff(offsets), data.take(offsets[:-1], mode="clip")
        chosen = present(texts) & (lengths > 0) & (lengths <= 2 * DEEPEST_JSON)
        chosen &= (firsts == ord("{")) | (firsts == ord("["))
        if not chosen.any():
            return None
        joined = text_bytes(pc.binary_replace_slice(rows_of(texts, chosen), 0, 0, ","))[0]
        try:
            items = _ANYTHING.decode(b"".join((b"[", joined[1:].data, b"]")))
        except (msgspec.DecodeError, RecursionError):
            return None
        # Two broken texts can join to make valid JSON, but then the items end elsewhere than the texts do.
        if not np.array_equal(np.fromiter(map(len, items), np.int32, len(items)), lengths[chosen]):
            return None
        return Parsed.clean(only(texts, chosen & ~_altered(only(texts, chosen))))

    def parse(self, texts: pa.Array) -> Parsed:
        faulty = np.fromiter((_json_fault(text) is not None for text in texts.to_pylist()), np.bool_, len(texts))
        parsed = Parsed.clean(texts).refusing(faulty, ValueCode.NOT_JSON)
        return parsed.refusing(_altered(parsed.values), ValueCode.TOO_PRECISE)

    def advise(self, text: str, code: ValueCode) -> Advice:
        if code is ValueCode.TOO_PRECISE:
            return Advice(
                Message(
                    f"The number {(_first_altered(text) or '')[:_LONGEST_SHOWN]} in this JSON would be stored as "
                    "another: it has too many digits, or is too large or small.",
                    "Write it in quotes.",
                    "Or have the column declared as STRING; in a JSON file its `source` must then be the path of a "
                    "single value.",
                ),
                "hold a number that would be stored as another",
            )
        return Advice(
            Message(
                f"This is not valid JSON ({_json_fault(text)}).",
                'Write it like {"name": "value"}, with double quotes around names and texts.',
            ).plus(or_another_type(text)),
            "are not valid JSON",
        )


def _json_fault(text: str) -> str | None:
    try:
        _JSON_CHECKER.decode(text)
        too_deep = (
            len(text) > 2 * DEEPEST_JSON
            and text.count("[") + text.count("{") > DEEPEST_JSON
            and _json_depth(text) > DEEPEST_JSON
        )
    except msgspec.DecodeError as error:
        return str(error).removeprefix("JSON is malformed: ")
    except RecursionError:
        too_deep = True
    return f"it is nested more than {DEEPEST_JSON} deep" if too_deep else None


def _json_depth(valid: str) -> int:
    brackets = np.frombuffer(_ALL_BUT_BRACKETS.sub("", valid).encode(), np.uint8)
    return int(np.where(np.isin(brackets, list(b"[{")), 1, -1).cumsum().max(initial=0))


def _altered(valid: pa.Array) -> Mask:
    """Return the rows with a number that BigQuery would store as another."""
    data, offsets = text_bytes(valid)
    digits = data - np.uint8(ord("0")) < 10
    rows = present(valid) & _with_doubtful_digits(valid, digits)
    exponents = np.flatnonzero(digits[:-1] & (data[1:] | _LOWER_CASE == ord("e")))
    # Searching a row is slow, and an exponent of three digits has one there, with a sign or without.
    long_exponents = exponents[digits.take(exponents + 4, mode="clip")]
    if len(long_exponents):
        searched = rows_holding(long_exponents, offsets)
        rows[searched] |= mask_of(pc.match_substring_regex(rows_of(valid, searched), _FAR_EXPONENT))
    if rows.any():
        rows[rows] = [_first_altered(text) is not None for text in rows_of(valid, rows).to_pylist()]
    return rows


def _with_doubtful_digits(texts: pa.Array, digits: Mask) -> Mask:
    """Return the rows with a long run of digits, in a string or not, that is neither a small integer nor a printed
    double.
    """
    data, offsets = text_bytes(texts)
    rows = np.zeros(len(texts), np.bool_)
    long = digits | (data == ord("."))
    for width in (1, 2, 4, 8):  # after which each place says whether 16 such bytes start there
        long = long[:-width] & long[width:]
    if not long.any():
        return rows
    edges = np.flatnonzero(np.diff(long, prepend=False, append=False))
    starts, ends = edges[0::2], edges[1::2] + _ALWAYS_KEPT
    runs = slices(data, starts, ends).view(pa.string())
    doubles = only(runs, pc.count_substring(runs, ".").to_numpy() == 1).cast(pa.float64())
    kept = mask_of(pc.equal(doubles.cast(pa.string()), runs))
    kept |= mask_of(pc.ascii_is_decimal(runs)) & (ends - starts <= _SURELY_WHOLE)
    kept &= data.take(ends, mode="clip") | _LOWER_CASE != ord("e")
    # A run may span several rows that are bare numbers, and then says nothing of any of them.
    firsts, lasts = (np.searchsorted(offsets, places, "right") - 1 for places in (starts, ends - 1))
    for first, last in zip(*(edges[~kept | (firsts != lasts)].tolist() for edges in (firsts, lasts)), strict=True):
        rows[first : last + 1] = True
    return rows


def _first_altered(valid: str) -> str | None:
    return next((number for number in _NUMBERS.findall(valid) if number and not _is_kept(number)), None)


def _is_kept(number: str) -> bool:
    """Return whether the number is a 64-bit integer of up to 19 digits, or a double written to some number of
    digits.
    """
    whole = number.lstrip("-").isdigit()
    if whole and len(number) <= _LONGEST_WHOLE and -(2**63) <= int(number) < 10**19:
        return True
    double = float(number)
    if not double or math.isinf(double):
        return not number.lower().partition("e")[0].strip("-0.")
    if repr(double) == number or Decimal(repr(double)) == Decimal(number):
        return True
    return not whole and Decimal(f"{double:.{len(Decimal(number).as_tuple().digits) - 1}e}") == Decimal(number)
