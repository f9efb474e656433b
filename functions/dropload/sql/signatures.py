"""The operators and functions that mean the same on both warehouses, and the types that each takes.

An overload is written `PARAMETERS > RESULT`, and the first that fits is taken. `?` marks a parameter as optional and
`*` as repeated. A letter stands for one type of a family, the same throughout, and `TEXT` for any single value turned
into a STRING. Lower-case parameters have rules of their own, which `constants` gives.
"""

from collections.abc import Callable
from typing import NamedTuple

from dropload.sql.datatypes import (
    BOOLEAN,
    BYTES,
    DATE,
    DATETIME,
    FLOAT,
    INTEGER,
    INTERVAL,
    JSON,
    NUMBERS,
    NUMERIC,
    ORDERED,
    STRING,
    TIME,
    TIMES,
    TIMESTAMP,
    Array,
    Type,
    has_equality,
)

FAMILIES: dict[str, Callable[[Type], bool]] = {
    "N": lambda kind: kind in NUMBERS,
    "R": lambda kind: kind in (NUMERIC, FLOAT),  # where an INTEGER becomes a FLOAT
    "X": lambda kind: kind in (INTEGER, NUMERIC),
    "C": lambda kind: kind in ORDERED,
    "E": has_equality,
    "I": lambda kind: not isinstance(kind, Array),  # what an array can hold
    "T": lambda _: True,
}

_ADD = {
    DATE: "DATE date_interval > DATE",
    DATETIME: "DATETIME any_interval > DATETIME",
    TIMESTAMP: "TIMESTAMP time_interval > TIMESTAMP",
}
_DIFF = {
    DATE: "DATE DATE date_part > INTEGER",
    DATETIME: "DATETIME DATETIME any_part > INTEGER",
    TIMESTAMP: "TIMESTAMP TIMESTAMP time_part > INTEGER",
}
_TRUNC = {
    DATE: "DATE date_part > DATE",
    DATETIME: "DATETIME any_part > DATETIME",
    TIMESTAMP: "TIMESTAMP any_part zone? > TIMESTAMP",
}
_FORMAT = {
    DATE: "date_format DATE > STRING",
    DATETIME: "datetime_format DATETIME > STRING",
    TIMESTAMP: "timestamp_format TIMESTAMP zone? > STRING",
}


def _for_each_calendar_type(names: str, overloads: dict[str, str]) -> dict[str, str]:
    """Give a family of date functions, such as DATE_ADD, the overloads of each.

    DATE_ADD also takes a DATETIME or a TIMESTAMP, and so on. Only a DATE function leaves a DATE as it is.
    """
    takes = {DATE: (DATE, DATETIME, TIMESTAMP), DATETIME: (DATETIME, TIMESTAMP), TIMESTAMP: (TIMESTAMP, DATETIME)}
    return {names.format(own): " | ".join(overloads[kind] for kind in kinds) for own, kinds in takes.items()}


_SHIFTED = "DATETIME INTERVAL > DATETIME | TIMESTAMP INTERVAL > TIMESTAMP | INTERVAL INTERVAL > INTERVAL"
_OPERATORS = {
    "+": f"N N > N | DATE INTEGER > DATE | INTEGER DATE > DATE | {_SHIFTED} | INTERVAL DATETIME > DATETIME"
    " | INTERVAL TIMESTAMP > TIMESTAMP",
    "-": f"N N > N | DATE INTEGER > DATE | {_SHIFTED} | DATE DATE > INTERVAL | DATETIME DATETIME > INTERVAL"
    " | TIMESTAMP TIMESTAMP > INTERVAL | TIME TIME > INTERVAL | N > N | INTERVAL > INTERVAL",
    "*": "N N > N | INTERVAL INTEGER > INTERVAL | INTEGER INTERVAL > INTERVAL",
    "/": "R R > R | INTERVAL INTEGER > INTERVAL",
    "& | ^ << >>": "INTEGER INTEGER > INTEGER",
    "~": "INTEGER > INTEGER",
    "||": "TEXT TEXT > STRING | BYTES BYTES > BYTES | ARRAY<I> ARRAY<I> > ARRAY<I>",
    "= != IS_DISTINCT_FROM IS_NOT_DISTINCT_FROM": "E E > BOOLEAN",
    "< <= > >=": "C C > BOOLEAN",
    "BETWEEN": "C C C > BOOLEAN",
    "IN": "E E E* > BOOLEAN",
    "IN_UNNEST": "E ARRAY<E> > BOOLEAN",
    "IS_NULL": "T > BOOLEAN",
    "IS": "BOOLEAN BOOLEAN > BOOLEAN",
    "NOT": "BOOLEAN > BOOLEAN",
    "AND OR": "BOOLEAN BOOLEAN > BOOLEAN",
    "LIKE": "STRING STRING > BOOLEAN",
    "LIKE_ANY LIKE_ALL": "STRING STRING STRING* > BOOLEAN | STRING ARRAY<STRING> > BOOLEAN",
    "[]": "I* > ARRAY<I>",
    "[OFFSET]": "ARRAY<I> INTEGER > I | JSON INTEGER > JSON | JSON STRING > JSON",
    "INTERVAL": "INTEGER interval_unit > INTERVAL",
}
_FUNCTIONS = {
    # Conditions
    "IF": "BOOLEAN T T > T",
    "IFNULL": "T T > T",
    "COALESCE": "T T* > T",
    "NULLIF": "E E > E",
    "GREATEST LEAST": "C C* > C",
    "ERROR": "STRING > INTEGER",
    # Numbers
    "ABS SIGN SAFE_NEGATE": "N > N",
    "ROUND": "R digits? > R | NUMERIC digits rounding_mode > NUMERIC",
    "TRUNC": "R digits? > R",
    "FLOOR CEIL CEILING SQRT CBRT EXP LN LOG10": "R > R",
    "LOG": "R R? > R",
    "POW POWER SAFE_DIVIDE": "R R > R",
    "DIV MOD": "X X > X",
    "SAFE_ADD SAFE_SUBTRACT SAFE_MULTIPLY": "N N > N",
    "SIN COS TAN COT ASIN ACOS ATAN SINH COSH TANH ASINH ACOSH ATANH": "FLOAT > FLOAT",
    "COSINE_DISTANCE EUCLIDEAN_DISTANCE": "ARRAY<FLOAT> ARRAY<FLOAT> > FLOAT",
    "ATAN2 IEEE_DIVIDE": "FLOAT FLOAT > FLOAT",
    "IS_NAN IS_INF": "FLOAT > BOOLEAN",
    "BIT_COUNT": "INTEGER > INTEGER",
    "RANGE_BUCKET": "C ARRAY<C> > INTEGER",
    "RAND": "> FLOAT",
    # Text
    "CONCAT": "TEXT TEXT* > STRING | BYTES BYTES* > BYTES",
    "LENGTH BYTE_LENGTH OCTET_LENGTH": "STRING > INTEGER | BYTES > INTEGER",
    "CHAR_LENGTH CHARACTER_LENGTH ASCII UNICODE": "STRING > INTEGER",
    "CHR": "INTEGER > STRING",
    "LOWER UPPER REVERSE": "STRING > STRING",
    "NORMALIZE": "STRING normal_form? > STRING",
    "TRIM LTRIM RTRIM INITCAP": "STRING STRING? > STRING",
    "SUBSTR SUBSTRING": "STRING INTEGER INTEGER? > STRING",
    "LEFT RIGHT REPEAT": "STRING INTEGER > STRING",
    "LPAD RPAD": "STRING INTEGER STRING? > STRING",
    "REPLACE TRANSLATE": "STRING STRING STRING > STRING",
    "STRPOS EDIT_DISTANCE": "STRING STRING > INTEGER",
    "INSTR": "STRING STRING INTEGER? INTEGER? > INTEGER",
    "STARTS_WITH ENDS_WITH": "STRING STRING > BOOLEAN",
    "CONTAINS_SUBSTR": "STRING quoted > BOOLEAN",
    "REGEXP_CONTAINS": "STRING pattern > BOOLEAN",
    "REGEXP_EXTRACT REGEXP_SUBSTR": "STRING one_group_pattern INTEGER? INTEGER? > STRING",
    "REGEXP_EXTRACT_ALL": "STRING one_group_pattern > ARRAY<STRING>",
    "REGEXP_REPLACE": "STRING pattern STRING > STRING",
    "FORMAT": "printf_format value* > STRING",
    "GENERATE_UUID": "> STRING",
    # Bytes
    "MD5 SHA1 SHA256": "STRING > BYTES | BYTES > BYTES",
    "FARM_FINGERPRINT": "STRING > INTEGER | BYTES > INTEGER",
    "TO_HEX TO_BASE64": "BYTES > STRING",
    "FROM_HEX FROM_BASE64": "STRING > BYTES",
    # Lists
    "SPLIT": "STRING STRING? > ARRAY<STRING>",
    "ARRAY_LENGTH": "ARRAY<I> > INTEGER",
    "ARRAY_TO_STRING": "ARRAY<STRING> STRING STRING? > STRING",
    "ARRAY_CONCAT": "ARRAY<I> ARRAY<I>* > ARRAY<I>",
    "ARRAY_REVERSE": "ARRAY<I> > ARRAY<I>",
    "ARRAY_SLICE": "ARRAY<I> INTEGER INTEGER > ARRAY<I>",
    "ARRAY_FIRST ARRAY_LAST": "ARRAY<I> > I",
    "GENERATE_ARRAY": "INTEGER INTEGER INTEGER? > ARRAY<INTEGER>",
    "GENERATE_DATE_ARRAY": "DATE DATE date_interval? > ARRAY<DATE>",
    "GENERATE_TIMESTAMP_ARRAY": "TIMESTAMP TIMESTAMP time_interval > ARRAY<TIMESTAMP>",
    # JSON
    "PARSE_JSON": "STRING number_mode? > JSON",
    "JSON_VALUE": "STRING json_path? > STRING | JSON json_path? > STRING",
    "JSON_EXTRACT_SCALAR": "STRING legacy_path? > STRING | JSON legacy_path? > STRING",
    "JSON_QUERY": "STRING json_path > STRING | JSON json_path > JSON",
    "JSON_EXTRACT": "STRING legacy_path > STRING | JSON legacy_path > JSON",
    "JSON_QUERY_ARRAY": "STRING json_path? > ARRAY<STRING> | JSON json_path? > ARRAY<JSON>",
    "JSON_EXTRACT_ARRAY": "STRING legacy_path? > ARRAY<STRING> | JSON legacy_path? > ARRAY<JSON>",
    "JSON_VALUE_ARRAY": "STRING json_path? > ARRAY<STRING> | JSON json_path? > ARRAY<STRING>",
    "JSON_EXTRACT_STRING_ARRAY": "STRING legacy_path? > ARRAY<STRING> | JSON legacy_path? > ARRAY<STRING>",
    "JSON_TYPE": "JSON > STRING",
    "INT64": "JSON > INTEGER",
    "FLOAT64": "JSON > FLOAT",
    "BOOL": "JSON > BOOLEAN",
    "TO_JSON_STRING": "T > STRING",
    "TO_JSON": "T > JSON",
    "JSON_ARRAY JSON_OBJECT": "value* > JSON",
    # Dates and times
    "CURRENT_DATE": "zone? > DATE",
    "CURRENT_DATETIME": "zone? > DATETIME",
    "CURRENT_TIME": "zone? > TIME",
    "CURRENT_TIMESTAMP": "> TIMESTAMP",
    "DATE": "DATE > DATE | TIMESTAMP zone? > DATE | DATETIME > DATE | INTEGER INTEGER INTEGER > DATE",
    "DATETIME": "DATE TIME? > DATETIME | DATETIME > DATETIME | TIMESTAMP zone? > DATETIME | STRING > DATETIME"
    " | INTEGER INTEGER INTEGER INTEGER INTEGER INTEGER > DATETIME",
    "TIME": "TIMESTAMP zone? > TIME | DATETIME > TIME | TIME > TIME | INTEGER INTEGER INTEGER > TIME",
    "TIMESTAMP": "STRING zone? > TIMESTAMP | DATE zone? > TIMESTAMP | DATETIME zone? > TIMESTAMP"
    " | TIMESTAMP > TIMESTAMP",
    "STRING": "TIMESTAMP zone? > STRING | JSON > STRING",
    "EXTRACT": "date_field DATE > INTEGER | any_field TIMESTAMP zone? > INTEGER | any_field DATETIME > INTEGER"
    " | clock_part TIME > INTEGER | interval_field INTERVAL > INTEGER | date_word TIMESTAMP zone? > DATE"
    " | date_word DATETIME > DATE | time_word TIMESTAMP zone? > TIME | time_word DATETIME > TIME"
    " | datetime_word TIMESTAMP zone? > DATETIME",
    **_for_each_calendar_type("{0}_ADD {0}_SUB", _ADD),
    **_for_each_calendar_type("{}_DIFF", _DIFF),
    **_for_each_calendar_type("{}_TRUNC", _TRUNC),
    **_for_each_calendar_type("FORMAT_{}", _FORMAT),
    "DATE_BUCKET": "DATE day_interval DATE? > DATE",
    "DATETIME_BUCKET": "DATETIME time_interval DATETIME? > DATETIME",
    "TIMESTAMP_BUCKET": "TIMESTAMP time_interval TIMESTAMP? > TIMESTAMP",
    "TIME_ADD TIME_SUB": "TIME clock_interval > TIME",
    "TIME_DIFF": "TIME TIME clock_part > INTEGER",
    "TIME_TRUNC": "TIME clock_part > TIME",
    "FORMAT_TIME": "time_format TIME > STRING",
    "LAST_DAY": "DATE period? > DATE | DATETIME period? > DATE",
    "PARSE_DATE": "date_reading STRING > DATE",
    "PARSE_DATETIME": "datetime_reading STRING > DATETIME",
    "PARSE_TIME": "time_reading STRING > TIME",
    "PARSE_TIMESTAMP": "timestamp_reading STRING zone? > TIMESTAMP",
    "UNIX_DATE": "DATE > INTEGER",
    "DATE_FROM_UNIX_DATE": "INTEGER > DATE",
    "UNIX_SECONDS UNIX_MILLIS UNIX_MICROS": "TIMESTAMP > INTEGER",
    "TIMESTAMP_SECONDS TIMESTAMP_MILLIS TIMESTAMP_MICROS": "INTEGER > TIMESTAMP",
    "JUSTIFY_HOURS JUSTIFY_INTERVAL": "INTERVAL > INTERVAL",
    "MAKE_INTERVAL": "INTEGER? INTEGER? INTEGER? INTEGER? INTEGER? INTEGER? > INTERVAL",
}
_AGGREGATES = {
    "COUNT GROUPING": "T > INTEGER",
    "APPROX_COUNT_DISTINCT": "C > INTEGER",
    "COUNTIF": "BOOLEAN > INTEGER",
    "SUM": "N > N | INTERVAL > INTERVAL",
    "AVG": "R > R | INTERVAL > INTERVAL",
    "MIN MAX": "C > C",
    "ANY_VALUE": "T > T",
    "MIN_BY MAX_BY": "T value > T",
    "LOGICAL_AND LOGICAL_OR": "BOOLEAN > BOOLEAN",
    "BIT_AND BIT_OR BIT_XOR": "INTEGER > INTEGER",
    "STRING_AGG": "STRING quoted? > STRING",
    "ARRAY_AGG": "I > ARRAY<I>",
    "ARRAY_CONCAT_AGG": "ARRAY<I> > ARRAY<I>",
    "APPROX_QUANTILES": "C count > ARRAY<C>",
    "STDDEV STDDEV_SAMP STDDEV_POP VARIANCE VAR_SAMP VAR_POP": "FLOAT > FLOAT",
    "CORR COVAR_SAMP COVAR_POP": "FLOAT FLOAT > FLOAT",
}
_WINDOW_FUNCTIONS = {
    "ROW_NUMBER RANK DENSE_RANK": "> INTEGER",
    "PERCENT_RANK CUME_DIST": "> FLOAT",
    "NTILE": "count > INTEGER",
    "LAG LEAD": "T distance? T? > T",
    "FIRST_VALUE LAST_VALUE": "T > T",
    "NTH_VALUE": "T count > T",
    "PERCENTILE_CONT": "FLOAT FLOAT > FLOAT",
    "PERCENTILE_DISC": "C fraction > C",
}

CASTS: dict[Type, set[Type]] = {
    STRING: {*NUMBERS, *TIMES, BOOLEAN, BYTES, INTERVAL},
    BYTES: {STRING},
    INTEGER: {STRING, FLOAT, NUMERIC, BOOLEAN},
    FLOAT: {STRING, INTEGER, NUMERIC},
    NUMERIC: {STRING, INTEGER, FLOAT},
    BOOLEAN: {STRING, INTEGER},
    DATE: {STRING, DATETIME, TIMESTAMP},
    DATETIME: {STRING, DATE, TIME, TIMESTAMP},
    TIME: {STRING},
    TIMESTAMP: {STRING, DATE, DATETIME, TIME},
    INTERVAL: {STRING},
    JSON: set(),
}


class Overload(NamedTuple):
    parameters: tuple[str, ...]
    result: str

    def spread(self, count: int) -> list[str] | None:
        """Return the parameter for each of `count` arguments, or None if the overload does not take that many."""
        names = [parameter.rstrip("?*") for parameter in self.parameters]
        least = sum(name == parameter for name, parameter in zip(names, self.parameters, strict=True))
        if self.parameters and self.parameters[-1].endswith("*"):
            names += names[-1:] * count
        return names[:count] if least <= count <= len(names) else None


def _by_name(table: dict[str, str]) -> dict[str, list[Overload]]:
    return {
        name: [Overload(tuple(words[:-2]), words[-1]) for words in map(str.split, written.split("|"))]
        for names, written in table.items()
        for name in names.split()
    }


FUNCTIONS, AGGREGATES, WINDOW_FUNCTIONS = map(_by_name, (_FUNCTIONS, _AGGREGATES, _WINDOW_FUNCTIONS))
SIGNATURES = _by_name(_OPERATORS) | FUNCTIONS | AGGREGATES | WINDOW_FUNCTIONS
CLOCK_FUNCTIONS = {name for name in FUNCTIONS if name.startswith("CURRENT_")}
RANDOM_FUNCTIONS = {"RAND", "GENERATE_UUID"}
