"""A fast path gives exactly what the general path gives: values, codes and flags."""

from copy import copy
from datetime import datetime

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dropload.columns.json_types import _first_altered
from tests.columns.support import converter, outcomes

DIGITS = st.sampled_from(
    ["0", "7", "12", "012", "234", "000", "1234", *("9" * count for count in (9, 10, 18, 19, 29, 30))]
)
NUMBERS = st.builds(
    "{}{}{}".format,
    st.sampled_from(["", "-"]),
    DIGITS,
    st.just("") | DIGITS.map(".{}".format) | DIGITS.map(",{}".format),
)
AMOUNTS = st.builds(
    str.format,
    st.sampled_from(["{}", "{}", "${}", "-$ {}", "({})", "({}) €", "{}-", "{} m2", "m2 {}", "  {}", "{}e-2"]),
    st.builds(
        lambda whole, marks, fraction: f"{whole:,}".replace(",", marks[1:]) + (fraction and marks[0] + fraction),
        st.integers(0, 10**4) | st.integers(0, 10**20),
        st.sampled_from([".,", ",.", ", ", ".", ","]),
        st.just("") | DIGITS,
    ),
)
MOMENTS = st.datetimes() | st.datetimes(
    datetime.fromisoformat("2024-11-03"), datetime.fromisoformat("2024-11-03 03:00")
)


@st.composite
def blocks(draw, good, strays):
    """Mostly good texts, some of them with a character changed, added or lost."""
    texts = []
    for text in draw(st.lists(good | st.sampled_from([None, "", "NA"]) | good, min_size=2, max_size=12)):
        if text and draw(st.integers(0, 3)) == 3:
            place = draw(st.integers(0, len(text)))
            text = text[:place] + draw(st.text(strays, max_size=1)) + text[place + draw(st.integers(0, 1)) :]
        texts.append(text)
    return pa.array(texts, pa.string())[draw(st.integers(0, 1)) :]


def assert_same(column, texts):
    general = copy(column)
    general._parser = general._real_parser = copy(column._parser)
    general._parser.quick = lambda texts: None
    fast, slow = column.convert(texts), general.convert(texts)
    assert (outcomes(fast), fast.flags) == (outcomes(slow), slow.flags)


@pytest.mark.parametrize("kind", ["INTEGER", "FLOAT", "NUMERIC"])
@pytest.mark.parametrize("decimal", [{}, {"decimal": "."}, {"decimal": ","}])
@settings(max_examples=60)
@given(texts=blocks(NUMBERS, "019-+.,ex é"))
def test_numbers(kind, decimal, texts):
    assert_same(converter(kind, **decimal), texts)


@pytest.mark.parametrize("kind", ["INTEGER", "FLOAT", "NUMERIC"])
@settings(max_examples=80)
@given(texts=blocks(AMOUNTS, "01-.,( $"), extra=st.sampled_from([{}, {}, {"decimal": ","}, {"unit": "m2"}]))
def test_amounts(kind, texts, extra):
    assert_same(converter(kind, **extra), texts)


ITEMS = st.sampled_from(['"a"', '""', '"é,]"', '"\\""', "1", "{}", '{"a": [1]}', "0.1234567890123456789"])


@pytest.mark.parametrize("kind", ["JSON", "ARRAY<STRING>"])
@settings(max_examples=100)
@given(texts=blocks(st.lists(ITEMS, max_size=3).map(lambda items: f"[{', '.join(items)}]"), '[]", \\\n'))
def test_json(kind, texts):
    assert_same(converter(kind), texts)


JSON_NUMBERS = st.floats(allow_nan=False, allow_infinity=False).map(repr) | st.from_regex(
    r"-?[1-9][0-9]{0,20}(\.[0-9]{1,17})?(e-?[0-9]{1,3})?", fullmatch=True
)


@given(
    st.lists(st.builds(str.format, st.sampled_from(["{}", "[1, {}]", '"{}"']), JSON_NUMBERS), min_size=1, max_size=5)
)
def test_the_search_for_altered_numbers_passes_over_none(texts):
    refused = converter("JSON").convert(pa.array(texts)).bad.tolist()
    assert refused == [row for row, text in enumerate(texts) if _first_altered(text)]


def test_broken_json_texts_do_not_mend_each_other():
    assert_same(converter("JSON"), pa.array(["[[1]", "[2]]", "[3],[4]"]))


@settings(max_examples=60)
@given(texts=blocks(st.sampled_from(["true", "FALSE", "1", "0", "Yes", "n"]), "tT1 e"))
def test_booleans(texts):
    assert_same(converter("BOOLEAN"), texts)


@pytest.mark.parametrize(
    ("patterns", "form"),
    [
        (("dd/MM/yyyy HH:mm:ss",), "{0:%d/%m}/{0.year:04} {0:%H:%M:%S}"),
        (("yyMMddkkmmssSSSSSS",), "{0:%y%m%d%H%M%S%f}"),
        (("yyyy-DDD", "yyyy-MM"), "{0.year:04}-{0:%j}"),
        (("d MMM yy H:mm",), "{0.day} {0:%b %y} {0.hour}:{0:%M}"),
        (("dd.MM.yy HH:mmXX",), "{0:%d.%m.%y %H:%M}+{0:%H%S}"),
        ((), "{0.year:04}-{0:%m-%d}"),
        ((), "{0.year:04}-{0:%m-%d %H:%M:%S}+{0:%H}"),
        ((), "{0.year:04}-{0:%m-%dT%H:%M:%S}-{0:%H:%S}"),
        ((), "{0.year:04}-{0:%m-%d %H:%M}"),
        ((), "{0.year:04}-{0:%m-%dT%H:%M:%S.%f}1Z"),
    ],
)
@settings(max_examples=60)
@given(kind=st.sampled_from(["DATE", "TIMESTAMP"]), data=st.data())
def test_dates(patterns, form, kind, data):
    column = converter(kind, timezone="America/New_York", **({"date_format": patterns} if patterns else {}))
    assert_same(column, data.draw(blocks(MOMENTS.map(form.format), "01349 :-+,Zé")))


@pytest.mark.parametrize(
    ("kind", "good", "rules"),
    [
        ("INTEGER", NUMBERS, {"required": True}),
        ("FLOAT", NUMBERS | AMOUNTS, {"minimum": 0}),
        ("NUMERIC", NUMBERS | AMOUNTS, {}),
        ("TIMESTAMP", MOMENTS.map(datetime.isoformat), {"timezone": "America/New_York"}),
    ],
)
@given(st.data())
def test_columns_converted_together_give_what_each_gives_alone(kind, good, rules, data):
    drawn = data.draw(st.lists(blocks(good, " .,-x"), min_size=2, max_size=3))
    columns = [texts[: min(map(len, drawn))] for texts in drawn]
    were_numbers = [data.draw(st.booleans()) for _ in columns]
    column = converter(kind, **rules)
    together, alone = column.convert_alike(columns, were_numbers), map(column.convert, columns, were_numbers)
    assert [(outcomes(one), one.flags) for one in together] == [(outcomes(one), one.flags) for one in alone]
