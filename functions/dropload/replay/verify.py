"""Whether a table holds just what its deliveries gave it, so that a replay discards nobody's work."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from dropload.config.integrations import as_it_was
from dropload.config.model import Integration
from dropload.core.plan import Check, Field
from dropload.core.problems import ProblemError
from dropload.core.scheme import ColumnType
from dropload.core.text import counted
from dropload.pipeline.context import Context
from dropload.pipeline.record import basis_of, settings_hash
from dropload.replay.archive import refusal
from dropload.replay.codes import ReplayCode
from dropload.replay.side_tables import Side
from dropload.replay.sql import Rows, difference, rows_by_delivery, unless_answer_is
from dropload.shaping.fields import LINEAGE, TAG
from dropload.shaping.plan import reads_clock
from dropload.state.deliveries import Basis, Delivery
from dropload.state.delivery_log import DeliveryLog
from dropload.warehouses.port import Warehouse

_FILES_NAMED = 5
_NOT_COMPARED = {field.name for field in (*LINEAGE, TAG)}


@dataclass(frozen=True)
class Difference:
    """How many rows only one of two tables has."""

    only_first: int
    only_second: int
    query: str

    @property
    def unchanged(self) -> Check:
        """Refuses a commit if the answer has changed meanwhile."""
        return _still(self.query, {"only_first": self.only_first, "only_second": self.only_second})


class Verifier:
    """Holds one table against what its deliveries were made from. Raises ProblemError to refuse."""

    def __init__(self, context: Context, log: DeliveryLog, writers: Sequence[Integration]) -> None:
        self._context, self._warehouse, self._log = context, context.warehouse, log
        self._owner, self._writers = writers[0], {each.name: each for each in writers}
        self._basis_of = cache(lambda name: basis_of(context, self._writers[name]))
        self._reads_clock = cache(lambda name: reads_clock(context.config, self._writers[name]))
        self._answer_to = cache(context.warehouse.query)
        self._earlier: dict[str, Integration] = {}

    def integration_then(self, delivery: Delivery) -> Integration:
        """Its integration under the settings that it was read with, or today's if those are not known."""
        today, settings = self._writers.get(delivery.integration, self._owner), delivery.basis.settings
        if not settings or settings == settings_hash(today):
            return today
        if settings not in self._earlier:
            self._earlier[settings] = as_it_was(today, self._log.head.settings[settings], self._context.config)
        return self._earlier[settings]

    def verify(
        self, real: Rows, expected: Rows | None, was: Sequence[Delivery], unread: Sequence[Delivery], *, is_undo: bool
    ) -> tuple[Check, bool]:
        """The Check that the table is as its deliveries left it, and whether that goes for every value."""
        only_added = all(each.strategy.keeps_files_apart for each in was[1:])
        if not was:
            return has_count(self._warehouse, real, 0, "in all"), True
        found = self.compare(real, expected) if expected else None
        if found:
            # Rows of files that cannot be read are not expected, and may have overwritten some that are.
            allowed = sum(each.rows for each in unread)
            fits = found.only_first == allowed if only_added else found.only_first <= allowed
            if fits and found.only_second <= (0 if only_added else found.only_first):
                return found.unchanged, not unread
        causes = dict.fromkeys(cause for each in was for cause in self._changes_since(each, data_only=True))
        unknown = [each for each in was if not each.basis.settings]
        rekeyed = any(
            each.basis.anonymize_key != self.basis_today(each).anonymize_key for each in was if each not in unknown
        )
        if causes or (unknown and any(self.integration_then(each).shaping.joins for each in unknown)):
            raise _would_recompute(list(causes) or ["the reference data may have changed"], was)
        if (not is_undo and (unknown or rekeyed)) or not expected:
            if only_added:
                return has_count(self._warehouse, real, sum(each.rows for each in was), "in all"), False
            if expected and not unread:
                return has_count(self._warehouse, real, count(self._warehouse, expected), "in all"), False
        if is_undo and rekeyed:
            raise _would_recompute(["'anonymize_key' is another"], was)
        evidence = f"{real.table.name} cannot be compared with the files that were loaded into it"
        if found:
            evidence = (
                f"{real.table.name} has {counted(found.only_first, 'row')} that its files did not give, and lacks "
                f"{found.only_second:,} that they did"
            )
        raise changed_by_others(evidence, ["the settings have changed since those loads"] if unknown else [])

    def basis_today(self, delivery: Delivery) -> Basis:
        return self._basis_of(delivery.integration if delivery.integration in self._writers else self._owner.name)

    def _changes_since(self, delivery: Delivery, *, data_only: bool) -> list[str]:
        """Why it might give other rows today. With `data_only`, what the config says is left out."""
        then, now = delivery.basis, self.basis_today(delivery)
        integration = self._writers.get(delivery.integration, self._owner)
        changes = {
            "an expression reads the clock": self._reads_clock(integration.name),
            "the reference data has changed": then.references and now.references and then.references != now.references,
            "the settings have changed": not data_only and then.settings and then.settings != now.settings,
            "'anonymize_key' is another": not data_only and then.settings and then.anonymize_key != now.anonymize_key,
        }
        return [change for change, made in changes.items() if made]

    def refuse_recomputing(self, coming: Rows, will_be: Sequence[Delivery], new: Side, *, is_undo: bool) -> None:
        doubtful = [
            each for each in will_be if each.id in new.read and self._changes_since(each, data_only=not is_undo)
        ]
        if doubtful:
            giving = {row["id"] for row in self._warehouse.query(rows_by_delivery(coming))}
            if doubtful := [each for each in doubtful if each.id in giving]:
                causes = (cause for each in doubtful for cause in self._changes_since(each, data_only=not is_undo))
                raise _would_recompute(list(dict.fromkeys(causes)), doubtful)

    def compare(self, first: Rows, second: Rows) -> Difference | None:
        """None if their columns cannot be compared. A column that one lacks counts as NULL there."""
        kinds = {**second.types, **first.types} | {
            name: kind for name, kind in second.types.items() if kind == ColumnType.NUMERIC
        }
        if not set(ColumnType).issuperset(kinds.values()):
            return None
        fields = [Field(name, ColumnType(kind)) for name, kind in kinds.items() if name not in _NOT_COMPARED]
        if not (first.can_give(fields) and second.can_give(fields)):
            return None
        query = difference(first, second, fields)
        (answer,) = self._answer_to(query)
        return Difference(int(answer["only_first"]), int(answer["only_second"]), query)


def count(warehouse: Warehouse, rows: Rows) -> int:
    return int(warehouse.query(rows.count)[0]["n"])


def has_count(warehouse: Warehouse, rows: Rows, expected: int, what: str) -> Check:
    """Raises ProblemError unless there are that many, and gives the Check that there still are."""
    if (found := count(warehouse, rows)) != expected:
        raise changed_by_others(f"{rows.table.name} has {counted(found, 'row')} {what}, and {expected:,} were loaded")
    return _still(rows.count, {"n": expected})


def changed_by_others(evidence: str, other_causes: Sequence[str] = ()) -> ProblemError:
    causes = " ".join(f"Or {cause}." for cause in other_causes)
    return refusal(
        ReplayCode.CHANGED_BY_OTHERS,
        f"{evidence}. Someone else has added, deleted or changed rows. {causes + ' ' if causes else ''}Going on would "
        "discard those changes, and could bring back rows that were deleted on purpose. --force does so.",
    )


def named(deliveries: Sequence[Delivery]) -> str:
    rest = len(deliveries) - _FILES_NAMED
    return ", ".join(each.label for each in deliveries[:_FILES_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")


def _would_recompute(causes: Sequence[str], deliveries: Sequence[Delivery]) -> ProblemError:
    return refusal(
        ReplayCode.WOULD_RECOMPUTE,
        f"The rows of {named(deliveries)} would be worked out again and could differ, because "
        f"{' and '.join(causes)}. --force does so, and also discards any changes that others have made to them.",
    )


def _still(query: str, answer: dict[str, int]) -> Check:
    message = "Someone else changed the table while it was being worked out again. Nothing was changed. Try again."
    return Check(unless_answer_is(query, answer), ReplayCode.CHANGED_BY_OTHERS.value, message)
