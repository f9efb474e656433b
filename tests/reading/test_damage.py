"""A file that was cut or altered is refused, or loses nothing."""

import io
import zipfile

import pytest

from tests.reading.reader import read
from tests.reading.test_whole_table import zipped


@pytest.mark.parametrize("settings", [{}, {"footer_rows": 1}, {"max_bad_rows": 3}], ids=str)
@pytest.mark.parametrize("rows", ['"1","a"\r\n"2","b ""x"", c"\r\n', '1,a\n2,="01"\n'])
def test_a_file_cut_inside_quotes_fails(rows, settings):
    for cut in (rows[:end] for end in range(len(rows))):
        if cut.count('"') % 2:
            assert read(f"id,name\n{cut}", "id:STRING, name:STRING", **settings).refusal.code == "unclosed-quote"


def test_no_damage_to_a_zips_directory_hides_a_part():
    whole = zipped("id,name\n1,a\n", "id,name\n2,b\n", "id,name\n3,c\n")
    for place in range(whole.index(b"PK\x01\x02"), len(whole)):
        for byte in (0, ord("/"), 102):  # The last is the length of two entries.
            outcome = read(whole[:place] + bytes([byte]) + whole[place + 1 :], name="t.zip")
            assert not outcome.verdict.ok or len(outcome.rows) == 3, (place, byte)


def test_zips_joined_end_to_end_fail():
    assert read(zipped("id,name\n1,a\n") + zipped("id,name\n2,b\n"), name="t.zip").refusal.code == "damaged-file"


def test_a_streamed_zip_with_long_extra_fields_is_whole():
    class Unseekable(io.BytesIO):
        def seek(self, *_):
            raise OSError

    sink = Unseekable()
    with zipfile.ZipFile(sink, "w") as archive:
        for number in (1, 2):
            member = zipfile.ZipInfo(f"é{number}.csv")
            member.extra = b"\xfe\xca\x40\x00" + bytes(64)
            with archive.open(member, "w", force_zip64=True) as part:
                part.write(f"id,name\n{number},a\n".encode())
    assert len(read(sink.getvalue(), name="t.zip").loaded) == 2
