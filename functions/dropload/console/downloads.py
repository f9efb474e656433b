"""A table as a CSV download."""

import codecs
import csv
import io
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal

from flask import Response, send_file
from werkzeug.utils import secure_filename

from dropload.core.text import inert


def csv_response(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Response:
    """Return the rows as `name`.csv. Numbers stay numbers, None is empty, and no text can become a formula.

    The file is built whole before it is sent, so that a fault gives an error page rather than a short file.
    """
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    # Excel reads a CSV file as UTF-8 only if it starts with this mark.
    content = io.BytesIO(codecs.BOM_UTF8 + text.getvalue().encode())
    return send_file(content, "text/csv", as_attachment=True, download_name=f"{secure_filename(name) or 'table'}.csv")


def _cell(value: object) -> str:
    match value:
        case None:
            return ""
        case Decimal():
            return f"{value:f}"
        case int() | float():
            return str(value)
        case date():
            return value.isoformat()
    return inert(str(value))
