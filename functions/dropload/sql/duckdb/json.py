"""The JSON functions.

GoogleSQL leaves the numbers of JSON in a STRING as they are written, and gives those of a JSON value one spelling.
DuckDB does neither.
"""

from json import dumps

from dropload.sql.coercion import Mistyped
from dropload.sql.constants import path_steps
from dropload.sql.datatypes import (
    BOOLEAN,
    BYTES,
    DATE,
    DATETIME,
    FLOAT,
    INTEGER,
    JSON,
    NUMERIC,
    STRING,
    TIME,
    TIMESTAMP,
    Array,
    Struct,
)
from dropload.sql.duckdb.casts import cast
from dropload.sql.duckdb.date_text import as_text
from dropload.sql.duckdb.dates import UTC, local
from dropload.sql.duckdb.errors import fail, refuse
from dropload.sql.duckdb.text import Sql, Template, fields, in_steps, let, string

_ROOT = string("$")
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_NUMBER = r"-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?"
_KEPT = "\ufdd0"  # A noncharacter, which marks a number that is held as a string.
_OPENING = (r"""^\s*([\[{'"\d]|-\d|true|false)""", r"^\s*[\[{]")  # of any value; of one that holds others
_WORDS = {"OBJECT": "object", "ARRAY": "array", "VARCHAR": "string", "BOOLEAN": "boolean", "NULL": "null"}


def member(document: str, key: Sql) -> str:
    """Extract the value under a key of an object, or at a position in an array."""
    if key.type == INTEGER:
        return f"IF({key} >= 0, json_extract({document}, '$[' || {key} || ']'), NULL)"
    pointer = f"'/' || replace(replace({key}, '~', '~0'), '/', '~1')"
    return f"IF(json_type({document}) = 'OBJECT', json_extract({document}, {pointer}), NULL)"


def _parsed(text: str) -> str:
    """Parse strict JSON, or give NULL. DuckDB would also read NaN, and a comma before a closing bracket."""
    is_lax = f"""regexp_matches({text}, '^(?:[^"]|{_QUOTED})*(?:,\\s*[\\]}}]|(?i:nan|inf))')"""
    return f"IF({is_lax}, NULL, TRY_CAST({text} AS JSON))"


def parse(text: str, mode: str = "exact", *, safe: bool = False) -> str:
    if not safe:
        return f"coalesce({_parsed(text)}, {fail('Bad JSON: ', f'left({text}, 100)')})"
    wide = r"[eE]\+?\d{3}" if mode == "round" else r"[eE][+-]?\d{3}|\d{20}|\.\d{17}"
    is_wide = f"""regexp_matches({text}, '^(?:[^"]|{_QUOTED})*(?:{wide})') AND {_parsed(text)} IS NOT NULL"""
    return f"IF({is_wide}, {refuse('SAFE.PARSE_JSON of a number that a float may not hold')}, {_parsed(text)})"


def _found(document: Sql, path: Sql) -> str:
    """Extract the value at a path.

    This uses a JSON pointer, which like GoogleSQL's paths takes a number for a key as well as for a position.
    """
    steps = path_steps(path.constant or "")
    pointer = string("".join("/" + step.replace("~", "~0").replace("/", "~1") for step in steps) or "$")
    if document.type == JSON:
        return f"json_extract({document}, {pointer})"
    fenced = f"regexp_replace({document}, '({_QUOTED})|({_NUMBER})', '\\1\x01\\2\x02', 'g')"
    kept = f"""replace(replace(replace({fenced}, '\x01\x02', ''), '\x01', '"{_KEPT}'), '\x02', '"')"""
    # BigQuery reads only as far as the value, and takes single quotes, so it finds some in what is not JSON.
    is_keyed = steps and not steps[-1].isdecimal()
    doubtful = rf"""(?s)^\s*[\[{{].*["']\Q{steps[-1]}\E["']\s*:\s*\S""" if is_keyed else _OPENING[bool(steps)]
    refused = refuse("Reading a value from text that is not valid JSON")
    otherwise = f"IF(regexp_matches({document}, {string(doubtful)}), {refused}, NULL)"
    exact = f"json_extract(coalesce({_parsed(kept)}, {otherwise}), {pointer})"
    is_respelt = f"regexp_matches(_part, '\\d[.e]') OR contains({document}, '-0')"
    found = f"IF(_whole IS NULL OR {is_respelt}, {exact}, _part)"
    return in_steps(found, _whole=_parsed(document), _part=f"json_extract(_whole, {pointer})")


def _number_text(text: str) -> str:
    """Spell a number in the one way that a JSON value has it."""
    value = f"CAST({text} AS DOUBLE)"
    is_whole = f"regexp_full_match({text}, '-?\\d+') AND TRY_CAST({text} AS HUGEINT) BETWEEN {-(2**63)} AND {2**64 - 1}"
    pointed = f"regexp_replace(CAST({value} AS VARCHAR), '^(-?\\d)(\\d{{15}})\\.(\\d+)$', '\\1.\\2\\3e+15')"
    spelt = f"regexp_replace({pointed}, '\\.?0+e\\+15$', 'e+15')"  # DuckDB takes to exponents one power later.
    return f"IF({is_whole}, CAST(CAST({text} AS HUGEINT) AS VARCHAR), {spelt})"


def _scalar(found: str, source: Sql) -> str:
    text = "json_extract_string(_found, '$')"
    if source.type == JSON:
        text = f"IF(json_type(_found) = 'DOUBLE' OR _found::VARCHAR = '-0', {_number_text(text)}, {text})"
    return let(f"IF(json_type(_found) IN ('OBJECT', 'ARRAY'), NULL, ltrim({text}, '{_KEPT}'))", _found=found)


def _lower_escapes(text: str) -> str:
    """Put the hexadecimal digits of escapes in lower case, since DuckDB writes them in capitals."""
    lowered = "IF(starts_with(_piece, '\\'), lower(_piece), _piece)"
    pieces = f"list_transform(regexp_extract_all({text}, '\\\\u....|\\\\.|[^\\\\]+'), lambda _piece: {lowered})"
    return f"IF(contains({text}, '\\u'), array_to_string({pieces}, ''), {text})"


def _escaped(text: str) -> str:
    ends = let(_lower_escapes("_text"), _text=f"CAST({text} AS VARCHAR)")
    return f"replace(replace({ends}, '\u2028', '\\u2028'), '\u2029', '\\u2029')"


def _as_written(found: str) -> str:
    return f"""regexp_replace({_escaped(found)}, '"{_KEPT}([^"]*)"', '\\1', 'g')"""


def _value(document: Sql, path: Sql = _ROOT) -> str:
    return _scalar(_found(document, path), document)


def _query(document: Sql, path: Sql) -> str:
    found = _found(document, path)
    return found if document.type == JSON else f"nullif({_as_written(found)}, 'null')"


def _elements(document: Sql, path: Sql, element_sql: str, unless: str = "FALSE") -> str:
    items = "json_extract(_list, '$[*]')"
    listed = (
        f"IF(json_type(_list) = 'ARRAY' AND NOT {unless}, list_transform({items}, lambda _item: {element_sql}), NULL)"
    )
    return let(listed, _list=_found(document, path))


def _query_array(document: Sql, path: Sql = _ROOT) -> str:
    return _elements(document, path, "_item" if document.type == JSON else _as_written("_item"))


def _value_array(document: Sql, path: Sql = _ROOT) -> str:
    is_nested = "list_has_any(json_type(_list, '$[*]'), ['OBJECT', 'ARRAY'])"
    return _elements(document, path, _scalar("_item", document), is_nested)


def _normal_text(document: str) -> str:
    tokens = f"""regexp_extract_all(_normal, '{_QUOTED}|{_NUMBER}|[^"\\d-]+')"""
    respelt = f"IF(regexp_matches(_token, '^[\\d-]'), {_number_text('_token')}, {_lower_escapes('_token')})"
    text = f"array_to_string(list_transform({tokens}, lambda _token: {respelt}), '')"
    is_odd = r"regexp_matches(_normal, '\\u|\d[eE]|\d{16}|0\.0000')"
    return let(f"IF({is_odd}, {text}, _normal)", _normal=f"CAST(json_normalize({document}) AS VARCHAR)")


def _text(value: Sql, *, exact: bool) -> str:
    """Write a value as JSON text. With `exact`, a number that a float could not hold is written as a string."""
    if isinstance(value.type, Array):
        element_text = _text(Sql("_element", value.element), exact=exact)
        items = f"array_to_string(list_transform({value}, lambda _element: {element_text}), ',')"
        written = f"'[' || IF(len({value}) = 0, '', {items}) || ']'"
    elif isinstance(value.type, Struct):
        named = list(zip(value.type.names, fields(value), strict=True))
        kept = named if exact else dict(reversed(named)).items()  # A JSON value keeps the first of a repeated key.
        pairs = (
            f"{string(dumps(name, ensure_ascii=False) + ':')} || {_text(field, exact=exact)}" for name, field in kept
        )
        written = f"IF({value} IS NULL, NULL, '{{' || " + " || ',' || ".join(pairs) + " || '}')"
    else:
        written = _simple_text(value, exact=exact)
    return f"coalesce({written}, 'null')"


def _simple_text(value: Sql, *, exact: bool) -> str:
    def in_quotes(text: str) -> str:
        return f"""('"' || {text} || '"')"""

    if value.type == JSON:
        return _normal_text(value)
    if value.type == STRING:
        return _escaped(f"to_json({value})")
    if value.type == BYTES:
        return in_quotes(f"to_base64({value})")
    if value.type == TIMESTAMP:
        return in_quotes(f"{as_text(Sql(local(value), DATETIME), separator='T')} || 'Z'")
    if value.type in (DATE, DATETIME, TIME):
        return in_quotes(cast(value, STRING) if value.type == DATE else as_text(value, separator="T"))
    if value.type not in (INTEGER, NUMERIC, FLOAT, BOOLEAN):
        raise Mistyped(f"{value.type} as JSON is not supported on DuckDB.")
    text = cast(value, STRING)
    if value.type == FLOAT:
        word = in_quotes(f"IF(isnan({value}), 'NaN', IF({value} < 0, '-Infinity', 'Infinity'))")
        return f"IF(NOT isfinite({value}), {word}, {text if exact else f'CAST({value} AS VARCHAR)'})"
    if value.type == BOOLEAN or not exact:
        return text
    return f"IF({value} % 1 = 0 AND {value} BETWEEN -{2**53} AND {2**53}, {text}, {in_quotes(text)})"


def _to_json(value: Sql) -> str:
    return f"CAST({_text(value, exact=False)} AS JSON)"


def _array(*values: Sql) -> str:
    return f"json_array({', '.join(map(_to_json, values))})"


def _object(*values: Sql) -> str:
    keys = values[::2]
    if len(values) % 2 or any(key.type != STRING for key in keys):
        raise Mistyped("JSON_OBJECT takes pairs of a STRING and a value.")
    pairs = ", ".join(_to_json(value) if place % 2 else value for place, value in enumerate(values))
    repeats = f"list_unique([{', '.join(keys)}]) < {len(keys)}" if keys else "FALSE"
    return f"IF({repeats}, {refuse('JSON_OBJECT with a key that is NULL or repeated')}, json_object({pairs}))"


def _type_name(document: str) -> str:
    words = " ".join(f"WHEN '{duckdb_word}' THEN '{googlesql_word}'" for duckdb_word, googlesql_word in _WORDS.items())
    return f"CASE json_type({document}) {words} ELSE IF({document} IS NULL, NULL, 'number') END"


def _taken_as(word: str, value: str) -> Template:
    def taken(document: str) -> str:
        is_other = f"{_type_name(document)} != '{word}'"
        text = f"json_extract_string({document}, '$')"
        return f"IF({is_other}, {fail(f'The JSON value is not a {word}.')}, {let(value, _text=text)})"

    return taken


def _string(value: Sql, zone: Sql = UTC) -> str:
    return as_text(value, zone) if value.type == TIMESTAMP else _taken_as("string", "_text")(value)


_FRACTIONAL = f"IF(CAST(_text AS DOUBLE) % 1 != 0, {fail('The JSON number is not whole.')}, CAST(_text AS BIGINT))"
TEMPLATES: dict[str, Template] = {
    "PARSE_JSON": parse,
    **dict.fromkeys(("JSON_VALUE", "JSON_EXTRACT_SCALAR"), _value),
    **dict.fromkeys(("JSON_QUERY", "JSON_EXTRACT"), _query),
    **dict.fromkeys(("JSON_QUERY_ARRAY", "JSON_EXTRACT_ARRAY"), _query_array),
    **dict.fromkeys(("JSON_VALUE_ARRAY", "JSON_EXTRACT_STRING_ARRAY"), _value_array),
    "JSON_TYPE": _type_name,
    "STRING": _string,
    "INT64": _taken_as("number", _FRACTIONAL),
    "FLOAT64": _taken_as("number", "CAST(_text AS DOUBLE)"),
    "BOOL": _taken_as("boolean", "_text = 'true'"),
    "TO_JSON_STRING": lambda value: _text(value, exact=True),
    "TO_JSON": _to_json,
    "JSON_ARRAY": _array,
    "JSON_OBJECT": _object,
}
