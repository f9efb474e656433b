"""Why a file stays where it is, and how that is reported."""

from msgspec import Struct

from dropload.config.model import Integration
from dropload.core.problems import Problem
from dropload.core.results import FileResult, Status, Wait
from dropload.pipeline.codes import LoadCode
from dropload.state.drops import Drop


class Reason(Struct, frozen=True):
    """A kind of wait, which code looks at, and a sentence, which only people do."""

    kind: Wait
    text: str

    @property
    def may_end_in_this_run(self) -> bool:
        return self.kind in (Wait.QUEUED, Wait.REFERENCE)

    @property
    def may_never_end(self) -> bool:
        """Whether it can last for ever, since no count of attempts will fail the file."""
        return self.kind in (Wait.TOO_LARGE, Wait.REFERENCE)


class Deferred(Struct, frozen=True):
    """A drop that stays where it is for now."""

    drop: Drop
    reason: Reason


OUT_OF_TIME = Reason(Wait.OUT_OF_TIME, "This run ran out of time; the next one takes it.")
TOO_LARGE = Reason(Wait.TOO_LARGE, "It is too large for this run, and is left for the job.")
BUSY = Reason(Wait.BUSY, "Another run is loading this table.")


def fault(cause: object) -> Reason:
    return Reason(Wait.FAULT, str(cause))


def queued_behind(name: str) -> Reason:
    return Reason(Wait.QUEUED, f"It is queued behind {name}.")


def for_marker(integration: Integration) -> Reason:
    return Reason(Wait.MARKER, f"It waits for the marker {integration.wait_for} beside it.")


def for_missing_reference(reference: Integration) -> Reason:
    text = f"It waits for the reference table {reference.table.name}, which has not been loaded yet."
    return Reason(Wait.REFERENCE, text)


def for_reference_to_load(reference: Integration) -> Reason:
    work = "files" if reference.source is None else "rows"
    return Reason(Wait.REFERENCE, f"It waits for '{reference.name}', which has {work} to load first.")


def waiting_result(integration: str, name: str, reason: Reason, table: str | None = None) -> FileResult:
    """Report a file that waits. A fault is an error, and any other reason only a note."""
    is_fault = reason.kind is Wait.FAULT
    outage = Problem(
        code=LoadCode.OUTAGE, cause=reason.text, for_operator="The file is not at fault, and the next run tries again."
    )
    return FileResult(
        integration=integration,
        file=name,
        status=Status.WAITING,
        table=table,
        errors=(outage,) if is_fault else (),
        notes=() if is_fault else (reason.text,),
        waits_for=reason.kind,
    )
