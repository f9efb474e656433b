"""Every way to write a number: its marks, its sign, and a currency or unit beside it.

A text's shape is the text with each digit as 1. A column has few shapes, so each is read once, here, and `numbers`
applies the answer to all its rows.
"""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from dropload.columns.codes import ValueCode
from dropload.columns.flags import OTHER_MARK, Sign

SPACERS = " \u00a0\u202f\u2009'’"
UNIT_STAND_IN = "\ue000"  # for a unit such as m2, whose digit is no part of the number

# Unicode's currency symbols, less the cent, the mill and other subunits, and ¤, which is what a damaged € looks like.
_SYMBOLS = r"$£¥֏؋৳૱௹฿៛\u20a0-\u20a4\u20a6-\u20af\u20b1-\u20c1﷼﹩＄￡￥￦"
# Countries are listed, because other letters may be a multiple: 5 M$ is five million.
CURRENCY = rf"(?:US|AU?|CA?|NZ|HK|SG?|NT|MX|AR|CL|CO|RD|EC|R)\$|\$\s?(?:US|CA)|(?:CN|JP)¥|E£|[{_SYMBOLS}]"

# Only these are taken for a currency in words: other letters beside a number are as likely to make it a code.
CURRENCY_WORDS = frozenset(
    "USD EUR GBP CHF JPY CNY CAD AUD NZD SEK NOK DKK PLN CZK HUF RON BGN TRY RUB UAH INR BRL MXN ARS CLP COP ZAR SGD "  # noqa: SIM905
    "HKD KRW IDR THB AED SAR ILS kr kr. zł Kč Ft lei Fr. Rs Rs. Rp TL руб. грн 円 元 ,- .-".split()
)
# The signs that may stand for each of those codes.
_SIGNS = dict(
    re.findall(
        r"(\w+)=(\S+)",
        "USD=$|US$ EUR=€ GBP=£ CHF=Fr. JPY=¥|円 CNY=¥|元 CAD=$|C$|CA$ AUD=$|A$|AU$ NZD=$|NZ$ SEK=kr NOK=kr DKK=kr|kr. "
        "PLN=zł CZK=Kč HUF=Ft RON=lei TRY=₺|TL RUB=₽|руб. UAH=₴|грн INR=₹|Rs|Rs. BRL=R$ MXN=$|MX$ ARS=$ CLP=$ COP=$ "
        "ZAR=R SGD=$|S$ HKD=$|HK$ KRW=₩ IDR=Rp THB=฿ ILS=₪",
    )
)

_MINUSES = "-−\N{EN DASH}\N{NON-BREAKING HYPHEN}\N{FULLWIDTH HYPHEN-MINUS}"
_IS_NEGATIVE = {"1": False, "+1": False, "1+": False, "-1": True, "1-": True, "(1)": True}
_SHOWS = {".": Sign.DECIMAL_POINT, ",": Sign.DECIMAL_COMMA}
_MOST_AFFIXES = 8


def _grammar(mark: str) -> re.Pattern[str]:
    groups = [rf"1\d{{0,2}}(?:[{spacer}]\d{{3}})+" for spacer in (OTHER_MARK[mark], SPACERS)]
    if mark == ".":
        groups.append(r"1\d?(?:,\d\d)+,\d{3}")  # lakhs and crores
    bare = rf"(?:\d++(?:[{mark}]\d*+)?|[{mark}]\d++)(?:[eE][-+]?\d{{1,4}})?"
    return re.compile(rf"{bare}|(?:{'|'.join(groups)})(?:[{mark}]\d*+)?", re.ASCII)


_GRAMMARS = {mark: _grammar(mark) for mark in ".,"}


class Style(NamedTuple):
    """What a column's settings say of its numbers."""

    decimal: str | None
    unit: str | None
    whole: bool
    real: bool = False  # They were numbers in the file, so a word before one is the currency of its cell's format.


class Form(NamedTuple):
    fault: ValueCode | None = None
    start: int = 0  # the bytes of the number itself, without its sign
    end: int = 0
    negative: bool = False
    decimal_comma: bool = False
    scientific: bool = False
    places: int = 0
    shows: Sign | None = None
    currency: str | None = None


def is_currency(unit: str) -> bool:
    return (unit in CURRENCY_WORDS and unit[0].isalpha()) or bool(re.fullmatch(CURRENCY, unit))


def is_same_currency(first: str, second: str) -> bool:
    """Return whether the two are the same, or one is a code such as EUR and the other its sign."""
    first, second = _usual_spelling(first), _usual_spelling(second)
    return first in (second, *_SIGNS.get(second, "").split("|")) or second in _SIGNS.get(first, "").split("|")


def forms_of(shape: str, style: Style) -> tuple[Form, Form]:
    """Return the forms of this shape without and with a zero as its first digit, since 0,673 is a fraction."""
    return _form(shape, style), _form(shape.replace("1", "0", 1), style)


def _form(shape: str, style: Style) -> Form:
    refused = Form(ValueCode.NOT_AN_INTEGER if style.whole else ValueCode.NOT_A_NUMBER)
    affix, amount = _patterns(style.unit, style.real)
    found = amount.fullmatch(shape)
    if not found:
        return refused
    number = found["number"]
    before, after = (list(affix.finditer(found[side])) for side in ("before", "after"))
    signs = f"{_signs(before)}1{_signs(after)}"
    units, currencies = ([piece[kind] for piece in before + after if piece[kind]] for kind in ("unit", "currency"))
    marks = [mark for mark, grammar in _GRAMMARS.items() if grammar.fullmatch(number)]
    scientific = "e" in number.lower()
    if not marks or signs not in _IS_NEGATIVE or len(units) > 1 or len(currencies) > 1:
        return refused
    if currencies and style.unit and (not units or re.search(CURRENCY, style.unit)):
        return refused
    if scientific and not style.real and (currencies or not signs.endswith("1")):
        return refused
    # 45,- is a price with no cents, and 65+ a range.
    if (signs == "1-" and number[-1] in ".,") or (signs == "1+" and number[-3:-2] not in (".", ",")):
        return refused
    fault, mark, shows = _decimal_mark(number, marks, style)
    if fault:
        return Form(fault)
    return Form(
        start=len(found["before"].encode()),
        end=len(shape[: found.end("number")].encode()),
        negative=_IS_NEGATIVE[signs],
        decimal_comma=mark == ",",
        scientific=scientific,
        places=len(number.partition(mark)[2]),
        shows=shows,
        currency=_usual_spelling(currencies[0]) if currencies else None,
    )


def _decimal_mark(number: str, marks: list[str], style: Style) -> tuple[ValueCode | None, str, Sign | None]:
    """Choose among the marks under which the number can be read, and say what it shows of its column."""
    if style.decimal:
        return None if style.decimal in marks else ValueCode.WRONG_DECIMAL_MARK, style.decimal, None
    if len(marks) == 1:
        return None, marks[0], _SHOWS[marks[0]]
    if "," in number or ("." in number and style.whole):
        return ValueCode.AMBIGUOUS_NUMBER, ".", None
    return None, ".", Sign.POINT_OR_THOUSANDS if "." in number else None


def _signs(affixes: list[re.Match[str]]) -> str:
    return "".join("-" if affix["sign"] in _MINUSES else affix["sign"] for affix in affixes if affix["sign"])


def _usual_spelling(currency: str) -> str:
    return unicodedata.normalize("NFKC", currency) if currency >= "\N{SMALL DOLLAR SIGN}" else currency


@lru_cache(maxsize=256)
def _patterns(unit: str | None, real: bool) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Return patterns for one thing that may stand beside a number, and a number with such things around it."""
    kinds = {
        "unit": r"\s".join(map(re.escape, unit.split())) if unit else "(?!)",
        "currency": rf"[^\s\d]+(?= )|{CURRENCY}" if real else CURRENCY,
        "sign": f"[{_MINUSES}+()]",
        "space": r"[^\S\r\n]++|[\u200e\u200f]",
    }
    affixes = f"(?:{'|'.join(kinds.values())}){{0,{_MOST_AFFIXES}}}+"
    return (
        re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in kinds.items())),
        re.compile(f"(?P<before>{affixes})(?P<number>[.,]?[01](?:.*[01])?+[.,]??)(?P<after>{affixes})"),
    )
