"""Why a text is not a number, and the setting that would load it."""

import re

from dropload.columns.codes import ValueCode
from dropload.columns.flags import OTHER_MARK, two_readings
from dropload.columns.number_forms import CURRENCY, UNIT_STAND_IN, Style, forms_of
from dropload.columns.parser import Advice, or_another_type, setting
from dropload.core.problems import Message, column_edit, setting_edit

_MARK_NAMES = {".": "point", ",": "comma"}
_LONGEST = 60
_BEFORE = re.compile(r"[-+−(\s]*([^\s\d()+−.,-][^\d]*?)[-+−(\s]*\d")
_AFTER = re.compile(r"[^\d]*\d[\d.,'’\s]*?(?:[eE][-+]?\d+)?(?:([.,]-+)|[-)\s]*([^\s\d.,()+-].*?))[)\s]*")
_CODE = re.compile(r"[^\W\d]+-\d")  # INV-12 is not minus twelve
# Dropping one of these would change the value: a debit or credit, a bound, a multiple or a subunit.
_NO_UNIT = re.compile(r"(?i:[cd]r\.?|db|[cdsh]|[<>≤≥~≈].*)|[kKMB]|[kKM]\s?[$€£]|[mb]n|Mio\.?|Mrd\.?|[¢p]")
_NO_UNIT_WORD = re.compile(
    r"(?i)\b(?:hundred|thousand|[mb]illion|trillion|dozen|lakh|crore|about|approx|ca|est|estimated|max|or|to|[ap]\.?m)s?\b"
    r"|^[:?*]|^[x×h]\d|[?*+]$"
)
# With any other digit, the text is the rest of a duration, a range or a fraction: 1h 30m, 1/2.
_DIGITS_OF_A_UNIT = re.compile(r"(?<=[^\W\d])[23](?!\d)|(?<=/) ?10+ ?(?=[^\W\d])")
# Only money and percentages are written with their unit first. Any other word there qualifies the number: about 12.
_LEADING_UNIT = re.compile(rf".*(?:{CURRENCY}|%).*|[A-Z]{{3}}|(?:R[spM]?|[kK]r|S?Fr|[DN]kr|zł|Kč|Ft|lei|Ksh|S/|Bs)\.?")


def advise_number(text: str, code: ValueCode, style: Style) -> Advice:
    if code is ValueCode.AMBIGUOUS_NUMBER:
        return Advice(two_readings(text), "could have a decimal mark or a thousands mark")
    if code is ValueCode.WRONG_DECIMAL_MARK and style.decimal:
        declared, opposite = _MARK_NAMES[style.decimal], OTHER_MARK[style.decimal]
        return Advice(
            Message(
                f"Numbers here take a decimal {declared}, "
                f"and this one is written for a decimal {_MARK_NAMES[opposite]}.",
                "Rewrite it.",
                f"Or have {setting('decimal', opposite)}.",
                setting_edit("decimal", opposite),
            ),
            f"are not written with a decimal {declared}",
        )
    if style.whole and _is_number(text, style):
        return Advice(
            Message(
                "This is not a whole number.",
                "Round it.",
                "Or have the column declared as NUMERIC.",
                column_edit("type", "NUMERIC"),
            ),
            "are not whole numbers",
        )
    unit = unit_in(text) or (_is_number(text, style._replace(unit=None)) and "".join(re.findall(CURRENCY, text)))
    if unit and style.unit:
        return Advice(
            Message(
                f"Numbers here are in {style.unit}, and this one is in {unit}.",
                "Convert it.",
                f"If the whole column has changed, have {setting('unit', unit)}.",
                column_edit("unit", unit),
            ),
            f"are in {unit}, not {style.unit}",
        )
    if unit:
        return Advice(
            Message(
                f"This number has {unit} beside it.",
                "Write the number alone.",
                f"If the whole column is in that unit, have {setting('unit', unit)}, "
                "which drops the text and leaves the number as it is.",
                column_edit("unit", unit),
            ),
            f"have {unit} beside the number",
        )
    what, example = ("whole number", "42") if style.whole else ("number", "12.5")
    return Advice(
        Message(f"This is not a {what}.", f"Write one such as {example} or -7, with no other text.").plus(
            or_another_type(text)
        ),
        f"are not {what}s",
    )


def unit_in(text: str) -> str | None:
    """Return the text beside a number that `unit` could drop without changing what the number means."""
    if len(text) > _LONGEST or _CODE.match(text):
        return None
    for found in (_AFTER.fullmatch(text), _BEFORE.match(text)):
        unit = found[found.lastindex or 0] if found else None
        if not unit or _NO_UNIT.fullmatch(unit) or re.fullmatch(CURRENCY, unit):
            continue
        if _NO_UNIT_WORD.search(unit) or re.search("[0-9]", _DIGITS_OF_A_UNIT.sub("", unit)):
            continue
        if found and found.re is _BEFORE and not _LEADING_UNIT.fullmatch(unit):
            continue
        if _is_number(text, Style(None, unit, whole=False)):
            return unit
    return None


def _is_number(text: str, style: Style) -> bool:
    if style.unit:  # whose own digits are no part of the shape
        text, style = text.replace(style.unit, UNIT_STAND_IN), style._replace(unit=UNIT_STAND_IN)
    forms = forms_of(re.sub("[0-9]", "1", text), style)
    return any(form.fault not in (ValueCode.NOT_A_NUMBER, ValueCode.NOT_AN_INTEGER) for form in forms)
