"""Something that people must hear of. It is stored until sent, so every field is part of the state format."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct, field

from dropload.alerts.plain_words import sender_can_mend
from dropload.config.model import Config, Integration
from dropload.core.results import FileResult, Status, abridged

OPERATORS = ""  # the topic of what belongs to no integration or job

_ERRORS_IN_A_NOTICE = 200


class Notice(Struct, kw_only=True, omit_defaults=True):
    id: str = field(name="id")  # the same for whoever repeats the work
    topic: str = field(name="topic")  # an integration, a job or OPERATORS; one email carries all its notices
    recipients: tuple[str, ...] = field(name="recipients")  # for when the config no longer has the topic
    for_sender: bool = field(name="for_sender", default=False)
    files: tuple[FileResult, ...] = field(name="files", default=())
    headline: str = field(name="headline", default="")  # a few words for the subject, where there is text
    text: str = field(name="text", default="")
    brief: str = field(name="brief", default="")  # what chat gets in place of the text, which may quote a cell
    holder: str | None = field(name="worker", default=None)  # the run that is sending it
    reached: tuple[str, ...] = field(name="reached", default=())  # the addresses and alerts that need it no more
    first_tried: datetime | None = field(name="first_tried", default=None)

    def addresses(self, config: Config) -> list[str]:
        """Return who is to get it by email.

        An address that was mended in the config applies to mail that is still unsent.
        """
        integration = config.integrations.get(self.topic)
        if self.for_sender:
            return list(integration.sender if integration else self.recipients)
        return list(dict.fromkeys([*((integration and integration.notify) or self.recipients), *config.notify]))

    def alerts(self, config: Config) -> list[str]:
        integration = config.integrations.get(self.topic)
        own = integration.alerts if integration else ()
        return [] if self.for_sender else list(dict.fromkeys([*own, *config.alerts]))

    def has_audience(self, config: Config) -> bool:
        return bool(self.addresses(config) or self.alerts(config))


def notice_to_operators(notice_id: str, headline: str, text: str, *, brief: str = "") -> list[Notice]:
    return [Notice(id=notice_id, topic=OPERATORS, recipients=(), headline=headline, text=text, brief=brief)]


def notice_to_owners(
    integration: Integration, notice_id: str, headline: str, text: str, *, brief: str = "", event: str = "failure"
) -> list[Notice]:
    """Return a plain message for the integration's owners and the operators, unless `notify_on` leaves the
    event out.
    """
    if event not in integration.notify_on:
        return []
    name, owners = integration.name, integration.notify
    return [Notice(id=notice_id, topic=name, recipients=owners, headline=headline, text=text, brief=brief)]


def notice_to_sender(
    integration: Integration, notice_id: str, headline: str = "", text: str = "", files: Sequence[FileResult] = ()
) -> list[Notice]:
    if not integration.sender or not (text or files):
        return []
    notice = Notice(
        id=f"{notice_id}-sender",
        topic=integration.name,
        recipients=integration.sender,
        for_sender=True,
        headline=headline,
        text=text,
        files=abridged(files, _ERRORS_IN_A_NOTICE),
    )
    return [notice]


def notice_of_files(
    topic: str, recipients: tuple[str, ...], notice_id: str, files: Sequence[FileResult]
) -> list[Notice]:
    kept = abridged(files, _ERRORS_IN_A_NOTICE)
    return [Notice(id=notice_id, topic=topic, recipients=recipients, files=kept)] if files else []


def notices_about(
    integration: Integration, notice_id: str, troubles: Sequence[FileResult], uploads: Sequence[FileResult]
) -> list[Notice]:
    """Return one notice of the files that the owners want to hear of, and one of those that their sender can mend."""
    wanted = list(troubles) if "failure" in integration.notify_on else []
    if "upload" in integration.notify_on:
        told = set(wanted)
        wanted += [result for result in uploads if result not in told]
    mendable = list(filter(_sender_can_mend, troubles))
    return [
        *notice_of_files(integration.name, integration.notify, notice_id, wanted),
        *notice_to_sender(integration, notice_id, files=mendable),
    ]


def _sender_can_mend(result: FileResult) -> bool:
    if result.errors:
        return any(map(sender_can_mend, result.errors))
    return result.status in (Status.DUPLICATE, Status.SUPERSEDED)
