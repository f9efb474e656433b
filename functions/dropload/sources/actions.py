"""What connections add to the action language. Nothing is imported or opened until an action runs."""

from collections.abc import Mapping
from datetime import datetime
from functools import partial
from importlib.resources import files

from msgspec.structs import replace

from dropload.config.model import Config
from dropload.pipeline.context import Deployment, Limits
from dropload.pipeline.pull.port import TaskAction, TaskResult, TaskSpan, TaskValue
from dropload.sources.genesys import tables
from dropload.sql.names import table_sql

_INTERVAL_SECONDS = 1800
_SPAN = ("conversations_start_date", "conversations_end_date")


def task_actions(config: Config) -> Mapping[str, TaskAction]:
    if tables.genesys_connection(config) is None:
        return {}

    def details(name: str) -> TaskAction:
        return TaskAction(
            run=partial(_conversations, name),
            parameters={"start_date": datetime, "end_date": datetime},
            optional=frozenset({"start_date", "end_date"}),
            sets=_SPAN,
            span=TaskSpan(_SPAN, partial(_next_start, name)),
        )

    return {
        "queues": TaskAction(run=partial(_listing, tables.QUEUES)),
        "users": TaskAction(run=partial(_listing, tables.USERS)),
        "groups": TaskAction(run=partial(_listing, tables.GROUPS)),
        "conversations": details(tables.QUERIED),
        "conversations_from_datalake": details(tables.FROM_DATALAKE),
    }


def shipped_procedures(config: Config) -> Mapping[str, str]:
    """Return the built-in procedures' GoogleSQL by name.

    Each takes @start_date and @end_date, first used in that order.
    """
    details = tables.genesys_integrations(config).get(tables.QUERIED)
    if details is None:
        return {}
    names = ("metrics", "queue_stats", "user_stats")
    parts = {name: table_sql(replace(details.table, name=f"genesys_{name}")) for name in names} | {
        "first": _interval_of("CAST(@start_date AS TIMESTAMP)"),
        "end": "CAST(@end_date AS TIMESTAMP)",
        "interval": _interval_of("emitted"),
    }
    folder = files("dropload.sources.genesys")
    procedures = ("aggregate_queue_stats", "aggregate_user_stats")
    return {name: (folder / f"{name}.sql").read_text(encoding="utf-8").format(**parts) for name in procedures}


def _interval_of(moment: str) -> str:
    return f"TIMESTAMP_SECONDS(DIV(UNIX_MILLIS({moment}), {_INTERVAL_SECONDS * 1000}) * {_INTERVAL_SECONDS})"


def _listing(table: tables.Flat, deployment: Deployment, limits: Limits, _: Mapping[str, TaskValue]) -> TaskResult:
    from dropload.sources.genesys.pulling import pull_listing

    return pull_listing(table, deployment, limits)


def _conversations(name: str, deployment: Deployment, limits: Limits, asked: Mapping[str, TaskValue]) -> TaskResult:
    from dropload.sources.genesys.pulling import pull_conversations

    return pull_conversations(name, deployment, limits, asked)


def _next_start(name: str, deployment: Deployment, asked: Mapping[str, TaskValue]) -> datetime:
    from dropload.sources.genesys.pulling import next_start

    return next_start(name, deployment, asked)
