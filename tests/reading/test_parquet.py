import io
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dropload.reading import limits
from dropload.reading.formats.parquet import Parquet
from tests.reading.reader import CLEAN, PAIR, parquet, read, read_under
from tests.support.configs import make_layout

LONG = pa.DictionaryArray.from_arrays(pa.array([0] * 3000 + [1] * 5000, pa.int8()), ["a", "x" * 10_000])
TEXTS = LONG.cast(pa.string())
OFFSETS = pa.array([0, *range(8001)], pa.int32())  # the first list is empty


def written(columns, **options):
    sink = io.BytesIO()
    pq.write_table(pa.table(columns), sink, **options)
    return sink.getvalue()


@pytest.mark.parametrize("store_schema", [False, True])
@pytest.mark.parametrize("year", [1600, 2024, 9999])
def test_int96_is_utc_whatever_the_timezone(store_schema, year):
    moment = datetime(year, 7, 15, 10, tzinfo=UTC)
    naive = pa.array([moment.replace(tzinfo=None)])
    content = written({"at": naive}, use_deprecated_int96_timestamps=True, store_schema=store_schema)
    assert read(content, "at:TIMESTAMP", "t.parquet", timezone="Europe/Berlin").loaded == [(moment,)]


def test_other_times_without_a_zone_are_local():
    content = parquet(at=[datetime(2024, 7, 15, 10)])  # noqa: DTZ001
    loaded = read(content, "at:TIMESTAMP", "t.parquet", timezone="Europe/Berlin").loaded
    assert loaded == [(datetime(2024, 7, 15, 8, tzinfo=UTC),)]


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (TEXTS, {}),
        (LONG, {}),
        (TEXTS.cast(pa.large_string()), {}),
        (pa.concat_arrays([pa.nulls(9000, pa.string()), TEXTS]), {"data_page_version": "2.0", "data_page_size": 9}),
        (TEXTS, {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}),
        (pa.ListArray.from_arrays(OFFSETS, TEXTS), {}),
        (pa.StructArray.from_arrays([pa.array(range(8000)), TEXTS], ["n", "text"]), {}),
        (pa.MapArray.from_arrays(OFFSETS, pa.repeat("k", 8000), TEXTS), {}),
    ],
    ids=["plain", "dictionary", "large", "nulls first", "delta", "list", "record", "map"],
)
def test_batches_are_sized_by_what_they_decode_to(values, options):
    content = written({"v": values}, **options)
    rows = 0
    for batch in Parquet(io.BytesIO(content)).batches(["v"]):
        assert batch.nbytes < 20 * limits.MIB
        assert not pa.types.is_dictionary(batch.schema[0].type)
        rows += batch.num_rows
    assert (rows, len(content) < limits.MIB) == (len(values), True)


def test_small_row_groups_are_joined():
    content = written({"id": range(100), "name": [Decimal(1)] * 100}, row_group_size=3)
    assert [batch["id"].to_pylist() for batch in Parquet(io.BytesIO(content)).batches(["id"])] == [list(range(100))]


def test_a_position_counts_among_all_columns():
    scheme = [{"name": "id", "type": "INTEGER"}, {"name": "name", "type": "STRING", "position": 3}]
    assert read(parquet(other=[0, 0], id=[1, 2], _c2=["Zoë", "a,b"]), scheme, "t.parquet").loaded == CLEAN


def test_a_name_with_a_dot_is_no_field_of_a_record():
    content = written({"a": [{"b": 1}], "a.b": [2]})
    assert read(content, [{"name": "v", "type": "INTEGER", "source": "a.b"}], "t.parquet").loaded == [(2,)]


def test_no_corrupt_byte_of_the_footer_crashes_the_process_or_loses_rows():
    content = parquet(id=[1, 2], name=["Zoë", "a,b"])
    footer = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    layout = make_layout(PAIR, max_bad_rows=2)
    for at in range(footer, content.index(b"ARROW:schema")):
        verdict = read_under(layout, content[:at] + b"\0" + content[at + 1 :], "t.parquet").verdict
        assert not verdict.ok or verdict.rows + verdict.bad_rows == 2


def test_rows_are_decoded_many_at_a_time():
    batches = Parquet(io.BytesIO(parquet(id=range(1000))))._decoded({"id"})
    assert [batch.num_rows for batch in batches] == [1, 999]


def sourced(**sources):
    return [{"name": name, "type": kind, "source": source} for name, (kind, source) in sources.items()]


def test_a_dotted_source_reaches_into_records():
    people = [{"Name": "a", "age": 3, "home": {"city": "Oslo"}}, {"Name": "b", "age": 4, "home": None}, None]
    content = parquet(id=[1, 2, 3], about=people)
    scheme = sourced(name=("STRING", "about.name"), city=("STRING", "about.home.city"), id=("INTEGER", "id"))
    outcome = read(content, scheme, "t.parquet")
    assert outcome.loaded == [("a", "Oslo", 1), ("b", None, 2), (None, None, 3)]
    assert outcome.verdict.undeclared == ("about.age",)
    with_whole = read(content, [*scheme, {"name": "about", "type": "JSON"}], "t.parquet")
    assert (with_whole.loaded[0][:2], with_whole.verdict.undeclared) == (("a", "Oslo"), ())
    assert read(content, sourced(name=("STRING", "about.nam")), "t.parquet").refusal.code == "missing-column"


def test_fields_that_were_set_aside_load_again():
    content = parquet(about=[{"n": "1"}, {"n": "x"}])
    rejects = read(content, sourced(n=("INTEGER", "about.n")), "t.parquet", max_bad_rows=1).verdict.rejects
    assert read(rejects.read(), sourced(n=("STRING", "about.n")), "t.parquet").loaded == [("x",)]


def test_nan_is_no_text():
    assert read(parquet(v=[1.5, float("nan")]), "v:STRING", "t.parquet").loaded == [("1.5",), (None,)]


def by_spark(columns, marks, **options):
    table = pa.table(columns).replace_schema_metadata(
        {f"org.apache.spark.{key}": value for key, value in marks.items()}
    )
    sink = io.BytesIO()
    with pq.ParquetWriter(sink, table.schema, store_schema=False, **options) as writer:
        writer.add_key_value_metadata(table.schema.metadata)
        writer.write_table(table)
    return sink.getvalue()


# Days since 1970 in Spark's legacy calendar, and the date that each stands for.
LEGACY_DAYS = {
    -719_164: "0001-01-01",
    -354_280: "1000-01-01",
    -354_221: "1000-03-01",  # 29 February, which the Gregorian calendar lacks
    -354_220: "1000-03-01",
    -141_428: "1582-10-04",
    -141_427: "1582-10-15",
    0: "1970-01-01",
    None: None,
}


@pytest.mark.parametrize("marks", [{"version": "2.4.8"}, {"version": "3.5.1", "legacyDateTime": ""}])
def test_dates_in_sparks_legacy_calendar_are_not_shifted(marks):
    days = pa.array(LEGACY_DAYS, pa.date32())
    content = by_spark({"day": days, "about": pa.StructArray.from_arrays([days], ["born"])}, marks)
    scheme = sourced(day=("STRING", "day"), born=("STRING", "about.born"))
    assert read(content, scheme, "t.parquet").loaded == [(text, text) for text in LEGACY_DAYS.values()]
    rejects = read(content, "day:BOOLEAN", "t.parquet", max_bad_rows=9).verdict.rejects.read()
    assert read(rejects, "day:STRING", "t.parquet").loaded[0] == ("0001-01-01",)


@pytest.mark.parametrize(("version", "day"), [("3.0.1", 1), ("3.1.0", 6)])
def test_int96_times_left_the_legacy_calendar_later(version, day):
    times = pa.array([(-354_280 * 24 + 9) * 3600 * 10**6], pa.timestamp("us"))
    columns = {"about": pa.StructArray.from_arrays([times], ["seen"])}
    content = by_spark(columns, {"version": version}, use_deprecated_int96_timestamps=True)
    outcome = read(content, sourced(seen=("TIMESTAMP", "about.seen")), "t.parquet", timezone="Asia/Tokyo")
    assert outcome.loaded == [(datetime(1000, 1, day, 9, tzinfo=UTC),)]
