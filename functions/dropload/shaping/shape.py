"""The staged rows after `join`, `derive`, `filter` and `keep`, as one query."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from dropload.config.columns import check_column_name
from dropload.config.model import Config, Integration
from dropload.core.errors import ConfigError, at_setting
from dropload.core.plan import STAGED, Check, Field
from dropload.shaping.expressions import column, typed_condition, typed_expression
from dropload.shaping.fields import added_fields, field_named, input_fields, is_private, read_staged
from dropload.shaping.joins import ROWS, lookup_for
from dropload.sql.syntax import call, parse_one

_PASSED = "_dropload_passed"


@dataclass(frozen=True)
class Shape:
    fields: tuple[Field, ...]  # of the table
    rows: exp.Select  # has these, and the numbers that were asked for, among its columns
    checks: tuple[Check, ...]  # must pass before `rows` can be trusted

    def select(self, *items: exp.Expr | str) -> exp.Select:
        """A query over the rows; with no items, for the table's columns."""
        columns = items or [column(field.name) for field in self.fields]
        return exp.select(*columns).from_(self.rows.subquery(ROWS))


def shape_of(config: Config, integration: Integration, numbers: Sequence[str] = ()) -> Shape:
    """`numbers` are the staged order columns to carry along. Raises ConfigError with the setting's path."""
    shaping, path = integration.shaping, f"integrations.{integration.name}"
    fields = list(input_fields(integration))
    rows = parse_one(f"SELECT {', '.join([*map(read_staged, fields), *numbers])} FROM {STAGED}")
    assert isinstance(rows, exp.Select)
    checks = []
    kept_by: list[str] = []  # the columns that are true of a row which no step has left out
    for number, join in enumerate(shaping.joins):
        with at_setting(f"{path}.join.{number}"):
            reference = config.integration(join.reference)
            lookup = lookup_for(integration, join, fields, reference, shape_of(config, reference).fields)
            for field, _ in lookup.taken:
                _add(fields, field, 'Leave it out of \'columns\', or rename it: "columns": {"new_name": "their_name"}.')
        checks.append(lookup.check(rows, show_values=not is_private(config, integration)))
        rows = lookup.joined(rows, matched := f"_dropload_matched_{number}")
        if lookup.inner:
            kept_by.append(matched)
    derived = {}
    for name, text in shaping.derive.items():
        with at_setting(f"{path}.derive.{name}"):
            derived[name], kind = typed_expression(text, fields, shaping.conditions)
            _add(fields, Field(name, kind), "Give the new one another name; 'keep' can leave the old one out.")
    with at_setting(f"{path}.conditions"):
        _refuse_clashes(shaping.conditions, fields)
    if shaping.filter:
        with at_setting(f"{path}.filter"):
            condition = typed_condition(shaping.filter, fields, shaping.conditions)
        # What the filter does not need comes after it, so that `calls > 0` guards `talk / calls`.
        needed = _needed_by(condition, derived)
        early = {name: derived.pop(name) for name in list(derived) if name in needed}
        rows = _with(rows, early | {_PASSED: condition}, kept_by)
        rows = exp.select("*").from_(rows.subquery(ROWS)).where(column(_PASSED))
        kept_by = [_PASSED]
    with at_setting(f"{path}.keep"):
        kept = _kept(integration, fields)
    return Shape(kept, _with(rows, derived, kept_by), tuple(checks))


def _add(fields: list[Field], field: Field, remedy: str) -> None:
    check_column_name(field.name)
    if any(each.name.lower() == field.name.lower() for each in fields):
        raise ConfigError(f"There is already a column '{field.name}'. {remedy}")
    fields.append(field)


def _refuse_clashes(conditions: Iterable[str], fields: Iterable[Field]) -> None:
    taken = {field.name.lower() for field in fields}
    for name in conditions:
        if name.lower() in taken:
            raise ConfigError(f"'{name}' is also the name of a column or of another condition. Rename one.")
        taken.add(name.lower())


def _names_in(tree: exp.Expr) -> set[str]:
    return {each.name for each in tree.find_all(exp.Column)}


def _needed_by(condition: exp.Expr, derived: Mapping[str, exp.Expr]) -> set[str]:
    needed = _names_in(condition)
    for name, tree in reversed(list(derived.items())):
        if name in needed:
            needed |= _names_in(tree)
    return needed


def _with(rows: exp.Select, derived: Mapping[str, exp.Expr], kept_by: Sequence[str]) -> exp.Select:
    """A SELECT cannot use its own columns, so one that needs another goes a level further out."""
    levels: dict[str, int] = {}
    for name, tree in derived.items():
        levels[name] = 1 + max((levels.get(used, 0) for used in _names_in(tree)), default=0)
    for level in sorted(set(levels.values())):
        added = [
            _guarded(tree, kept_by).as_(name, quoted=True) for name, tree in derived.items() if levels[name] == level
        ]
        rows = exp.select("*", *added).from_(rows.subquery(ROWS))
    return rows


def _guarded(tree: exp.Expr, kept_by: Sequence[str]) -> exp.Expr:
    """A warehouse may work out a value before it drops the row. Only a conditional fixes the order."""
    return call("IF", exp.and_(*map(column, kept_by)), tree.copy(), exp.null()) if kept_by else tree


def _kept(integration: Integration, fields: Sequence[Field]) -> tuple[Field, ...]:
    """The lineage columns stay, and come last unless `keep` places them."""
    lineage = added_fields(integration)
    if integration.shaping.keep is None:
        kept = [field for field in fields if field not in lineage]
    else:
        kept = [field_named(name, fields) for name in integration.shaping.keep]
    return tuple(dict.fromkeys([*kept, *lineage]))
