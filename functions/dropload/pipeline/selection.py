"""Which drops a pass takes: those it was asked for, and whatever must load before them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

from msgspec import Struct

from dropload.config.model import Config, Integration, Strategy
from dropload.pipeline.notify.once import Concern
from dropload.state.drops import Drop
from dropload.state.journal_store import journal_name


class Request(Struct, frozen=True, kw_only=True):
    """What a pass is asked to load."""

    only: Collection[str] | None = None  # None: every integration
    not_due: Collection[str] = ()  # these keep to their own time, and what must follow their drops waits
    retried: Sequence[Drop] = ()  # from Failed/
    may_retry: Callable[[], bool] = lambda: True  # Asked under the table's lease. If not, they stay in Failed/.
    pulls: bool = True
    faults: Sequence[Concern[str]] = ()  # that the caller has met, to be told with those of the pass


EVERYTHING = Request()


class PassSelection(Struct, frozen=True):
    """What a pass does load."""

    integrations: set[str]  # with all their drops
    drops: list[Drop]  # in order
    not_due: list[Drop]
    sources: set[str]


def select(config: Config, request: Request, listed: Sequence[Drop]) -> PassSelection:
    """Choose what the pass loads. `listed` holds only drops that may load some day, so none that are paused."""
    available = {
        name for name, integration in config.integrations.items() if integration.enabled and name not in request.not_due
    }
    asked = available if request.only is None else available.intersection(request.only)
    sharing: dict[str, list[Integration]] = defaultdict(list)
    for integration in config.integrations.values():
        sharing[journal_name(integration)].append(integration)

    def writers_of(integration: Integration) -> list[Integration]:
        return sharing[journal_name(integration)]

    def is_pulled(name: str) -> bool:
        integration = config.integrations[name]
        return request.pulls and integration.source is not None and (name in asked or not integration.schedule)

    due = [drop for drop in listed if drop.integration in available]
    whole = set(asked)
    while True:
        wanted = [*request.retried, *(drop for drop in due if drop.integration in whole)]
        drops = _with_earlier(config, wanted, due, filter(is_pulled, whole))
        loading = map(config.integration, whole | {drop.integration for drop in drops})
        needed = {
            writer.name
            for loader in loading
            for reference in config.references_of(loader)
            for writer in writers_of(reference)
        }
        if needed & available <= whole:
            not_due = [drop for drop in listed if drop.integration not in available]
            return PassSelection(whole, drops, not_due, set(filter(is_pulled, whole)))
        whole |= needed & available


def _with_earlier(config: Config, wanted: Sequence[Drop], due: Sequence[Drop], pulled: Iterable[str]) -> list[Drop]:
    """Return the wanted drops, and those that came before them for a table whose rows depend on the order."""
    tables = {name: journal_name(integration) for name, integration in config.integrations.items()}
    ordered = {
        tables[name] for name, integration in config.integrations.items() if integration.strategy is not Strategy.APPEND
    }
    last = {tables[drop.integration]: drop.place for drop in sorted(wanted, key=lambda drop: drop.place)}
    pulled_into = {tables[name] for name in pulled}

    def goes_first(drop: Drop) -> bool:
        table = tables[drop.integration]
        return table in ordered and (table in pulled_into or (table in last and drop.place <= last[table]))

    drops = {drop.id: drop for drop in (*wanted, *filter(goes_first, due))}
    return sorted(drops.values(), key=lambda drop: drop.place)
