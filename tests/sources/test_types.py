"""Database values arrive as they were, or are refused."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

from tests.sources.marts import REPLACE, UPSERT, only_error

POSTGRES = [
    ("9223372036854775807", 2**63 - 1),
    ("1.50::numeric(10, 2)", Decimal("1.5")),
    ("0.1234567890123::numeric(30, 13)", "0.1234567890123"),
    (f"{'9' * 38}::numeric(38, 0)", "9" * 38),
    (f"{'9' * 29}::numeric(29)", Decimal("9" * 29)),
    ("0.1::float8 + 0.2", 0.1 + 0.2),
    ("true", True),
    ("DATE '0001-01-01'", date(1, 1, 1)),
    ("TIMESTAMP '2026-07-01 12:00:00.123456'", datetime(2026, 7, 1, 10, 0, 0, 123456, UTC)),
    ("TIMESTAMPTZ '2026-10-25 00:30:00Z'", datetime(2026, 10, 25, 0, 30, tzinfo=UTC)),
    ("TIMESTAMPTZ '2026-10-25 01:30:00Z'", datetime(2026, 10, 25, 1, 30, tzinfo=UTC)),
    ("TIME '12:30:00.5'", "12:30:00.500000"),
    ("INTERVAL '1 month 2 days'", "1 mon 2 days"),
    ("'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    ("""'{"a": [1, null], "big": 9007199254740993}'::jsonb""", {"a": [1, None], "big": 9007199254740993}),
    ("""'"text"'::json""", "text"),
    ("ARRAY['a', 'b,c']", ["a", "b,c"]),
    ("ARRAY[1, NULL]", [1, None]),
    ("' NULL '::text", " NULL "),
    ("''::text", ""),
    ("NULL::integer", None),
]


@pytest.mark.services
@pytest.mark.parametrize("source", [{"table": "kinds"}, {"query": "SELECT * FROM kinds"}], ids=str)
def test_postgres_types_with_no_scheme(world, postgres, source):
    postgres.sql(f"CREATE TABLE kinds AS SELECT {', '.join(f'{sql} AS c{n}' for n, (sql, _) in enumerate(POSTGRES))}")
    postgres.pull(source, None, timezone="Europe/Berlin")
    assert world.run().ok
    assert world.rows() == [tuple(value for _, value in POSTGRES)]


@pytest.mark.services
@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        ("(1.5), (1.25), (1e3)", "STRING", ["1.25", "1.5", "1000"]),
        ("(1.000), (2)", "INTEGER", [1, 2]),
        ("(1.234), (0.1234567890123)", "FLOAT", [0.1234567890123, 1.234]),
        ("(0.1234567890123)", "NUMERIC", "too-precise"),
        ("(1e40)", "NUMERIC", "out-of-range"),
        ("(1.5), ('NaN'::numeric)", "NUMERIC", "not-a-number"),
        ("(1.5)", "INTEGER", "not-an-integer"),
        ("(TIMESTAMP '2026-08-01 12:00')", "DATE", "too-precise"),
        ("('\\xff'::bytea)", "STRING", "wrong-kind"),
    ],
)
def test_postgres_values_under_a_scheme(world, postgres, values, kind, expected):
    postgres.pull({"query": f"SELECT * FROM (VALUES {values}) AS it (v)"}, f"v:{kind}")
    report = world.run()
    assert (only_error(report).code if isinstance(expected, str) else postgres.ids()) == expected


@pytest.mark.services
def test_postgres_compares_times_with_no_zone_in_the_integrations_zone(world, postgres):
    postgres.tickets([1], "2026-08-21 23:59:59")
    postgres.tickets([2], "2026-08-22 00:00:00")
    query = "SELECT * FROM tickets WHERE updated >= to_timestamp(:start_ts::bigint) AND updated < to_timestamp(:end_ts)"
    postgres.pull({"query": query, "start_date": "2026-08-22"}, "id:INTEGER, updated:TIMESTAMP", timezone="Asia/Tokyo")
    world.run()
    assert world.rows() == [(2, datetime(2026, 8, 21, 15, tzinfo=UTC))]


@pytest.mark.services
def test_a_postgres_transaction_that_is_open_during_the_pull_is_loaded_by_the_next(world, postgres):
    postgres.sql("CREATE SCHEMA other; CREATE TABLE other.tickets (id serial, state text, updated timestamptz)")
    insert = "INSERT INTO other.tickets (state, updated) VALUES ('{}', '2026-08-23 09:{}:00Z')"
    source = {"connection": "mart", "table": "other.tickets", "id_column": "id"}
    appended = {"appended": {"source": source, "scheme": "id:INTEGER, state:STRING"}}
    postgres.pull(source | {"updated_column": "updated"}, others=appended, **UPSERT)
    with postgres.connect() as slow:
        slow.execute(insert.format("slow", 30))
        postgres.sql(insert.format("quick", 59))
        world.run()
        assert postgres.ids() == [2]
    world.run()
    assert world.rows() == world.rows("appended") == [(1, "slow"), (2, "quick")]


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        ("(1), (2.5)", "FLOAT", [1.0, 2.5]),
        ("(9007199254740993), (2.0)", "INTEGER", [2, 9007199254740993]),
        ("(1), (2.5), ('007')", "STRING", ["007", "1", "2.5"]),
        ("(1), ('2')", "INTEGER", [1, 2]),
        ("(1), (0)", "BOOLEAN", [False, True]),
        ("(1), ('x')", "INTEGER", "not-an-integer"),
        ("('a'), (x'ff')", "STRING", "wrong-kind"),
    ],
)
def test_a_sqlite_column_may_mix_kinds(world, sqlite, values, kind, expected):
    sqlite.sql(f"CREATE TABLE tickets (v); INSERT INTO tickets VALUES {values}")
    sqlite.pull({}, f"v:{kind}")
    report = world.run()
    assert (only_error(report).code if isinstance(expected, str) else sqlite.ids()) == expected


def test_the_scheme_comes_from_the_table_and_follows_a_new_column(world, mart):
    mart.sql("""CREATE TABLE tickets (id INTEGER, paid BOOLEAN, cost NUMERIC(8, 2), day DATE, at TIMESTAMP);
                INSERT INTO tickets VALUES (1, TRUE, 1.25, '2026-08-01', '2026-08-01 02:00:00')""")
    mart.pull({}, None, **UPSERT)
    world.run()
    mart.sql("ALTER TABLE tickets ADD COLUMN note TEXT; UPDATE tickets SET note = 'new'")
    assert world.run().ok
    assert world.rows() == [(1, True, Decimal("1.25"), date(2026, 8, 1), datetime(2026, 8, 1, 2, tzinfo=UTC), "new")]


def test_a_type_told_by_values_does_not_change_with_them(world, sqlite):
    sqlite.tickets()
    sqlite.pull({"query": "SELECT id FROM tickets"}, None, **REPLACE)
    assert world.run().ok
    sqlite.tickets([1])
    world.run()
    assert sqlite.ids() == [1]
    sqlite.sql("UPDATE tickets SET id = NULL")
    assert world.run().ok
    assert sqlite.ids() == [None]


@pytest.mark.parametrize(("made_with", "expected"), [(None, "7"), ("v:NUMERIC", Decimal(7))])
def test_a_wide_decimal_is_text_unless_its_table_already_holds_numbers(world, mart, made_with, expected):
    mart.sql("CREATE TABLE tickets (v DECIMAL(38, 0)); INSERT INTO tickets VALUES (7)")
    for scheme in (made_with, None):
        mart.pull({}, scheme, **REPLACE)
        assert world.run().ok
    assert mart.ids() == [expected]


@pytest.mark.services
@pytest.mark.parametrize("source", [{"table": "shifts"}, {"query": "SELECT * FROM shifts"}], ids=str)
@pytest.mark.parametrize(("engine", "with_no_zone"), [("postgres", "TIMESTAMP"), ("mariadb", "DATETIME(6)")])
def test_declared_times_and_datetimes_keep_what_the_clock_showed(request, world, engine, with_no_zone, source):
    mart = request.getfixturevalue(engine)
    # Berlin's clocks skipped 02:30 that night, which must not matter to a DATETIME.
    mart.sql(
        f"""CREATE TABLE shifts (id INTEGER, opens TIME(6), began {with_no_zone});
        INSERT INTO shifts VALUES (1, '13:45:10.000250', '2026-03-29 02:30:00.123456'),
            (2, '00:00:00', '1000-01-01 00:00:00'), (3, NULL, NULL)"""
    )
    mart.pull(source, "id:INTEGER, opens:TIME, began:DATETIME", timezone="Europe/Berlin")
    assert world.run().ok
    assert world.rows() == [
        (1, time(13, 45, 10, 250), datetime.fromisoformat("2026-03-29 02:30:00.123456")),
        (2, time(0), datetime.fromisoformat("1000-01-01")),
        (3, None, None),
    ]


@pytest.mark.services
@pytest.mark.parametrize("value", ["838:59:59", "-01:00:00", "24:00:01"])
def test_a_mariadb_time_that_is_no_time_of_day_is_a_bad_row(world, mariadb, value):
    mariadb.sql(f"CREATE TABLE shifts (opens TIME); INSERT INTO shifts VALUES ('{value}')")
    mariadb.pull({"table": "shifts"}, "opens:TIME")
    assert world.run().files[0].errors[0].value == value
