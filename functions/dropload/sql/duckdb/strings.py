"""The functions of text and bytes."""

import re
from functools import cache

from dropload.sql.coercion import Mistyped
from dropload.sql.constants import GROUP_OPENING, PRINTF_ELEMENT, groups_in
from dropload.sql.datatypes import BOOLEAN, BYTES, FLOAT, INTEGER, NUMERIC, STRING, TIMES, Array
from dropload.sql.duckdb.casts import cast
from dropload.sql.duckdb.errors import fail, refuse
from dropload.sql.duckdb.farmhash import fingerprint
from dropload.sql.duckdb.operators import any_of, joined_lists
from dropload.sql.duckdb.text import Sql, Template, function, integer, let, string

_WHITE_SPACE = string("".join(filter(str.isspace, map(chr, [*range(0x1C), *range(0x20, 0x3001)]))))
_WORD_BREAKS = string(_WHITE_SPACE[1:-1] + '[](){}/|\\<>!?@"^#$&~_,.:;*%+-')
_CASED, _CASELESS = r"\p{Ll}\p{Lu}\p{Lt}", r"\p{Mn}''.:^`’"
_ONE, _NOTHING = integer(1), string("")
_LONGEST = 2**30


def _is_ascii(text: str) -> str:
    return f"strlen({text}) = length({text})"


def _characters(text: str) -> str:
    return f"regexp_extract_all({text}, '(?s).')"


def _joined(items: str, separator: Sql = _NOTHING) -> str:
    """Join a list of texts, leaving out NULLs."""
    joined = f"array_to_string({items}, {separator})"
    if separator.constant is None:
        present = f"list_filter({items}, lambda _item: _item IS NOT NULL)"
        joined = f"list_reduce({present}, lambda _text, _item: _text || {separator} || _item) || left({separator}, 0)"
    return f"IF(list_count({items}) = 0, left({separator}, 0), {joined})"


def _each_character(text: str, becomes: str) -> str:
    """Replace each character by `becomes`, which may use `_c`, the character, and `_i`, its position from 1."""
    return let(_joined("_all"), _all=f"list_transform({_characters(text)}, lambda _c, _i: {becomes})")


def _length(number: Sql, *others: str) -> str:
    """Wrap a length so that a negative one fails, unless another argument is NULL, which makes the result NULL."""
    if number.constant and int(number.constant) >= 0:
        return _capped(number)
    is_bad = " AND ".join([f"{number} < 0", *(f"{other} IS NOT NULL" for other in others)])
    return f"IF({is_bad}, {fail('A length is negative.')}, {_capped(number)})"


def _capped(number: Sql) -> Sql:
    """Cap a position or length at the 32 bits that DuckDB allows."""
    is_small = number.constant and int(number.constant) <= _LONGEST
    return number if is_small else Sql(f"IF({number} > {_LONGEST}, {_LONGEST}, {number})")


@cache
def _longer_capitals() -> dict[str, str]:
    return {letter: letter.upper() for letter in map(chr, range(0xFB18)) if len(letter.upper()) > 1}


def _upper(text: str) -> str:
    """Put text in upper case. DuckDB maps one letter to one, so by itself it would not make SS of ß."""
    letters, capitals = "".join(_longer_capitals()), " ".join(_longer_capitals().values())
    longer = _each_character(text, f"coalesce(string_split('{capitals}', ' ')[strpos('{letters}', _c)], upper(_c))")
    return f"IF({_is_ascii(text)}, upper({text}), {longer})"


def _lower(text: str) -> str:
    final_sigma = f"([{_CASED}][{_CASELESS}]*)Σ([{_CASELESS}]*(?:[^{_CASED}{_CASELESS}]|$))"
    special = f"regexp_replace(replace({text}, 'İ', 'i\u0307'), '{final_sigma}', '\\1ς\\2', 'g')"
    return f"lower(IF(contains({text}, 'Σ') OR contains({text}, 'İ'), {special}, {text}))"


def _initials(text: str, breaks: str = _WORD_BREAKS) -> str:
    starts_word = f"_i = 1 OR contains({breaks}, substr({text}, _i - 1, 1))"
    cased = f"IF(contains({breaks}, _c), _c, IF({starts_word}, IF(_c = 'ß', _c, upper(_c)), lower(_c)))"
    return f"({_each_character(text, cased)} || left({breaks}, 0))"


def _contains_folded(text: str, sought: str) -> str:
    """Search a text without regard to case.

    DuckDB has no NFKC, so only the letters that NFKC leaves unchanged are allowed.
    """
    is_simple = f"regexp_full_match({text} || {sought}, '[\\x00-\\x7fÀ-įЀ-џ]*')"
    whole, part = (f"replace(lower({value}), 'ß', 'ss')" for value in (text, sought))
    otherwise = refuse("CONTAINS_SUBSTR beyond Latin and Cyrillic letters")
    return f"IF(NOT {is_simple}, {otherwise}, contains({whole}, {part}))"


def _substring(text: str, start: Sql, length: Sql | None = None) -> str:
    first: str = _capped(start)
    if int(start.constant or 0) < 1:
        first = f"IF({start} = 0 OR {start} < -length({text}), 1, {first})"
    return f"substr({text}, {first}{f', {_length(length, text, start)}' if length else ''})"


def _padded(name: str) -> Template:
    def padded(text: str, length: Sql, fill: str = "' '") -> str:
        checked = f"IF({fill} = '' AND {text} || {length} IS NOT NULL, {fail('The padding is empty.')}, {fill})"
        return f"{name}({text}, CAST({_length(length, text, fill)} AS INTEGER), {checked})"

    return padded


def _trimmed(name: str) -> Template:
    return lambda text, characters=_WHITE_SPACE: f"{name}({text}, {characters})"


def _concatenated(*values: Sql) -> str:
    return joined_lists(*values) if isinstance(values[0].type, Array) else f"({' || '.join(values)})"


def _instr(text: str, sought: str, start: Sql = _ONE, occurrence: Sql = _ONE) -> str:
    if start is _ONE:
        return f"strpos({text}, {sought})"
    last = f"length({text}) + 1"
    backward = f"{last} + {start} + IF({sought} = '', 1, 0)"
    places = f"IF({start} > 0, generate_series({start}, {last}), generate_series({backward}, 1, -1))"
    found = f"list_filter({places}, lambda _i: substr({text}, _i, length({sought})) = {sought})[{occurrence}]"
    is_null = f"{text} || {sought} || {start} || {occurrence} IS NULL"
    bad = f"{start} = 0 OR {occurrence} < 1 THEN {fail('INSTR needs a position other than 0, and a count from 1.')}"
    return f"CASE WHEN {is_null} THEN NULL WHEN {bad} ELSE coalesce({found}, 0) END"


def _translated(text: str, source: str, target: str) -> str:
    repeats = f"list_unique({_characters(source)}) < length({source}) AND {text} || {target} IS NOT NULL"
    return f"IF({repeats}, {fail('TRANSLATE has a source character twice.')}, translate({text}, {source}, {target}))"


def _matches(text: str, pattern: Sql) -> str:
    """List the matches of a pattern, or of its group if it has one."""
    if pattern.constant is not None:
        return f"regexp_extract_all({text}, {pattern}, {groups_in(pattern.constant)})"
    openings = f"regexp_extract_all({pattern}, {string('(?s)' + GROUP_OPENING.pattern)}, 1)"
    group = f"IF(_groups > 1 AND {text} IS NOT NULL, {fail('A pattern has more than one group.')}, _groups)"
    count = f"len(list_filter({openings}, lambda _opening: _opening != ''))"
    return let(f"regexp_extract_all({text}, {pattern}, CAST({group} AS INTEGER))", _groups=count)


def _all_matches(text: str, pattern: Sql) -> str:
    """List a pattern's matches, but refuse where DuckDB's would differ from BigQuery's.

    The two engines go on differently after an empty match, and after one that took more than its group.
    """
    whole = f"regexp_extract_all({text}, {pattern}, 0)"
    has_empty = f"list_contains({whole}, '') OR list_count({_matches(text, pattern)}) < len({whole})"
    return f"IF({has_empty}, {refuse('Repeating a pattern that matches nothing')}, {_matches(text, pattern)})"


def _match(text: str, pattern: Sql, start: Sql = _ONE, occurrence: Sql = _ONE) -> str:
    if start is _ONE:
        return f"{_matches(text, pattern)}[1]"
    rest = f"IF({start} <= greatest(length({text}), 1), substr({text}, {start}), NULL)"
    found = f"{(_matches if occurrence.constant == '1' else _all_matches)(rest, pattern)}[{occurrence}]"
    is_bad = f"({start} < 1 OR {occurrence} < 1) AND {text} || {pattern} || {start} || {occurrence} IS NOT NULL"
    return f"IF({is_bad}, {fail('A position or count is below 1.')}, {found})"


def _replaced(text: str, pattern: str, replacement: str) -> str:
    return f"regexp_replace({text}, {pattern}, {replacement}, 'g')"


def _like(text: str, pattern: Sql) -> str:
    like = f"({text} LIKE {pattern} ESCAPE '\\')"
    if pattern.constant is not None and not pattern.constant.endswith("\\"):
        return like
    is_cut = f"(length({pattern}) - length(rtrim({pattern}, '\\'))) % 2 = 1 AND {text} IS NOT NULL"
    return f"IF({is_cut}, {fail('A LIKE pattern ends in a backslash.')}, {like})"


def _like_any(text: str, *patterns: Sql, unlike: bool = False) -> str:
    negation = "NOT " if unlike else ""
    if isinstance(patterns[0].type, Array):
        return any_of(patterns[0], negation + _like(text, Sql("_item")))
    return f"({' OR '.join(negation + _like(text, pattern) for pattern in patterns)})"


def _split(text: str, separator: str = "','") -> str:
    return f"IF({separator} IS NULL, NULL, IF({text} = '', [''], string_split({text}, {separator})))"


def _list_text(items: str, separator: Sql, for_null: str | None = None) -> str:
    if for_null is None:
        return _joined(items, separator)
    filled = f"list_transform({items}, lambda _item: coalesce(_item, {for_null}))"
    return f"IF({for_null} IS NULL, NULL, {_joined(filled, separator)})"


def _code(text: str) -> str:
    return f"IF({text} = '', 0, unicode({text}))"


def _formatted(format_: Sql, *values: Sql) -> str:
    written, parts, done, left = format_.constant or "", [], 0, list(values)
    for element in PRINTF_ELEMENT.finditer(written):
        parts.append(string(written[done : element.start()] + ("%" if element[0] == "%%" else "")))
        done = element.end()
        if element[0] != "%%":
            if not left:
                raise Mistyped(f"FORMAT has no value for {element[0]}.")
            parts.append(Sql(_formatted_value(element, left.pop(0))))
    if left:
        raise Mistyped("FORMAT has more values than its format uses.")
    return f"({' || '.join([*parts, string(written[done:])])})"


def _formatted_value(element: re.Match[str], value: Sql) -> str:
    flags, width, precision, letter = element.groups()
    is_bare = not (flags or width or precision)
    if letter == "t" and is_bare and value.type in (INTEGER, STRING, BOOLEAN, *TIMES):
        return f"coalesce({cast(value, STRING)}, 'NULL')"
    if letter == "s" and value.type == STRING and flags in ("", "-"):
        text = f"left({value}, {precision})" if precision else value
        return f"{'r' if flags else 'l'}pad({text}, CAST(greatest(length({text}), {width or 0}) AS INTEGER), ' ')"
    if letter in "fF" and value.type == NUMERIC and flags in ("", "'") and int(precision or 6) <= 9:
        digits = f"CAST(CAST(abs({value}) AS DECIMAL(38, {precision or 6})) AS VARCHAR)"
        whole = f"format('{{:{',' if flags else ''}d}}', CAST(split_part({digits}, '.', 1) AS HUGEINT))"
        text = f"IF({value} < 0, '-', '') || {whole} || regexp_extract({digits}, '\\..*')"
        return let(f"lpad(_text, CAST(greatest(length(_text), {width or 0}) AS INTEGER), ' ')", _text=text)
    is_whole = letter in "dioxX" and value.type == INTEGER
    if is_whole or (letter in "fFeEgG" and value.type == FLOAT):
        if "'" not in flags and not (is_whole and precision and (flags or precision == "0")):
            odd = f"{value} < 0" if letter in "oxX" else "FALSE" if is_whole else f"NOT isfinite({value})"
            return f"IF({odd}, {refuse(f'FORMAT of this value with {element[0]}')}, printf('{element[0]}', {value}))"
        if flags == "'" and not width and (letter == "f" or (letter in "di" and not precision)):
            return f"format('{{:,{'' if is_whole else f'.{precision or 6}f'}}}', {value})"
    raise Mistyped(f"FORMAT of {value.type} with {element[0]} is not supported on DuckDB.")


def _from_base64(text: str) -> str:
    """Decode Base64, with or without its padding."""
    is_valid = "regexp_full_match(_code, '(?:{0}{{4}})*(?:{0}{{2}}(?:==)?|{0}{{3}}=?)?')".format("[A-Za-z0-9+/]")
    padded = "_code || repeat('=', -length(_code) & 3)"
    decoded = f"IF(NOT {is_valid}, {fail('The text is not Base64.')}, from_base64({padded}))"
    return let(decoded, _code=f"regexp_replace({text}, '\\s', '', 'g')")


def _digest(name: str) -> Template:
    return f"unhex({name}({{}}))".format


def _bytes(value: Sql) -> str:
    return cast(value, BYTES)


TEMPLATES: dict[str, Template] = {
    **{name: function(name) for name in ("REPLACE", "STRPOS", "STARTS_WITH", "ENDS_WITH", "TO_BASE64")},
    **dict.fromkeys(("CONCAT", "||"), _concatenated),
    **dict.fromkeys(("CHAR_LENGTH", "CHARACTER_LENGTH"), function("length")),
    **dict.fromkeys(("BYTE_LENGTH", "OCTET_LENGTH"), lambda value: f"octet_length({_bytes(value)})"),
    "LENGTH": lambda value: f"octet_length({value})" if value.type == BYTES else f"length({value})",
    "UPPER": _upper,
    "LOWER": _lower,
    "INITCAP": _initials,
    "NORMALIZE": "nfc_normalize({0})".format,
    "REVERSE": lambda text: _joined(f"list_reverse({_characters(text)})"),
    **{name: _trimmed(name) for name in ("TRIM", "LTRIM", "RTRIM")},
    **{name: _padded(name) for name in ("LPAD", "RPAD")},
    **dict.fromkeys(("SUBSTR", "SUBSTRING"), _substring),
    "LEFT": lambda text, length: f"left({text}, {_length(length, text)})",
    "RIGHT": lambda text, length: f"right({text}, {_length(length, text)})",
    "REPEAT": lambda text, times: f"repeat({text}, {_length(times, text)})",
    "INSTR": _instr,
    "TRANSLATE": _translated,
    "CONTAINS_SUBSTR": _contains_folded,
    "EDIT_DISTANCE": lambda one, other: (
        f"IF(NOT {_is_ascii(f'{one} || {other}')}, {refuse('EDIT_DISTANCE beyond ASCII')}, levenshtein({one}, {other}))"
    ),
    "UNICODE": _code,
    "ASCII": lambda text: f"IF({_code(text)} > 127, {fail('The text does not start in ASCII.')}, {_code(text)})",
    "CHR": "chr(CAST({} AS INTEGER))".format,
    "LIKE": _like,
    "LIKE_ANY": _like_any,
    "LIKE_ALL": lambda text, *patterns: f"(NOT {_like_any(text, *patterns, unlike=True)})",
    "REGEXP_CONTAINS": function("regexp_matches"),
    **dict.fromkeys(("REGEXP_EXTRACT", "REGEXP_SUBSTR"), _match),
    "REGEXP_EXTRACT_ALL": _all_matches,
    "REGEXP_REPLACE": _replaced,
    "SPLIT": _split,
    "ARRAY_TO_STRING": _list_text,
    "FORMAT": _formatted,
    "GENERATE_UUID": lambda: "CAST(uuid() AS VARCHAR)",
    **{name: _digest(name) for name in ("MD5", "SHA1", "SHA256")},
    "FARM_FINGERPRINT": lambda value: fingerprint(_bytes(value)),
    "TO_HEX": "lower(hex({}))".format,
    "FROM_HEX": function("unhex"),
    "FROM_BASE64": _from_base64,
}
