"""The staged rows after `join`, `derive`, `filter` and `keep`, as one query."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from dropload.config.columns import check_column_name
from dropload.config.model import Config, Integration, Shaping
from dropload.core.errors import ConfigError, at_setting
from dropload.core.plan import STAGED, Check, Field
from dropload.shaping.expressions import column, reads_clock, typed_condition, typed_expression
from dropload.shaping.fields import added_fields, field_named, input_fields, is_private
from dropload.shaping.joins import ROWS, lookup_for
from dropload.sql.plain import read_staged
from dropload.sql.syntax import call, parse_one

_PASSED = "_dropload_passed"
_CHOSEN = "_dropload_chosen"


@dataclass(frozen=True)
class Shape:
    fields: tuple[Field, ...]  # of the table
    rows: exp.Select  # has these, and the numbers that were asked for, among its columns
    checks: tuple[Check, ...]  # must pass before `rows` can be trusted

    def select(self, *items: exp.Expr | str) -> exp.Select:
        """Return a query over the rows. With no items, it selects the fields."""
        columns = items or [column(field.name) for field in self.fields]
        return exp.select(*columns).from_(self.rows.subquery(ROWS))


def shape_of(config: Config, integration: Integration, numbers: Sequence[str] = ()) -> Shape:
    """Shape the rows that do not delete their key. Raises ConfigError with the setting's path.

    `numbers` are the staged order columns to carry along.
    """
    return _shaped(config, integration, numbers, deleting=False)


def deletions_of(config: Config, integration: Integration, numbers: Sequence[str]) -> Shape:
    """Return the keys of the rows that meet `delete_when`. No filter or inner join leaves one out."""
    shaping = integration.shaping
    fields, derived = list(shape_of(config, replace(integration, shaping=replace(shaping, keep=None))).fields), {}
    for name, text in shaping.derive.items():
        derived[name], _ = typed_expression(text, fields, shaping.conditions)
    keys = tuple(dict.fromkeys(field_named(name, fields) for name in integration.key))
    # Such a row may lack all but its key, so nothing else is worked out from it.
    needed = _needed_by(exp.tuple_(*(column(key.name) for key in keys)), derived)
    is_joined = bool(needed - derived.keys() - {field.name for field in input_fields(integration)})
    for_keys = Shaping(
        joins=tuple(replace(join, inner=False) for join in shaping.joins if is_joined),
        conditions=shaping.conditions,
        derive={name: text for name, text in shaping.derive.items() if name in needed},
        filter=None,
        keep=None,
    )
    return replace(_shaped(config, replace(integration, shaping=for_keys), numbers, deleting=True), fields=keys)


def typed_rows(integration: Integration, numbers: Sequence[str], *, deleting: bool) -> exp.Select:
    """Select the staged rows that meet `delete_when`, or the others. With that setting, they gain a true column."""
    fields = input_fields(integration)
    rows = parse_one(f"SELECT {', '.join([*map(read_staged, fields), *numbers])} FROM {STAGED}")
    assert isinstance(rows, exp.Select)
    if not integration.delete_when:
        return rows
    with at_setting(f"integrations.{integration.name}.delete_when"):
        condition = typed_condition(integration.delete_when, fields, integration.shaping.conditions)
        if reads_clock(condition):
            raise ConfigError("It cannot read the clock, or what a file deletes would depend on when it is loaded.")
    deletes = call("IFNULL", condition, exp.false())
    rows = _with(rows, {_CHOSEN: deletes if deleting else exp.not_(deletes)}, ())
    return exp.select("*").from_(rows.subquery(ROWS)).where(column(_CHOSEN))


def _shaped(config: Config, integration: Integration, numbers: Sequence[str], *, deleting: bool) -> Shape:
    shaping, path = integration.shaping, f"integrations.{integration.name}"
    fields = list(input_fields(integration))
    rows = typed_rows(integration, numbers, deleting=deleting)
    checks = []
    kept_by = [_CHOSEN] if integration.delete_when else []  # These are true of a row that no step has left out.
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
    if any(other.name.lower() == field.name.lower() for other in fields):
        raise ConfigError(f"There is already a column '{field.name}'. {remedy}")
    fields.append(field)


def _refuse_clashes(conditions: Iterable[str], fields: Iterable[Field]) -> None:
    taken = {field.name.lower() for field in fields}
    for name in conditions:
        if name.lower() in taken:
            raise ConfigError(f"'{name}' is also the name of a column or of another condition. Rename one.")
        taken.add(name.lower())


def _names_in(tree: exp.Expr) -> set[str]:
    return {found.name for found in tree.find_all(exp.Column)}


def _needed_by(condition: exp.Expr, derived: Mapping[str, exp.Expr]) -> set[str]:
    needed = _names_in(condition)
    for name, tree in reversed(list(derived.items())):
        if name in needed:
            needed |= _names_in(tree)
    return needed


def _with(rows: exp.Select, derived: Mapping[str, exp.Expr], kept_by: Sequence[str]) -> exp.Select:
    """Add derived columns. A SELECT cannot use its own, so one that needs another goes a level further out."""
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
    """Wrap the value in a conditional, since a warehouse may otherwise work it out before it drops the row."""
    return call("IF", exp.and_(*map(column, kept_by)), tree.copy(), exp.null()) if kept_by else tree


def _kept(integration: Integration, fields: Sequence[Field]) -> tuple[Field, ...]:
    """Return the table's fields. The lineage columns stay, and come last unless `keep` places them."""
    lineage = added_fields(integration)
    if integration.shaping.keep is None:
        kept = [field for field in fields if field not in lineage]
    else:
        kept = [field_named(name, fields) for name in integration.shaping.keep]
    return tuple(dict.fromkeys([*kept, *lineage]))
