"""A mistyped day in a file's name must not make all the right files after it count as late."""

from collections.abc import Iterator

from dropload.config.file_days import order_matters
from dropload.core.problems import Problem
from dropload.guards.codes import OrderCode
from dropload.guards.past import Objection, Past
from dropload.state.batches import StagedDrop
from dropload.state.deliveries import MOST_DAYS_AHEAD


def objections(staged: StagedDrop, past: Past) -> Iterator[Objection]:
    drop, integration = staged.drop, past.integration
    if not drop.day or not order_matters(integration) or integration.append_date:
        return
    # A file that was only early may be retried once its day has come.
    moment = staged.read_at if drop.retry and staged.read_at else drop.dated
    if drop.day - moment.astimezone(integration.layout.timezone).date() > MOST_DAYS_AHEAD:
        problem = Problem(
            code=OrderCode.FUTURE_DAY,
            cause=f"The day in this file's name is {drop.day}, but it was dropped on {drop.dated.date()}. If it "
            "loaded, the files of the days between would count as late.",
            for_sender="If the name is mistyped, send the file again under the right one.",
            for_operator=f"If the day is right, run `dropload retry` on or after {drop.day - MOST_DAYS_AHEAD}.",
        )
        yield Objection(problem, final=True)
