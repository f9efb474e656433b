"""What only DuckDB does: a file with a lock, and names without letter case."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

from dropload.buckets.folder.bucket import FolderBucket
from dropload.buckets.port import ObjectVersion
from dropload.core.errors import Outage, QueryError
from dropload.core.plan import Landed, Refused, RowCounts
from dropload.warehouses.duckdb import file as duckdb_file
from dropload.warehouses.duckdb import kept_open
from dropload.warehouses.port import StillRunning
from tests.warehouses.sites import new_id, open_site
from tests.warehouses.test_rebuilding import swapping


@pytest.fixture
def site(tmp_path):
    with open_site("duckdb", tmp_path) as opened:
        yield opened


@contextmanager
def held_by_another_program(path):
    code = "import duckdb, sys; db = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    with subprocess.Popen([sys.executable, "-c", code, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        yield other.stdin.close


def test_reading_creates_nothing(site, tmp_path):
    assert site.warehouse.identity(site.table()) is None
    assert site.warehouse.query("SELECT 1 AS one") == [{"one": 1}]
    assert list(tmp_path.iterdir()) == []


def test_a_file_that_has_gone_is_tables_that_have_gone(site, tmp_path):
    before = site.load(site.plan(), [(1,)])
    (path := tmp_path / "warehouse.duckdb").unlink()
    warehouse, table = site.warehouse, site.table()
    assert [warehouse.identity(table), warehouse.columns(table), warehouse.revision(table)] == [None] * 3
    assert warehouse.changes(site.plan("id:STRING").target) == []
    with pytest.raises(QueryError, match="does not exist"):
        site.rows()
    assert not path.exists()
    assert site.load(site.plan(), [(2,)]).identity != before.identity
    assert site.rows() == [(2,)]


def test_between_calls_the_file_is_whole_and_free(site, tmp_path, monkeypatch):
    monkeypatch.setattr(duckdb_file, "OTHER_PROGRAM_SECONDS", 0)
    for number in (1, 2):
        commit_id, plan = new_id(), site.plan()
        files = [site.stage(plan, [(number,)])]
        assert site.warehouse.commit(commit_id, plan, files) == site.warehouse.commit(commit_id, plan, files)
        assert not (tmp_path / "warehouse.duckdb.wal").exists()
    with held_by_another_program(tmp_path / "warehouse.duckdb"), pytest.raises(Outage, match="Another program"):
        site.warehouse.identity(site.table())
    assert site.rows() == [(1,), (2,)]


def test_commits_share_an_opening_of_the_file_until_the_run_ends(site, tmp_path, monkeypatch):
    monkeypatch.setattr(kept_open, "WRITING_SECONDS", 600)
    log = tmp_path / "warehouse.duckdb.wal"
    with site.warehouse.keeping_open():
        site.load(site.plan(), [(1,)])
        assert isinstance(site.load(site.plan("id:STRING"), [("a",)]), Refused)
        with pytest.raises(Outage, match="missing"):
            site.warehouse.commit(new_id(), site.plan(), [ObjectVersion("gone", "1", 0, datetime.now(UTC))])
        assert site.warehouse.row_count(site.table(), wait=0) == 1
        site.load(site.plan(), [(2,)])
        with pytest.raises(StillRunning):
            site.reopen().row_count(site.table(), wait=0)
        site.warehouse.execute("INSERT INTO t VALUES (3)")
        site.load(site.plan(), [(4,)])
        assert log.exists()
    assert not log.exists()
    assert site.reopen().row_count(site.table(), wait=0) == 4


def test_questions_share_an_opening_and_miss_no_commit(site, monkeypatch):
    monkeypatch.setattr(kept_open, "READING_SECONDS", 600)
    other, plan = site.reopen(), site.plan()
    with site.warehouse.keeping_open():
        assert site.warehouse.row_count(site.table()) is None
        other.commit(new_id(), plan, [site.stage(plan, [(1,)])], wait=0)
        assert site.warehouse.row_count(site.table()) == 1
        with pytest.raises(StillRunning):
            other.commit(new_id(), plan, [], wait=0)
        site.load(plan, [(2,)])
        assert site.warehouse.row_count(site.table()) == 2
    assert other.row_count(site.table(), wait=0) == 2


def test_others_get_their_turn_at_a_file_that_is_kept_open(site, monkeypatch):
    monkeypatch.setattr(kept_open, "WRITING_SECONDS", 0.05)
    with site.warehouse.keeping_open(), ThreadPoolExecutor() as pool:
        site.load(site.plan(), [(0,)])
        assert site.reopen().row_count(site.table(), wait=30) == 1  # The run is busy with something else.
        site.load(site.plan(), [(1,)])
        counting = pool.submit(site.reopen().row_count, site.table(), wait=30)
        while not counting.done():
            site.load(site.plan(), [(2,)])
        assert counting.result() >= 2


def test_commits_outlive_a_process_that_dies_with_the_file_open(site, tmp_path):
    code = """
import os, pathlib, sys
from dropload.warehouses.duckdb import kept_open
from tests.warehouses.sites import open_site
kept_open.WRITING_SECONDS = 600
with open_site("duckdb", pathlib.Path(sys.argv[1])) as site, site.warehouse.keeping_open():
    site.load(site.plan(), [(1,)])
    site.load(site.plan("id:NUMERIC, added:STRING"), [(2, "b")])
    plan = site.plan(name="other")
    site.warehouse.commit("last", plan, [site.stage(plan, [(3,)])])
    os._exit(0)
"""
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True, cwd=Path(__file__).parents[2])
    assert (tmp_path / "warehouse.duckdb.wal").exists()
    assert site.rows() == [(1, None), (2, "b")]
    answer = site.warehouse.commit("last", site.plan(name="other"), [])
    assert answer == Landed(site.warehouse.identity(site.table("other")), rows=RowCounts(0, 1))
    assert site.rows("other") == [(3,)]


def test_a_commit_is_held_to_the_memory_limit_unless_it_cannot_be(site, monkeypatch):
    monkeypatch.setattr(duckdb_file, "MIB_PER_THREAD", 1)
    limit = "SELECT parse_formatted_bytes(current_setting('memory_limit')) >> 20"
    with duckdb_file.DatabaseFile(Path(site.bucket.locate("none"))).reading() as db:
        assert duckdb_file.in_limited_memory(db, lambda: db.execute(limit).fetchone()[0]) <= max(os.cpu_count(), 2)
    huge = "x" * 2**23
    assert isinstance(site.load(site.plan("text:STRING"), [(huge,)]), Landed)
    assert site.rows() == [(huge,)]


def test_an_indexed_column_cannot_widen_but_can_be_swapped(site, tmp_path):
    site.load(site.plan(), [(1,)])
    with duckdb.connect(tmp_path / "warehouse.duckdb") as db:
        db.execute("CREATE INDEX ids ON t (id); COMMENT ON TABLE t IS 'Sales'; COMMENT ON COLUMN t.id IS 'Ours'")
    assert "`dropload reload t`" in site.load(site.plan("id:NUMERIC"), [(Decimal(2),)]).message
    assert isinstance(site.load(swapping(site, "id:NUMERIC", [(Decimal(2),)])), Landed)
    with duckdb.connect(tmp_path / "warehouse.duckdb") as db:
        comments = "SELECT t.comment, c.comment FROM duckdb_tables() t JOIN duckdb_columns() c USING (table_oid)"
        assert db.execute(f"{comments} WHERE t.table_name = 't'").fetchall() == [("Sales", "Ours")]


def test_another_programs_lock_is_waited_for_and_then_an_outage(site, tmp_path, monkeypatch):
    site.load(site.plan(), [(1,)])
    with held_by_another_program(tmp_path / "warehouse.duckdb") as release:
        with monkeypatch.context() as impatient:
            impatient.setattr(duckdb_file, "OTHER_PROGRAM_SECONDS", 0.1)
            with pytest.raises(Outage, match="Another program"):
                site.load(site.plan(), [(2,)])
        threading.Timer(0.3, release).start()
        assert isinstance(site.load(site.plan(), [(3,)]), Landed)
    assert site.rows() == [(1,), (3,)]


def test_dropload_queues_behind_its_own_writer(site, tmp_path, monkeypatch):
    monkeypatch.setattr(duckdb_file, "OTHER_PROGRAM_SECONDS", 0)
    with ThreadPoolExecutor() as pool:
        with duckdb_file.DatabaseFile(tmp_path / "warehouse.duckdb").writing():
            queued = pool.submit(site.load, site.plan(), [(1,)])
            assert isinstance(
                pool.submit(site.warehouse.commit, new_id(), site.plan(), [], wait=0.3).exception(), StillRunning
            )
            assert not queued.done()
        assert isinstance(queued.result(), Landed)


def test_results_have_the_types_that_bigquerys_client_gives(site):
    site.load(site.plan(), [(1,)])
    [row] = site.warehouse.query("SELECT [PARSE_JSON('[1]')] AS l, STRUCT(PARSE_JSON('2') AS j) AS s, SUM(id) FROM t")
    assert (row, type(row["f0_"])) == ({"l": [[1]], "s": {"j": 2}, "f0_": 1}, int)


def test_a_file_that_is_no_database_is_an_outage(site, tmp_path):
    (tmp_path / "warehouse.duckdb").write_text("not a database")
    with pytest.raises(Outage, match="cannot be opened"):
        site.load(site.plan(), [(1,)])


def test_a_damaged_staged_file_is_an_outage(site, tmp_path):
    file = site.stage(site.plan(), [(1,)])
    (tmp_path / "bucket" / file.name).write_text("not Parquet, though long enough")
    with pytest.raises(Outage):
        site.warehouse.commit(new_id(), site.plan(), [file])


@pytest.mark.parametrize("folder", ["it's", "a[1]", "a*", "id=5", "a\\b[1]"])
def test_a_path_is_only_a_path(tmp_path, folder):
    with open_site("duckdb", tmp_path, FolderBucket(tmp_path / folder)) as site:
        file = site.stage(site.plan(), [(1,)])
        FolderBucket(tmp_path / "a1").put(file.name, b"a decoy", replacing=None)
        site.warehouse.commit(new_id(), site.plan(), [file])
        assert site.rows() == [(1,)]


def test_files_in_a_remote_bucket_are_fetched(tmp_path):
    class Remote(FolderBucket):
        def locate(self, name):
            return f"s3://drops/{name}"

    with open_site("duckdb", tmp_path, Remote(tmp_path / "bucket")) as site:
        site.load(site.plan(), [(1,)], [(2,)])
        assert site.rows() == [(1,), (2,)]


def test_an_append_keeps_the_order_of_files_and_rows(site):
    ids = list(range(600, 0, -1))
    site.load(site.plan(), *([(n,) for n in ids[start : start + 3]] for start in range(0, 600, 3)))
    assert [row["id"] for row in site.warehouse.query("SELECT id FROM t")] == ids


def test_a_name_that_differs_only_by_case_is_refused(site):
    site.load(site.plan(name="Stats"), [(1,)])
    assert site.load(site.plan(name="stats"), [(2,)]).code == "table-name-case"
    assert site.warehouse.identity(site.table("stats")) is None


@pytest.mark.parametrize(
    ("by_hand", "same"),
    [
        ("DELETE FROM t", True),
        ("CREATE OR REPLACE TABLE t AS FROM t", False),
        ("DELETE FROM t WHERE id = 1", True),
        ("COMMENT ON TABLE t IS 'mine'", True),
    ],
)
def test_identity_follows_changes_by_hand(site, tmp_path, by_hand, same):
    before = site.load(site.plan(), [(1,), (2,)]).identity
    with duckdb.connect(tmp_path / "warehouse.duckdb") as db:
        db.execute(by_hand)
    after = site.warehouse.identity(site.table())
    assert (after == before) is same
    # A recreated table may hold someone else's rows, so it is no longer the integration's own.
    assert isinstance(site.load(site.plan(exclusive=True), [(3,)]), Landed) is same
    assert site.load(site.plan(), [(3,)]).identity == after


def test_each_recreation_gives_a_new_identity_of_bounded_length(site):
    identities = []
    for _ in range(4):
        identities.append(site.load(site.plan(), [(1,)]).identity)
        site.warehouse.execute("CREATE OR REPLACE TABLE t AS SELECT * FROM t")
    assert (len(set(identities)), len(identities[-1])) == (4, len(identities[1]))


def test_the_records_of_the_last_release_keep_their_meaning(site, tmp_path):
    with duckdb.connect(tmp_path / "warehouse.duckdb") as db:
        db.execute("""
            CREATE TABLE t AS SELECT 1::BIGINT AS id; COMMENT ON TABLE t IS 'Loaded by dropload: t';
            CREATE SCHEMA _dropload;
            CREATE TABLE _dropload.tables (dataset TEXT, name TEXT, owner TEXT, identity TEXT, had_rows BOOLEAN);
            CREATE TABLE _dropload.commits (id TEXT, landed BOOLEAN, answer TEXT, made TIMESTAMPTZ);
            INSERT INTO _dropload.tables VALUES ('main', 't', 't', 'abc', true);
            INSERT INTO _dropload.commits VALUES ('old', true, '{"identity":"abc","counts":null}', now());
        """)
    assert site.warehouse.commit("old", site.plan(), []) == Landed("abc", rows=None)
    assert site.load(site.plan(exclusive=True), [(2,)]) == Landed("abc", rows=RowCounts(1, 2))
    assert site.load(site.plan(name="new"), [(1,)]).identity == site.warehouse.identity(site.table("new"))


@pytest.mark.parametrize("sql", ["COPY t TO '{}'", "SELECT * FROM read_text('{}')", "SELECT 1 AS a, 2 AS a"])
def test_a_query_reaches_no_file_and_loses_no_column(site, tmp_path, sql):
    site.load(site.plan(), [(1,)])
    (other := tmp_path / "other.txt").write_text("mine")
    with pytest.raises(QueryError):
        site.warehouse.query(sql.format(other))
    assert other.read_text() == "mine"
