"""A problem's edits, applied to the config, make its file load."""

import json
import re

import msgspec
import pytest

from dropload.core.problems import Problem
from dropload.core.results import public_fields

COLUMNS = [{"name": "name", "type": "STRING"}, {"name": "n", "type": "INTEGER"}]


def with_edits(scheme, settings, edits):
    columns, settings = {column["name"]: dict(column) for column in scheme}, dict(settings)
    for edit in edits:
        target = settings if edit.column is None else columns[edit.column]
        value = json.loads(edit.value)
        if value is None:
            del target[edit.setting]
        else:
            target[edit.setting] = [*target.get(edit.setting, ()), value] if edit.adds else value
    return list(columns.values()), settings


@pytest.mark.parametrize(
    ("column", "settings", "content", "setting"),
    [
        ({}, {}, "name,n\na,1\nb,1.5\nc,2.5\n", "type"),
        ({}, {}, "name,n\na,1\nb,-\nc,2\n", "null_values"),
        ({}, {}, "name,n\na,1\nb,2 kg\nc,3\n", "unit"),
        ({"required": True}, {}, "name,n\na,1\nb,\nc,2\n", "required"),
        ({"unique": True}, {}, "name,n\na,2\nb,2\n", "unique"),
        ({"type": "FLOAT"}, {"decimal": "."}, "name;n\na;1\nb;2,5\nc;3\n", "decimal"),
        ({"type": "STRING", "enum": ["x"]}, {}, "name,n\na,x\nb,y\nc,x\n", "enum"),
        ({"type": "DATE"}, {}, "name,n\na,2026-04-20\nb,21/04/2026\nc,2026-04-22\n", "date_format"),
        ({"type": "DATE"}, {}, "name,n\na,2026-04-20\nb,21 avril 2026\nc,2026-04-22\n", "locale"),
        ({"type": "DATE"}, {}, "name,n\na,2026-04-20\nb,2026-04-21 10:00:00\nc,2026-04-22 11:00:00\n", "type"),
        ({}, {}, "names,n\na,1\nb,2\n", "source"),
        ({}, {}, "name\na\nb\n", "may_be_absent"),
        ({}, {}, "name,n,n\na,1,3\nb,2,4\n", "position"),
        ({}, {}, "a,1\nb,2\n", "header"),
        ({}, {"header": False}, "name,n\na,1\nb,2\n", "header"),
        ({}, {}, "name~n\na~1\nb~2\n", "delimiter"),
        ({}, {}, "name,n\na,1\nb\nc,3\n", "short_rows"),
        ({}, {}, 'name,n\n"a,1\nb,2\n', "quote"),
        ({}, {}, 'name,n\n"a\\"x\\" y",1\nb,2\n', "escape"),
        ({}, {}, "name,n\na,1\n# a remark\nb,2\n", "comment"),
        ({}, {}, "name,n\na,1\nb,2\nTotal,9\n", "footer_rows"),
        ({}, {"footer_rows": 1}, "name,n\na,1\nb,2\n", "footer_rows"),
        ({}, {"row_count": r"(\d+) pages"}, "3 pages\nname,n\na,1\nb,2\n", "row_count"),
        ({}, {"extra_columns": "fail"}, "name,n,more\na,1,x\nb,2,y\n", "extra_columns"),
        (
            {},
            {"format": "json", "records": "rows"},
            '{"data": [{"name": "a", "n": 1}, {"name": "b", "n": 2}]}',
            "records",
        ),
    ],
)
def test_the_file_loads_whole_under_the_first_problems_edits(world, column, settings, content, setting):
    scheme = [COLUMNS[0], COLUMNS[1] | column]
    world.one(scheme, **settings)
    problem = world.load(content).errors[0]
    assert problem.edits[0].setting == setting
    scheme, settings = with_edits(scheme, settings, problem.edits)
    world.one(scheme, **settings)
    result = world.load(content, "t2.csv")
    assert (result.status, result.errors) == ("loaded", ())
    assert result.rows == len(re.findall(r'(?m)^"?[abc]\b|"name": ', content))


def test_a_date_with_two_readings_has_no_edit(world):
    world.one("day:DATE")
    assert world.load("day\n2026-01-01\n02/01/2026\n2026-01-03\n").errors[0].edits == ()


@pytest.mark.parametrize("rows", ["text,pieces\na,1\nb,2\n", "a,-\nb,2\n", "a,1\nb,2\nPrinted on Monday\n"])
def test_a_row_that_may_or_may_not_be_data_has_no_edit(world, rows):
    world.one(COLUMNS)
    (problem,) = world.load(f"name,n\n{rows}").errors
    assert "not data" in problem.for_operator
    assert problem.edits == ()


def test_a_problems_words_are_stored_once_and_shown_whole(world):
    world.one(COLUMNS)
    (problem,) = world.load("name,n\na,1\nb,-\nc,3\n").errors
    stored = msgspec.json.encode(problem)
    assert stored.count(problem.cause.encode()) == 1
    shown = public_fields(msgspec.json.decode(stored, type=Problem))
    assert shown["message"] == f"{problem.cause} {problem.for_sender} {problem.for_operator}"
