"""Running actions in the background, each at most once however many servers are asked for it."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from threading import Event, Thread

from flask import current_app
from msgspec.structs import asdict

from dropload.buckets.port import Bucket
from dropload.console.operations import Operation
from dropload.core.errors import ConfigError, Outage, QueryError
from dropload.core.logs import own_fault
from dropload.core.problems import ProblemError
from dropload.pipeline.context import Deployment
from dropload.state.actions import Action, ActionFindings, ActionStage, action_document, forget_old_actions

_HEARTBEAT_SECONDS = 2.0  # Cloud Storage allows one write a second to an object.
_SILENCE_SECONDS = 60.0
_REQUEST_WAIT_SECONDS = 3.0  # Most actions end sooner, and so need no progress page.


class ActionStarter:
    """Starts actions. `deploy` is called afresh for each, as for a command."""

    def __init__(self, deploy: Callable[[], Deployment], config_path: str) -> None:
        self._deploy, self._config_path = deploy, config_path
        deploy()  # A missing secret stops the server now, and not the first action.

    def start(self, action: Action, upload: bytes | None) -> None:
        """Preview the action, or carry it out if it changes no table. Do nothing if its id is taken."""
        action.stage = ActionStage.PREVIEWING if action.kind.changes_table else ActionStage.RUNNING
        action.heartbeat = time.time()

        def claim(stored: Action) -> bool:
            if stored.id:
                return False
            for name, value in asdict(action).items():
                setattr(stored, name, value)
            return True

        deployment = self._deploy()
        if action_document(deployment.bucket, action.integration, action.id).update(claim):
            self._run(deployment, action, upload)

    def confirm(self, integration: str, action_id: str, actor: str, reason: str | None) -> None:
        """Carry out a previewed action. Do nothing if it has been confirmed before."""
        deployment = self._deploy()
        now, heartbeat = deployment.clock(), time.time()

        def claim(stored: Action) -> Action | None:
            if stored.stage is not ActionStage.PREVIEWED:
                return None
            stored.stage, stored.heartbeat = ActionStage.RUNNING, heartbeat
            stored.actor, stored.reason, stored.at = actor, reason, now
            return stored

        if action := action_document(deployment.bucket, integration, action_id).update(claim):
            self._run(deployment, action, None)

    def _run(self, deployment: Deployment, action: Action, upload: bytes | None) -> None:
        # A daemon thread dies with the server, as a command does, and the journal lets the next run finish its work.
        thread = Thread(target=self._work, args=(deployment, action, upload), daemon=True)
        thread.start()
        thread.join(_REQUEST_WAIT_SECONDS)

    def _work(self, deployment: Deployment, action: Action, upload: bytes | None) -> None:
        heartbeat = _Heartbeat(deployment.bucket, action)
        operation = Operation(replace(deployment, on_progress=heartbeat.advance), self._config_path, action, upload)
        findings, error, stage = ActionFindings(), None, ActionStage.STOPPED
        heartbeat.start()
        try:
            if action.stage is ActionStage.PREVIEWING:
                findings, stage = operation.preview(), ActionStage.PREVIEWED
            else:
                findings, stage = operation.carry_out(), ActionStage.DONE
        except ProblemError as refusal:
            error = f"{refusal.problem.message} [{refusal.problem.code}] The console never overrules this."
        except (ConfigError, Outage, QueryError) as fault:
            error = str(fault)
        except Exception as fault:
            error = own_fault(fault)
        finally:
            heartbeat.stop()

        def finish(stored: Action) -> None:
            if stored.id:  # An erasure may have deleted it meanwhile.
                stored.stage, stored.findings, stored.error, stored.progress = stage, findings, error, None

        with suppress(Outage):  # Its page will then say that it has gone silent.
            action_document(deployment.bucket, action.integration, action.id).update(finish)
            forget_old_actions(deployment.bucket, min(deployment.clock(), datetime.now(UTC)))


class _Heartbeat(Thread):
    """Stores an action's progress, which also shows that its server is alive."""

    def __init__(self, bucket: Bucket, action: Action) -> None:
        super().__init__(daemon=True)
        self._document = action_document(bucket, action.integration, action.id)
        self._ended = Event()
        self._progress: tuple[str, int, int] | None = None
        self._bytes_read: dict[str, int] = {}

    def advance(self, label: str, more_bytes: int, total: int) -> None:
        self._bytes_read[label] = self._bytes_read.get(label, 0) + more_bytes
        self._progress = label, min(self._bytes_read[label], total), total

    def run(self) -> None:
        while not self._ended.wait(_HEARTBEAT_SECONDS):
            with suppress(Outage):
                self._document.update(self._beat)

    def stop(self) -> None:
        self._ended.set()
        self.join()

    def _beat(self, stored: Action) -> None:
        if stored.id:
            stored.heartbeat, stored.progress = time.time(), self._progress


def has_gone_silent(action: Action) -> bool:
    """Say whether the action's server seems to have stopped before the action ended."""
    return action.is_working and time.time() - action.heartbeat > _SILENCE_SECONDS


def current_worker() -> ActionStarter:
    worker: ActionStarter = current_app.extensions["dropload.worker"]
    return worker
