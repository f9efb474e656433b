"""One real email, and one message to each chat service."""

from collections.abc import Iterator
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime, make_msgid, parseaddr
from functools import partial

from dropload.doctor.findings import Finding, Health, attempt
from dropload.pipeline.context import Deployment

PART = "mail"
_CHECK = "send a message"


def check_mail(deployment: Deployment, recipient: str | None) -> Finding:
    """Send a test mail.

    By default it goes to the sender's own address, since those in `notify` may be other companies'.
    """
    config = deployment.config
    if config.mail is None and "://" in config.bucket:
        return Finding(PART, _CHECK, Health.WARNING, "Nobody hears of a failed file. Set 'mail', and 'notify'.")
    sender = config.mail.sender if config.mail else "dropload@localhost"

    def send() -> str:
        message = EmailMessage(SMTP)
        message["Subject"] = "[dropload] doctor: mail works"
        message["From"] = sender
        message["To"] = recipient or sender
        message["Date"] = format_datetime(deployment.clock())
        message["Message-ID"] = make_msgid(domain=parseaddr(sender)[1].rpartition("@")[2])
        message.set_content(f"`dropload doctor` sent this to try the mail settings for {config.bucket}.")
        deployment.mailer.send(message)
        return f"to {message['To']}" if config.mail else f"written to {config.folder.locate('outbox')}"

    return attempt(PART, _CHECK, send)


def check_alerts(deployment: Deployment) -> Iterator[Finding]:
    config, alerter = deployment.config, deployment.alerter
    if alerter is None:
        return
    title, body = (
        "[dropload] doctor: alerts work",
        f"`dropload doctor` sent this to try the alerts for {config.bucket}.",
    )
    for target in dict.fromkeys(
        [*config.alerts, *(alert for integration in config.integrations.values() for alert in integration.alerts)]
    ):
        yield attempt("alerts", f"post to {target}", partial(alerter.post, target, title, body, is_fault=False))
