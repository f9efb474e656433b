"""Follow a page of the manual as its reader would, and compare what happens with what the page shows.

- A block or a table is saved as a file if the paragraph before it ends with a path in backticks and a colon.
- In a `console` block, each line that starts with `$ ` is run, and must print the lines below it.
- An `email` block must be part of a message that the last `console` block sent.
- In what is shown, `...` stands for any text, and white space and the length of a table's rule do not count.
"""

import os
import re
import shlex
import subprocess
from datetime import UTC, datetime, timedelta
from email import message_from_bytes, policy
from pathlib import Path

import openpyxl
from click.testing import CliRunner

from dropload.cli import main

TODAY = datetime(2026, 3, 9, 10, tzinfo=UTC)
BLOCK = re.compile(
    r"(?:`(?P<path>[\w./-]+\.\w+)`:\n\n)?(?:^```(?P<language>\w*)\n(?P<text>.*?)^```$|(?P<table>(?:^\|[^\n]*\n)+))",
    re.MULTILINE | re.DOTALL,
)


def shows(shown, actual):
    """Return whether `actual` is the text that a page shows."""

    def squeezed(text):
        return " ".join(re.sub("─+", "─", text).split())

    pattern = ".*".join(re.escape(part.strip()) for part in squeezed(shown).split("..."))
    return re.fullmatch(pattern, squeezed(actual)) is not None


class Reader:
    """Someone who works in the current folder, starts at TODAY and takes a minute over each command."""

    def __init__(self):
        self.now = TODAY
        self.commands_run = 0
        self._exit_code = 0
        self._earlier_mail = set()

    def follow(self, page):
        for block in BLOCK.finditer(page):
            if block["language"] == "console":
                self._earlier_mail = set(Path("outbox").glob("*.eml"))
                for step in re.split(r"^\$ ", block["text"], flags=re.MULTILINE)[1:]:
                    command, _, shown = step.partition("\n")
                    self.expect(command, shown, self._run(command))
            elif block["language"] == "email":
                self.expect("The new mail", f"... {block['text']} ...", self._new_mail())
            elif block["path"]:
                path = Path(block["path"])
                path.parent.mkdir(parents=True, exist_ok=True)
                if block["table"]:
                    _save_workbook(path, block["table"])
                else:
                    path.write_text(block["text"], encoding="utf-8")

    def expect(self, source, shown, actual):
        assert shows(shown, actual), f"{source}\n\nThe page shows:\n{shown}\nThe reader gets:\n{actual}"

    def _run(self, command):
        self.commands_run += 1
        if command == "echo $?":
            return str(self._exit_code)
        program, *arguments = shlex.split(command)
        if program != "dropload":
            return subprocess.run(command, shell=True, check=True, capture_output=True, text=True).stdout
        self._date_uploads()
        self.now += timedelta(minutes=1)
        if "--now" not in arguments:
            arguments += ["--now", self.now.isoformat()]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        self._exit_code = result.exit_code
        return result.output

    def _date_uploads(self):
        """Move the times of newly written files from the real clock to the reader's."""
        for path in Path("bucket").rglob("*"):
            if path.is_file() and path.stat().st_mtime > self.now.timestamp():
                os.utime(path, (self.now.timestamp(), self.now.timestamp()))

    def _new_mail(self):
        paths = sorted(set(Path("outbox").glob("*.eml")) - self._earlier_mail)
        messages = (message_from_bytes(path.read_bytes(), policy=policy.default) for path in paths)
        return "\n".join(message.get_body(("plain",)).get_content() for message in messages)


def _save_workbook(path, table):
    """Type a Markdown table into a sheet, where numbers and percentages become numeric cells as they do in Excel."""
    workbook = openpyxl.Workbook()
    lines = [line for line in table.splitlines() if not re.fullmatch(r"[|: -]*-[|: -]*", line)]
    for row, line in enumerate(lines, 1):
        for column, padded in enumerate(line[1:-1].split("|"), 1):
            text, cell = padded.strip(), workbook.active.cell(row, column)
            if re.fullmatch(r"[\d.]+%", text):
                cell.value, cell.number_format = float(text[:-1]) / 100, "0%"
            elif re.fullmatch(r"[\d.]+", text):
                cell.value = float(text)
            else:
                cell.value = text or None
    workbook.save(path)
