"""Totals anywhere in a table fail the file, their remedy ends well, and no real row is dropped."""

import json
import random

import pyarrow as pa
import pytest

from dropload.reading.rules.labels import with_total_word
from tests.reading.reader import read
from tests.reading.test_whole_table import SHOPS, TEXTS, as_csv, columns, read_rows, read_sheet  # noqa: F401

HEADER = ("shop", "n")
EAST, WEST = [("a", 11), ("b", 23)], [("c", 37), ("d", 41), ("e", 53)]


def mended(read_it, **settings):
    """Make each edit that a refusal proposes, until the file loads."""
    for _ in range(3):
        outcome = read_it(**settings)
        if outcome.verdict.ok:
            break
        [edit] = outcome.refusal.edits
        settings[edit.setting] = json.loads(edit.value)
    return outcome


@pytest.mark.parametrize(
    "rows",
    [
        [*EAST, ("East Total", 34), *WEST],
        [*EAST, *WEST[:2], ("West Total", 78), WEST[2]],
        [*EAST, ("Subtotal", 34), *WEST, ("Subtotal", 131), ("Total", 165)],
        [*EAST, ("Total East", 34), *WEST, ("Total West", 131), ("Grand Total", 165)],
        [("Total", 165), *EAST, *WEST],
        [("Total", 165), ("East Total", 34), *EAST, ("West Total", 131), *WEST],
        [EAST[0], ("Total (some)", 60), EAST[1], *WEST],
        [*EAST, *WEST, ("Total for May", 165)],
        [*EAST, ("東小計", 34), *WEST],
    ],
    ids=str,
)
def test_totals_among_the_rows(read_rows, rows):  # noqa: F811
    def read_it(**settings):
        return read_rows([HEADER, *rows], SHOPS, **settings)

    problem = read_it().refusal
    assert problem.code == "wrong-total"
    assert "`skip_matching`" in problem.for_operator
    assert "`footer_rows` to 0" in problem.for_operator
    assert mended(read_it).loaded == [*EAST, *WEST]
    assert read_it(footer_rows=0).loaded == rows


@pytest.mark.parametrize(
    ("body", "scheme"),
    [
        ("Aisne,0\nOise,0\nSomme,0\n", SHOPS),
        ("Aisne,1\nOise,2\nSomme,4\n", SHOPS),
        ("Shell,2\nBP,3\nTotal Energies,4\n", SHOPS),
        ("Shell,2\nTotal Wine,2\nBP,3\n", SHOPS),
        ("Shell,2\nBP,3\nTotal (UK) Ltd,4\n", SHOPS),
        ("2026-02-01,Shell,10.00\n2026-02-02,BP,20.00\n2026-02-03,Total,32.00\n", "d:DATE, shop:STRING, n:NUMERIC"),
        ("Shell,NL,1\nTotal,FR,5\n", "shop:STRING, land:STRING, n:INTEGER"),
    ],
)
def test_real_rows_load(body, scheme):
    assert len(read(body, scheme, header=False).loaded) == body.count("\n")


@pytest.mark.parametrize("last", ["x,Somme,30", "x,Total Energies,30", "2026-02-03,Total,30"])
def test_a_row_that_may_be_real_is_refused_with_no_edit(last):
    outcome = read(f"k,shop,n\ny,a,10\nz,b,20\n{last}\n".replace("x,", ","), f"k:STRING, {SHOPS}")
    assert (outcome.refusal.code, outcome.refusal.edits) == ("wrong-total", ())


@pytest.mark.parametrize("last", ["Delta Air Lines", "New Balance", "Total Energies", "Count Basie"])
def test_a_cut_file_does_not_lose_its_last_row_as_a_footer(last):
    def read_it(**settings):
        return read(f"shop,n\nKLM,7\n{last},120\n", SHOPS, **{name: to for name, to in settings.items() if to})

    assert read_it(footer_rows=1).refusal.code == "wrong-footer"
    assert len(mended(read_it, footer_rows=1).loaded) == 2


def test_no_advice_on_a_footer_leaves_subtotals_in():
    rows = [HEADER, *EAST, ("East Total", 34), *WEST, ("Total", 165), ("Printed today",)]
    problems = read(as_csv(rows), SHOPS).verdict.problems
    advised = {edit.setting for problem in problems for edit in problem.edits}
    assert "skip_matching" in advised
    assert "footer_rows" not in advised
    assert mended(lambda **settings: read(as_csv(rows), SHOPS, **settings), max_bad_rows=1).loaded == [*EAST, *WEST]


def test_the_proposed_pattern_spares_real_rows():
    rows = [HEADER, *EAST, ("East Total", 34), ("Colgate Total", 7), *WEST]
    assert len(mended(lambda **settings: read(as_csv(rows), SHOPS, **settings)).loaded) == 6


def test_no_pattern_is_proposed_where_the_first_cell_is_a_real_one():
    problem = read("r,shop,n\nE,a,10\nE,b,20\nE,Total,30\nW,c,5\n", f"r:STRING, {SHOPS}").refusal
    assert (problem.line, problem.edits) == (4, ())
    assert "`filter`" in problem.for_operator


@pytest.mark.parametrize("scheme", ["day:DATE, n:INTEGER", "n:INTEGER"])
def test_a_label_in_a_typed_or_undeclared_column(scheme):
    content = "day,n\n2024-01-01,10\n2024-01-02,20\nJanuary Total,30\n2024-02-01,5\n"
    assert len(mended(lambda **settings: read(content, scheme, **settings), max_bad_rows=1).loaded) == 3


def test_skipped_rows_are_counted_and_may_hold_control_totals(read_sheet):  # noqa: F811
    rows = [HEADER, EAST[0], (None, "Note: x"), EAST[1], ("Notes", 5), ("TRL", 3)]
    outcome = read_sheet(rows, SHOPS, skip_matching="Note:.*|TRL", row_count=r"TRL,(\d+)")
    assert outcome.loaded == [*EAST, ("Notes", 5)]
    assert "Passed over 2 rows by `skip_matching`, from line 3." in outcome.notes


def test_no_label_is_quoted_where_a_column_is_anonymized():
    scheme = columns(shop=("STRING", {"anonymize": True}), n="INTEGER")
    verdict = read(as_csv([HEADER, *EAST, ("Zenobia Total", 34), *WEST]), scheme).verdict
    assert not verdict.ok
    assert "Zenobia" not in repr(verdict)


@pytest.mark.parametrize("seed", range(12))
def test_random_reports_end_with_exactly_their_rows(seed):
    chance = random.Random(seed)
    is_above, rows, real = chance.random() < 0.3, [], []

    def group(name, depth):
        start, first = len(rows), len(real)
        for number in range(chance.randint(1, 6 if depth else 40)):
            if depth:
                group(f"{name}{number}", depth - 1)
            else:
                real.append((f"s{len(real)}", chance.randint(-999, 99_999) / 100))
                rows.append(real[-1])
        total = (f"{name} Total", round(sum(amount for _, amount in real[first:]), 2))
        rows.insert(start if is_above else len(rows), total)

    group("g", chance.randint(0, 2))
    content, block = as_csv([HEADER, *rows]), chance.choice((None, 200, 2000))
    assert mended(lambda **settings: read(content, "shop:STRING, n:FLOAT", block=block, **settings)).loaded == real


def test_groups_of_any_length_among_any_number_of_labels(monkeypatch):
    monkeypatch.setattr("dropload.reading.rules.totals._BATCH_ROWS", 20)
    rows = [(f"Total Wine {at}" if at % 9 == 0 else "a", 1000 + at) for at in range(3000)]
    total = [("Total", sum(n for _, n in rows))]
    assert read(as_csv([HEADER, *rows]), SHOPS, block=3000).loaded == rows
    assert read(as_csv([HEADER, *total, *rows]), SHOPS, block=3000).faults == [(2, "wrong-total")]
    assert read(as_csv([HEADER, *rows, *total, *EAST]), SHOPS, block=3000).faults == [(3002, "wrong-total")]


@pytest.mark.parametrize(
    ("last", "after", "is_a_header"),
    [
        (("Ann", "Paris"), ("product", "price"), True),
        (("Ann", "12"), ("Fruit", "Weight"), True),
        (("Ann", "Paris"), ("animal", "colour"), True),
        (("Ann", "Paris"), ("Bob", "Rome"), False),
        (("Ann", "12"), ("Bob", "unknown"), False),
    ],
)
def test_a_second_table_of_texts(read_sheet, last, after, is_a_header):  # noqa: F811
    outcome = read_sheet([("a", "b"), last, (), after, ("x", "y")], TEXTS)
    assert outcome.faults == ([(4, "second-header")] if is_a_header else [])


def test_a_label_far_to_the_right(read_rows):  # noqa: F811
    rows = [(*"abcde", "n"), (*"vwxyz", 10), (*"vwxyz", 20), ("v", None, None, None, "Total", 30), (*"vwxyz", 5)]
    scheme = ", ".join(f"{name}:STRING" for name in "abcde") + ", n:INTEGER"
    assert read_rows(rows, scheme).refusal.code == "wrong-total"


def test_a_third_row_called_total_is_passed_over_only_if_more_than_its_id_adds_up():
    assert read("id,name\n1,Shell\n2,BP\n3,Total\n").refusal.code == "wrong-total"
    assert len(read("id,name\n10,a\n20,b\n30,Total\n").loaded) == 2
    assert len(read("id,shop,n\n1,a,10\n2,b,20\n3,Total,30\n", f"id:INTEGER, {SHOPS}").loaded) == 2


@pytest.mark.parametrize("rows_before", [0, 2000])
@pytest.mark.parametrize("label", ["TOTAL", "Totalen", "Zwischensumme", "ИТОГО", "ΣΎΝΟΛΟ", "Yhteensä", "東京合計"])
def test_a_word_for_a_total_is_found_among_few_cells_and_among_many(label, rows_before):
    cells = pa.array([*["Berlin"] * rows_before, label, "Totally"])
    assert with_total_word(cells).tolist() == [rows_before]


def notes_that_mention_totals(count):
    chance = random.Random(1)
    return [(f"c{number}", "asked for the total cost", chance.randrange(100, 1000)) for number in range(count)]


def test_a_few_of_many_notes_that_mention_a_total_add_up_by_chance():
    rows = [*notes_that_mention_totals(2000), ("a", "-", 110), ("b", "-", 220), ("c", "a total loss", 330)]
    content = as_csv([("who", "note", "n"), *rows, ("d", "-", 1)])
    assert len(read(content, "who:STRING, note:STRING, n:INTEGER").loaded) == 2004


def test_such_notes_do_not_hide_a_row_that_is_plainly_a_total():
    rows = notes_that_mention_totals(2000)
    content = as_csv([("who", "note", "n"), *rows, ("East Total", None, sum(row[2] for row in rows)), ("d", "-", 1)])
    assert read(content, "who:STRING, note:STRING, n:INTEGER").refusal.code == "wrong-total"


def test_nor_do_they_hide_the_sum_of_many_rows_that_has_other_text():
    rows = notes_that_mention_totals(2000)
    content = as_csv([("who", "note", "n"), *rows, ("East", "Total", sum(row[2] for row in rows)), ("d", "-", 1)])
    assert read(content, "who:STRING, note:STRING, n:INTEGER").refusal.code == "wrong-total"
