"""A scratch deployment in the current folder, driven through the command line."""

import json
import os
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import duckdb
from click.testing import CliRunner

from dropload.cli import main

FIRST = date(2024, 3, 1)
NOW = datetime(2024, 12, 1, 12, tzinfo=UTC)
CONFIG = Path("dropload.json")


def cli(*arguments, now=NOW):
    return CliRunner().invoke(main, [*arguments, "--now", now.isoformat()], catch_exceptions=False)


def day(number):
    return FIRST + timedelta(number)


def daily(*contents, start=0):
    return {f"t_{day(number):%Y%m%d}.csv": content for number, content in enumerate(contents, start)}


def save(folder, files, uploaded=NOW):
    for number, (name, content) in enumerate(files.items()):
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        os.utime(path, (uploaded.timestamp() - 900 + number,) * 2)


def load(files, now=NOW):
    save("bucket", files, now)
    return [file["status"] for file in json.loads(cli("run", "--json", now=now).stdout)["files"]]


def configure(scheme, **settings):
    integration = {"file_name": "t_{yyyyMMdd}.csv", "scheme": scheme, **settings}
    CONFIG.write_text(
        json.dumps({"bucket": "bucket", "warehouse": "warehouse.duckdb", "integrations": {"t": integration}})
    )


def settings():
    return json.loads(CONFIG.read_text())["integrations"]["t"]


def rows(columns="COLUMNS('^[^_]')"):
    with duckdb.connect("warehouse.duckdb", read_only=True) as database:
        return database.sql(f"SELECT {columns} FROM t ORDER BY ALL").fetchall()
