"""Finding the deliveries that come after a drop with a day in its name, and those of them that it could overwrite."""

from collections.abc import Sequence
from itertools import takewhile

from msgspec.structs import replace

from dropload.config.file_days import order_matters, replaces_its_day
from dropload.config.matching import day_time_of
from dropload.config.model import Integration, Strategy
from dropload.guards.past import Past
from dropload.state.deliveries import Delivery, earliest_load_of
from dropload.state.drops import Drop


def deliveries_after(drop: Drop, past: Past) -> list[Delivery]:
    """Return the deliveries in effect that have a later place, reading no more of the log than could hold one."""
    assert drop.day
    reach = min(drop.uploaded, earliest_load_of(drop.day))
    later = []
    for delivery in past.in_effect():
        if delivery.loaded < reach:
            break
        # One that loaded before `file_name` had its braces still has a day in its name.
        dated = delivery if delivery.day else replace(delivery, day_time=day_time_of(past.integration, delivery.name))
        if dated.place > drop.place if dated.day else delivery.arrival > drop.arrival:
            later.append(delivery)
    return later


def arrivals_after(drop: Drop, past: Past) -> list[Delivery]:
    """Return the deliveries in effect that were uploaded after a drop with no day."""
    loaded_since = takewhile(lambda delivery: delivery.loaded >= drop.uploaded, past.in_effect())
    return [delivery for delivery in loaded_since if delivery.arrival > drop.arrival]


def order_could_matter(drop: Drop, later: Delivery, integration: Integration) -> bool:
    """Say whether a drop that no guard refuses could give other rows than if it had come before a later delivery."""
    if integration.strategy.keeps_files_apart:
        return not later.strategy.keeps_files_apart
    if later.strategy is not integration.strategy:
        return True
    if integration.order_by:
        return later.day == drop.day  # The commit gives a tie to the later day, but cannot see the time in a name.
    # The commit refuses a file that would replace a later one's days, unless it is forced.
    return drop.is_forced and not replaces_its_day(integration)


def at_risk(drop: Drop, later: Sequence[Delivery], integration: Integration) -> Delivery | None:
    """Return a later delivery whose rows the drop could overwrite."""
    if not order_matters(integration):
        return None
    if integration.strategy is Strategy.REPLACE_PARTITIONS:
        # Where two files' days differ, `_day` in the table shows whether they overlap, so the commit checks that.
        return next((delivery for delivery in later if delivery.day in (drop.day, None)), None)
    return later[0]


def lateness(drop: Drop, later: Delivery) -> str:
    return f"This file is of {drop.day}, and the table already holds the later {later.name}."
