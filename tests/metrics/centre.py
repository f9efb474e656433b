"""One integration of calls, and an application over it."""

import csv
import io
from copy import deepcopy
from datetime import date

from dropload.app.run import keeping_figures
from dropload.metrics.applications import application_named
from dropload.metrics.reader import FigureReader
from dropload.pipeline.retry import retry_failed

SCHEME = "id:INTEGER, started:TIMESTAMP, site:STRING, team:STRING, agent:STRING, seconds:INTEGER, outcome:STRING"
COLUMNS = [part.partition(":")[0] for part in SCHEME.split(", ")]
STRATEGIES = {
    "append": {},
    "replace": {"insert_strategy": "replace"},
    "upsert": {"insert_strategy": "upsert", "key": ["id"]},
    "replace_partitions": {"insert_strategy": "replace_partitions", "partition_by": "started"},
}
INPUT = {
    "time": "started",
    "groups": {"site": "site", "team": "team", "agent": "agent"},
    "metrics": {
        "calls": {"aggregate": "count"},
        "talk": {"aggregate": "sum", "value": "seconds"},
        "long": {"aggregate": "count", "when": "seconds > 300"},
        "shortest": {"aggregate": "min", "value": "seconds", "when": "seconds > 0"},
        "longest": {"aggregate": "max", "value": "seconds"},
    },
    "discover": [{"name": "outcome", "aggregate": "count"}],
}
APPLICATION = {
    "groups": ["site", "team", "agent"],
    "hierarchy": [["site", "team", "agent"]],
    "interval": "PT30M",
    "calculated": {"aht": "talk / calls"},
}


def integration(strategy="append", **settings):
    return {"file_name": "t*.csv", "scheme": SCHEME, **STRATEGIES[strategy], **settings}


def application(source=None, **settings):
    return deepcopy({**APPLICATION, "inputs": {"t": {**INPUT, **(source or {})}}, **settings})


def configure(world, strategy="append", source=None, **settings):
    world.configure({"t": integration(strategy)}, applications={"cc": application(source, **settings)})


def call(number, started="2026-08-22T09:05:00Z", **values):
    usual = {"site": "north", "team": "red", "agent": "a", "seconds": 100, "outcome": "Sale"}
    return {"id": number, "started": started, **usual, **values}


def file_of(*calls):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys([*COLUMNS, *(calls[0] if calls else ())])))
    writer.writeheader()
    writer.writerows(calls)
    return text.getvalue()


def load(world, *calls, name="t.csv"):
    result = world.load(file_of(*calls), name)
    if [error.code for error in result.errors] == ["other-days-rows"]:
        # Calls at random times are no sender's whole days.
        (result,) = retry_failed(keeping_figures(world.deployment()), result.moved_to, force=True).files
    assert result.status == "loaded", result.errors
    return result


def reader(world, name="cc"):
    deployment = world.deployment()
    return FigureReader(deployment, application_named(deployment.config, name))


def figures(world, key, *names, options=(), app="cc"):
    """The named metrics by a group, `day` or `interval`."""
    rows = world.json("metrics", app, "--per" if key in ("day", "interval") else "--by", key, *options)
    return {row[key]: tuple(row[name] for name in names) if names[1:] else row[names[0]] for row in rows}


def stored_calls(world, table="t__day__agent__site__team"):
    """Straight from the aggregates, by day."""
    deployment = world.deployment()
    dataset = application_named(deployment.config, "cc").inputs["t"].home.dataset
    query = f"SELECT day, SUM(value) AS calls FROM {dataset}.{table} WHERE metric = 'calls' GROUP BY day"
    return {date.isoformat(row["day"]): row["calls"] for row in deployment.warehouse.query(query)}
