"""What a failed file's page adds to its errors: the lines themselves, and what `fix` proposes."""

import time
from collections.abc import Hashable
from contextlib import closing, suppress
from threading import Lock, Thread
from typing import TYPE_CHECKING

from flask import current_app

from dropload.buckets.port import Bucket, ObjectVersion, VersionNotFound
from dropload.console.site import Site
from dropload.core.errors import ConfigError, Outage, QueryError
from dropload.core.logs import own_fault
from dropload.core.problems import ProblemError
from dropload.core.results import FileResult
from dropload.core.scheme import Layout
from dropload.pipeline.failed import FailedFolder

if TYPE_CHECKING:
    from dropload.inference.fix import Fix

_LINES_SHOWN = 20
_LAST_LINE_READ = 1_000_000
_LONGEST_LINE = 400
_FIX_WAIT_SECONDS = 3.0
_FIX_LIFETIME_SECONDS = 300.0
_proposing = Lock()


def bad_lines(bucket: Bucket, stored: ObjectVersion, file: FileResult, layout: Layout) -> dict[int, str]:
    """Return the first line of a text file and the first few that have errors, by their numbers."""
    numbers = sorted({error.line for error in file.errors if error.line and error.line <= _LAST_LINE_READ})
    if not numbers:
        return {}
    from dropload.reading.codes import Refusal  # Arrow is slow to import.
    from dropload.reading.opening import Unpacker
    from dropload.reading.text import Text

    lines = {}
    # The errors already say what is wrong with a file that cannot be read. With no key, nothing is ever decrypted.
    with (
        suppress(Refusal, ConfigError, VersionNotFound),
        bucket.open(stored) as stream,
        closing(Unpacker(layout.format).contents(stream, file.file)) as contents,
    ):
        content = next(contents, None)
        if not content or content.part or content.format not in ("csv", "json", "fixed"):
            return {}
        text = Text(content.source, layout.encoding)
        for number in sorted({1, *numbers[:_LINES_SHOWN]}):
            text.skip_lines(number - text.line)
            if line := next(text.lines(), b"").decode(errors="replace").rstrip("\r\n"):
                lines[number] = line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…"
    return lines


class ProposalThread(Thread):
    """Works out what `fix` proposes. That reads whole files, so it may outlast the request that asked for it."""

    def __init__(self, site: Site, name: str, basis: Hashable) -> None:
        super().__init__(daemon=True)
        self._site, self._integration, self._basis = site, name, basis
        self._expires = time.monotonic() + _FIX_LIFETIME_SECONDS
        self.fix: Fix | None = None
        self.error: str | None = None

    def run(self) -> None:
        try:
            from dropload.inference.fix import propose_fix

            self.fix = propose_fix(self._site.config_path, self._integration, self._site.deployment.clock)
        except (ConfigError, Outage, QueryError, ProblemError) as fault:
            self.error = str(fault)
        except Exception as fault:
            self.error = own_fault(fault)
        self._expires = time.monotonic() + _FIX_LIFETIME_SECONDS

    def serves(self, basis: Hashable) -> bool:
        return basis == self._basis and (self.is_alive() or time.monotonic() < self._expires)


def proposed_fix(site: Site, name: str, folder: FailedFolder) -> ProposalThread:
    """Return the proposal for the integration's failed files, which is shared until they or the config change."""
    files = (file for drop in folder.drops if drop.integration == name and not drop.is_dismissed for file in drop.files)
    basis = repr(site.deployment.config.integration(name)), tuple(folder.stored[file] for file in files)
    with _proposing:
        proposals: dict[str, ProposalThread] = current_app.extensions.setdefault("dropload.proposals", {})
        if name not in proposals or not proposals[name].serves(basis):
            proposals[name] = ProposalThread(site, name, basis)
            proposals[name].start()
        proposal = proposals[name]
    proposal.join(_FIX_WAIT_SECONDS)
    return proposal
