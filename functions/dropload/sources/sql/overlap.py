"""Tell whether a query can be shown to give each row in one time chunk only.

That needs a pair of comparisons which `half_open` can make `>=` and `<`. What a function, a variable or a CTE does
with a bound cannot be seen, and an inclusive end there would put a row on the edge of two chunks into both.
"""

from collections.abc import Sequence

from dropload.sources.sql.bounds import END, START, EdgeComparison, aliases_in, comparisons_in, without_between
from dropload.sources.sql.text import Token, tokens_of, window_names

_WHOLE_FILTER = -1  # A filter has no SELECT of its own.
_SET_OPERATORS = ("UNION", "EXCEPT", "INTERSECT", "MINUS")
_COMBINING_ROWS = frozenset(["GROUP", "DISTINCT", "OVER", "LIMIT", "TOP", "FETCH", "COUNT", "SUM", "AVG", "MIN", "MAX"])


def chunks_may_overlap(query: str | None, row_filter: str | None) -> bool:
    # The filter applies to whatever the query gives, so it is enough by itself.
    if row_filter and window_names(row_filter):
        return not _is_bounded(row_filter)
    return not _is_bounded(query or "")


def rows_depend_on_chunk(query: str) -> bool:
    """Return whether a query may give other rows for a whole day than for its chunks, as one of totals does."""
    words = [token.text for token in tokens_of(query)]
    selected = words[: words.index("FROM")] if "FROM" in words else words
    return not (_COMBINING_ROWS.isdisjoint(words) and {START, END}.isdisjoint(selected))


def _is_bounded(sql: str) -> bool:
    """Return whether every use of a bound is in, or inside, a SELECT that has a pair of comparisons."""
    tokens = tokens_of(without_between(sql))
    outer_words = {token.text for token in tokens if not token.depth}
    if tokens[0].text == "SELECT" and not any(token.text in ("FROM", "(", ";") for token in tokens):
        return True  # It lists the chunks themselves.
    comparisons = list(comparisons_in(tokens))
    bounded = {
        _selects_around(tokens, tokens.index(lower.token))[0]
        for lower in comparisons
        for upper in comparisons
        if _meet(lower, upper) and not _is_optional(tokens, lower, upper, comparisons)
    }
    main_select = _selects_around(tokens, len(tokens) - 1)[-2:][0]
    if main_select in bounded and outer_words.isdisjoint(_SET_OPERATORS) and ";" not in outer_words:
        return True
    aliases = aliases_in(tokens)
    for place, token in enumerate(tokens):
        is_use = token.text in (START, END) or (token.text in aliases and tokens[place - 1].text != "AS")
        if is_use and bounded.isdisjoint(_selects_around(tokens, place)) and not _is_only_named(tokens, place):
            return False
    return bool(bounded)


def _meet(lower: EdgeComparison, upper: EdgeComparison) -> bool:
    """Return whether the upper bound of one chunk is the lower bound of the next."""
    are_bounds = (lower.edge.parameter, lower.sign[0], upper.edge.parameter, upper.sign[0]) == (START, ">", END, "<")
    same_form = lower.subject == upper.subject and lower.edge.functions == upper.edge.functions
    return are_bounds and same_form and upper.edge.shift in (lower.edge.shift, (*lower.edge.shift, "-", "1"))


def _is_optional(
    tokens: Sequence[Token], lower: EdgeComparison, upper: EdgeComparison, comparisons: Sequence[EdgeComparison]
) -> bool:
    """Return whether an OR lets a row in by the bounds of another column, as in `created ... OR updated ...`."""
    for other in comparisons:
        if other.subject == lower.subject and other is not upper:
            continue
        first, last = sorted((tokens.index(lower.token), tokens.index(other.token)))
        between = tokens[first : last + 1]
        depth = min(token.depth for token in between)
        words = {token.text for token in between if token.depth == depth}
        if "OR" in words and "SELECT" not in words:
            return True
    return False


def _selects_around(tokens: Sequence[Token], place: int) -> list[int]:
    """Return the places of the SELECTs that hold this token, innermost first."""
    selects, depth = [], tokens[place].depth
    for earlier in range(place, -1, -1):
        depth = min(depth, tokens[earlier].depth)
        if tokens[earlier].text == "SELECT" and tokens[earlier].depth == depth:
            selects.append(earlier)
            depth -= 1
    return [*selects, _WHOLE_FILTER]


def _is_only_named(tokens: Sequence[Token], place: int) -> bool:
    """Return whether the bound is given a name whose uses are followed, or is a column of the result."""
    selects = _selects_around(tokens, place)
    if selects[0] == _WHOLE_FILTER:
        return False
    depth = tokens[selects[0]].depth
    if any(token.text == "FROM" and token.depth == depth for token in tokens[selects[0] : place]):
        return False
    following = [token.text for token in tokens[place + 1 :] if token.depth <= depth]
    end = next((number for number, text in enumerate(following) if text in ("AS", ",", "FROM")), len(following))
    if following[end : end + 1] != ["AS"]:
        return False
    name = following[end + 1 : end + 2]
    return not depth or any(alias in name for alias in aliases_in(tokens))
