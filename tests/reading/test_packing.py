import bz2
import gzip
import io
import zipfile
from contextlib import suppress

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dropload.core.errors import Outage
from dropload.reading.file import read_file
from tests.reading.reader import CLEAN, PAIR, parquet, read, workbook
from tests.reading.remedies import suggested
from tests.support.configs import NOW, make_layout

CSV = 'id,name\n1,Zoë\n2,"a,b"\n'.encode()
JSON = '{"id": 1, "name": "Zoë"}\n{"id": 2, "name": "a,b"}\n'.encode()
XLSX = workbook([("id", "name"), *CLEAN])
PARQUET = parquet(id=[1, 2], name=["Zoë", "a,b"])
LONG = gzip.compress(b"id,name\n" + b"1,a\n" * 9999)


def zipped(files):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return sink.getvalue()


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


FIRST, SECOND = "id,name\n1,Zoë\n".encode(), b"name;id\na,b;2\n"

SAME_AS_CLEAN = {
    "t.csv.bz2": bz2.compress(CSV),
    "t.json.zst": zstd(JSON),
    "streams.csv.bz2": bz2.compress(CSV[:13]) + bz2.compress(b"") + bz2.compress(CSV[13:]),
    "frames, one to skip.csv.zst": b"\x50\x2a\x4d\x18\1\0\0\0x" + zstd(CSV[:13]) + zstd(CSV[13:]),
    "parts.zip": zipped({"p10.csv": SECOND, "README.txt": "Daily.", "p9.csv": FIRST, "LICENSE": "CC0"}),
    "from Spark.zip": zipped(
        {"t\\_SUCCESS": "", "t\\.0.csv.crc": "x", "t\\0.csv.gz": gzip.compress(CSV), "t\\1.csv": "", "t\\": ""}
    ),
    "data named like a document.zip": zipped({"license.csv": FIRST, "more.csv": SECOND}),
    "a lone readme.zip": zipped({"readme.txt": CSV}),
    "zips in a zip.zip": zipped({"a.zip": zipped({"t.csv": FIRST}), "b.zip": zipped({"t.csv": SECOND})}),
    "workbooks.zip": zipped({f"{row[0]}.xlsx": workbook([("id", "name"), row]) for row in CLEAN}),
    "parquets.zip": zipped({f"{id}.parquet": parquet(id=[id], name=[name]) for id, name in CLEAN}),
    "T.CSV.GZ": gzip.compress(CSV),
    "gzip under a plain name.csv": gzip.compress(CSV),
    "unpacked on the way.csv.gz": CSV,
    "packed twice.csv.gz": gzip.compress(gzip.compress(CSV)),
    "members and padding.tsv.gz": gzip.compress(CSV[:13]) + gzip.compress(b"") + gzip.compress(CSV[13:]) + b"\0" * 9,
    "t.ndjson.gz": gzip.compress(JSON),
    "t.zip": zipped({"d/": b"", "d/t.json": JSON, "__MACOSX/d/._t.json": b"x", "d/.DS_Store": b"x"}),
    "t.csv.zip": zipped({"export": CSV}),
    "workbook.zip": zipped({"t.xlsx": XLSX}),
    "t.parquet.gz": gzip.compress(PARQUET),
}

INDEXED = [("t.xlsx", XLSX), ("t.parquet", PARQUET), ("t.zip", SAME_AS_CLEAN["parts.zip"])]

REFUSED = {
    "cut.csv.bz2": (bz2.compress(CSV)[:-3], "damaged-file", "bzip2"),
    "rows after the end.csv.bz2": (bz2.compress(CSV) + b"3,c\n", "damaged-file", "bzip2"),
    "cut.csv.zst": (zstd(CSV * 99)[:-3], "damaged-file", "zstd"),
    "cut in its second frame.csv.zst": (zstd(CSV) + zstd(CSV)[:5], "damaged-file", "zstd"),
    "no bytes.csv.zst": (b"", "damaged-file", "no bytes"),
    "five times.csv.gz": (gzip.compress(zstd(zstd(zstd(zstd(CSV))))), "wrong-format", "4 times"),
    "two formats.zip": (zipped({"a.csv": CSV, "b.json": JSON}), "not-one-file", "'b.json' is JSON"),
    "a stranger.zip": (zipped({"a.csv": CSV, "b.ini": "<a/>"}), "unknown-format", "In 'b.ini'"),
    "a wrong part.zip": (zipped({"a.csv": CSV, "b.csv": "id\n3\n"}), "missing-column", "In 'b.csv'"),
    "signed.csv.asc": (b"-----BEGIN PGP SIGNED MESSAGE-----\n\n" + CSV, "wrong-format", "not encrypted"),
    "cut.csv.gz": (LONG[:-3], "damaged-file", "gzip"),
    "checksum.csv.gz": (LONG[:-8] + b"\0" * 4 + LONG[-4:], "damaged-file", "gzip"),
    "rows after the end.csv.gz": (LONG + b"2,b\n", "damaged-file", "gzip"),
    "no bytes.csv.gz": (b"", "damaged-file", "gzip"),
    "cut.zip": (zipped({"t.csv": CSV})[:-30], "damaged-file", "zip"),
    "two.zip": (zipped({"a.csv": CSV, "b.csv": CSV}), "repeated-part", "'a.csv' and in 'b.csv'"),
    "none.zip": (zipped({}), "not-one-file", "no files"),
    "cut.parquet": (PARQUET[:-5], "damaged-file", "Parquet"),
    "cut.xlsx": (XLSX[:-50], "damaged-file", "xlsx"),
    "t.dat": (CSV, "unknown-format", "`format`"),
    "workbook.csv": (XLSX, "wrong-format", "xlsx"),
    "parquet.json": (PARQUET, "wrong-format", "Parquet"),
    "json.csv": (JSON, "wrong-format", "JSON"),
    "csv.json": (CSV, "wrong-format", "CSV"),
    "csv.xlsx": (CSV, "wrong-format", "is CSV"),
    "no bytes.parquet": (b"", "wrong-format", "empty"),
    "old.xlsx": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "damaged-file", "xls"),
    "ods.xlsx": (zipped({"mimetype": "", "content.xml": ""}), "wrong-format", "ods"),
    "login page.csv": (b"<!DOCTYPE html>\n<html>", "wrong-format", "web page"),
}


@pytest.mark.parametrize("name", SAME_AS_CLEAN)
def test_packed_files(name):
    assert read(SAME_AS_CLEAN[name], name=name).loaded == CLEAN


@pytest.mark.parametrize("name", REFUSED)
def test_damaged_and_misnamed_files(name):
    content, code, cause = REFUSED[name]
    problem = read(content, name=name, max_bad_rows=100).refusal
    assert problem.code == code
    assert cause in problem.message


@pytest.mark.parametrize("name", ["workbook.csv", "parquet.json", "json.csv"])
def test_the_format_that_a_refusal_suggests_loads_the_file(name):
    content = REFUSED[name][0]
    (remedy,) = suggested(read(content, name=name).refusal.message)
    assert read(content, name=name, **remedy).loaded == CLEAN


def test_format_outranks_the_name():
    assert read(JSON, name="t.csv", format="json").loaded == CLEAN


@pytest.mark.parametrize("fault", [Outage("down"), OSError("reset")])
@pytest.mark.parametrize(
    ("name", "content"),
    [("t.csv", CSV), ("t.csv.gz", LONG), ("t.csv.zst", zstd(CSV)), *INDEXED],
)
def test_faults_of_the_stream_and_the_receiver_are_not_the_files(name, content, fault):
    def fail(*_):
        raise fault

    class Failing(io.BytesIO):
        def read(self, size):
            return super().read(size) or fail()

    for stream, on_rows in [(Failing(content), lambda *_: None), (io.BytesIO(content), fail)]:
        with pytest.raises(type(fault)) as raised:
            read_file(stream, name, make_layout(PAIR), now=NOW, on_rows=on_rows)
        assert raised.value is fault


@pytest.mark.parametrize(("name", "content"), INDEXED, ids=lambda value: value if isinstance(value, str) else "")
def test_what_is_indexed_at_its_end_is_read_by_ranges(name, content, monkeypatch):
    def read_with(seekable):
        layout = make_layout(PAIR)
        return read_file(
            io.BytesIO(content), name, layout, now=NOW, on_rows=lambda *_: None, open_seekable=lambda: seekable
        )

    monkeypatch.setattr("dropload.reading.opening.spool", None)
    whole = io.BytesIO(content)
    assert (read_with(whole).rows, whole.closed) == (2, True)

    class Failing(io.BytesIO):
        def read(self, size=-1):
            self.calls -= 1
            if self.calls < 0:
                raise OSError("reset")
            return super().read(size)

    for calls in range(100):
        failing = Failing(content)
        failing.calls = calls
        with suppress(OSError):
            assert read_with(failing).rows == 2
            break
    assert 0 < calls < 99


def test_the_set_aside_rows_of_parts_load_once_mended():
    verdict = read(
        zipped({"1.csv": FIRST + b"x,c\n", "2.csv": SECOND + b"d;y\n"}), name="t.zip", max_bad_rows=2
    ).verdict
    assert [(each.line, each.message[:10]) for each in verdict.problems] == [(3, "In '1.csv'"), (3, "In '2.csv'")]
    with zipfile.ZipFile(verdict.rejects) as parts:
        mended = {name: parts.read(name).replace(b"x", b"3").replace(b"y", b"4") for name in parts.namelist()}
    assert read(zipped(mended), name="t.zip").loaded == [(3, "c"), (4, "d")]


@settings(max_examples=150)
@given(st.sampled_from(INDEXED), st.randoms())
def test_corrupt_containers_give_rows_or_a_named_error(file, random):
    name, content = file[0], bytearray(file[1])
    for _ in range(random.randint(1, 3)):
        content[random.randrange(len(content))] = random.randrange(256)
    verdict = read(bytes(content), name=name).verdict
    assert verdict.ok or verdict.problems[0].message
