"""Notice a changed `anonymize_key` before it mixes two sets of hashes in one table."""

import hmac
from collections.abc import Iterable, Mapping

from dropload.config.model import Config, Integration
from dropload.core.errors import ConfigError
from dropload.state.journal import Journal
from dropload.state.journal_store import journal_name
from dropload.warehouses.port import Warehouse


def key_print(key: bytes) -> str:
    """Return a text that tells keys apart without revealing them."""
    return hmac.digest(key, b"dropload key print", "sha256").hex()[:16]


def key_print_of(integrations: Iterable[Integration]) -> str | None:
    """Return the print of the key that these integrations hash with, if any of them does."""
    keys = (integration.layout.anonymize_key for integration in integrations)
    return next((key_print(key) for key in keys if key), None)


def refuse_changed_keys(config: Config, warehouse: Warehouse, journals: Mapping[str, Journal]) -> None:
    for integration in config.integrations.values():
        key = integration.layout.anonymize_key
        used = journals.get(journal_name(integration), Journal()).anonymize_key_print
        if not key or used in (None, key_print(key)):
            continue
        if not integration.has_one_table or warehouse.identity(integration.table) is not None:
            raise ConfigError(
                f"anonymize_key: it is not the key that '{integration.name}' was loaded with, so equal values would "
                "no longer match. Restore the old key, or hash the archive with the new one by "
                f"`dropload reload {integration.name}`, or accept two sets of hashes with "
                f"`dropload reset {integration.name} --anonymize-key`."
            )
