"""Dates and times to and from text, by a format or in GoogleSQL's own form.

Text is read by regular expressions, since DuckDB's own readers take more than GoogleSQL's, and not always as it does.
"""

import re
from collections.abc import Mapping

from dropload.sql.constants import FORMAT_ELEMENT, MICROSECONDS, OFFSET_TEXT, WEEKDAYS
from dropload.sql.datatypes import DATE, DATETIME, STRING, TIME, TIMESTAMP
from dropload.sql.duckdb.dates import UTC, converted, floored, in_range, instant, local
from dropload.sql.duckdb.errors import fail
from dropload.sql.duckdb.text import Sql, Template, in_steps, let, string
from dropload.sql.typed import unsupported

_MINUTE = MICROSECONDS["MINUTE"]
_SHORTHANDS = {
    "F": "%E4Y-%m-%d",
    **dict.fromkeys("TX", "%H:%M:%S"),
    **dict.fromkeys("Dx", "%m/%d/%y"),
    "R": "%H:%M",
    "r": "%I:%M:%S %p",
    "c": "%a %b %e %H:%M:%S %E4Y",
    "h": "%b",
    "n": "\n",
    "t": "\t",
}
_HOURS, _MINUTES = "abs(_offset) // 60", "abs(_offset) % 60"
_SIGN = "IF(_offset < 0, '-', '+')"
# In terms of `_at`, the clock, and `_offset`, its minutes east of UTC. Any other element is the same in DuckDB.
_WRITTEN = {
    "Y": "CAST(year(_at) AS VARCHAR)",
    "E4Y": "strftime(_at, '%Y')",
    "C": "printf('%02d', year(_at) // 100)",
    "G": "printf('%04d', isoyear(_at))",
    "g": "printf('%02d', isoyear(_at) % 100)",
    "Q": "CAST(quarter(_at) AS VARCHAR)",
    "e": "printf('%2d', day(_at))",
    "k": "printf('%2d', hour(_at))",
    "l": "printf('%2d', (hour(_at) + 11) % 12 + 1)",
    "P": "lower(strftime(_at, '%p'))",
    "s": f"CAST({floored('_at', 10**6)} - _offset * 60 AS VARCHAR)",
    "E*S": "rtrim(rtrim(strftime(_at, '%S.%f'), '0'), '.')",
    **{f"E{digits}S": f"left(strftime(_at, '%S.%f'), {digits + 2 + bool(digits)})" for digits in range(7)},
    "z": f"printf('%s%02d%02d', {_SIGN}, {_HOURS}, {_MINUTES})",
    "Ez": f"printf('%s%02d:%02d', {_SIGN}, {_HOURS}, {_MINUTES})",
    "Z": f"'UTC' || CASE WHEN _offset = 0 THEN '' WHEN {_MINUTES} = 0 THEN {_SIGN} || {_HOURS} "
    f"ELSE printf('%s%02d%02d', {_SIGN}, {_HOURS}, {_MINUTES}) END",
}

_MONTHS = "January February March April May June July August September October November December".upper().split()
_TWO_DIGITS = r"(\d\d?)"
# The fields that each element reads, and a pattern with a group for each.
_READ = {
    **{letter: ([field], _TWO_DIGITS) for letter, field in zip("ymdHIM", ["y", "m", "d", "H", "I", "mi"], strict=True)},
    "Y": (["year"], r"(\d{1,5})"),
    "E4Y": (["year"], r"(\d{4})"),
    "e": (["d"], _TWO_DIGITS),
    "j": (["j"], r"(\d{1,3})"),
    "S": (["s"], _TWO_DIGITS),
    "E0S": (["s"], _TWO_DIGITS),
    "E*S": (["s", "f"], rf"{_TWO_DIGITS}(?:\.(\d+))?"),
    **{f"E{digits}S": (["s", "f"], rf"{_TWO_DIGITS}(?:\.(\d{{1,{digits}}}))?") for digits in range(1, 7)},
    **dict.fromkeys("bB", (["b"], f"((?i:{'|'.join([*_MONTHS, *(name[:3] for name in _MONTHS)])}))")),
    **dict.fromkeys("aA", (["a"], f"((?i:{'|'.join([*WEEKDAYS, *(name[:3] for name in WEEKDAYS)])}))")),
    "s": (["epoch"], r"(-?\d+)"),
    "p": (["p"], "((?i:AM|PM))"),
    "z": (["zone"], r"([+-]\d\d(?:\d\d)?)"),
    "Ez": (["zone"], r"([+-]\d\d(?::?\d\d)?)"),
    "Z": (["zone"], r"([^\s|]+)"),
}
_BOUNDS = {"year": (1, 9999), "m": (1, 12), "d": (1, 31), "j": (1, 366)}
_BOUNDS |= {"H": (0, 23), "I": (1, 12), "mi": (0, 59), "s": (0, 60)}
_SPACE = r"[\s\v]*"
_CLOCK_TEXT = r"(\d\d?):(\d\d?):(\d\d?)(?:\.(\d{1,6}))?"
_OWN_FORMS = {
    DATE: (["year", "m", "d"], r"(\d{4})-(\d\d?)-(\d\d?)"),
    TIME: (["H", "mi", "s", "f"], _CLOCK_TEXT),
    DATETIME: (["year", "m", "d", "H", "mi", "s", "f"], rf"(\d{{4}})-(\d\d?)-(\d\d?)(?:[Tt ]{_CLOCK_TEXT})?"),
}


def fraction(clock: str) -> str:
    """Write a time's fraction of a second: nothing, or a point and three or six digits."""
    return f"regexp_replace(strftime({clock}, '.%f'), '\\.000000$|000$', '')"


def as_text(value: Sql, zone: Sql = UTC, separator: str = " ") -> str:
    """Write a DATETIME, TIME or TIMESTAMP as the text that CAST gives."""
    written = "%H:%M:%S" if value.type == TIME else f"%Y-%m-%d{separator}%H:%M:%S"
    text = f"strftime(_at, '{written}') || {fraction('_at')}"
    if value.type == TIMESTAMP:
        text += f" || regexp_replace({_WRITTEN['Ez']}, ':00$', '')"
    return _on_clock(text, value, zone)


def _on_clock(text: str, value: Sql, zone: Sql) -> str:
    if value.type != TIMESTAMP:
        return let(text, _at=f"DATE '1970-01-01' + {value}" if value.type == TIME else f"CAST({value} AS TIMESTAMP)")
    # Local mean times lie an odd number of seconds from UTC, which GoogleSQL leaves out of text.
    offset = f"(epoch_us({local(value, zone)}) - epoch_us({value})) // {_MINUTE}"
    return in_steps(text, _offset=offset, _at=f"make_timestamp(epoch_us({value}) + _offset * {_MINUTE})")


def _pieces(format_: Sql, shorthands: Mapping[str, str] = _SHORTHANDS) -> list[str]:
    """Split a format into plain text, at the even positions, and elements, at the odd ones."""
    spelt_out = FORMAT_ELEMENT.sub(lambda element: shorthands.get(element[1], element[0]), format_.constant or "")
    return FORMAT_ELEMENT.split(spelt_out)


def _write(format_: Sql, value: Sql, zone: Sql = UTC) -> str:
    parts = [
        _WRITTEN.get(piece, f"strftime(_at, '%{piece}')") if place % 2 else string(piece)
        for place, piece in enumerate(_pieces(format_))
        if piece
    ]
    return _on_clock(f"IF(_at IS NULL, NULL, {' || '.join(parts) or string('')})", value, zone)


def _reader(kind: str) -> Template:
    def read(format_: Sql, text: Sql, zone: Sql = UTC, *, safe: bool = False) -> str:
        pieces = _pieces(format_, _SHORTHANDS | {"F": "%Y-%m-%d"})
        value = _value(kind, *_pattern_for(pieces), f"{text} || '|'", zone)
        if {*"Ymd"} <= {*pieces[1::2]} <= {*"YmdHMS"} and len({*pieces[1::2]}) == len(pieces) // 2:
            # DuckDB's reader is several times as fast, and is right where the text is just what the format writes.
            written = string("".join(f"%{piece}" if place % 2 else piece for place, piece in enumerate(pieces)))
            is_usual = f"strftime(_usual, {written}) = {text} AND year(_usual) BETWEEN 1000 AND 9998"
            usual = converted(Sql("_usual", DATETIME), kind, zone)
            value = let(f"IF({is_usual}, {usual}, {value})", _usual=f"try_strptime({text}, {written})")
        return value if safe else or_fail(value, text, f"{kind} value", zone)

    return read


def _pattern_for(pieces: list[str]) -> tuple[list[str], str]:
    """Return a regular expression that reads the format, after the names of its groups.

    GoogleSQL never goes back on what an element took, so all that follows one is optional, up to a closing `|`.
    """
    names: list[str] = []
    steps = []
    for place, piece in enumerate(pieces):
        if place % 2 == 0 or piece == "%":
            steps.append(_SPACE.join(map(re.escape, re.split(r"\s+", piece))))
            continue
        runs_on = pieces[place + 1] == "" and place + 2 < len(pieces)
        read, pattern = (["year"], r"(\d{1,4})") if piece == "Y" and runs_on else _READ[piece]
        names = [f"{place}_{name}" if name in read else name for name in names] + read  # The last mention counts.
        steps.append(pattern)
    steps = [step for step in (*steps, rf"{_SPACE}(\|)$") if step]
    return [*names, "end"], f"^{_SPACE}" + "".join(f"(?:{step}" for step in steps) + ")?" * len(steps)


def from_text(text: Sql, kind: str, zone: Sql | None = None) -> str:
    """Read text in GoogleSQL's own form as a date or time, or NULL. With a zone, the text may not name one."""
    names, pattern = _OWN_FORMS[DATETIME if kind == TIMESTAMP else kind]
    if kind == TIMESTAMP and zone is None:
        offset = re.sub(r"\((?!\?)", "(?:", OFFSET_TEXT.removeprefix("(?:UTC)?"))
        names = [*names, "zone"]
        pattern = "0?" + pattern.removesuffix(")?") + rf")?((?:[Zz]|{offset})| {offset}| [A-Za-z][\w/+:-]+)?"
    return _value(kind, [*names, "end"], rf"^{pattern}(\|)$", f"{text} || '|'", zone or UTC, own_form=True)


def or_fail(value: str, text: str, what: str, zone: Sql = UTC) -> str:
    given = text if zone.constant else f"{text} || {zone}"
    return f"coalesce({value}, IF({given} IS NULL, NULL, {fail(f'Bad {what}: ', text)}))"


def _value(kind: str, names: list[str], pattern: str, text: str, zone: Sql, *, own_form: bool = False) -> str:
    """Read a date or time by a pattern, giving NULL where the text does not match or names no real one."""

    def number(name: str, default: int) -> str:
        return f"coalesce(TRY_CAST(_read['{name}'] AS BIGINT), {default})" if name in names else str(default)

    hour, minute, second = _hour(names, number), number("mi", 0), number("s", 0)
    fractions = "".join(f"nullif(_read['{name}'], ''), " for name in reversed(names) if name.endswith("f"))
    past = f"CAST(rpad(coalesce({fractions}''), 6, '0') AS BIGINT)" if fractions else "0"
    if not (own_form and kind == TIMESTAMP):
        past = f"IF({second} = 60, 0, {past})"
    time = f"to_microseconds((({hour} * 60 + {minute}) * 60 + {second}) * 1000000 + {past})"
    day, valid = _day(names, number)
    valid += ["_read['end'] = '|'", f"{zone} IS NOT NULL"]
    for name in names:
        if bounds := _BOUNDS.get(name.rpartition("_")[2]):
            valid.append(f"{number(name, 1)} BETWEEN {bounds[0]} AND {bounds[1]}")
    value = {DATE: day, TIME: f"TIME '00:00:00' + {time}"}.get(kind, f"({day} + {time})")
    if "epoch" in names:
        value = f"make_timestamptz({number('epoch', 0)} * 1000000)"
        valid.append("TRY_CAST(_read['epoch'] AS BIGINT) IS NOT NULL")
    elif kind == TIMESTAMP and "zone" in names:
        if own_form:  # An offset follows a time directly, and a bare date after a space.
            valid.append(
                r"IF(_read['H'] = '', regexp_full_match(_read['zone'], '| [+-].*'), _read['zone'] !~ ' [+-].*')"
            )
        named = "IF(_read['zone'] IN ('', 'Z', 'z'), 'UTC', ltrim(_read['zone']))"
        value = "TRY(" + let(instant(value, Sql("_named", STRING)), _named=named) + ")"
    elif kind == TIMESTAMP:
        value = instant(value, zone)
    if kind in (DATETIME, TIMESTAMP):
        value = f"TRY({in_range(value)})"
    groups = f"regexp_extract({text}, {string(pattern)}, [{', '.join(map(string, names))}])"
    return let(f"IF({' AND '.join(valid)}, {value}, NULL)", _read=groups)


def _hour(names: list[str], number: Template) -> str:
    if [name for name in names if name in ("H", "I")][-1:] != ["I"]:
        return number("H", 0)
    afternoon = " + IF(upper(_read['p']) = 'PM', 12, 0)" if "p" in names else ""
    return f"({number('I', 0)} % 12{afternoon})"


def _day(names: list[str], number: Template) -> tuple[str, list[str]]:
    """Return the SQL of the DATE that was read, and the conditions under which it is valid."""
    last = {name: place for place, name in enumerate(names)}
    year, month = number("year", 1970), number("m", 1)
    if last.get("y", -1) > last.get("year", -1):
        year = f"(({number('y', 0)} + 31) % 100 + 1969)"
    if last.get("b", -1) > last.get("m", -1):
        month = f"list_position({[name[:3] for name in _MONTHS]}, upper(left(_read['b'], 3)))"
    day = f"TRY_CAST(printf('%04d-%d-%d', {year}, {month}, {number('d', 1)}) AS DATE)"
    valid = []
    if "j" in last:
        if last.keys() & {*"mbd"}:
            raise unsupported("Reading %j together with a month or its day")
        day = f"(TRY_CAST(printf('%04d-1-1', {year}) AS DATE) + CAST({number('j', 1)} - 1 AS INTEGER))"
        valid.append(f"year({day}) = {year}")
    return day, valid


READERS = {f"PARSE_{kind}": _reader(kind) for kind in (DATE, DATETIME, TIME, TIMESTAMP)}
TEMPLATES: dict[str, Template] = READERS | {f"FORMAT_{kind}": _write for kind in (DATE, DATETIME, TIME, TIMESTAMP)}
