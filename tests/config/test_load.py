import pytest

from dropload.app.wiring import load_config
from dropload.core.errors import ConfigError
from tests.support.configs import make_config

BASE = {"file_name": "t.csv", "scheme": "id:INTEGER"}
SECRET = [{"name": "phone", "type": "STRING", "anonymize": True}]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"insert_stratgy": "append"},
            "integrations.t.insert_stratgy: unknown setting. Did you mean 'insert_strategy'?",
        ),
        ({"insert_strategy": "upset"}, "Did you mean 'upsert'?"),
        ({"insert_strategy": "upsert"}, "needs a 'key'"),
        ({"key": "id"}, "no effect"),
        ({"insert_strategy": "replace_partitions"}, "needs 'partition_by'"),
        ({"scheme": "id"}, "'id' has no type"),
        ({"scheme": " , "}, "Set 'scheme'"),
        ({"scheme": "id:INTEGR"}, "Did you mean 'INTEGER'?"),
        ({"scheme": "id:INTEGER, ID:STRING"}, "there twice"),
        ({"scheme": "first name:STRING"}, "'source'"),
        ({"scheme": "_partitiontime:STRING"}, "reserved"),
        ({"scheme": "_source_file:STRING", "lineage": True}, "there twice"),
        ({"scheme": [{"name": "id", "type": "INTEGER", "requierd": True}]}, "scheme[0].requierd: unknown setting"),
        ({"scheme": [{"name": "id", "type": "INTEGER", "from_path": "(.)"}]}, "come from the file"),
        ({"scheme": SECRET}, "anonymize_key"),
        ({"table": "my table"}, "integrations.t.table: 'my table' is not a name"),
        ({"table": "t\n"}, "integrations.t.table: 't\\n' is not a name"),
        ({"file_name": ""}, "integrations.t.file_name: must not be empty."),
        ({"max_bad_rows": -1}, "integrations.t.max_bad_rows: the value is less than the minimum of 0."),
        ({"notify": "\ud800"}, "escape that is no character"),
        ({"dataset": "_dropload"}, "reserved"),
        ({"max_bad_rows": "5"}, "must be a whole number"),
        ({"timezone": "Europe/Berln"}, "Did you mean 'Europe/Berlin'?"),
        ({"encoding": "base64"}, "not a text encoding"),
        ({"expect_every": "daily"}, "ISO 8601"),
        ({"expect_every": "PT0S"}, "ISO 8601"),
        ({"notify": ["a@example.com\nBcc: b@example.com"]}, "email address"),
        ({"notify": ["a@example.com\n"]}, "email address"),
        ({"layout": "nope"}, "no layout named"),
        ({"delimiter": '"'}, "must differ"),
        ({"delimiter": "\\t"}, "one character"),
        ({"scheme": "seen:TIMESTAMPTZ"}, "Did you mean 'TIMESTAMP'?"),
        ({"date_format": "YYYY-MM-dd"}, "yyyy-MM-dd"),
    ],
)
def test_an_integrations_mistake_is_explained(settings, message):
    with pytest.raises(ConfigError) as raised:
        make_config({"t": BASE | settings})
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("integrations", "top", "message"),
    [
        ({"my-feed": BASE}, {}, "cannot name a table"),
        ({"my feed": BASE}, {}, "integrations: 'my feed' is not"),
        ({}, {"connections": {"c": {"type": "sql", "ulr": "hunter2"}}}, "c.ulr: unknown setting. Did you mean 'url'?"),
        ({"t": BASE, "T": BASE}, {}, "differ only by letter case"),
        ({"t": BASE | {"append_date": True}, "t_20240101": BASE}, {}, "dated table"),
        ({"t": BASE | {"notify": "a@example.com"}}, {"bucket": "gs://drops"}, "needs an SMTP server"),
        ({"t": BASE | {"scheme": SECRET}}, {"anonymize_key": "hunter2"}, "16 characters"),
        ({"t": BASE | {"scheme": SECRET}}, {"anonymize_key": "env:NOT_SET_ANYWHERE"}, "NOT_SET_ANYWHERE is not set"),
        ({"t": BASE | {"file_name": "*.json"}}, {"bucket": "."}, "inside the bucket"),
        ({}, {"bucket": "ftp://drops"}, "gs://"),
        ({}, {"warehouse": "bigquery://project"}, "bigquery://project/dataset"),
        ({}, {"mail": {"url": "smtp://me:hunter2@example.com", "from": "a@example.com"}}, "apart"),
        ({}, {"mail": {"url": "smtp://example.com", "from": "a@example.com", "password": ["hunter2"]}}, "a text"),
    ],
)
def test_a_mistake_across_the_config_is_explained_without_secrets(integrations, top, message):
    with pytest.raises(ConfigError) as raised:
        make_config(integrations, **top)
    assert message in str(raised.value)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"integrations": {},}', "line 1, column"), ('{"bucket": "a", "bucket": "b"}', "set twice"), ("[]", "an object")],
)
def test_a_file_that_is_no_config(tmp_path, text, message):
    (tmp_path / "dropload.json").write_text(text)
    with pytest.raises(ConfigError, match=message):
        load_config(str(tmp_path / "dropload.json"))


def test_paths_start_at_the_config_even_with_a_bom(tmp_path):
    (tmp_path / "dropload.json").write_text("{}", encoding="utf-8-sig")
    config = load_config(str(tmp_path / "dropload.json"))
    assert (config.bucket, config.warehouse) == (str(tmp_path / "bucket"), str(tmp_path / "warehouse.duckdb"))


def test_an_integration_overrides_its_layout():
    layout = {"scheme": "id:integer, tags:array<string>", "delimiter": ";", "max_bad_rows": 3}
    config = make_config({"t": {"file_name": "t.csv", "layout": "l", "max_bad_rows": 0}}, layouts={"l": layout})
    read = config.integrations["t"].layout
    assert ([column.type for column in read.columns], read.delimiter, read.max_bad_rows) == (
        ["INTEGER", "ARRAY<STRING>"],
        ";",
        0,
    )
