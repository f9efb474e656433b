import gzip
import hashlib
import io
import json
import random
import zlib
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import fastavro
import pyarrow as pa
import pytest

from dropload.reading import limits
from dropload.reading.formats.avro import container
from tests.reading.reader import CLEAN, PAIR, read

FIELDS = {"id": "long", "name": ["null", "string"]}
ID = UUID(int=7)


def record(fields, name="Row"):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def avro(rows=CLEAN, fields=FIELDS, **options):
    sink = io.BytesIO()
    fastavro.writer(sink, record(fields), [dict(zip(fields, row, strict=True)) for row in rows], **options)
    return sink.getvalue()


def logical(kind, meaning, **more):
    return {"type": kind, "logicalType": meaning, **more}


def packed_by_arrow(codec):
    """fastavro writes these two codecs only with further packages."""
    plain = io.BytesIO(avro())
    header = fastavro.schemaless_reader(plain, container._HEADER)
    block = fastavro.schemaless_reader(plain, container._BLOCK)
    header["meta"]["avro.codec"] = codec.encode()
    checksum = zlib.crc32(block["data"]).to_bytes(4, "big") if codec == "snappy" else b""
    block["data"] = pa.compress(block["data"], codec.replace("zstandard", "zstd"), asbytes=True) + checksum
    return container._encoded(container._HEADER, header) + container._encoded(container._BLOCK, block)


@pytest.mark.parametrize(
    "content",
    [
        *(avro(codec=codec, sync_interval=1) for codec in ("null", "deflate", "bzip2", "xz")),
        *map(packed_by_arrow, ("snappy", "zstandard")),
        gzip.compress(avro()),
    ],
    ids=range(7),
)
def test_codecs(content):
    outcome = read(content, PAIR, "t.avro", block=8)
    assert (outcome.loaded, outcome.lines) == (CLEAN, [1, 2])


@pytest.mark.parametrize(
    ("written", "value", "kind", "loaded"),
    [
        (["null", logical("int", "date")], 19753, "DATE", date(2024, 1, 31)),
        (logical("long", "timestamp-millis"), 1000, "TIMESTAMP", datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC)),
        (logical("long", "timestamp-nanos"), 10**9, "TIMESTAMP", datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC)),
        (logical("long", "local-timestamp-micros"), 0, "DATETIME", datetime.fromisoformat("1970-01-01")),
        (logical("int", "time-millis"), 60_000, "TIME", time(0, 1)),
        (logical("bytes", "decimal", precision=9, scale=2), Decimal("-1.25"), "NUMERIC", Decimal("-1.25")),
        (logical("bytes", "decimal", precision=77, scale=38), Decimal("1.25"), "NUMERIC", Decimal("1.25")),
        (logical("string", "uuid"), ID, "STRING", str(ID)),
        (logical("fixed", "uuid", name="Id", size=16), ID.bytes, "STRING", str(ID)),
        ({"type": "enum", "name": "Side", "symbols": ["BUY"]}, "BUY", "STRING", "BUY"),
        ({"type": "array", "items": "string"}, ["a"], "ARRAY<STRING>", ["a"]),
        ({"type": "map", "values": "long"}, {"a": 1}, "JSON", '{"a":1}'),
        (["null", "double", "string"], 1.125, "FLOAT", 1.125),
        (["null", "long", "string"], "12", "INTEGER", 12),
        (["long", "string"], "a", "JSON", '"a"'),
        (["boolean", "string"], True, "BOOLEAN", True),
        ("null", None, "STRING", None),
    ],
)
def test_types(written, value, kind, loaded):
    assert read(avro([(1, value)], {"id": "int", "v": written}), f"v:{kind}", "t.avro").loaded == [(loaded,)]


def test_a_date_out_of_range_is_one_bad_row():
    content = avro([(0,), (2**30,)], {"v": logical("int", "date")})
    assert read(content, "v:DATE", "t.avro").faults == [(2, "out-of-range")]


def test_a_dotted_source_reaches_into_a_record():
    who = record({"name": "string", "born": logical("int", "date")}, "Who")
    content = avro([({"name": "a", "born": 0},), (None,)], {"who": ["null", who]})
    scheme = [{"name": "born", "type": "DATE", "source": "who.born"}]
    outcome = read(content, scheme, "t.avro")
    assert outcome.loaded == [(date(1970, 1, 1),), (None,)]
    assert "'who.name'" in outcome.notes
    whole = read(content, [*scheme, {"name": "who", "type": "JSON"}], "t.avro").loaded[0][1]
    assert json.loads(whole) == {"name": "a", "born": "1970-01-01"}


def test_set_aside_rows_keep_their_schema():
    fields = {"id": "string", "day": logical("int", "date")}
    verdict = read(avro([("1", 0), ("x", 1)], fields), "id:INTEGER", "t.avro", max_bad_rows=1).verdict
    with verdict.rejects as rejects:
        assert list(fastavro.reader(rejects)) == [{"id": "x", "day": date(1970, 1, 2)}]


def test_a_file_that_is_cut_inside_a_block_is_refused():
    whole = avro(CLEAN * 40, sync_marker=b"S" * 16)
    loading = [length for length in range(len(whole)) if read(whole[:length], PAIR, "t.avro").verdict.ok]
    assert loading == [whole.index(b"S" * 16) + 16]


def test_refusals(monkeypatch):
    assert read("id,name\n", PAIR, "t.avro").refusal.code == "wrong-format"
    assert "Avro" in read(avro(), PAIR, "t.csv").refusal.message
    assert read(avro(), "other:STRING", "t.avro").refusal.code == "missing-column"
    assert read(avro([(None,)], {"id": ["null", "Row"]}), PAIR, "t.avro").refusal.code == "too-deep"
    monkeypatch.setattr(limits, "AVRO_BLOCK_BYTES", 1000)
    assert read(avro([(1, "a" * 2000)], codec="deflate"), PAIR, "t.avro").refusal.code == "too-large"


def test_damage_never_crashes_the_reader_or_loses_a_row():
    chance = random.Random(1)
    files = [avro(codec=codec, sync_marker=b"S" * 16) for codec in ("null", "deflate", "xz")]
    for _ in range(600):
        content = bytearray(chance.choice(files))
        content[chance.randrange(len(content))] = chance.randrange(256)
        verdict = read(bytes(content), PAIR, "t.avro").verdict
        assert verdict.problems or verdict.rows == 2


@pytest.mark.parametrize("pattern", [r"rows=(?P<rows>\d+)", r"sha256=(?P<sha256>\w+)"])
def test_a_companion_shows_a_cut_between_two_blocks(world, pattern):
    rows = [(number, "a" * 50) for number in range(20)]
    whole = avro(rows, sync_interval=100)
    sync = whole[-16:]
    cut = whole[: whole.rindex(sync, 0, -16) + 16]
    assert read(cut, name="t.avro").loaded == rows[:18]  # The format has no end mark and no count.
    world.one(PAIR, file_name="*.avro", control={"file": "{stem}.ctl", "pattern": pattern})
    for name, content in (("cut", cut), ("whole", whole)):
        world.drop(f"{name}.avro", content)
        world.drop(f"{name}.ctl", f"rows=20\nsha256={hashlib.sha256(whole).hexdigest()}\n")
    codes = {result.file: [problem.code for problem in result.errors] for result in world.run().files}
    assert (codes["cut.avro"], codes["whole.avro"], world.rows()) == (["control-mismatch"], [], rows)
