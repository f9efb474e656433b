"""Plans that change aggregates: together with the rows of a commit, or by themselves."""

from msgspec.structs import replace

from dropload.config.model import Config, Integration
from dropload.core.plan import Plan
from dropload.metrics.applications import inputs_of
from dropload.metrics.model import Input
from dropload.metrics.status import InputStatus
from dropload.metrics.steps import Steps, adopting, after_append, after_change, recomputing
from dropload.metrics.stores import specs_of, store_names
from dropload.shaping.change import Change, change_for
from dropload.shaping.plan import plan_for
from dropload.sql.syntax import render


def with_metrics(config: Config, integration: Integration, plan: Plan, change: Change | None = None) -> Plan:
    """Add the steps that update the aggregates of every input over the plan's table, whoever writes to it."""
    sources = [source for source in inputs_of(config) if source.table == plan.target.table]
    if not sources:
        return plan
    change = change or change_for(config, integration, plan.target.table)
    discard = not any(source.detail for source in sources)
    parts = [_steps(source, number, change, discard) for number, source in enumerate(sources)]
    return replace(
        plan,
        values=(*change.values, *(value for part in parts for value in part.values)),
        steps=(
            *change.checks,
            *(step for part in parts for step in part.before),
            *(() if discard else change.writes),
            *(step for part in parts for step in part.after),
        ),
        others=(*plan.others, *(spec for source in sources for spec in specs_of(source))),
    )


def feeds(plan: Plan, source: Input) -> bool:
    """Say whether the plan updates this input's aggregates under its present settings."""
    marks = (source.definition, store_names(source), source.home.dataset)
    return any(isinstance(step, str) and all(mark in step for mark in marks) for step in plan.steps)


def rebuild_plan(config: Config, source: Input, status: InputStatus) -> Plan:
    state, *stores = specs_of(source)
    steps = (adopting if status.discarded else recomputing)(source, has_table=status.has_table)
    # The config may read a column that no load has added to the table yet.
    table = [plan_for(config, config.integrations[source.name], source.table).target] * status.has_table
    return Plan(target=state, staged=state.fields, steps=(*steps.before, *steps.after), others=(*stores, *table))


def _steps(source: Input, number: int, change: Change, discard: bool) -> Steps:
    if change.replaces_all:
        return recomputing(source, has_table=True)
    if change.removed is None:
        return after_append(source, number, render(change.incoming), discard=discard)
    return after_change(source, number, render(change.incoming), render(change.removed))
