import re
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dropload.columns.codes import ValueCode as Code
from tests.columns.support import converter, read

NO = Code.NOT_A_DATE


def settings_for(pattern, timezone="Europe/Berlin"):
    return {"timezone": timezone} | ({"date_format": pattern} if pattern else {})


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (None, "2024-01-15", "2024-01-14T23:00Z"),
        (None, " 2024-01-15 10:00 ", "2024-01-15T09:00Z"),
        (None, "2024-01-15 10:00:00.5 UTC", "2024-01-15T10:00:00.5Z"),
        (None, "2024-01-15T10:00:00,123456789+05:30", "2024-01-15T04:30:00.123456Z"),
        (None, "2024-01-15 10:00:00-08", "2024-01-15T18:00Z"),
        (None, "2024-01-15 10:00:00 -0800", "2024-01-15T18:00Z"),
        (None, "20240115T100000Z", "2024-01-15T10:00Z"),
        (None, "20240115", "2024-01-14T23:00Z"),
        (None, "9999-12-31T23:59:59.999999Z", "9999-12-31T23:59:59.999999Z"),
        (None, "0001-01-01T00:00:00Z", "0001-01-01T00:00Z"),
        (None, "0001-01-01T00:00:00", Code.OUT_OF_RANGE),
        (None, "2024-03-31 02:30", Code.SKIPPED_TIME),
        *((None, text, NO) for text in ("0000-01-01", "2023-02-30", "2023-1-2", "2024-0115", "2024-01-15Z")),
        *((None, f"2024-01-15T{time}", NO) for time in ("", "10:00:", "10:00:00.", "25:00", "10:00+25:00", "1000")),
        (None, "1705312800", NO),
        ("dd/MM/yyyy", "2024-01-15T10:00Z", "2024-01-15T10:00Z"),
        ("yyyy-dd-MM", "2024-01-15", NO),
        ("ddMMyyyy", "20240115", NO),
        (("dd/MM/yyyy HH:mm", "dd/MM/yyyy"), "15/01/2024", "2024-01-14T23:00Z"),
        # Where Java is silently wrong, or refuses what has one meaning.
        ("yyyy-MM-dd HH:mm:ss.SSS", "2024-01-15 10:00:00.5", "2024-01-15T09:00:00.5Z"),
        ("yyyy-MM-dd HH:mm:ss.S", "2024-01-15 10:00:00.123456", "2024-01-15T09:00:00.123456Z"),
        ("yyyy-MM-dd'T'HH:mm:ss'Z'", "2024-01-15T10:00:00Z", "2024-01-15T10:00Z"),
        ("d MMM yyyy HH:mm 'GMT'", "15 Jan 2024 10:00 GMT", "2024-01-15T10:00Z"),
        ("dd/MM/yyyy", "15/01/24", NO),
        ("dd/MM/yyyy", "15/01/202", NO),
        ("yyyyMMdd", "2024111", NO),
        ("dd/MM/yyyy Hmm", "15/01/2024 1030", NO),
        ("dd/MM/yyyy HH:mm Z", "15/01/2024 10:00 -800", "2024-01-15T18:00Z"),
        ("dd/MM/yyyy HH:mm z", "15/01/2005 10:00 MSK", "2005-01-15T07:00Z"),
        ("dd/MM/yyyy HH:mm z", "15/01/1500 10:00 UTC", "1500-01-15T10:00Z"),
        ("EEE dd/MM/yy", "Mon 01/01/46", "2045-12-31T23:00Z"),
        ("dd/MM/yyyy G", "15/01/0044 BC", NO),
    ],
)
def test_timestamps(pattern, text, expected):
    value = expected if isinstance(expected, Code) else datetime.fromisoformat(expected)
    assert read("TIMESTAMP", [text, None, "x", text], **settings_for(pattern)) == [value, None, NO, value]


@pytest.mark.parametrize(
    ("name", "timezone", "hours"),
    [
        ("IST", "Asia/Kolkata", 5.5),
        ("IST", "Europe/Dublin", 1),
        ("IST", "Asia/Jerusalem", 2),
        ("CST", "Asia/Shanghai", 8),
        ("CST", "UTC", -6),
        ("ACST", "Australia/Darwin", 9.5),
    ],
)
def test_an_abbreviation_means_what_the_timezone_uses(name, timezone, hours):
    found = read("TIMESTAMP", [f"15/07/2024 {name}"], **settings_for("dd/MM/yyyy z", timezone))
    assert found == [datetime(2024, 7, 15, tzinfo=UTC) - timedelta(hours=hours)]


@pytest.mark.parametrize("name", ["IST", "ACST", "AMT", "AMST", "EAST"])
def test_an_abbreviation_with_no_usual_meaning_is_refused_until_the_timezone_settles_it(name):
    text, pattern = f"15/07/2024 10:00 {name}", "dd/MM/yyyy HH:mm z"
    assert read("TIMESTAMP", [text], date_format=pattern) == [NO]
    message = converter("TIMESTAMP", date_format=pattern).explain(text).message
    zones = re.findall('"(.*?)"', message.for_operator)
    instants = {read("TIMESTAMP", [text], date_format=pattern, timezone=zone)[0] for zone in zones}
    assert len(instants - {NO}) == len(zones) > 1
    with_offset = text.replace(name, "+0530")
    assert read("TIMESTAMP", [with_offset], date_format=pattern) == [datetime(2024, 7, 15, 4, 30, tzinfo=UTC)]
    assert read("DATE", [text], date_format=pattern) == [date(2024, 7, 15)]


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (None, "2024-01-15", date(2024, 1, 15)),
        (None, "2024-01-15T00:00:00+14:00", date(2024, 1, 15)),
        (None, "2024-01-15T23:00:00Z", Code.TOO_PRECISE),
        ("dd/MM/yyyy HH:mm Z", "15/01/2024 23:30 -0800", date(2024, 1, 15)),
        ("dd/MM/yyyy HH:mm", "31/03/2024 02:30", date(2024, 3, 31)),
    ],
)
def test_a_date_never_shifts(pattern, text, expected):
    assert read("DATE", [text], **settings_for(pattern)) == [expected]


@pytest.mark.parametrize(
    ("text", "suggested"),
    [
        ("18/04/2017 07:36:55", "dd/MM/yyyy HH:mm:ss"),
        ("4/18/17", "MM/dd/yy"),
        ("02/01/2014", "dd/MM/yyyy or MM/dd/yyyy"),
        ("2017/04/18 7:36pm", "yyyy/MM/dd hh:mma"),
        ("Tue Apr 18 07:36:55 PDT 2017", "EEE MMM dd HH:mm:ss z yyyy"),
        ("April 18th, 2017 at 07:36 Pacific Daylight Time", "MMMM dd'th', yyyy 'at' HH:mm z"),
        ("18/Apr/2017:07:36:55 +0200", "dd/MMM/yyyy:HH:mm:ss Z"),
        ("18.04.2017 07:36:55,123+02:00", "dd.MM.yyyy HH:mm:ss,SSSXXX"),
        ("20170418073655", "yyyyMMddHHmmss"),
        ("2017年4月18日", "yyyy年MM月dd日"),
    ],
)
def test_a_failed_value_suggests_a_pattern_that_reads_it(text, suggested):
    _, message, summary = converter("TIMESTAMP", date_format="dd/MM/yyyy hh:mm aa").explain(text)
    assert summary == f"look like {suggested}"
    for pattern in suggested.split(" or "):
        assert f'"{pattern}"' in message.for_operator
        assert isinstance(read("TIMESTAMP", [text], date_format=pattern)[0], datetime)


@pytest.mark.parametrize(("text", "words"), [("30/02/2024", "no such day"), ("yesterday", "not a date")])
def test_a_value_that_no_pattern_reads(text, words):
    assert words in converter("DATE", date_format="dd/MM/yyyy").explain(text).message.cause


@given(st.text("0123456789/-:., TZ+'%\0APMJanUTCé", min_size=1, max_size=30))
def test_any_text_is_read_or_explained(text):
    column = converter("TIMESTAMP", date_format=("d MMM yy h:mm a z", "YYYYwwu"))
    (found,) = read("TIMESTAMP", [text], date_format=("d MMM yy h:mm a z", "YYYYwwu"))
    assert not isinstance(found, Code) or column.explain(text).code is found


@pytest.mark.parametrize("timezone", ["America/New_York", "Australia/Lord_Howe", "Europe/Dublin", "Africa/Casablanca"])
@pytest.mark.parametrize("year", [1944, 2024, 2050])
def test_every_half_hour_of_a_year_agrees_with_zoneinfo(timezone, year):
    zone = ZoneInfo(timezone)
    times = [datetime(year, 1, 1, tzinfo=zone) + timedelta(minutes=30 * step) for step in range(365 * 48)]
    later = [time.replace(fold=1).astimezone(UTC) for time in times]
    expected = [
        utc if utc >= time.astimezone(UTC) else Code.SKIPPED_TIME for time, utc in zip(times, later, strict=True)
    ]
    assert read("TIMESTAMP", [time.isoformat()[:19] for time in times], timezone=timezone) == expected
