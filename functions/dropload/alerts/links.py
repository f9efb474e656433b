"""Links from owners' emails and alerts to the console. Senders cannot open it, so they get none."""

from urllib.parse import quote

from dropload.alerts.notice import Notice
from dropload.config.model import Config
from dropload.core.results import FileResult


def topic_page(config: Config, notice: Notice) -> str | None:
    """Return the address of the page of the notice's integration, if it has one that its readers may open."""
    if not config.console_url or notice.for_sender or notice.topic not in config.integrations:
        return None
    return f"{config.console_url}/integrations/{_quoted(notice.topic)}"


def file_page(config: Config, notice: Notice, result: FileResult) -> str | None:
    """Return the address of a file's page. The archived name tells apart two uploads of one name."""
    page = topic_page(config, notice)
    return f"{page}/file?file={_quoted(result.moved_to or result.file)}" if page else None


def _quoted(name: str) -> str:
    quoted = quote(name, safe="", errors="surrogateescape")
    # Mail and chat programs take a final dot for the end of the sentence, and leave it out of the link.
    return f"{quoted[:-1]}%2E" if quoted.endswith(".") else quoted
