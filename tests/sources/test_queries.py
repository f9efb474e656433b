"""A user's query as a subquery, and finding its columns without running it."""

import sqlite3

import pytest
import sqlalchemy as sa
import sqlglot
from sqlalchemy.dialects import mssql
from sqlglot import exp

from dropload.sources.port import Selection
from dropload.sources.settings import sources_of
from dropload.sources.sql.relation import SourceRelation
from tests.sources.marts import REPLACE

WITH = "-- open ones\n;WITH a (id) AS (SELECT id FROM tickets), b AS (SELECT * FROM a WHERE id > 1) SELECT id FROM b"


@pytest.mark.parametrize("query", [WITH, f"{WITH} UNION SELECT id FROM b ORDER BY id;"])
def test_a_with_query_is_read_in_ranges(world, mart, query):
    mart.tickets([1, 2, 3, 4, 5])
    mart.pull({"query": query, "id_column": "id", "chunk_rows": 2, "filter": "id < 5"}, None)
    assert world.run().ok
    assert mart.ids() == [2, 3, 4]


@pytest.mark.parametrize(
    ("query", "is_ordered"),
    [
        (WITH, False),
        (f"{WITH} ORDER BY id OPTION (MAXRECURSION 0)", False),
        ("WITH [select] AS (SELECT 1 AS id) (SELECT id FROM [select]) UNION (SELECT 2)", False),
        ("SELECT TOP 5 id FROM tickets WITH (NOLOCK) ORDER BY id", True),
    ],
)
def test_sql_server_gets_no_clause_that_it_refuses_in_a_subquery(world, sqlite, query, is_ordered):
    sqlite.pull({"query": query, "id_column": "id"})
    relation = SourceRelation(sources_of(world.deployment().config)["t"], "mssql")
    page = sa.select(sa.column("id")).order_by(sa.column("id")).limit(9)
    statement = relation.statement(page, Selection())
    sql = str(statement.compile(dialect=mssql.dialect(), compile_kwargs={"literal_binds": True}))
    tree = sqlglot.parse_one(sql, "tsql")
    inner = tree.args["from_"].this
    assert (inner.alias, inner.find(exp.With), inner.find(exp.QueryOption)) == ("dropload_rows", None, None)
    assert bool(inner.find(exp.Order)) == is_ordered
    assert (bool(tree.ctes), bool(tree.args.get("options"))) == ("AS (" in query, "OPTION" in query)


@pytest.fixture
def evaluated(monkeypatch):
    """The values that SQLite's function `seen` has been called with."""
    values, connect = [], sqlite3.dbapi2.connect

    def with_function(*args, **options):
        db = connect(*args, **options)
        db.create_function("seen", 1, lambda value: values.append(value) or value)
        return db

    monkeypatch.setattr(sqlite3.dbapi2, "connect", with_function)
    return values


@pytest.mark.parametrize(
    "query", ["SELECT seen(id) AS id FROM tickets", "WITH a AS (SELECT * FROM tickets) SELECT seen(id) AS id FROM a"]
)
def test_a_query_runs_once_but_for_the_first_rows_that_tell_its_types(world, sqlite, evaluated, query):
    sqlite.tickets(range(100))
    sqlite.pull({"query": query, "chunk_rows": 10}, None, **REPLACE)
    for expected in (110, 100):
        evaluated.clear()
        assert world.run().ok
        assert len(evaluated) == expected


def test_a_statement_that_cannot_be_a_subquery_still_loads(world, sqlite):
    sqlite.tickets()
    sqlite.pull({"query": "PRAGMA table_info(tickets)"}, None)
    assert world.run().ok
    assert [row[:2] for row in world.rows()] == [(0, "id"), (1, "state"), (2, "updated")]
