"""Mail over SMTP."""

import ipaddress
import smtplib
import ssl
from collections.abc import Mapping
from contextlib import closing, suppress
from email.message import EmailMessage
from email.utils import parseaddr

from dropload.alerts.port import MessageRefused, RecipientsRefused, Reply
from dropload.config.model import MailServer
from dropload.core.errors import Outage
from dropload.core.text import redacted

TIMEOUT_SECONDS = 30
_TOO_LARGE = 552


class SmtpMailer:
    """Sends one run's mail by SMTP.

    Once the server has proved to be down, later messages fail without waiting for it again.
    """

    def __init__(self, server: MailServer, user: str | None, password: str | None) -> None:
        self._server = server
        self._user = user
        self._password = password
        self._down: str | None = None

    def send(self, message: EmailMessage) -> None:
        if self._down:
            raise Outage(self._down)
        try:
            with closing(self._connect()) as connection:
                self._secure(connection)
                refused = self._hand_over(connection, message)
                with suppress(OSError):
                    connection.quit()
        except smtplib.SMTPAuthenticationError as error:
            self._down = self._says(f"refused the login: {self._reply(error)} Check mail.user and mail.password.")
        except smtplib.SMTPResponseException as error:
            self._down = self._says(f"did not take the message: {self._reply(error)}")
        except OSError as error:
            self._down = self._says(f"did not take the message: {self._quote(str(error))}")
        if self._down:
            raise Outage(self._down)
        if refused:
            replies = {address: Reply(code, self._quote(text)) for address, (code, text) in refused.items()}
            refusals = (
                f"{'refused' if reply.is_final else 'put off'} {to}: {reply.code} {reply.text}"
                for to, reply in replies.items()
            )
            raise RecipientsRefused(self._says(" It ".join(refusals)), replies)

    def _connect(self) -> smtplib.SMTP:
        host, port = self._server.host, self._server.port
        # On Cloud Run this machine is called localhost, and Google's relay hangs up on that greeting.
        domain = parseaddr(self._server.sender)[1].rpartition("@")[2]
        name = domain if domain and domain.isascii() else None
        if self._server.implicit_tls:
            return smtplib.SMTP_SSL(host, port, name, timeout=TIMEOUT_SECONDS, context=ssl.create_default_context())
        return smtplib.SMTP(host, port, name, timeout=TIMEOUT_SECONDS)

    def _secure(self, connection: smtplib.SMTP) -> None:
        code, text = connection.ehlo()
        if code // 100 == 4:  # smtplib would go on to HELO, and report only that the line is dead
            raise smtplib.SMTPHeloError(code, text)
        if code != 250:
            connection.helo()
        if not self._server.implicit_tls:
            if connection.has_extn("starttls"):
                connection.starttls(context=ssl.create_default_context())
            elif self._password or not _is_loopback(self._server.host):
                # The messages quote people's data, so only a relay on this machine may take them in the clear.
                raise Outage(self._says("offers no TLS, so nothing was sent. Use a port with STARTTLS, or smtps://."))
        if self._user and self._password:
            if not (self._user + self._password).isascii():
                raise Outage(self._says("cannot be logged in to: mail.user and mail.password must be ASCII."))
            connection.login(self._user, self._password)

    def _hand_over(self, connection: smtplib.SMTP, message: EmailMessage) -> Mapping[str, tuple[int, bytes]]:
        """Send a message and return the addresses that were refused.

        What is raised here is about this message, and not about the server.
        """
        try:
            return connection.send_message(message)
        except smtplib.SMTPRecipientsRefused as error:
            # After a 421 the server hangs up, so those that it had accepted get nothing either.
            if closing_down := [reply for reply in error.recipients.values() if reply[0] == 421]:
                raise smtplib.SMTPResponseException(*closing_down[0]) from None
            if all(code == _TOO_LARGE for code, _ in error.recipients.values()):
                raise MessageRefused(self._says("refused the message as too large.")) from None
            return error.recipients
        except (smtplib.SMTPDataError, smtplib.SMTPSenderRefused) as error:
            if isinstance(error, smtplib.SMTPSenderRefused) and error.smtp_code != _TOO_LARGE:
                raise
            kind = MessageRefused if error.smtp_code >= 500 else Outage
            raise kind(self._says(f"did not take the message: {self._reply(error)}")) from None
        except smtplib.SMTPNotSupportedError as error:
            raise Outage(self._says(f"did not take the message: {error}")) from None

    def _reply(self, error: smtplib.SMTPResponseException) -> str:
        return f"{error.smtp_code} {self._quote(error.smtp_error)}"

    def _quote(self, words: bytes | str) -> str:
        return redacted(words if isinstance(words, str) else words.decode(errors="replace"), [self._password or ""])

    def _says(self, what: str) -> str:
        return f"The mail server {self._server.host}:{self._server.port} {what}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
