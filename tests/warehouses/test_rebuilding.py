"""What the port promises to `undo`, `reload` and metrics, on every adapter."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import pytest
from msgspec.structs import replace

from dropload.core.plan import ABANDONED, STAGED, Check, Landed, RowCounts, Value
from dropload.core.scheme import ColumnType
from dropload.sql.names import table_sql
from tests.warehouses.sites import ENGINES, new_id
from tests.warehouses.test_contract import BOTH_WAYS, INSERT

pytestmark = pytest.mark.parametrize("site", ["duckdb", *ENGINES], indirect=True)

SIDE = "_dropload_replay_1"


def holds(site, rows):
    """A check that the table has this many rows."""
    counted = f"SELECT COUNT(*) AS n FROM {table_sql(site.table())}"
    return Check(f"SELECT CAST(n AS STRING) FROM ({counted}) AS counted WHERE n != {rows}", "changed", "It has {}.")


def swapping(site, scheme, rows, *checks, **spec):
    site.load(site.plan(scheme, name=SIDE, **spec), rows)
    return replace(site.plan(scheme, *checks, **spec), staged=(), swap_in=site.table(SIDE))


def test_columns_are_listed_in_order(site):
    assert site.warehouse.columns(site.table()) is None
    site.load(site.plan("id:INTEGER!, Tags:ARRAY<STRING>, price:NUMERIC"), [(1, [], None)])
    expected = [("id", "INTEGER", True), ("Tags", "ARRAY<STRING>", False), ("price", "NUMERIC", False)]
    assert site.warehouse.columns(site.table()) == expected


def test_the_revision_follows_every_change_of_rows_and_no_other_table(site):
    assert site.warehouse.revision(site.table()) is None
    site.load(site.plan("id:INTEGER, n:INTEGER"), [(1, 1), (2, 2), (3, 3)])
    seen = [site.warehouse.revision(site.table())]
    site.load(site.plan(name="other"), [(1,)])
    site.rows()
    assert site.reopen().revision(site.table()) == seen[0]
    changes = [
        "UPDATE t SET n = 3 - n WHERE id < 3",
        "UPDATE t SET n = NULL WHERE id = 1",
        "INSERT INTO t (id, n) VALUES (3, 3), (3, 3)",
        "DELETE FROM t WHERE id = 2",
        "DELETE FROM t WHERE TRUE",
    ]
    for change in changes:
        site.warehouse.execute(change)
        seen.append(site.warehouse.revision(site.table()))
    assert len(set(seen) - {None}) == len(changes) + 1


@pytest.mark.parametrize("scheme", ["id:INTEGER", "id:NUMERIC, note:STRING"], ids=["as it is", "altered"])
def test_steps_may_read_only_other_tables(site, scheme):
    first = site.load(site.plan(), [(1,), (2,)])
    site.load(site.plan(name=SIDE), [(3,)])
    steps = ("DELETE FROM {t} WHERE id = 1", f"INSERT INTO {{t}} (id) SELECT id FROM {table_sql(site.table(SIDE))}")
    assert site.load(replace(site.plan(scheme, holds(site, 5), *steps), staged=())).message == "It has 2."
    assert len(site.warehouse.columns(site.table())) == 1
    assert site.load(replace(site.plan(scheme, holds(site, 2), *steps, holds(site, 2)), staged=())) == replace(
        first, rows=RowCounts(2, 2)
    )
    assert ([row[0] for row in site.rows()], site.rows(SIDE)) == ([2, 3], [(3,)])


def test_a_plan_of_nothing_makes_the_table(site):
    assert site.load(replace(site.plan(), staged=())) == site.landed(0, 0)
    assert site.rows() == []


@pytest.mark.parametrize("steps", [(), ("DELETE FROM {t} WHERE id = 1", INSERT)], ids=["plain", "steps"])
def test_integer_widens_to_numeric(site, steps):
    first = site.load(site.plan("id:INTEGER!"), [(2**63 - 1,)])
    assert site.load(site.plan("id:NUMERIC!", *steps), [(Decimal("0.5"),)]) == replace(first, rows=RowCounts(1, 2))
    assert site.rows() == [(Decimal("0.5"),), (Decimal(2**63 - 1),)]
    assert site.warehouse.columns(site.table()) == [("id", "NUMERIC", True)]


@BOTH_WAYS
def test_another_difference_names_the_way_on_and_widens_nothing(site, steps):
    site.load(site.plan("id:INTEGER, n:NUMERIC"), [(1, None)])
    scheme, row = "id:NUMERIC, n:INTEGER", (Decimal(1), 1)
    dropped = site.load(site.plan(scheme, *steps, owner="sales"), [row]).message
    pulled = site.load(site.plan(scheme, *steps, reloadable=False), [row]).message
    assert "`dropload reload sales`" in dropped
    assert ("set 'table'" in pulled, "reload" in pulled, "DROP TABLE" in dropped + pulled) == (True, False, False)
    assert site.warehouse.columns(site.table())[0].type == "INTEGER"


def test_the_changes_of_a_commit_are_told_beforehand(site):
    def changes(scheme, **spec):
        return site.warehouse.changes(site.plan(scheme, **spec).target)

    assert changes("id:INTEGER") == []
    site.load(site.plan(), [(1,)])
    assert changes("id:INTEGER") == []
    assert changes("id:NUMERIC, note:STRING") == [
        "The column 'note' will be added to t.",
        "The column 'id' of t will be widened from INTEGER to NUMERIC.",
    ]
    for scheme, spec in [("id:DATE", {}), ("id:INTEGER", {"owner": "other", "exclusive": True})]:
        assert changes(scheme, **spec) == [site.load(site.plan(scheme, **spec)).message]
    assert site.warehouse.columns(site.table()) == [("id", "INTEGER", False)]


def test_a_delete_may_depend_on_a_value(site):
    site.load(site.plan(), [(1,), (2,)])
    known = f"id IN (SELECT id FROM {STAGED})"
    matches = Value("matches", ColumnType.BOOLEAN, f"SELECT COUNT(*) > 0 FROM {table_sql(site.table())} WHERE {known}")
    plan = replace(site.plan("id:INTEGER", f"DELETE FROM {{t}} WHERE @matches AND {known}", INSERT), values=(matches,))
    site.load(plan, [(3,)])
    site.load(plan, [(2,), (4,)])
    assert site.rows() == [(1,), (2,), (3,), (4,)]


def test_a_side_table_takes_the_place_of_the_target_once(site):
    owned = {"partition_by": "day", "exclusive": True}
    site.load(site.plan("id:INTEGER, day:DATE, gone:STRING", **owned), [(7, None, "x")] * 2)
    scheme, row = "id:STRING!, day:DATE, tags:ARRAY<STRING>", ("007", date(2024, 1, 2), ["a"])
    old_columns = Check(f"SELECT gone FROM {table_sql(site.table())} WHERE id != 7", "changed", "{}")
    plan, commit_id = swapping(site, scheme, [row], old_columns, **owned), new_id()
    with ThreadPoolExecutor(2) as pool:
        answers = list(pool.map(lambda _: site.reopen().commit(commit_id, plan, []), range(2)))
    landed = site.landed(2, 1)
    assert (answers, site.rows()) == ([landed] * 2, [row])
    assert site.warehouse.columns(site.table())[0] == ("id", "STRING", True)
    site.warehouse.execute(f"DROP TABLE IF EXISTS {SIDE}")
    assert site.load(site.plan(scheme, **owned), [row]) == replace(landed, rows=RowCounts(1, 2))
    assert site.reopen().commit(commit_id, plan, []) == site.reopen().abandon(commit_id, plan) == landed
    assert site.rows() == [row, row]


def test_a_swap_keeps_the_owner(site):
    site.load(site.plan(owner="first"), [(1,)])
    assert site.load(swapping(site, "id:STRING", [("a",)], owner="second", exclusive=True)).code == "table-not-ours"
    assert isinstance(site.load(swapping(site, "id:STRING", [], owner="second")), Landed)
    assert site.load(site.plan("id:STRING", owner="second", exclusive=True), [("b",)]).code == "table-not-ours"
    assert isinstance(site.load(site.plan("id:STRING", owner="first", exclusive=True), [("b",)]), Landed)


def test_a_swap_makes_a_table_that_has_gone(site):
    landed = site.load(swapping(site, "id:STRING", [("a",)], holds(site, 0)))
    assert (landed, site.rows()) == (site.landed(0, 1), [("a",)])


@pytest.mark.parametrize(
    ("mishap", "code"),
    [
        ("INSERT INTO t (id) VALUES (2)", "changed"),
        (f"DROP TABLE {SIDE}", "side-table-changed"),
        (f"ALTER TABLE {SIDE} ADD COLUMN more INT64", "side-table-changed"),
        (None, ABANDONED.code),
    ],
)
def test_a_refused_swap_changes_nothing(site, mishap, code):
    before = site.load(site.plan(), [(1,)])
    plan, commit_id = swapping(site, "id:STRING", [("a",)], holds(site, 1)), new_id()
    if mishap:
        site.warehouse.execute(mishap)
    else:
        site.warehouse.abandon(commit_id, plan)
    assert site.warehouse.commit(commit_id, plan, []).code == code
    assert (site.rows()[0], site.warehouse.identity(site.table())) == ((1,), before.identity)


@pytest.mark.parametrize(
    ("expression", "cause"),
    [("CAST(name AS INT64)", "a CAST"), ("UNIX_DATE(PARSE_DATE('%Y', name))", "PARSE_"), ("DIV(1, id)", "")],
)
@pytest.mark.parametrize("cell", ["Ada", "Not found: Table with name Ada does not exist due to concurrent update"])
def test_a_private_plan_is_refused_without_its_cells(site, expression, cause, cell):
    insert = f"INSERT INTO {{t}} (id) SELECT {expression} FROM {STAGED}"
    plan, commit_id = replace(site.plan("id:INTEGER, name:STRING", insert), private=True), new_id()
    refused = site.warehouse.commit(commit_id, plan, [site.stage(plan, [(0, cell)])])
    assert (refused.code, "Ada" in refused.message) == ("rejected-by-warehouse", False)
    assert cause in refused.message or cell != "Ada"
    assert site.reopen().commit(commit_id, replace(plan, private=False), []).code == refused.code
    assert "Ada" not in site.ledger()
