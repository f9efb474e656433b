"""Getting notices to each address and alert once, so that one that fails neither holds up nor repeats for the rest."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from msgspec.structs import replace

from dropload.alerts.compose import brief, compose, compose_short
from dropload.alerts.notice import Notice, notice_to_owners
from dropload.alerts.port import Alerter, Mailer, MessageRefused, RecipientsRefused
from dropload.buckets.port import Bucket
from dropload.config.model import Config
from dropload.core.errors import Outage
from dropload.core.logs import log
from dropload.core.results import Status

GIVE_UP_AFTER = timedelta(days=3)  # on one address or alert, when others have heard


@dataclass(frozen=True)
class _Failure:
    """Why a notice did not reach one address or alert."""

    reason: str
    is_final: bool = False
    is_shared: bool = False  # The mail server failed, and the address is not at fault.


@dataclass(frozen=True)
class Dispatcher:
    config: Config
    bucket: Bucket
    mailer: Mailer
    alerter: Alerter | None
    now: datetime
    faults: list[str] = field(default_factory=list)  # why notices are kept for the next run

    def send(self, notices: Sequence[Notice]) -> list[Notice]:
        """Send notices that belong in one message, and give back what is left to send."""
        failures: dict[str, dict[str, _Failure]] = defaultdict(dict)  # by the notice's id
        for owed, addresses in _by_what_is_owed(notices, lambda notice: notice.addresses(self.config)):
            failed = self._mail(owed, addresses)
            for notice in owed:
                failures[notice.id] |= failed
        for owed, targets in _by_what_is_owed(notices, lambda notice: notice.alerts(self.config)):
            failed = self._post(owed, targets)
            for notice in owed:
                failures[notice.id] |= failed
        return [left for notice in notices for left in self._left_of(notice, failures[notice.id])]

    def _mail(self, notices: Sequence[Notice], to: Sequence[str]) -> dict[str, _Failure]:
        try:
            try:
                self.mailer.send(compose(self.config, self.bucket, notices, to, self.now))
            except MessageRefused as error:
                log(logging.WARNING, f"{error} A shorter message goes in its place.")
                self.mailer.send(compose_short(self.config, notices, to, self.now))
        except RecipientsRefused as error:
            return {address: _Failure(str(error), reply.is_final) for address, reply in error.replies.items()}
        except Outage as error:
            return dict.fromkeys(to, _Failure(str(error), is_shared=True))
        return {}

    def _post(self, notices: Sequence[Notice], targets: Sequence[str]) -> dict[str, _Failure]:
        assert self.alerter
        title, body = brief(self.config, notices)
        files = [file for notice in notices for file in notice.files]
        is_fault = any(notice.text for notice in notices) or any(
            file.errors or file.status is not Status.LOADED for file in files
        )
        failed = {}
        for target in targets:
            try:
                self.alerter.post(target, title, body, is_fault=is_fault)
            except Outage as error:
                failed[target] = _Failure(str(error))
        return failed

    def _left_of(self, notice: Notice, failed: Mapping[str, _Failure]) -> list[Notice]:
        everyone = [*notice.addresses(self.config), *notice.alerts(self.config)]
        first_tried = notice.first_tried or self.now
        # While nobody at all has heard it is kept, however long, for the config to be mended.
        may_give_up = notice.for_sender or len(failed) < len(everyone)
        is_stale = self.now - first_tried >= GIVE_UP_AFTER
        given_up = {
            name: failure
            for name, failure in failed.items()
            if may_give_up and not failure.is_shared and (failure.is_final or is_stale)
        }
        left = []
        for name, failure in given_up.items():
            log(logging.WARNING, f"{failure.reason} It is not tried again.", event="notice-given-up")
            if notice.for_sender and (integration := self.config.integrations.get(notice.topic)):
                fact = f"The sender {name} did not get the email about what to mend."
                text = f"{fact} {failure.reason} Tell them yourself, and check 'sender'."
                left += notice_to_owners(integration, f"{notice.id}-{name}", "sender not reached", text, brief=fact)
        if kept := failed.keys() - given_up.keys():
            about = f"about '{notice.topic}'" if notice.topic else "for the operators"
            self.faults.extend(
                f"The message {about} is kept for the next run. {failed[address].reason}" for address in sorted(kept)
            )
            reached = tuple(address for address in everyone if address not in kept)
            left.append(replace(notice, reached=reached, first_tried=first_tried))
        return left


def _by_what_is_owed(
    notices: Sequence[Notice], audience: Callable[[Notice], Iterable[str]]
) -> list[tuple[list[Notice], list[str]]]:
    """Group the audience by which notices they have yet to get, and return each set of notices with its group."""
    owed: dict[str, list[int]] = defaultdict(list)
    for place, notice in enumerate(notices):
        for name in audience(notice):
            if name not in notice.reached:
                owed[name].append(place)
    groups: dict[tuple[int, ...], list[str]] = defaultdict(list)
    for name, places in owed.items():
        groups[tuple(places)].append(name)
    return [([notices[place] for place in places], names) for places, names in groups.items()]
