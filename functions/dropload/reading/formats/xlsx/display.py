"""What a number format shows beside a number's digits: a percent sign, a currency or zeros. It never rounds."""

import re
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dropload.columns.number_forms import CURRENCY, CURRENCY_WORDS

# A quoted text, an escaped letter, padding, something in brackets, or one character.
_TOKEN = re.compile(r'"[^"]*"?|[\\_*].|\[[^\]]*\]|general|.', re.IGNORECASE | re.DOTALL)
_STATED_CURRENCY = re.compile(r"\[\$([^-\]]+)")
_DIGIT = "d"  # stands for a digit in a picture
_PICTURE = re.compile(r"[0(+]*d[d0 ./()-]*")
_PLAIN_CODE = re.compile(r"0(?:0|\\?[ -]|\"[ -]\")*0")  # 00000, or 000\-0000
_LONGEST_FORMAT = 255  # as in Excel
_DIRECTION_MARKS = "\u200e\u200f"


class Display(NamedTuple):
    is_percent: bool = False  # It shows a hundred times the number.
    suffix: str = ""  # A percent sign, which may also be mere text beside the number itself.
    currency: str = ""
    whole_digits: int = 0  # The fewest that it shows before the point, where that is several.
    places: int = 0  # The fewest that it shows after the point.
    picture: str = ""  # Where the digits of a code stand among its dashes, as in ddd-dddd.
    is_plain_code: bool = False  # Only zeros and dashes, which is all that releases before 0.3.0 kept.

    def with_leading_zeros(self, texts: pa.Array) -> pa.Array:
        if self.picture:
            return pa.array(map(self._in_picture, texts.to_pylist()), pa.string())
        if not self.whole_digits:
            return texts
        padded = pc.replace_substring_regex(texts, r"^(-?)(\d+(\.\d+)?)$", rf"\1{'0' * self.whole_digits}\2")
        return pc.replace_substring_regex(padded, rf"^(-?)0*(\d{{{self.whole_digits},}})", r"\1\2")

    def with_trailing_zeros(self, texts: pa.Array) -> pa.Array:
        if not self.places:
            return texts
        pointed = pc.replace_substring_regex(texts, r"^(-?\d+)$", r"\1.")
        padded = pc.replace_substring_regex(pointed, r"(\.\d*)$", rf"\1{'0' * self.places}")
        return pc.replace_substring_regex(padded, rf"(\.\d{{{self.places}}}\d*?)0*$", r"\1")

    def with_currency(self, texts: pa.Array) -> pa.Array:
        """Put the currency in front, wherever the format has it, so that an amount has one spelling."""
        if not self.currency:
            return texts
        space = "" if re.fullmatch(CURRENCY, self.currency) else " "
        return pc.binary_replace_slice(texts, 0, 0, self.currency + space)

    def as_shown(self, texts: pa.Array) -> pa.Array:
        texts = self.with_currency(self.with_trailing_zeros(self.with_leading_zeros(texts)))
        return pc.binary_join_element_wise(texts, self.suffix, "") if self.suffix else texts

    def _in_picture(self, text: str) -> str:
        if not text.isdigit():
            return text
        digits = text.zfill(self.whole_digits)
        first, *later = self.picture.split(_DIGIT)
        # The first place takes the digits that the picture has no room for, and a place with no digit stays empty.
        surplus = max(len(digits) - len(later), 0)
        filling = [""] * (len(later) - len(digits)) + [digits[: surplus + 1], *digits[surplus + 1 :]]
        return first + "".join(digit + literal for digit, literal in zip(filling, later, strict=True))


def display_of(number_format: str) -> Display:
    """Read the format's first section. The later ones are for negative numbers, zero and text."""
    tokens = _TOKEN.findall(number_format[:_LONGEST_FORMAT])
    tokens = tokens[: tokens.index(";")] if ";" in tokens else tokens
    words = "".join(map(_literal, tokens))
    number = "".join(token for token in tokens if token in ("0", "#", "?", ".", ",", "/", "E", "e"))
    is_plain = bool(re.fullmatch(r"[0#?,]*(\.[0#?]*)?", number))  # and not scientific, a fraction or in thousands
    whole, _, fraction = number.partition(".") if is_plain else ("", "", "")
    zeros = 0 if whole.endswith(",") else len(whole.replace(",", "").lstrip("#?"))
    picture = "".join(_DIGIT if token in ("0", "#", "?") else _literal(token) for token in tokens)
    is_code = zeros > 1 or words.startswith("0")
    has_picture = is_code and whole == number and _DIGIT not in words and _PICTURE.fullmatch(picture.strip())
    return Display(
        is_percent="%" in tokens,
        suffix="%" if words.strip(" ()+-") == "%" or "%" in tokens else "",
        currency=_currency(tokens, words),
        whole_digits=zeros if zeros > 1 else 0,
        places=fraction.count("0"),
        picture=picture.strip() if has_picture and picture.strip().strip(_DIGIT) else "",
        is_plain_code=bool(_PLAIN_CODE.fullmatch(number_format)),
    )


def _literal(token: str) -> str:
    """Return the text that a token shows as it is."""
    if token.startswith(('"', "\\")):
        return token[1:].removesuffix('"')
    return token if len(token) == 1 and token not in "0#?.,@" else ""


def _currency(tokens: list[str], words: str) -> str:
    stated = next(filter(None, map(_STATED_CURRENCY.match, tokens)), None)
    sign = re.sub(rf"[\s\d{_DIRECTION_MARKS}]", "", stated[1] if stated else words)
    if symbol := re.search(CURRENCY, sign):
        return symbol[0]
    sign = sign.strip("()+-")
    return sign if stated or (sign in CURRENCY_WORDS and sign[0].isalpha()) else ""
