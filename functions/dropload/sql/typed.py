"""The type of each part of an expression, by GoogleSQL's rules."""

from collections.abc import Sequence

from sqlglot import exp

from dropload.core.errors import did_you_mean
from dropload.sql.coercion import (
    Mistyped,
    bare,
    check_literal,
    coerces,
    convert,
    is_literal,
    mark,
    members,
    supertype,
    type_of,
)
from dropload.sql.constants import CONSTANTS
from dropload.sql.datatypes import (
    BOOLEAN,
    BYTES,
    DATE,
    DATETIME,
    FLOAT,
    INTEGER,
    INTERVAL,
    JSON,
    NUMERIC,
    STRING,
    TIME,
    TIMESTAMP,
    Array,
    Struct,
    Type,
)
from dropload.sql.signatures import CASTS, FAMILIES, FUNCTIONS, SIGNATURES, Overload
from dropload.sql.syntax import render

_BINDING: dict[type, int] = {exp.BitwiseOr: 0, exp.BitwiseXor: 1, exp.BitwiseAnd: 2}
_BINDING |= {exp.BitwiseLeftShift: 3, exp.BitwiseRightShift: 3}
_OPERATORS: dict[type[exp.Expr], str] = {
    exp.BitwiseOr: "|",
    exp.BitwiseXor: "^",
    exp.BitwiseAnd: "&",
    exp.BitwiseLeftShift: "<<",
    exp.BitwiseRightShift: ">>",
    exp.Add: "+",
    exp.Sub: "-",
    exp.Neg: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.BitwiseNot: "~",
    exp.DPipe: "||",
    exp.EQ: "=",
    exp.NEQ: "!=",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.NullSafeNEQ: "IS_DISTINCT_FROM",
    exp.NullSafeEQ: "IS_NOT_DISTINCT_FROM",
    exp.Between: "BETWEEN",
    exp.Not: "NOT",
    exp.And: "AND",
    exp.Or: "OR",
    exp.Like: "LIKE",
    exp.Is: "IS",
    exp.In: "IN",
    exp.Array: "[]",
    exp.Bracket: "[OFFSET]",
    exp.Interval: "INTERVAL",
}
_NAMED_TYPES = {
    **dict.fromkeys(["INT", "SMALLINT", "BIGINT", "TINYINT"], INTEGER),
    **dict.fromkeys(["FLOAT", "DOUBLE"], FLOAT),
    "TEXT": STRING,
    "BINARY": BYTES,
    "DECIMAL": NUMERIC,
    "TIMESTAMP": DATETIME,
    "TIMESTAMPTZ": TIMESTAMP,
    **{name: name for name in (BOOLEAN, DATE, TIME, INTERVAL, JSON)},
}
_FAMILY_WORDS = dict.fromkeys("NRX", "a number") | dict.fromkeys("CEI", "a single value") | {"T": "any value"}
_NO_VALUES = (exp.Null, exp.Var, exp.DataType, exp.Identifier, exp.Kwarg)
# A part of the first kind is judged with its parent, if that is of the second.
_PARTS = (
    (exp.If, exp.Case),
    (exp.AtTimeZone, exp.Extract),
    (exp.Unnest, exp.In),
    (exp.Alias | exp.PropertyEQ, exp.Struct),
    (exp.Any | exp.All, exp.Like),
    (exp.Tuple | exp.Unnest, exp.Any | exp.All),
)


def unsupported(what: exp.Expr | str) -> Mistyped:
    text = what if isinstance(what, str) else render(what).strip() or what.key.upper()
    return Mistyped(f"{text if len(text) <= 80 else text[:77] + '...'} is not supported.")


def only(node: exp.Expr, *known: str) -> None:
    """Refuse a node that has any clause but these."""
    for key, value in node.args.items():
        if value and key not in known:
            part = value[0] if isinstance(value, list) else value
            raise unsupported(part if isinstance(part, exp.Expr) else f"{key.upper()} in {render(node)}")


def named_type(node: exp.Expr) -> Type:
    """Return the type that the SQL names."""
    name = node.this.name if isinstance(node, exp.DataType) else ""
    if name == "ARRAY" and node.expressions and not isinstance(element := named_type(node.expressions[0]), Array):
        return Array(element)
    if name == "STRUCT" and node.expressions:
        fields = [
            (field.name, field.kind) if isinstance(field, exp.ColumnDef) else ("", field) for field in node.expressions
        ]
        return Struct(tuple(name for name, _ in fields), tuple(named_type(kind or node) for _, kind in fields))
    if name not in _NAMED_TYPES or node.expressions:
        raise unsupported(f"The type {render(node)}")
    return _NAMED_TYPES[name]


def implicit_name(node: exp.Expr) -> str:
    """Return what a column or field is called if it has this value, or "" if it gets no name."""
    if isinstance(node, exp.Alias | exp.PropertyEQ):
        return node.alias or node.name
    return bare(node).name if isinstance(bare(node), exp.Column | exp.Dot) else ""


def field_type(kind: Type | None, name: str) -> Type:
    if kind == JSON:
        return JSON
    if isinstance(kind, Struct) and (place := kind.place_of(name)) is not None:
        return kind.types[place]
    raise Mistyped(f"A value of type {kind} has no field '{name}'.")


def operation(node: exp.Expr) -> tuple[str, list[exp.Expr]] | None:
    """Return the name that `signatures` gives to the node's operator or function, and its arguments."""
    match node:
        case exp.Anonymous():
            return node.name, node.expressions
        case exp.ParseJSON():
            return "PARSE_JSON", [node.this]
        case exp.Extract(expression=exp.AtTimeZone() as zoned):
            return "EXTRACT", [node.this, zoned.this, zoned.args["zone"]]
        case exp.Extract():
            return "EXTRACT", [node.this, node.expression]
        case exp.Is(expression=exp.Null()):
            return "IS_NULL", [node.this]
        case exp.In() if unnest := node.args.get("unnest"):
            return "IN_UNNEST", [node.this, *unnest.expressions]
        case exp.Like(expression=exp.Any() | exp.All() as quantifier):
            is_list = isinstance(quantifier.this, exp.Tuple | exp.Unnest | exp.Paren)
            patterns = quantifier.this.iter_expressions() if is_list else [quantifier.this]
            return f"LIKE_{quantifier.key.upper()}", [node.this, *patterns]
    name = _OPERATORS.get(type(node))
    return (name, list(node.iter_expressions())) if name else None


def resolve(node: exp.Expr) -> None:
    """Mark the type of a node whose operands are marked, and convert those that need it. Raises Mistyped."""
    if isinstance(node, _NO_VALUES) or any(isinstance(node, a) and isinstance(node.parent, b) for a, b in _PARTS):
        return
    mark(node, _type(node))


def _type(node: exp.Expr) -> Type | None:
    match node:
        case exp.Literal() | exp.Boolean() | exp.ByteString():
            return _literal_type(node)
        case exp.Paren() | exp.SafeFunc(this=exp.Anonymous()):
            return type_of(node.this)
        case exp.Cast():
            return _cast_type(node)
        case exp.Case():
            return _case_type(node)
        case exp.Struct() | exp.Tuple() if node.expressions:
            kinds = tuple(type_of(member) or INTEGER for member in members(node))
            return Struct(
                tuple(implicit_name(member) if isinstance(node, exp.Struct) else "" for member in node.expressions),
                kinds,
            )
        case exp.Interval() if not (node.this and coerces(node.this, INTEGER)):
            raise Mistyped("INTERVAL takes an INTEGER and a unit, as in INTERVAL 90 MINUTE.")
        case exp.Dot(expression=exp.Identifier()):
            return field_type(type_of(node.this), node.name)
        case exp.Array(parent=exp.Cast() as typed) if isinstance(kind := named_type(typed.to), Array):
            if all(coerces(element, kind.element) for element in node.expressions):  # As in ARRAY<DATE>['2024-01-01'].
                for element in list(node.expressions):
                    convert(element, kind.element)
                return kind
    return result_type(*_known_operation(node))


def _known_operation(node: exp.Expr) -> tuple[str, list[exp.Expr]]:
    if isinstance(node, exp.Anonymous) and node.name not in FUNCTIONS:
        name = node.name.upper()
        raise Mistyped(f"{name} is not among the functions that dropload offers.{did_you_mean(name, FUNCTIONS)}")
    found = operation(node)
    if found is None or node.args.get("symmetric"):
        raise unsupported(node)
    if _BINDING.get(type(node.this), 4) < _BINDING.get(type(node), 0):
        raise Mistyped(f"Put brackets around {render(node.this)}.")  # The parser gives them all one precedence.
    return found


def _literal_type(node: exp.Expr) -> Type:
    if not isinstance(node, exp.Literal):
        return BOOLEAN if isinstance(node, exp.Boolean) else BYTES
    if node.is_string:
        return STRING
    if not node.name.isdecimal():
        if float(node.name) == float("inf"):
            raise Mistyped(f"{node.name} is too large for a FLOAT.")
        return FLOAT
    if int(node.name) >= 2**63 + isinstance(node.parent, exp.Neg):
        raise Mistyped(f"{node.name} is too large for an INTEGER. Write NUMERIC '{node.name}'.")
    return INTEGER


def _cast_type(node: exp.Cast) -> Type:
    if node.args.get("format"):
        raise Mistyped("CAST with a FORMAT is not supported. Use FORMAT, FORMAT_DATE, PARSE_DATE or the like.")
    only(node, "this", "to", "safe", "requires_string")
    source, target = type_of(node.this), named_type(node.to)
    if target in CASTS.get(source or "", ()):
        if not node.args.get("safe"):
            check_literal(node.this, target)
    elif coerces(node.this, target):
        if isinstance(target, Struct):
            convert(node.this, target)
    elif node.args.get("safe") or not _casts_by_field(source, target):
        raise Mistyped(f"A {source} cannot be cast to {target}.")
    return target


def _casts_by_field(source: Type | None, target: Type) -> bool:
    if not (isinstance(source, Struct) and isinstance(target, Struct)) or len(source.types) != len(target.types):
        return False
    return all(to in {kind, *CASTS.get(kind, ())} for kind, to in zip(source.types, target.types, strict=True))


def _case_type(node: exp.Case) -> Type:
    branches = node.args["ifs"]
    tests = [branch.this for branch in branches]
    if node.this:
        result_type("IN", [node.this, *tests], "CASE")
    else:
        for test in tests:
            result_type("NOT", [test], "WHEN")
    results = [branch.args["true"] for branch in branches]
    return result_type("COALESCE", [*results, *filter(None, [node.args.get("default")])], "The results of CASE")


def result_type(name: str, arguments: Sequence[exp.Expr], shown: str | None = None) -> Type:
    """Return a call's type and convert its arguments where they stand, or raise Mistyped."""
    arguments = list(arguments)
    for overload in SIGNATURES[name]:
        parameters = overload.spread(len(arguments))
        if parameters is None or (member := _family_member(arguments, parameters)) is None:
            continue
        wanted = [_wanted(*pair, member) for pair in zip(arguments, parameters, strict=True)]
        if all(map(_fits, arguments, parameters, wanted)):
            for argument, kind in zip(arguments, wanted, strict=True):
                if kind and name not in ("IS", "IS_NULL"):
                    convert(argument, kind)
            return _instance(overload.result, member)
        values = [slot for slot in zip(arguments, parameters, wanted, strict=True) if slot[1] not in CONSTANTS]
        if all(_fits(*slot) for slot in values) and (name != "EXTRACT" or DATE in parameters):
            break  # The values choose the overload: a DATE does not become a DATETIME just to suit an HOUR.
    given = ", ".join(str(type_of(argument) or render(argument)) for argument in arguments)
    raise Mistyped(f"{shown or name.replace('IS_', 'IS ')} cannot take ({given}). {_advice(SIGNATURES[name])}")


def _letter(parameter: str) -> str | None:
    letter = parameter.removeprefix("ARRAY<").removesuffix(">")
    return letter if letter in FAMILIES else None


def _family_member(arguments: Sequence[exp.Expr], parameters: Sequence[str]) -> Type | None:
    """Return the type that an overload's letter stands for, or None if there is none that will do."""
    letter, values = "T", []
    for argument, parameter in zip(arguments, parameters, strict=True):
        if found := _letter(parameter):
            letter, kind = found, type_of(argument)
            if parameter == letter:
                values.append(argument)
            elif isinstance(kind, Array) and is_literal(argument):
                values += bare(argument).expressions
            elif isinstance(kind, Array):
                values.append(mark(exp.Placeholder(), kind.element))
    member = supertype(values)
    member = FLOAT if (letter, member) == ("R", INTEGER) else member
    return member if member and FAMILIES[letter](member) else None


def _instance(parameter: str, member: Type) -> Type:
    if parameter.startswith("ARRAY<"):
        return Array(_instance(parameter[6:-1], member))
    return member if parameter in FAMILIES else STRING if parameter == "TEXT" else parameter


def _wanted(argument: exp.Expr, parameter: str, member: Type) -> Type | None:
    """Return the type that an argument must have, or None where it is judged as it is written."""
    if parameter in CONSTANTS:
        return None if argument.is_string else CONSTANTS[parameter].otherwise
    return _instance(parameter, member)


def _fits(argument: exp.Expr, parameter: str, wanted: Type | None) -> bool:
    if wanted is None:
        return CONSTANTS[parameter].accepts(argument)
    kind = type_of(argument)
    if parameter == "TEXT" and kind != BYTES and kind in CASTS[STRING]:
        return True
    return coerces(argument, wanted)


def _advice(overloads: Sequence[Overload]) -> str:
    if sum(_letter(name.rstrip("?*")) is not None for name in overloads[0].parameters) > 1:
        return "The values must be of one type that suits it: use CAST."
    forms = " or ".join(f"({', '.join(overload.parameters)})" for overload in overloads)
    used = dict.fromkeys(name.rstrip("?*") for overload in overloads for name in overload.parameters)
    terms = {name: CONSTANTS[name].description for name in used if name in CONSTANTS}
    terms |= {letter: _FAMILY_WORDS[letter] for letter in filter(None, map(_letter, used))}
    return f"It takes {forms}{''.join(f'; {name} is {meaning}' for name, meaning in terms.items())}."
