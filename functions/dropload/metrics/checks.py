"""What is checked when a config is read: each application, and that they keep apart."""

from itertools import combinations

from dropload.config.model import Config, Strategy
from dropload.core.errors import ConfigError
from dropload.metrics.applications import inputs_of
from dropload.metrics.model import Input


def check_applications(config: Config) -> None:
    sources = inputs_of(config)
    for one, other in combinations(sources, 2):
        if clash := _clash(one, other):
            raise ConfigError(f"{one.path} and {other.path}: {clash}")
    for source in sources:
        if not source.detail and (obstacle := _obstacle_to_discarding(config, source)):
            raise ConfigError(f"{source.path}.detail: 'none' leaves the rows unstored, but {obstacle}.")


def _clash(one: Input, other: Input) -> str | None:
    together = one.application == other.application
    if not together and one.home.dataset.lower() == other.home.dataset.lower():
        return f"both applications use the dataset {one.home.dataset}. Give one another 'dataset'."
    first, second = sorted(f"{source.home.name}__" for source in (one, other))
    if together and second.startswith(first):
        return "their aggregates would share table names. Rename one integration."
    if one.table == other.table and one.name != other.name and not (one.filter and other.filter):
        return (
            f"both integrations load the table {one.table.name}, so each input would count the other's rows. Give "
            "each its own 'table', or each input a 'filter'."
        )
    return None


def _obstacle_to_discarding(config: Config, source: Input) -> str | None:
    for integration in config.integrations.values():
        if integration.table == source.table and integration.strategy is not Strategy.APPEND:
            return f"'{integration.name}' loads them with '{integration.strategy}'; only 'append' can do without them"
        if any(reference.table == source.table for reference in config.references_of(integration)):
            return f"'{integration.name}' joins with them"
    return None
