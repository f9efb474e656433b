"""Turn one topic's notices into an email for its owners, an email for its sender, or a short text for chat."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime, parseaddr
from typing import NamedTuple
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest

from dropload.alerts.advice import next_step, outcome_of, senders_next_step
from dropload.alerts.attachments import Attachment, enclose
from dropload.alerts.notice import Notice
from dropload.alerts.plain_words import problem_for_sender, repeat_for_sender, sender_can_mend, what_column_holds
from dropload.buckets.port import Bucket
from dropload.config.matching import day_of
from dropload.config.model import Config, Integration, MailServer
from dropload.config.variants import layout_for
from dropload.core.names import upload_day_in
from dropload.core.problems import Problem
from dropload.core.results import FileResult, Status
from dropload.core.scheme import Column
from dropload.core.text import counted, one_line, place_of, printable

# Together these keep an email's text to some tens of kilobytes, however much has failed.
_FILES_IN_DETAIL = 20
_FILES_NAMED = 100
_ERRORS_SHOWN = 10
_OF_ONE_KIND = 3
_TEXTS_SHOWN = 20
_LONGEST_TEXT = 10_000
_LONGEST_SUBJECT = 200
_COLUMNS_SHOWN = 50
_LINES_IN_BRIEF = 5
_LONGEST_BRIEF_LINE = 300
_MENTION = re.compile(r"(?<!\w)@(?=\w)|<(?=[!@#])")

_templates = Environment(
    loader=PackageLoader("dropload.alerts"),
    autoescape=select_autoescape(),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"one_line": one_line, "printable": printable, "place": place_of, "counted": counted}


class _Section(NamedTuple):
    """What an email says of one file."""

    file: FileResult
    outcome: str
    errors: list[tuple[Problem, str]]  # Each comes with its text for this email's reader.
    next_step: str | None
    attached_report: str | None = None


def compose(
    config: Config, bucket: Bucket, notices: Sequence[Notice], to: Sequence[str], now: datetime
) -> EmailMessage:
    """Return the full email for one topic's notices, of which either all or none are for its sender."""
    for_sender, integration = notices[0].for_sender, config.integrations.get(notices[0].topic)
    files, texts = _files_of(notices), [notice.text for notice in notices if notice.text]
    attachments: list[Attachment] = []
    if for_sender:
        sections, attachments = _senders_sections(bucket, integration, files[:_FILES_IN_DETAIL])
    else:
        sections = [_owners_section(result, integration) for result in files[:_FILES_IN_DETAIL]]
    columns = _expected_columns(integration, files, now) if integration else ()
    context = {
        "title": _title(notices),
        "texts": [_cut(text, _LONGEST_TEXT) for text in texts[-_TEXTS_SHOWN:]],
        "texts_left_out": len(texts[:-_TEXTS_SHOWN]),
        "sections": sections,
        "others": [
            (result, outcome_of(result, for_sender=for_sender)) for result in files[_FILES_IN_DETAIL:_FILES_NAMED]
        ],
        "files_left_out": len(files[_FILES_NAMED:]),
        "expected": [(column.source, what_column_holds(column)) for column in columns if not column.from_path][
            :_COLUMNS_SHOWN
        ],
        "page_of": lambda result: _file_page(config, notices[0], result),
        "topic_page": _topic_page(config, notices[0]),
        "bucket": None if for_sender else bucket.locate("").rstrip("/"),
    }
    message = _headed(config.mail, notices, to, now)
    if for_sender and (owners := (integration and integration.notify) or config.notify):
        message["Reply-To"] = owners
    message.set_content(_templates.get_template("notice.txt").render(context), cte="quoted-printable")
    message.add_alternative(_templates.get_template("notice.html").render(context), "html", cte="quoted-printable")
    for name, content in attachments:
        kind = ("text", "csv") if name.endswith(".csv") else ("application", "octet-stream")
        # Rows that were set aside are in whatever encoding their file had.
        charset = {"charset": "utf-8"} if name.endswith(".errors.csv") else {}
        message.add_attachment(content, *kind, filename=name, params=charset)
    return message


def _expected_columns(integration: Integration, files: Sequence[FileResult], now: datetime) -> tuple[Column, ...]:
    """Return the columns that the files to be mended must have, or none if their variants disagree."""
    schemes = set()
    for result in files:
        if any(map(sender_can_mend, result.errors)):
            uploaded = upload_day_in(result.moved_to or "", integration.layout.timezone) or now
            schemes.add(layout_for(integration, result.file, day_of(integration, result.file), uploaded).columns)
    return schemes.pop() if len(schemes) == 1 else ()


def compose_short(config: Config, notices: Sequence[Notice], to: Sequence[str], now: datetime) -> EmailMessage:
    """Return the email that goes when a mail server refuses the full email, for its size or for what it quotes."""
    if notices[0].for_sender:
        lines = [
            f"{one_line(result.file)}: {outcome_of(result, for_sender=True)}"
            for result in _files_of(notices)[:_LINES_IN_BRIEF]
        ]
        text = "\n".join([*lines, "The details could not be sent by email. Ask the people who receive your files."])
    else:
        text = f"{brief(config, notices)[1]}\nThe mail server refused the full email. See `dropload history`."
    return plain_email(config.mail, notices, to, now, text)


def plain_email(
    mail: MailServer | None, notices: Sequence[Notice], to: Sequence[str], now: datetime, text: str
) -> EmailMessage:
    message = _headed(mail, notices, to, now)
    message.set_content(printable(text), cte="quoted-printable")
    return message


def brief(config: Config, notices: Sequence[Notice]) -> tuple[str, str]:
    """Return a title and a few lines. They hold names and codes but no message, which may quote a cell."""
    files = _files_of(notices)
    lines = [
        *dict.fromkeys(notice.brief for notice in notices if notice.brief),
        *(f"{result.file}: {outcome_of(result)}{_first_error(result)}" for result in files),
    ]
    shown = [_cut(one_line(line), _LONGEST_BRIEF_LINE) for line in lines[:_LINES_IN_BRIEF]]
    if len(lines) > len(shown):
        shown.append(f"And {len(lines) - len(shown):,} more.")
    body = "\n".join(shown or ["`dropload status` has the details."])
    # A file named @everyone must not page everyone.
    title, body = (_MENTION.sub(r"\g<0> ", text) for text in (f"[dropload] {_title(notices)}", body))
    # Chat services cut long messages, so several files share one link, to the page that lists them.
    page = _file_page(config, notices[0], files[0]) if len(files) == 1 else _topic_page(config, notices[0])
    return title, f"{body}\n{page}" if page else body


def _headed(mail: MailServer | None, notices: Sequence[Notice], to: Sequence[str], now: datetime) -> EmailMessage:
    sender = mail.sender if mail else "dropload@localhost"
    identifier = xxh3_64_hexdigest("\0".join([notices[0].topic, *(notice.id for notice in notices)]).encode())
    subject = _title(notices) if notices[0].for_sender else f"[dropload] {_title(notices)}"
    message = EmailMessage(SMTP)
    message["Subject"] = subject.replace("=?", "= ?")  # Otherwise it would be decoded as an encoded word.
    message["From"] = sender
    message["To"] = tuple(to)
    message["Date"] = format_datetime(now)
    message["Message-ID"] = f"<{identifier}@{parseaddr(sender)[1].rpartition('@')[2]}>"
    message["Auto-Submitted"] = "auto-generated"
    return message


def _owners_section(result: FileResult, integration: Integration | None) -> _Section:
    errors = [(problem, problem.message_about(result.moved_to)) for problem in _sample(result)]
    return _Section(result, outcome_of(result), errors, next_step(result, integration))


def _senders_sections(
    bucket: Bucket, integration: Integration | None, files: Sequence[FileResult]
) -> tuple[list[_Section], list[Attachment]]:
    if integration and integration.layout.pgp_key:  # Rows that came encrypted must not go back in the clear.
        files = [replace(result, rejects=None) for result in files]
    sections: list[_Section] = []
    attachments: list[Attachment] = []
    for result, (report, rejects) in zip(files, enclose(bucket, files), strict=True):
        shown = replace(
            result,
            moved_to=None,
            report=None,
            notes=(),
            warnings=(),
            repeats=tuple(replace(repeat, summary=repeat_for_sender(repeat)) for repeat in result.repeats),
        )
        step = senders_next_step(result, integration, rejects.name if rejects else None)
        outcome = outcome_of(result, for_sender=True)
        errors = [(problem, problem_for_sender(problem)) for problem in _sample(result)]
        sections.append(_Section(shown, outcome, errors, step, report.name if report else None))
        attachments += filter(None, (report, rejects))
    return sections, attachments


def _sample(result: FileResult) -> list[Problem]:
    """Return the first few problems of each kind, so that one mistake in every row does not hide the others."""
    seen: Counter[tuple[str, str | None]] = Counter()
    sample = []
    for problem in result.errors:
        seen[problem.code, problem.column] += 1
        if len(result.errors) <= _ERRORS_SHOWN or seen[problem.code, problem.column] <= _OF_ONE_KIND:
            sample.append(problem)
    return sample[:_ERRORS_SHOWN]


def _files_of(notices: Sequence[Notice]) -> list[FileResult]:
    """Return the notices' files, the most urgent first."""
    files = (result for notice in notices for result in notice.files)

    def urgency(file: FileResult) -> tuple[bool, ...]:
        return file.status is not Status.FAILED, not file.errors, not file.warnings, file.status is Status.LOADED

    return sorted(files, key=urgency)


def _title(notices: Sequence[Notice]) -> str:
    first, files = notices[0], _files_of(notices)
    words = [_few_words(result, for_sender=first.for_sender) for result in files]
    if len(files) == 1:
        headlines = [f"{files[0].file} {words[0]}"]
    else:
        headlines = [f"{counted(count, 'file')} {what}" for what, count in Counter(words).items()]
    summary = ", ".join([*headlines, *dict.fromkeys(notice.headline for notice in notices if notice.headline)])
    named = first.topic and not first.for_sender  # A sender does not know what the integration is called.
    return _cut(one_line(f"{first.topic}: {summary}" if named else summary), _LONGEST_SUBJECT)


def _few_words(result: FileResult, *, for_sender: bool) -> str:
    match result.status:
        case Status.LOADED if result.bad_rows:
            return "loaded with rows set aside"
        case Status.LOADED if result.warnings:
            return "loaded but unusual"
        case Status.DUPLICATE:
            return "skipped as already loaded"
        case Status.WAITING:
            return "stuck"
        case Status.FAILED | Status.SUPERSEDED if for_sender:
            return "could not be loaded"
    return result.status


def _first_error(result: FileResult) -> str:
    first = next(iter((*result.errors, *result.warnings)), None)
    if not first:
        return ""
    place = place_of(replace(first, value=None))
    return f" {place}{': ' if place else ''}[{first.code}]"


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def _topic_page(config: Config, notice: Notice) -> str | None:
    """Return the address of the console's page for the notice's integration. Senders cannot open it, so get none."""
    if not config.console_url or notice.for_sender or notice.topic not in config.integrations:
        return None
    return f"{config.console_url}/integrations/{_quoted(notice.topic)}"


def _file_page(config: Config, notice: Notice, result: FileResult) -> str | None:
    """Return the address of a file's page. The archived name tells apart two uploads of one name."""
    page = _topic_page(config, notice)
    return f"{page}/file?file={_quoted(result.moved_to or result.file)}" if page else None


def _quoted(name: str) -> str:
    quoted = quote(name, safe="", errors="surrogateescape")
    # Mail and chat programs take a final dot for the end of the sentence, and leave it out of the link.
    return f"{quoted[:-1]}%2E" if quoted.endswith(".") else quoted
