"""Telling a totals row by its label and by the sums of the rows above it."""

import re

from dropload.reading.rules.header import fold

_WORDS = (
    "(?:sub-?|zwischen|gesamt|end|eind|sous-)?(?:totals?|totale[sn]?|totali|totaal|totalt|totaux|summe|summa)"
    "|sum|suma|soma|somme|gesamt|insgesamt|gesamtergebnis|gesamtbetrag|i alt|yhteensä|razem|ogółem|celkem|spolu"
    "|összesen|toplam|итого|всего|разом|σύνολο|合计|总计|合計|総計|總計|합계|총계"
)
TOTAL_WORD = re.compile(rf"(?<!\w)(?:{_WORDS})(?!\w)", re.IGNORECASE)
_LABEL = re.compile(
    rf"\W*(?:(?:grand|gran|report|overall|net|sum|sub|genel|общий) )?(?:{_WORDS})"
    r"(?: (?:général|general|generale|geral|complessivo|sum|all))?(?: ?[(:].*|\W*)"
)


def is_total_label(text: str) -> bool:
    """Return whether a cell says no more than that its row is a total. `Total Wine` is a shop."""
    return len(text) < 100 and bool(_LABEL.fullmatch(fold(text)))
