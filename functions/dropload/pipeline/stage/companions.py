"""Reading the companion files of a drop, whose figures the reader holds its data files to."""

from typing import BinaryIO, NamedTuple

from dropload.buckets.port import Bucket
from dropload.config.companions import companion_name
from dropload.config.model import Integration
from dropload.core.problems import Problem
from dropload.pipeline.companions import companions_of
from dropload.reading.codes import FileCode
from dropload.state.drops import Drop, Part

MOST_COMPANION_BYTES = 64 * 1024


class CompanionText(NamedTuple):
    name: str
    text: str


def states_figures(integration: Integration) -> bool:
    """Say whether the integration's companions are read. Without a pattern they are only markers."""
    control = integration.layout.control
    return bool(control and control.file and control.patterns)


def companion_problem(integration: Integration, drop: Drop) -> Problem | None:
    """Say why a drop cannot be held to its companions. Only one that is retried from `Failed/` can lack any."""
    if not states_figures(integration):
        return None
    for part, companion in zip(drop.parts, companions_of(integration, drop), strict=True):
        if not (companion and companion.stored):
            return Problem(
                code=FileCode.CONTROL_MISMATCH,
                cause=f"The companion {companion_name(integration, part.name)} was not archived with this file.",
                for_sender="Send the file again, with its companion.",
            )
        if problem := size_problem(companion.name, companion.stored.size):
            return problem
    return None


def size_problem(name: str, size: int) -> Problem | None:
    if size <= MOST_COMPANION_BYTES:
        return None
    return Problem(
        code=FileCode.CONTROL_MISMATCH,
        cause=f"The companion {name} has {size:,} bytes, and may have at most {MOST_COMPANION_BYTES:,}.",
        for_sender="Send the file again, with a companion that holds only its counts, sums and checksums.",
    )


def read_companion(bucket: Bucket, integration: Integration, companion: Part | None) -> CompanionText | None:
    """Return what a companion says, or None if none is read. Raises VersionNotFound."""
    if not (companion and companion.stored and states_figures(integration)):
        return None
    with bucket.open(companion.stored) as stream:
        return CompanionText(companion.name, text_in(stream, integration))


def read_archived_companion(bucket: Bucket, integration: Integration, archived: str | None) -> CompanionText | None:
    """Return what an archived companion says. If it has gone, the data file's checksum still vouches for that."""
    stored = bucket.find(archived) if archived and states_figures(integration) else None
    if not stored:
        return None
    with bucket.open(stored) as stream:
        return CompanionText(stored.name, text_in(stream, integration))


def text_in(stream: BinaryIO, integration: Integration) -> str:
    content = b""
    while len(content) <= MOST_COMPANION_BYTES and (block := stream.read(MOST_COMPANION_BYTES)):
        content += block
    return content.decode(integration.layout.encoding, "replace").removeprefix("\ufeff")
