import re
import subprocess
import sys

import msgspec
import pytest

from dropload.core.errors import ConfigError
from dropload.core.plan import Plan
from dropload.shaping.plan import output_fields, plan_for
from tests.shaping.loads import checked_config

SCHEME = "id:INTEGER, name:STRING, day:DATE, ts:TIMESTAMP, f:FLOAT, doc:JSON"
REFERENCE = {"scheme": "code:STRING, label:STRING"}
JOIN = {"with": "ref", "on": {"name": "code"}}
PULLED = {"source": {"connection": "db", "table": "x"}}


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("nme", "Did you mean 'name'"),
        ("zzzzzz", "Text goes in quotes"),
        ("x + 1", "no column or condition 'x'"),
        ("id +", "Syntax error"),
        ("'open", "left open"),
        ("1; DROP TABLE t", "one expression"),
        ("1); DROP TABLE t; (1", "one expression"),
        ("1) + (2", "one expression"),
        ("id AS other", "one expression"),
        ("id, name", "one expression"),
        ("id FROM t", "one expression"),
        ("-- nothing", "one expression"),
        ("*", "not supported"),
        ("(SELECT 1)", "subquery"),
        ("SELECT 1", "subquery"),
        ("id IN (SELECT 1)", "subquery"),
        ("SUM(id)", "aggregate"),
        ("ROW_NUMBER() OVER ()", "window"),
        ("@x", "parameter"),
        ("UPER(name)", "Did you mean 'UPPER'"),
        ("read_text('x')", "not among the functions"),
        ("RAND()", "not among the functions"),
        ("other.UPPER(name)", "not supported"),
        ("SAFE.UPER(name)", "not among the functions"),
        ("doc.a", "JSON_VALUE"),
        ("id % 2", "not supported"),
        ("id + name", "+ cannot take (INTEGER, STRING)"),
        ("id = '1'", "use CAST"),
        ("day = ts", "use CAST"),
        ("doc = doc", "cannot take (JSON, JSON)"),
        ("IF(id, 1, 2)", "IF cannot take"),
        ("CASE WHEN id > 1 THEN 1 ELSE 'a' END", "The results of CASE"),
        ("LENGTH()", "It takes (STRING)"),
        ("NULL", "cannot be told"),
        ("99999999999999999999", "too large"),
        ("CAST(day AS INT64)", "cannot be cast"),
        ("CAST(name AS BYTES)", "CAST takes"),
        ("day > '2024-02-30'", "not a DATE"),
        ("ts > 'yesterday'", "not a TIMESTAMP"),
        ("INTERVAL 1 DAY", "DATE_ADD"),
        ("DATE_ADD(day, INTERVAL 1 HOUR)", "DAY, WEEK, MONTH"),
        ("DATE_ADD(day, INTERVAL f DAY)", "an INTEGER"),
        ("EXTRACT(HOUR FROM day)", "EXTRACT cannot take"),
        ("DATE(ts, 'Mars/Base')", "Europe/Berlin"),
        ("FORMAT_DATE('%H', day)", "%Y"),
        ("PARSE_DATE('%d/%m', name)", "with a year"),
        ("REGEXP_CONTAINS(name, '(?=a)')", "RE2"),
        ("REGEXP_EXTRACT(name, '(a)(b)')", "one group at most"),
        ("JSON_VALUE(doc, 'a')", "'$.a[0].b'"),
        pytest.param(" + ".join(["id"] * 500), "too long", id="long"),
        pytest.param("(" * 500 + "id" + ")" * 500, "one expression", id="deep"),
    ],
)
def test_a_bad_expression_is_a_config_error(text, says):
    with pytest.raises(ConfigError, match=rf"^integrations\.t\.derive\.x: .*{re.escape(says)}"):
        checked_config({"t": {"scheme": SCHEME, "derive": {"x": text}}})


@pytest.mark.parametrize(
    ("settings", "reference", "says"),
    [
        ({"partition_by": "dy"}, {}, "t.partition_by: There is no column 'dy' in the table. Did you mean 'day'?"),
        ({"partition_by": "id"}, {}, "t.partition_by: 'id' is INTEGER"),
        ({"partition_by": "day", "keep": ["id"]}, {}, "after 'keep'"),
        ({"insert_strategy": "upsert", "key": ["id", "nope"]}, {}, "t.key: There is no column 'nope'"),
        ({"insert_strategy": "upsert", "key": "f"}, {}, "t.key: 'f' is FLOAT"),
        ({"keep": ["nope"]}, {}, "t.keep: There is no column"),
        ({"filter": "id"}, {}, "t.filter: A condition must be true or false"),
        ({"derive": {"NAME": "1"}}, {}, "already a column 'NAME'"),
        ({"derive": {"_dropload_row": "1"}}, {}, "reserved prefix"),
        ({"derive": {"a": "b", "b": "1"}}, {}, "t.derive.a: There is no column or condition 'b'"),
        ({"conditions": {"a": "b", "b": "a"}, "filter": "a"}, {}, "circle: a > b > a"),
        ({"conditions": {"a": "id"}, "filter": "a"}, {}, "conditions.a: A condition must be"),
        ({"conditions": {"day": "TRUE"}, "filter": "TRUE"}, {}, "t.conditions: 'day' is also"),
        ({"conditions": {"unused": "id >"}}, {}, "t.conditions.unused: Syntax error"),
        ({"join": [JOIN | {"with": "reff"}]}, {}, "t.join.0: There is no integration named 'reff'. Did you mean"),
        ({"join": [JOIN | {"with": "t"}]}, {}, "cycle, so none can load first: t > t"),
        ({"join": [JOIN]}, {"join": [{"with": "t", "on": {"code": "name"}}]}, "cycle"),
        ({"join": [JOIN]}, {"table": "t"}, "own table"),
        ({"join": [JOIN]}, {"append_date": True}, "many tables"),
        ({"join": [JOIN]}, {"keep": ["label"]}, "no column 'code' in the table of 'ref'"),
        ({"join": [JOIN | {"on": {"id": "code"}}]}, {}, "are INTEGER and STRING"),
        ({"join": [JOIN | {"on": {"f": "f"}}]}, {"scheme": "f:FLOAT"}, "cannot be matched exactly"),
        ({"join": [JOIN]}, {"scheme": "code:STRING, id:INTEGER"}, "already a column 'id'"),
        ({"join": [JOIN, JOIN]}, {}, "t.join.1: There is already a column 'label'"),
        ({"join": [JOIN]}, {"scheme": [{"name": "code", "type": "STRING", "anonymize": True}]}, "Anonymize both"),
    ],
)
def test_settings_that_cannot_work_are_config_errors(settings, reference, says):
    with pytest.raises(ConfigError, match=re.escape(says)):
        checked_config({"t": {"scheme": SCHEME} | settings, "ref": REFERENCE | reference})


def test_a_source_without_a_scheme_is_checked_as_far_as_it_can_be():
    top = {"connections": {"db": {"url": "sqlite://"}}}
    checked_config({"t": PULLED | {"partition_by": "day", "derive": {"x": "later + 1"}}}, **top)
    with pytest.raises(ConfigError, match="aggregate"):
        checked_config({"t": PULLED | {"filter": "SUM(later) > 1"}}, **top)
    with pytest.raises(ConfigError, match="Give 'ref' a 'scheme'"):
        checked_config({"t": {"scheme": SCHEME, "join": [JOIN]}, "ref": PULLED}, **top)


def test_the_tables_columns_and_a_plan_that_survives_the_journal():
    settings = {"join": [JOIN], "derive": {"on": "DATE(ts)"}, "keep": ["label", "on"], "lineage": True}
    by_day = {"insert_strategy": "replace_partitions", "partition_by": "ON"}
    config = checked_config({"t": {"scheme": SCHEME} | settings | by_day, "ref": REFERENCE | {"lineage": True}})
    integration = config.integrations["t"]
    assert [f"{field.name}:{field.type}" for field in output_fields(config, integration)] == [
        *("label:STRING", "on:DATE", "_source_file:STRING", "_source_line:INTEGER", "_loaded_at:TIMESTAMP"),
        "_delivery:STRING",
    ]
    plan = plan_for(config, integration, integration.table)
    assert plan.target.partition_by == "on"
    assert msgspec.json.decode(msgspec.json.encode(plan), type=Plan) == plan


def test_plain_loads_are_planned_without_sqlglot():
    code = """
import sys
from tests.shaping.loads import checked_config, plan_for
config = checked_config({name: {"scheme": "a:JSON, d:DATE", "partition_by": "d", "insert_strategy": name}
                         for name in ("append", "replace")})
assert all(plan_for(config, each, each.table).steps for each in config.integrations.values())
assert "sqlglot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"order_by": "id"}, "no effect unless"),
        ({"insert_strategy": "upsert", "key": "id", "order_by": "ids"}, "Did you mean 'id'"),
        ({"insert_strategy": "upsert", "key": "id", "order_by": "more"}, "has no order"),
        ({"insert_strategy": "upsert", "key": "id", "order_by": "id", "table": "files"}, "then taken away"),
        ({"cluster_by": "more"}, "cannot cluster"),
    ],
)
def test_a_wrong_order_or_clustering_is_explained(settings, words):
    scheme = {"scheme": "id:INTEGER, more:JSON"}
    with pytest.raises(ConfigError, match=words):
        checked_config({"t": scheme | settings, "files": scheme | {"insert_strategy": "replace_file"}})
