"""An expression gives ZetaSQL's answer on both warehouses, in the type that the config predicted."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from dropload.core.errors import QueryError
from dropload.core.plan import Field, Landed
from dropload.core.scheme import ColumnType
from dropload.shaping.expressions import typed_expression
from dropload.shaping.preview import preview
from dropload.sql.syntax import call, cast, literal, render
from tests.shaping.loads import Loads
from tests.warehouses.sites import ENGINES, arrow_table, open_site


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


COLUMNS = {
    "i:INTEGER": 7,
    "zero:INTEGER": 0,
    "no_i:INTEGER": None,
    "f:FLOAT": 2.5,
    "n:NUMERIC": Decimal("10.25"),
    "s:STRING": "Héllo, wörld",
    "no_s:STRING": None,
    "b:BOOLEAN": True,
    "d:DATE": date(2023, 12, 31),  # a Sunday
    "ts:TIMESTAMP": utc(2024, 1, 31, 23, 30, 15, 120000),  # a Wednesday
    "tags:ARRAY<STRING>": ["a", "b"],
    "no_tags:ARRAY<STRING>": None,
    "doc:JSON": '{"a": {"b": "x"}, "n": 12, "l": [1, "two"], "none": null}',
}
ANSWERS = {
    # Numbers
    "i / 2": 3.5,
    "8 / 2": 4.0,
    "no_i / zero": None,
    "SAFE_DIVIDE(i, zero)": None,
    "SAFE_DIVIDE(i, 2)": 3.5,
    "SAFE_DIVIDE(f, zero)": None,
    "SAFE_DIVIDE(f, 1e-308)": None,
    "f * n - i / f + f": 25.325,
    "f * no_i": None,
    "IF(zero = 0, 0, f / zero) + IF(f > 1, 0, f * 1e308)": 0.0,
    "f * CAST('inf' AS FLOAT64) - 1": float("inf"),
    "IF(zero = 0, 0, i / zero)": 0.0,
    "DIV(-i, 2)": -3,
    "MOD(-i, 3)": -1,
    "MOD(n, 3)": Decimal("1.25"),
    "1 + i * 2 - (3 - 1)": 13,
    "i - -1": 8,
    "100 / i / 2 * 7": 100 / 7 / 2 * 7,
    "2000000000 + 2000000000": 4_000_000_000,
    "IF(b, 100000, 0) * 100000": 10**10,
    "0x10 + 1": 17,
    "0.1 + 0.2": 0.1 + 0.2,
    "i * 1.1": 7 * 1.1,
    "n * 1.1": Decimal("11.275"),
    "n * -1.5": Decimal("-15.375"),
    "n * f": 25.625,
    "n + i": Decimal("17.25"),
    "n / 3": Decimal("3.416666667"),
    "-n / 3": Decimal("-3.416666667"),
    "n * n * n * n * n": Decimal("113140.821289063"),
    "NUMERIC '12345678901234567.89' / 1": Decimal("12345678901234567.89"),
    "SAFE_DIVIDE(n, zero)": None,
    "ROUND(f)": 3.0,
    "ROUND(-f)": -3.0,
    "ROUND(i)": 7.0,
    "ROUND(1234.5, -2)": 1200.0,
    "ROUND(n, 1)": Decimal("10.3"),
    "TRUNC(n, 1)": Decimal("10.2"),
    "TRUNC(-f)": -2.0,
    "FLOOR(-f)": -3.0,
    "CEIL(n) + CEILING(n)": Decimal(22),
    "ABS(-i) * SIGN(-i)": -7,
    "SIGN(f)": 1.0,
    "POW(2, 3) + POWER(i, 0) + SQRT(16) + LOG10(100) + LN(1) + EXP(0)": 16.0,
    "GREATEST(i, no_i)": None,
    "LEAST(i, f, 3)": 2.5,
    "GREATEST(d, '2024-01-01')": date(2024, 1, 1),
    "SQRT(n - 4) + n * 1e-12": 2.5 + 10.25e-12,
    "[]": [],
    # Casts
    "CAST(f AS INT64)": 3,
    "CAST(-0.5 AS INTEGER)": -1,
    "CAST(n + 0.25 AS INT64)": 11,
    "CAST('9007199254740993' AS INT64)": 9007199254740993,
    "CAST('1.123456789' AS NUMERIC)": Decimal("1.123456789"),
    "CAST(no_s AS INT64)": None,
    "SAFE_CAST('1.5' AS INT64)": None,
    "SAFE_CAST('1_000' AS FLOAT64)": None,
    "SAFE_CAST('yes' AS BOOL)": None,
    "CAST('TRUE' AS BOOL)": True,
    "SAFE_CAST('2024/01/02' AS DATE)": None,
    "SAFE_CAST('2024-02-30' AS DATE)": None,
    "CAST(i / 7 AS STRING)": "1",
    "CAST(1 / 3 AS STRING)": "0.33333333333333331",
    "CAST(f AS STRING)": "2.5",
    "CAST(n AS STRING)": "10.25",
    "CAST(n - 0.25 AS STRING)": "10",
    "CAST(b AS STRING)": "true",
    "CAST(b AS INT64)": 1,
    "CAST(ts AS STRING)": "2024-01-31 23:30:15.120+00",
    "CAST(CAST(d AS TIMESTAMP) AS STRING)": "2023-12-31 00:00:00+00",
    "CAST(ts AS DATE)": date(2024, 1, 31),
    "CAST(NULL AS DATE)": None,
    # Conditions
    "CASE WHEN i > 9 THEN 1 WHEN i > 5 THEN 2.5 ELSE NULL END": 2.5,
    "CASE i WHEN 7 THEN 'seven' END": "seven",
    "COALESCE(no_i, NULL, n)": Decimal("10.25"),
    "IFNULL(no_s, 'none')": "none",
    "NULLIF(i, 7)": None,
    "IF(no_i > 0, 'a', 'b')": "b",
    "i BETWEEN 1 AND 7.5 AND NOT i IN (1, 2) OR FALSE": True,
    "i NOT IN (1, NULL)": None,
    "no_i IS NULL AND b IS NOT FALSE AND i IS DISTINCT FROM no_i": True,
    "(no_i > 0) IS TRUE": False,
    "ts >= '2024-01-31' AND d < '2024-1-1'": True,
    "ts = TIMESTAMP '2024-02-01 00:30:15.12+01'": True,
    "'B' < 'a'": True,
    # Text
    "CONCAT(s, no_s)": None,
    "CONCAT('#', i, '-', d)": "#7-2023-12-31",
    "s || '!'": "Héllo, wörld!",
    "'it\\'s \\\\ -- @x _dropload_staged \"q\"\\n'": 'it\'s \\ -- @x _dropload_staged "q"\n',
    "LENGTH(s) + CHAR_LENGTH('é')": 13,
    "UPPER('straße')": "STRASSE",
    "LOWER(s)": "héllo, wörld",
    "TRIM('\\t a \\n')": "a",
    "LTRIM('xxa', 'x') || RTRIM('a  ')": "aa",
    "SUBSTR(s, 0, 2)": "Hé",
    "SUBSTR(s, -5)": "wörld",
    "SUBSTRING(s, -50, 2)": "Hé",
    "LEFT(s, 2) || RIGHT(s, i - 5)": "Héld",
    "LPAD('7', 3, '0') || RPAD('a', 2) || LPAD('abc', 2)": "007a ab",
    "REPEAT('ab', 2)": "abab",
    "REPLACE(s, 'l', 'L')": "HéLLo, wörLd",
    "STRPOS(s, 'w')": 8,
    "STARTS_WITH(s, 'H') AND NOT ENDS_WITH(s, 'x')": True,
    "s LIKE 'h%'": False,
    "'a_b' LIKE r'a\\_b' AND 'axb' NOT LIKE r'a\\_b'": True,
    "REGEXP_CONTAINS(s, r'w.r')": True,
    "REGEXP_EXTRACT('ab12', r'\\d+')": "12",
    "REGEXP_EXTRACT('ab12', r'[(]?(?:a)(b)')": "b",
    "REGEXP_EXTRACT(s, r'\\d+')": None,
    "REGEXP_REPLACE('a1b22', r'(\\d)', r'<\\1>')": "a<1>b<2><2>",
    # Lists and JSON
    "SPLIT('a,b')": ["a", "b"],
    "SPLIT(s, ', ')[OFFSET(1)]": "wörld",
    "tags[ORDINAL(1)] || tags[1]": "ab",
    "tags[SAFE_OFFSET(2)]": None,
    "tags[SAFE_OFFSET(zero - 1)]": None,
    "ARRAY_LENGTH(tags) + ARRAY_LENGTH(no_tags)": 2,
    "ARRAY_TO_STRING(tags, '|') || ARRAY_TO_STRING(no_tags, '|')": "a|b",
    "'a' IN UNNEST(tags) AND 'a' NOT IN UNNEST(no_tags)": True,
    "['x', s]": ["x", "Héllo, wörld"],
    "JSON_VALUE(doc, '$.a.b')": "x",
    "JSON_VALUE(doc, '$.a')": None,
    "JSON_VALUE(doc, '$.none')": None,
    "JSON_VALUE(doc, '$.l[1]')": "two",
    "CAST(JSON_VALUE(doc, '$.n') AS INT64)": 12,
    "JSON_VALUE(s, '$.a')": None,
    "JSON_QUERY(doc, '$.a')": {"b": "x"},
    "PARSE_JSON('{\"k\": 1}')": {"k": 1},
    "PARSE_JSON('[67.174118]', wide_number_mode => 'round')": [67.174118],
    # Dates and times
    "d + i": date(2024, 1, 7),
    "d - 1": date(2023, 12, 30),
    "DATE_ADD(d, INTERVAL 2 MONTH)": date(2024, 2, 29),
    "DATE_SUB(d, INTERVAL i WEEK)": date(2023, 11, 12),
    "DATE_SUB(d, INTERVAL -1 QUARTER)": date(2024, 3, 31),
    "DATE_DIFF(DATE '2024-01-01', d, YEAR)": 1,
    "DATE_DIFF(DATE '2024-01-01', d, MONTH)": 1,
    "DATE_DIFF(d, d - 1, WEEK)": 1,
    "DATE_DIFF(d, d - 1, ISOWEEK)": 0,
    "DATE_DIFF(d, d + 1, WEEK(MONDAY))": -1,
    "DATE_DIFF(d, '2023-12-01', day)": 30,
    "DATE_TRUNC(d, WEEK)": date(2023, 12, 31),
    "DATE_TRUNC(d, WEEK(MONDAY))": date(2023, 12, 25),
    "DATE_TRUNC(d, QUARTER)": date(2023, 10, 1),
    "DATE_TRUNC(d, ISOYEAR)": date(2023, 1, 2),
    "LAST_DAY(DATE(2024, 2, i))": date(2024, 2, 29),
    "EXTRACT(DAYOFWEEK FROM d)": 1,
    "EXTRACT(DAYOFWEEK FROM ts AT TIME ZONE 'Asia/Tokyo')": 5,
    "EXTRACT(WEEK FROM d)": 53,
    "EXTRACT(WEEK FROM d + 1)": 0,
    "EXTRACT(WEEK(MONDAY) FROM d)": 52,
    "EXTRACT(ISOWEEK FROM d + 1)": 1,
    "EXTRACT(DAYOFYEAR FROM d) + EXTRACT(QUARTER FROM d)": 369,
    "EXTRACT(SECOND FROM ts) + EXTRACT(MILLISECOND FROM ts)": 135,
    "EXTRACT(HOUR FROM ts AT TIME ZONE 'Asia/Kolkata')": 5,
    "EXTRACT(DATE FROM ts AT TIME ZONE 'Europe/Berlin')": date(2024, 2, 1),
    "DATE(ts)": date(2024, 1, 31),
    "DATE(ts, 'Europe/Berlin')": date(2024, 2, 1),
    "TIMESTAMP(d, 'America/New_York')": utc(2023, 12, 31, 5),
    "TIMESTAMP('2024-01-01 10:00:00')": utc(2024, 1, 1, 10),
    "TIMESTAMP('2024-11-03 01:30:00', 'America/New_York')": utc(2024, 11, 3, 5, 30),
    "TIMESTAMP_ADD(ts, INTERVAL i * 2 MINUTE)": utc(2024, 1, 31, 23, 44, 15, 120000),
    "TIMESTAMP_SUB(ts, INTERVAL 1 DAY)": utc(2024, 1, 30, 23, 30, 15, 120000),
    "TIMESTAMP_DIFF(TIMESTAMP '2024-02-01 00:10:00', ts, HOUR)": 0,
    "TIMESTAMP_DIFF(ts, TIMESTAMP '2024-02-02', DAY)": -1,
    "TIMESTAMP_TRUNC(ts, HOUR)": utc(2024, 1, 31, 23),
    "TIMESTAMP_TRUNC(ts, HOUR, 'Asia/Kolkata')": utc(2024, 1, 31, 23, 30),
    "TIMESTAMP_TRUNC(ts, DAY, 'Europe/Berlin')": utc(2024, 1, 31, 23),
    "TIMESTAMP_TRUNC(ts, WEEK)": utc(2024, 1, 28),
    "FORMAT_DATE('%a %d %b %Y, %F %j %u', d)": "Sun 31 Dec 2023, 2023-12-31 365 7",
    "FORMAT_TIMESTAMP('%F %T %I%p', ts, 'Europe/Berlin')": "2024-02-01 00:30:15 12AM",
    "PARSE_DATE('%d/%m/%Y', '02/01/2024')": date(2024, 1, 2),
    "SAFE.PARSE_DATE('%F', 'infinity')": None,
    "PARSE_TIMESTAMP('%F %H:%M', '2024-07-01 12:00', 'Europe/Berlin')": utc(2024, 7, 1, 10),
    "UNIX_DATE(d)": 19722,
    "UNIX_SECONDS(ts)": 1706743815,
    "UNIX_SECONDS(TIMESTAMP_MILLIS(-1500))": -2,
    "UNIX_MILLIS(TIMESTAMP_SECONDS(i)) + UNIX_MICROS(TIMESTAMP_MICROS(1))": 7001,
    "ts - INTERVAL 1 HOUR": utc(2024, 1, 31, 22, 30, 15, 120000),
    "EXTRACT(HOUR FROM DATETIME(ts, '+05:30'))": 5,
    "SUBSTR(TO_HEX(MD5(s)), 1, 4)": "d60d",
    "CURRENT_DATE() > d AND CURRENT_DATE > d AND CURRENT_DATE('Asia/Tokyo') > d AND CURRENT_TIMESTAMP() > ts": True,
}
FLOAT_OVERFLOWS = ["f * 1e308", "f / 1e-308", "f + 1e308 + 1e308", "-f - 1e308 - 1e308", "1e308 / (i * 1e308)"]
FAILURES = [
    "i / zero",
    "f / zero",
    "n / zero",
    "DIV(i, zero)",
    "MOD(i, zero)",
    "i * 9223372036854775807",
    *FLOAT_OVERFLOWS,
    "SQRT(-i)",
    "LN(zero)",
    "POW(zero, -1)",
    "CAST(CAST(f AS STRING) AS INT64)",
    "CAST(s AS DATE)",
    "SAFE_CAST(i / zero AS INT64)",
    "SUBSTR(s, 1, -i)",
    "LEFT(s, -i)",
    "tags[OFFSET(2)]",
    "DATE(2023, 2, 22 + i)",
    "PARSE_DATE('%F', s)",
    "DATE_ADD(d, INTERVAL 8000 YEAR) IS NULL",
    "TIMESTAMP_SECONDS(UNIX_MILLIS(ts)) IS NULL",
]
# Where local-bigquery, which is built on DuckDB, departs from ZetaSQL.
STAND_IN_DIFFERS = {
    "n * n * n * n * n",
    "NUMERIC '12345678901234567.89' / 1",
    "SAFE_CAST('1.5' AS INT64)",
    "SAFE_CAST('1_000' AS FLOAT64)",
    "SAFE_CAST('yes' AS BOOL)",
    "SAFE_CAST('2024/01/02' AS DATE)",
    "CAST(1 / 3 AS STRING)",
    "CAST(n AS STRING)",
    "CAST(n - 0.25 AS STRING)",
    "CAST(ts AS STRING)",
    "TRIM('\\t a \\n')",
    "SUBSTR(s, 0, 2)",
    "SUBSTRING(s, -50, 2)",
    "JSON_VALUE(s, '$.a')",
    "EXTRACT(SECOND FROM ts) + EXTRACT(MILLISECOND FROM ts)",
    "TIMESTAMP('2024-11-03 01:30:00', 'America/New_York')",
    "TIMESTAMP_TRUNC(ts, HOUR, 'Asia/Kolkata')",
    "SAFE_DIVIDE(f, 1e-308)",
}


def deriving(site, *texts, **settings):
    derive = {f"x{number}": text for number, text in enumerate(texts)}
    return Loads(site, t={"scheme": ", ".join(COLUMNS), "derive": derive, "keep": list(derive)} | settings)


def evaluate(site, *texts):
    loads = deriving(site, *texts)
    rows = arrow_table(loads.plan().staged, [COLUMNS.values()])
    [row] = preview(loads.config, loads.config.integrations["t"], rows, site.warehouse)
    return [row[f"x{number}"] for number in range(len(texts))]


@pytest.fixture(scope="module")
def duckdb_site(tmp_path_factory):
    """Queries change nothing, so one warehouse serves them all."""
    with open_site("memory", tmp_path_factory.mktemp("memory")) as site:
        yield site


@pytest.mark.parametrize("text", ANSWERS)
def test_the_answer(text, duckdb_site):
    [answer] = evaluate(duckdb_site, text)
    assert (answer, type(answer)) == (ANSWERS[text], type(ANSWERS[text]))


@pytest.mark.parametrize("text", FAILURES)
def test_an_error_where_bigquery_has_one(text, duckdb_site):
    with pytest.raises(QueryError) as raised:
        evaluate(duckdb_site, text)
    assert not any(words in str(raised.value) for words in ("Binder", "Parser", "Syntax"))


@pytest.mark.cloud
def test_a_preview_on_bigquery_gives_the_same_answers_and_reports_an_error(tmp_path):
    """One query checks the way through Google's client. ZetaSQL checks the expressions one by one, below."""
    answers = {text: answer for text, answer in ANSWERS.items() if text not in STAND_IN_DIFFERS}
    with open_site("bigquery", tmp_path) as site:
        row = evaluate(site, *answers)
        with pytest.raises(QueryError, match="zero"):
            evaluate(site, "i / zero")
    assert [(value, type(value)) for value in row] == [(value, type(value)) for value in answers.values()]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_load_stores_the_same_answers(engine, tmp_path):
    answers = {text: answer for text, answer in ANSWERS.items() if engine == "memory" or text not in STAND_IN_DIFFERS}
    with open_site(engine, tmp_path) as site:
        assert isinstance(deriving(site, *answers).commit([tuple(COLUMNS.values())]), Landed)
        [row] = site.rows()
    assert [(value, type(value)) for value in row] == [(value, type(value)) for value in answers.values()]


def test_a_filter_changes_no_answer(tmp_path):
    """Not on the stand-in, which loses the columns' types behind a nested SELECT *."""
    with open_site("memory", tmp_path) as site:
        deriving(site, *ANSWERS, filter="i > 0").commit([tuple(COLUMNS.values())])
        [row] = site.rows()
    assert [(value, type(value)) for value in row] == [(value, type(value)) for value in ANSWERS.values()]


@pytest.mark.slow
@pytest.mark.parametrize("text", [*ANSWERS, *FAILURES])
def test_the_answers_are_zetasqls(text):
    """Of the SQL that BigQuery is sent. This build of ZetaSQL cannot read %F, so that is spelt out."""
    from tests.stand_ins import zetasql

    fields = [Field(name, ColumnType(kind)) for name, kind in (column.split(":") for column in COLUMNS)]
    tree, _ = typed_expression(text.replace("('%F", "('%Y-%m-%d"), fields)
    values = (
        call("PARSE_JSON", literal(value)) if field.type is ColumnType.JSON else cast(literal(value), field.type)
        for field, value in zip(fields, COLUMNS.values(), strict=True)
    )
    row = ", ".join(f"{render(value)} AS {field.name}" for field, value in zip(fields, values, strict=True))
    query = f"SELECT {render(tree)} FROM (SELECT {row})"
    if text in ANSWERS:
        [(answer,)] = zetasql.evaluate(query).rows
        assert (answer, type(answer)) == (ANSWERS[text], type(ANSWERS[text]))
    else:
        with pytest.raises(zetasql.ZetaSQLError) as raised:
            zetasql.evaluate(query)
        assert raised.value.at_run_time
