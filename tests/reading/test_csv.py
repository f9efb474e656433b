import pytest

from dropload.reading import text
from tests.reading.reader import CLEAN, PAIR, read

BY_POSITION = [{"name": "id", "type": "INTEGER", "position": 3}, {"name": "name", "type": "STRING", "position": 1}]

DUMP = {"quote": "", "escape": "\\"}

SAME_AS_CLEAN = {
    "byte-order mark and crlf": ('\ufeffid,name\r\n1,Zoë\r\n2,"a,b"\r\n', {}),
    "cr, and no last line end": ('id,name\r1,Zoë\r2,"a,b"', {}),
    "doubled cr": ('id,name\r\r\n1,Zoë\r\r\n2,"a,b"\r\r\n', {}),
    "dos end mark": ('id,name\r\n1,Zoë\r\n2,"a,b"\r\n\x1a', {}),
    "semicolons": ("id;name\n1;Zoë\n2;a,b\n", {}),
    "tabs": ("id\tname\n1\tZoë\n2\ta,b\n", {}),
    "bars with padding": ("id | name\n 1 | Zoë      \n 2 |       a,b\n", {}),
    "excel's separator line": ("sep=;\nid;name\n1;Zoë\n2;a,b\n", {}),
    "titles, one with a lone quote": ('"Export, August\nid\n\nid,name\n1,Zoë\n2,"a,b"\n', {}),
    "order, case and an extra column": ('NAME ,x,Id\nZoë,9,1\n"a,b",9,2\n', {}),
    "all quoted": ('"id","name"\n"1","Zoë"\n"2","a,b"\n', {}),
    "a name over two lines": ('"x\ny",id,name\n,1,Zoë\n,2,"a,b"\n', {}),
    "blank and bare rows": ('\n,\nid,name\n1,Zoë\n\n  \n2,"a,b"\n,\n , ,,\n', {}),
    "spaces around quotes": ('id, name\n1,\tZoë\n2, "a,b" \n', {}),
    "separator after the rows": ('id,name\n1,Zoë,\n2,"a,b",\n', {}),
    "nul padding": ('id,name\n1,Zoë\n2,"a,b"\n' + "\0" * 70_000, {}),
    "padding of both kinds over lines": ('id,name\r\n1,Zoë\r\n2,"a,b"\r\n\x1a\r\n\0\0\x1a', {}),
    "end marks straight after the value": ('id,name\n1,Zoë\n2,"a,b"\x1a\x1a', {}),
    "a stated separator": ("sep=~\r\nid~name\r\n1~Zoë\r\n2~a,b\r\n", {}),
    "a stated separator, quoted, and no header": ('"sep=;"\n1;Zoë\n2;a,b\n', {"header": False}),
    "a stated separator among skipped lines": ("sep=~\nx\nid~name\n1~Zoë\n2~a,b\n", {"skip_rows": 2}),
    "sqlcmd's rule": ('id,name\n--,----\n1,Zoë\n2,"a,b"\n', {}),
    "psql's table": (" id | name\n----+------\n  1 | Zoë\n  2 | a,b\n(2 rows)\n\n", {"footer_rows": 1}),
    "a markdown table": ("| id | name |\n|---:|:-----|\n| 1 | Zoë |\n| 2 | a,b |\n", {}),
    "invisible characters in names": ('\u200bi\u00add\u00a0,\u202aｎａｍｅ\u202c\n1,Zoë\n2,"a,b"\n', {}),
    "excel's text wrappers": ('="id",="name"\n="1",="Zoë"\n"=""2""","a,b"\n', {}),
    "units with an inch mark": ('id,name\n",mm\n1,Zoë\n2,"a,b"\n', {"skip_after_header": 1}),
    "joined with their units and rules": (
        'id,name\nno.,text\n--,--\n1,Zoë\nID,NAME\nno.,text\n--,--\n2,"a,b"\n',
        {"skip_after_header": 1},
    ),
    "comments with lone quotes": ('#id,name\nid,name\n#,"x\n1,Zoë\r# 5"\n2,"a,b"\n#', {"comment": "#"}),
    "comments and no header": ('// a;b\n1,Zoë\n// c\n2,"a,b"\n', {"comment": "//", "header": False}),
    "a footer with a lone quote": ('id,name\n1,Zoë\n2,"a,b"\n\n"End\n\nof it\n', {"footer_rows": 2}),
    "a footer quoted over lines": ('id,name\n1,Zoë\n2,"a,b"\n"All rights\nreserved"\n', {"footer_rows": 2}),
    "a long separator": ('id||name\n1||Zoë\n2||"a,b"\n', {"delimiter": "||"}),
    "a long separator and no header": ("1~|~Zoë\n2~|~a,b\n", {"delimiter": "~|~", "header": False}),
    "a separator beyond ascii": ("id¦name\n1¦Zoë\n2¦a,b\n".encode("cp1252"), {"delimiter": "¦", "encoding": "cp1252"}),
    "a dump with its end mark": ("1\tZoë\n2\ta,b\n\\.\n", {"header": False, **DUMP}),
    "separator after the header": ('id,name,\n1,Zoë\n2,"a,b",\n', {}),
    "an index column with no name": (',id,name\n0,1,Zoë\n1,2,"a,b"\n', {}),
    "files joined end to end": ('\ufeff"id",name\n1,Zoë\n\ufeff"id",name\n2,"a,b"\n', {}),
    "rows added with a mark": ('name,id\nZoë,1\n\ufeff"a,b",2\n\ufeff', {}),
    "no header, files with marks": ('\ufeff1,Zoë\r\ufeff\ufeff2,"a,b"\r', {"header": False}),
    "utf-16 files joined": ("id,name\n1,Zoë\n".encode("utf-16") + '2,"a,b"'.encode("utf-16"), {"encoding": "utf-16"}),
    "a set separator": ("id~name\n1~Zoë\n2~a,b\n", {"delimiter": "~"}),
    "single quotes": ("id,name\n1,'Zoë'\n2,'a,b'\n", {"quote": "'"}),
    "escapes": ("id,name\n1,Zoë\n2,a\\,b\n", {"escape": "\\"}),
    "skipped lines": ('id,name\n"\nid,name\n1,Zoë\n2,"a,b"\n', {"skip_rows": 2}),
    "no header": ('1,Zoë\n2,"a,b"\n', {"header": False}),
    "no header, semicolons": ("1;Zoë\n2;a,b\n", {"header": False}),
    "cp1252": ('id,name\n1,Zoë\n2,"a,b"\n'.encode("cp1252"), {"encoding": "cp1252"}),
    "utf-16": ("id\tname\r\n1\tZoë\r\n2\ta,b\r\n".encode("utf-16"), {"encoding": "utf-16"}),
}

VALUES = [
    ("", None, {}),
    ('""', "", {}),
    ('" a "', " a ", {}),
    ('5" nail', '5" nail', {}),
    ('a""b', 'a""b', {}),
    ('"a""b"', 'a"b', {}),
    ('"a\r\nb"', "a\r\nb", {}),
    ('"a\n\ufeffb"', "a\n\ufeffb", {}),
    ("a\ufeffb", "a\ufeffb", {}),
    ('"a', '"a', {"quote": ""}),
    ('"a\\"b\\\\"', 'a"b\\', {"escape": "\\"}),
    ("C:\\temp", "C:\\temp", {"escape": "\\"}),
    ("\\N", None, {"escape": "\\", "null_values": ["\\N"]}),
    ('"a""b"', 'a"b', {"escape": '"'}),
    ('="01234"', "01234", {}),
    ('"a\n#b"', "a\n#b", {"comment": "#"}),
    ("a\\\n#b", "a\n#b", {"comment": "#", "escape": "\\"}),
    ("a\\nb\\tc\\r\\\\n\\b\\Z", "a\nb\tc\r\\n\b\x1a", DUMP),
    ("a\\\nb\\,", "a\nb,", DUMP),
    ("\\N", None, DUMP),
    ("\\\\N", "\\N", DUMP),
    ("", "", DUMP),
    (' "a" ', ' "a" ', DUMP),
]

REFUSED = {
    "nuls glued to a value": ("id,name\n1,a\n2,b\0\0\0", 3, "nul-bytes", "NUL", {}),
    "nuls between rows": ("id,name\n1,a\n\0\0\0\0\0\0\0\0\n2,b\n", 3, "nul-bytes", "NUL", {}),
    "nothing but nuls": ("\0" * 50, 1, "nul-bytes", "NUL", {}),
    "nothing but nuls, and no header": ("\0" * 50, 1, "nul-bytes", "NUL", {"header": False}),
    "unclosed quote": ('id,name\n1,a\n2,"b\n3,c\n', 3, "unclosed-quote", "quote", {}),
    "a quote closed by the next value's": ('id,name\n1,"a\n2,b\n3,"c"\n', 2, "unclosed-quote", "quote", {}),
    "stray quotes in different columns": ('id,name\n"1,a\n2,b\n3,5"\n', 2, "unclosed-quote", "quote", {}),
    "unclosed quote in the header": ('id,name,"x\n1,a,b\n', 1, "unclosed-quote", "quote", {}),
    "missing column": ("title\nid,naem\n1,a\n", 2, "missing-column", "'naem'", {}),
    "repeated column": ("id,name,ID\n1,a,2\n", 1, "repeated-column", "1 and 3", {}),
    "no header": ("1,a\n2,b\n", 1, "no-header", "`header`", {}),
    "a header sorted into the rows": ("1,a,b\n" * 5 + "id,name,x\n", 6, "rows-above-header", "`skip_rows`", {}),
    "each line in one cell": ('"id,""name"""\n"1,""a"""\n', 1, "no-header", "in one cell", {}),
    "another separator": ("id:name\n1:a\n", 1, "no-header", "`delimiter`", {}),
    "a header where none is declared": ("id,name\n1,a\n", 1, "unexpected-header", "`header`", {"header": False}),
    "two separators fit": ("1;2,5\n", 1, "which-delimiter", "`delimiter`", {"header": False}),
    "extra column": ("id,name,x\n", 1, "extra-column", "`extra_columns`", {"extra_columns": "fail"}),
    "nameless extra": ("id,name,\n1,a,\n2,b,c\n", 3, "extra-column", "`extra_columns`", {"extra_columns": "fail"}),
    "not utf-8": ("id,name\n1,a\n2,Zoë\n".encode("cp1252"), 3, "bad-encoding", "`encoding`", {}),
    "not cp1252": (b"id,name\n1,a\n2,\x81\n", 3, "bad-encoding", "`encoding`", {"encoding": "cp1252"}),
    "utf-16": ("id,name\n".encode("utf-16"), 1, "bad-encoding", "utf-16", {}),
    "utf-16, unmarked": ("1,a\n".encode("utf-16-le"), 1, "bad-encoding", "utf-16", {"header": False}),
    "marked as utf-8": ("\ufeffid,name\n", None, "bad-encoding", "utf-8", {"encoding": "cp1252"}),
}


@pytest.mark.parametrize("block", [None, 5])
@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_files_as_people_save_them(form, block):
    content, settings = SAME_AS_CLEAN[form]
    assert read(content, block=block, **settings).loaded == CLEAN


@pytest.mark.parametrize(("written", "value", "settings"), VALUES)
def test_quotes_and_escapes(written, value, settings):
    assert read(f"id,name\n1,{written}\n", **settings).loaded == [(1, value)]


@pytest.mark.parametrize("block", [None, 5])
@pytest.mark.parametrize("form", REFUSED)
def test_refused_whatever_max_bad_rows_says(form, block):
    content, line, code, cause, settings = REFUSED[form]
    problem = read(content, block=block, max_bad_rows=100, **settings).refusal
    assert (problem.line, problem.code) == (line, code)
    assert cause in problem.message


def test_odd_rows_are_set_aside_with_their_physical_lines():
    outcome = read('title\n\nid,name\n1,"a\nb"\n2\n\n3,c,d\n4,"e"f\nx,g\n5,h\n', max_bad_rows=4)
    assert (outcome.loaded, outcome.lines) == ([(1, "a\nb"), (5, "h")], [4, 11])
    assert outcome.faults == [(6, "too-few-values"), (8, "too-many-values"), (9, "stray-quote"), (10, "not-an-integer")]
    assert [problem.value for problem in outcome.verdict.problems] == ["2", "3,c,d", '4,"e"f', "x"]


def test_a_shifted_row_is_not_hidden_by_a_nameless_column():
    assert read("id,name,\n1,a,b,\n").faults == [(2, "too-many-values")]


def test_columns_by_position():
    outcome = read(
        "exported today\nZoë|x|1|y\na,b|y|2|y\nc|d|e|3|y\n", BY_POSITION, header=False, skip_rows=1, max_bad_rows=1
    )
    assert (outcome.loaded, outcome.faults) == (CLEAN, [(4, "too-many-values")])
    assert "(column 2)" in outcome.notes


def test_scheme_order_takes_no_surplus():
    assert read("1,Smith, John\n", header=False).faults == [(1, "too-many-values")]


def test_names_that_only_case_tells_apart():
    scheme = [{"name": "a", "type": "STRING", "source": "ID"}, {"name": "b", "type": "STRING", "source": "id"}]
    assert read("id,ID\n1,2\n", scheme).loaded == [("2", "1")]


def test_a_lone_column_may_hold_its_own_name():
    assert read("name\nname\na;b\n", "name:STRING").loaded == [("name",), ("a;b",)]


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("", "no rows"),
        ("\ufeff\n \n", "no rows"),
        ("id,name", "no rows"),
        ("title\nid,name\n1,a\n", "Passed over 1 line"),
        ("id,name,Extra\n1,a,b\n", "'Extra'"),
        ("id,name\n1,a\nid,name\n", "header came again and was passed over (line 3)"),
        ('id,name\n1,"a\n2,5"\n', "look like rows"),
    ],
)
def test_what_is_forgiven_is_noted(content, note):
    outcome = read(content, PAIR)
    assert outcome.verdict.ok
    assert note in outcome.notes


THREE = "id:INTEGER, amount:NUMERIC, note:STRING"


@pytest.mark.parametrize("block", [None, 5])
@pytest.mark.parametrize(
    ("content", "code"),
    [
        ("id,amount,note\n1,950.00,rent\n2,1,250.00,\n3,40.00,\n", "too-many-values"),
        ("id,amount,note\n1,950.00,rent,\n2,1,250.00,,\n3,40.00,,\n", "too-many-values"),
        ("id,amount,note,\n1,950.00,rent\n2,1,250.00,x\n3,40.00,\n", "too-many-values"),
        ("id,amount,note,\n1,950.00,rent,\n21250,,\n3,40.00,,\n", "too-few-values"),
        ('id,amount,note,x\n1,950.00,"a, b",\n2,1,x"p, q"\n3,40.00,,\n', "stray-quote"),
    ],
)
def test_a_shifted_row_is_bad(content, code, block):
    outcome = read(content, THREE, block=block, max_bad_rows=1)
    assert ([row[0] for row in outcome.loaded], outcome.faults) == ([1, 3], [(3, code)])


def test_inch_marks_are_text_unless_the_file_quotes_values():
    start = 'a,b\n2" pipe,3"\n' + "x,y\n" * 200
    assert read(start, "a:STRING, b:STRING").loaded[0] == ('2" pipe', '3"')
    assert read(start + '"x",y\n', "a:STRING, b:STRING", block=50).faults == [(2, "stray-quote")]


def test_a_long_separator_stays_in_quotes_and_in_the_rejects():
    outcome = read('id||name\n1||"a||b"\n2||b|\n3||c\\|\\|d\nx||e\n', delimiter="||", escape="\\", max_bad_rows=1)
    assert outcome.loaded == [(1, "a||b"), (2, "b|"), (3, "c||d")]
    assert outcome.verdict.rejects.read() == b"id||name\nx||e\n"


def test_tabs_and_an_escape_read_a_dump_too():
    assert read("id\tname\n1\ta\\nb\n2\t\\N\n", escape="\\").loaded == [(1, "a\nb"), (2, None)]


def test_short_rows_are_filled_on_request():
    assert read("id,name\n1\n2,b\n", short_rows="null").loaded == [(1, None), (2, "b")]
    assert read("1;2\n3\n4;5;x\n", THREE, short_rows="null", header=False).loaded == [
        (1, 2, None),
        (3, None, None),
        (4, 5, "x"),
    ]


def test_an_empty_last_value_after_a_quoted_one_is_null():
    assert read('a,b\n"x",', "a:STRING, b:STRING").loaded == [("x", None)]


def test_lone_dashes_are_values():
    assert read("a,b\n-,-\n--,--\n", "a:STRING, b:STRING").loaded == [("-", "-"), ("--", "--")]


@pytest.mark.parametrize("block", [None, 5])
@pytest.mark.parametrize(
    ("rows", "scheme", "line"),
    [
        ('1,a\n2,"b\n3,c\n4,5"\n', PAIR, 3),
        ('1,"b\r\n\r\n3,c"\r\n', PAIR, 2),
        ('1,"Dear Ann\nthanks, Bob"\n', PAIR, None),
        ('1,"b\n2,c\nd"\n', PAIR, None),
        ('1,"b\n\n"\n', PAIR, None),
        ('1,"b\n3,c"\n', "id:STRING, name:STRING", None),
    ],
)
def test_swallowed_rows_are_reported_and_left_to_the_guard(rows, scheme, line, block):
    verdict = read(f"id,name\n{rows}", scheme, block=block).verdict
    assert verdict.ok
    assert (verdict.swallowed_rows and verdict.swallowed_rows.line) == line


def test_swallowed_rows_beside_rightly_quoted_values():
    verdict = read('id,a,b\n1,"x, y","p\n2,z,5"\n', "id:INTEGER, a:STRING, b:STRING").verdict
    assert (verdict.swallowed_rows.line, verdict.swallowed_rows.code) == (2, "swallowed-rows")


def test_very_long_rows_are_judged_like_others(monkeypatch):
    long = "x " * 200
    content = f'"id",name\n1,"{long}""\n,"\n2{long}"a,b{long}"\n3,="{long}"\n4,"a\n' + "5,b\n" * 200 + '6,c"\n7,d\n'
    expected = read(content, max_bad_rows=1)
    monkeypatch.setattr(text, "LONG_ROW_BYTES", 100)
    outcome = read(content, block=20, max_bad_rows=1)
    assert (outcome.loaded, outcome.lines, outcome.faults) == (expected.loaded, [2, 5, 6, 208], [(4, "stray-quote")])
    assert outcome.verdict.swallowed_rows.line == 6


PAYMENTS = "id:INTEGER, who:STRING, amount:NUMERIC, note:STRING"


@pytest.mark.parametrize("header", ["id,who,amount,note\n", ""])
@pytest.mark.parametrize(
    ("rows", "lines"),
    [
        ("2,Ann,1,250.00,\n", [1]),
        ("2,Ann,1,250.00,\n3,Bob,5,paid\n4,Cy,$2,000,\n", [1, 3]),
        ("2,Smith, Ann,5,\n", [1]),
    ],
)
def test_a_split_value_is_no_habit_of_ending_in_a_separator(header, rows, lines):
    faults = read(header + rows, PAYMENTS, header=bool(header)).faults
    assert faults == [(line + bool(header), "too-many-values") for line in lines]


@pytest.mark.parametrize(
    "rows", ["2,Ann,1,250.00,\n3,Bob,5,paid,\n", '2,"Smith, Ann",1,paid,\n', "2, Ann, 1, 7,\n", '2,Ann,1,"250",\n']
)
def test_one_row_that_cannot_be_split_shows_the_habit(rows):
    assert len(read(f"id,who,amount,note\n{rows}", PAYMENTS).loaded) == rows.count("\n")


def test_set_aside_rows_with_a_split_value_stay_bad_when_dropped_again():
    content = "id,who,amount,note\n" + "1,Bob,5,\n" * 9 + "2,Ann,1,250.00,\n"
    with read(content, PAYMENTS, max_bad_rows=1).verdict.rejects as rejects:
        assert read(rejects.read(), PAYMENTS).faults == [(2, "too-many-values")]
