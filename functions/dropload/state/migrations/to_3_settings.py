"""Format 2 to 3: take the descriptions out of the recorded settings, which changes their hashes."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from dropload.config.model import Strategy
from dropload.state.deliveries import Basis, Delivery
from dropload.state.drops import digest
from dropload.state.migrations.stored import MigrationContext, OldState

_Settings = dict[str, Any]


def migrate(site: MigrationContext, state: OldState) -> None:
    for log in state.logs.values():
        recorded = log.head.settings
        for position, delivery in enumerate(log.deliveries):
            first = rehashed(Basis(settings=log.first_settings.get(delivery.id, "")), recorded)
            delivery = replace(delivery, basis=rehashed(delivery.basis, recorded))
            log.deliveries[position] = with_set_aside_under(delivery, first.settings)
        log.head.settings = _by_new_hash(recorded)
    for batch in state.journal.batches:
        for staged in batch.drops:
            if batch.settings:
                staged.basis = rehashed(staged.basis, {staged.basis.settings: batch.settings})
            may_overwrite = batch.strategy in (Strategy.UPSERT, Strategy.REPLACE_PARTITIONS)
            staged.overwrites_newer |= may_overwrite and bool(staged.drop.retry and staged.drop.retry.force)
        if batch.settings:
            batch.settings = _without_descriptions(batch.settings)
        if batch.replay:
            # The old hashes stay, since the batch's file of records names them until `steps` rewrites it.
            settings = {old_hash: _without_descriptions(old) for old_hash, old in batch.replay.settings.items()}
            batch.replay = replace(batch.replay, settings=settings | _by_new_hash(settings))


def rehashed(basis: Basis, recorded: Mapping[str, _Settings]) -> Basis:
    if basis.settings not in recorded:
        return basis
    return replace(basis, settings=_hash_of(_without_descriptions(recorded[basis.settings])))


def with_set_aside_under(delivery: Delivery, first_settings: str) -> Delivery:
    """Note which settings set a delivery's lines aside.

    A reload under format 2 changed a delivery's settings, but kept the lines that the first ones had set aside.
    """
    if delivery.basis.settings == first_settings:
        return delivery
    files = (replace(file, set_aside_under=first_settings) if file.set_aside else file for file in delivery.files)
    return replace(delivery, files=tuple(files))


def _by_new_hash(recorded: Mapping[str, _Settings]) -> dict[str, _Settings]:
    return {_hash_of(settings): settings for settings in map(_without_descriptions, recorded.values())}


def _hash_of(settings: _Settings) -> str:
    return digest(msgspec.json.encode(sorted(settings.items())).decode())[:16]


def _without_descriptions(settings: _Settings) -> _Settings:
    kept = {name: value for name, value in settings.items() if name != "description"}
    if isinstance(kept.get("scheme"), list):
        kept["scheme"] = [_without_descriptions(column) for column in kept["scheme"]]
    return kept
