"""Make a time chunk's conditions take its start and leave its end, however they are written.

With `ts BETWEEN :start_ts AND :end_ts`, a row on the edge of two chunks is in both; with `>` and `<` it is in neither.
Binding a second less would lose the rows within that second, so the comparison itself is changed.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from dropload.sources.sql.text import Token, tokens_of

START, END = ":START_TS", ":END_TS"
_TURNED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_CLAUSES = """SELECT FROM WHERE PREWHERE ON GROUP HAVING QUALIFY WINDOW ORDER LIMIT OFFSET FETCH FOR OPTION UNION EXCEPT
    INTERSECT MINUS JOIN INNER LEFT RIGHT FULL CROSS OUTER NATURAL DISTINCT BY"""
_OPERATORS = "AND OR XOR && NOT BETWEEN IS AS WHEN THEN ELSE , ; = <> != < <= > >="
_ENDS_AN_OPERAND = frozenset(f"{_CLAUSES} {_OPERATORS}".split())


class _Edge(NamedTuple):
    """An SQL expression that bounds a chunk by one parameter."""

    parameter: str
    shift: tuple[str, ...]  # its signs, numbers and strings: `:end_ts - 1` is not where the next chunk starts
    functions: tuple[str, ...] = ()  # those that the parameter passes through


class EdgeComparison(NamedTuple):
    """A comparison in the form `subject sign edge`, whichever way round it was written."""

    subject: tuple[str, ...]
    sign: str
    edge: _Edge
    token: Token


def half_open(sql: str, *, start_was_read: bool, keep_end: bool, may_end_closed: bool) -> str:
    """Return the SQL with each pair of comparisons against the two edges made `>=` and `<`.

    `start_was_read`: the chunk before ran as written. `keep_end`: no chunk will start at this one's end.
    `may_end_closed`: `>` with `<=` may stay, since it too gives each row once.
    """
    sql = without_between(sql)
    comparisons = list(comparisons_in(tokens_of(sql)))
    lowers = [found for found in comparisons if found.edge.parameter == START and found.sign.startswith(">")]
    uppers = [found for found in comparisons if found.edge.parameter == END and found.sign.startswith("<")]
    edits = {}
    for lower, upper in ((lower, upper) for lower in lowers for upper in uppers):
        is_pair = lower.subject == upper.subject and lower.edge.shift == upper.edge.shift
        if not is_pair or (may_end_closed and (lower.sign, upper.sign) == (">", "<=")):
            continue
        closed = upper.sign == "<="
        edits[lower.token.start, lower.token.end] = lower.token.text[0] + ("" if start_was_read and closed else "=")
        edits[upper.token.start, upper.token.end] = upper.token.text[0] + ("=" if keep_end and closed else "")
    return _edited(sql, edits)


def without_between(sql: str) -> str:
    """Write each BETWEEN of the two edges as two comparisons, without brackets, since its end is not always plain."""
    tokens, edits = tokens_of(sql), {}
    aliases = aliases_in(tokens)
    for place in (place for place, token in enumerate(tokens) if token.text == "BETWEEN"):
        subject, low = _operand(tokens, place, -1), _operand(tokens, place, 1)
        middle, before = place + len(low) + 1, place - len(subject) - 1
        if not subject or middle == len(tokens) or (before >= 0 and tokens[before].text in ("NOT", "=")):
            continue
        edges = [edge.parameter for bound in (low, _operand(tokens, middle, 1)) if (edge := _edge(bound, aliases))]
        if edges == [START, END]:
            last_word = low[0] if low[0].text == "SYMMETRIC" else tokens[place]
            edits[tokens[place].start, last_word.end] = ">="
            edits[tokens[middle].start, tokens[middle].end] = f"AND {sql[subject[0].start : subject[-1].end]} <="
    return _edited(sql, edits)


def comparisons_in(tokens: Sequence[Token]) -> Iterator[EdgeComparison]:
    aliases = aliases_in(tokens)
    for place, token in enumerate(tokens):
        if token.text in _TURNED:
            left, right = _operand(tokens, place, -1), _operand(tokens, place, 1)
            for subject, sign, bound in ((left, token.text, right), (right, _TURNED[token.text], left)):
                if edge := _edge(bound, aliases):
                    yield EdgeComparison(tuple(word.text for word in subject), sign, edge, token)


def aliases_in(tokens: Sequence[Token]) -> dict[str, _Edge]:
    """Return the names that a SELECT of no table gives to edges, as in `WITH s AS (SELECT :start_ts AS lo, ...)`."""
    aliases = {}
    for place, token in enumerate(tokens[:-1]):
        if token.text == "AS" and (edge := _edge(_operand(tokens, place, -1), {})):
            end = next((at for at in range(place, len(tokens)) if tokens[at].depth < token.depth), None)
            words = {word.text for word in tokens[place:end]}
            if "FROM" not in words or "DUAL" in words:
                aliases[tokens[place + 1].text] = edge
    return aliases


def _edge(operand: Sequence[Token], aliases: Mapping[str, _Edge]) -> _Edge | None:
    known = {**aliases, START: _Edge(START, ()), END: _Edge(END, ())}
    edges = {known[token.text] for token in operand if token.text in known}
    if len(edges) != 1:
        return None
    (edge,) = edges
    shift = (token.text for token in operand if token.text in ("+", "-") or token.text[0] in "'0123456789")
    functions = (name.text for name, bracket in pairwise(operand) if bracket.text == "(" and name.text.isidentifier())
    return _Edge(edge.parameter, (*edge.shift, *shift), (*edge.functions, *functions))


def _operand(tokens: Sequence[Token], place: int, step: int) -> Sequence[Token]:
    """Return the expression on one side of the operator at this place."""
    depth, edge = tokens[place].depth, place + step
    while 0 <= edge < len(tokens) and not _ends_operand(tokens, edge, depth):
        edge += step
    return tokens[place + 1 : edge] if step > 0 else tokens[edge + 1 : place]


def _ends_operand(tokens: Sequence[Token], place: int, depth: int) -> bool:
    token = tokens[place]
    if token.depth != depth:
        return token.depth < depth
    is_call = token.text in ("LEFT", "RIGHT") and [word.text for word in tokens[place + 1 : place + 2]] == ["("]
    return token.text in _ENDS_AN_OPERAND and not (token.is_name or is_call)


def _edited(sql: str, edits: Mapping[tuple[int, int], str]) -> str:
    for (start, end), text in sorted(edits.items(), reverse=True):
        sql = sql[:start] + text + sql[end:]
    return sql
