"""Subtotals with no label fail the file, each way on ends well, and real rows with empty cells load."""

import random
import re

import pytest

from tests.reading.reader import read
from tests.reading.remedies import suggested
from tests.reading.test_whole_table import SHOPS, as_csv, read_rows  # noqa: F401
from tests.replay.support import change

HEADER = ("shop", "n")
EAST, WEST = [("a", 11), ("b", 23)], [("c", 37), ("d", 41), ("e", 53)]
ROLLUP_SCHEME = "region:STRING, shop:STRING, n:INTEGER"
ROLLUP = [
    ("region", "shop", "n"),
    *(("East", *row) for row in [*EAST, (None, 34)]),
    *(("West", *row) for row in [*WEST, (None, 131)]),
    (None, None, 165),
]


@pytest.mark.parametrize(
    ("rows", "line"),
    [
        ([*WEST, (None, 131), *EAST], 5),
        ([*EAST, (None, 34), ("c", 5), ("d", 7), (None, 12)], 4),
        ([*EAST, (None, 34), *WEST, (None, 131)], 4),
        ([*EAST, (None, 34), *WEST, (None, 131), (None, 165)], 4),
        ([*EAST, (None, 34), *WEST, (None, 165), ("f", 1)], 4),
        ([*EAST, (None, 34), *WEST, (None, 131), ("Total", 165)], 4),
        ([EAST[0], (None, 11), *WEST, (None, 131)], 3),
        ([(None, 34), *EAST, (None, 131), *WEST], 2),
        ([(None, 165), *EAST, *WEST], 2),
        ([WEST[0], (None, 41), WEST[2], (None, 131), *EAST], 5),
    ],
    ids=str,
)
def test_a_subtotal_fails_the_file_unless_it_is_declared_data(read_rows, rows, line):  # noqa: F811
    problem = read_rows([HEADER, *rows], SHOPS, max_bad_rows=9).refusal
    assert (problem.code, problem.edits) == ("wrong-total", ())
    assert problem.line in (line, line - 1)  # JSON and Parquet have no header line.
    assert "If it is data, set `footer_rows` to 0" in problem.for_operator
    assert read_rows([HEADER, *rows], SHOPS, footer_rows=0).loaded == rows


def test_a_subtotal_may_keep_the_name_of_its_group(read_rows):  # noqa: F811
    assert "no `shop`" in read_rows(ROLLUP, ROLLUP_SCHEME).refusal.cause


def test_rounded_sums_beside_an_average_are_a_subtotal():
    content = "day,price,paid\n2024-01-01,2,10.004\n2024-01-02,4,20.334\n,3,30.34\n2024-01-03,5,7.5\n"
    assert read(content, "day:DATE, price:FLOAT, paid:FLOAT").faults == [(4, "wrong-total")]


@pytest.mark.parametrize(
    ("content", "scheme"),
    [
        (as_csv([HEADER, *EAST, (None, 34), *WEST, (None, 131)]), SHOPS),
        (as_csv([HEADER, *EAST, (None, 34), *WEST, (None, 131), ("Total", 165)]), SHOPS),
        ('shop,n\na,11\nb,23\n"",34\nc,37\nd,41\ne,53\n"",131\n', SHOPS),
        (as_csv(ROLLUP), ROLLUP_SCHEME),
    ],
)
def test_the_remedy_leaves_just_the_real_rows(world, content, scheme):
    world.one(scheme)
    (problem,) = world.load(content).errors
    world.one(scheme, **{name: value for edit in suggested(problem.for_operator) for name, value in edit.items()})
    assert world.cli("retry").exit_code == 0
    assert [row[-2:] for row in world.rows()] == EAST + WEST


def test_no_filter_is_advised_that_would_drop_a_real_row():
    rows = [HEADER, *EAST, (None, 34), *WEST, (None, 131), (None, 7), ("f", 1)]
    assert not re.search("filter|skip_matching", read(as_csv(rows), SHOPS).refusal.for_operator)


@pytest.mark.parametrize(
    ("content", "scheme"),
    [
        ("shop,n\na,11\nb,23\n,35\nc,1\n", SHOPS),
        ("shop,n\na,11\n,11\nb,23\nc,1\n", SHOPS),
        ("shop,n\na,0\nb,0\n,0\nc,1\n", SHOPS),
        ("shop,n\na,1\nb,2\n,3\nc,4\n", SHOPS),
        ("region,shop,n\nEast,a,1107\nEast,b,2300\nWest,,3407\nWest,c,1\n", ROLLUP_SCHEME),
        ("region,shop,n\nEast,a,10\nEast,b,20\nEast,,30\nWest,c,1\n", ROLLUP_SCHEME),
        ("shop,n\na,10\nb,20\n,30\nc,40\n", SHOPS),
        ("region,shop,n\nEast,a,101\nEast,b,202\nEast,,303\nWest,c,1\n", ROLLUP_SCHEME),
        ("shop,n\n,101\n,202\n,303\n,7\n", SHOPS),
        ("shop,n\na,101\nb,\n,101\nc,7\n", SHOPS),
        ("shop,n\na,101\nb,0\n,101\nc,7\n", "shop:STRING, n:NUMERIC"),
    ],
    ids=[
        "no sum",
        "one row",
        "zeros",
        "row numbers",
        "its own text",
        "a round number, once",
        "a round number with no text, once",
        "a long number beside a text, once",
        "never filled",
        "one number",
        "one number and a zero",
    ],
)
def test_real_rows_with_an_empty_cell_load(content, scheme):
    assert len(read(content, scheme).loaded) == 4


@pytest.mark.parametrize("share_empty", [0.05, 0.3, 0.9])
@pytest.mark.parametrize("numbers", [(1, 1, 1, 2), range(1, 6), range(1, 100), (999, 1998, 2997)], ids=str)
def test_some_of_many_rows_with_no_name_add_up_by_chance(share_empty, numbers):
    chance = random.Random(1)
    for _ in range(5):
        rows = [(None if chance.random() < share_empty else "a", chance.choice(numbers)) for _ in range(600)]
        assert len(read(as_csv([HEADER, *rows, ("z", 1)]), SHOPS).loaded) == 601


def test_a_file_that_an_earlier_release_loaded_can_be_undone(world):
    world.one(SHOPS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dropload.pipeline.record.READER_VERSION", 2)
        patch.setattr("dropload.reading.rules.unlabelled._GAPS_JUDGED", 0)
        assert world.load(as_csv([HEADER, *WEST, (None, 131), *EAST])).rows == 6
    change(world, "undo", "t.csv")
    assert world.rows() == []
