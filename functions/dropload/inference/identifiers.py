"""Columns of digits that name something and count nothing, so that a number type would damage them."""

import re

from dropload.core.scheme import ColumnType
from dropload.inference.numbers import NumberEvidence

_NUMBER_WORD = r"(?:_?(?:code|no|nr|num|number|nummer|id))"
# Each kind has the end of a column's name, and the fewest digits that such a value has.
_KINDS = {
    "postal codes": (
        rf"(?:zip|zcta|postal|post_?code|plz|postleitzahl|cep|pin_?code|c[oó]digo_postal){_NUMBER_WORD}?",
        3,
    ),
    "telephone numbers": (rf"(?:\w*phone|tel|tele[fp]\w+|mobile?|cell|fax|msisdn|handy){_NUMBER_WORD}?", 7),
    "article numbers": (rf"(?:sku|ean|upc|gtin|isbn|issn|barcode|plu|ndc){_NUMBER_WORD}?", 4),
    "official numbers": (
        rf"(?:ssn|ein|nif|cpf|cnpj|siren|siret|abn|npi|duns|cusip|sedol|cik|imei|iccid|fips|geoid|naics|blz|bsb)"
        rf"{_NUMBER_WORD}?|(?:tax|vat|national)_?id",
        1,
    ),
    "reference numbers": (
        r"(?:account|acct|konto|card|routing|tracking|serial|policy|passport|licen[cs]e|vat|tax|social_security|part"
        r"|article|artikel|member|customer|kunden|employee|reference|ref)_?(?:no|nr|num|number|nummer)",
        4,
    ),
    "codes": (r"(?!(?:status|error|exit|response|return)_)[a-z]+_code", 4),
}
_VERSION = re.compile(r"(?:^|_)(?:version|ver|release|revision|firmware|build|section|clause|chapter)(?:_n\w+)?$")


def why_no_number(name: str, numbers: NumberEvidence, *, is_money: bool) -> str | None:
    """Return why a column that would read as numbers must be text, as the end of a sentence."""
    if is_money or numbers.unit:
        return None
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower().rstrip("0123456789_")
    if numbers.type_under(".") is ColumnType.INTEGER:
        for kind, (ending, fewest_digits) in _KINDS.items():
            if re.search(rf"(?:^|_)(?:{ending})$", words) and numbers.all_have_digits(fewest_digits):
                return f"it seems to hold {kind}, and a later one may start with 0 or have a letter"
        return None
    if twins := numbers.version_twins:
        return f"{twins[0]} and {twins[1]} would be one number, and seem to be two versions"
    if _VERSION.search(words) and numbers.written_marks <= {"."} and not numbers.has_signs:
        return "it seems to hold versions, and 1.1 and 1.10 would be one number"
    return None
