"""A file that has loaded behind files that should follow it, so that the table's rows may be wrong for now."""

import shlex

from msgspec import Struct, field


class LateFile(Struct, kw_only=True, omit_defaults=True):
    """A delivery that has yet to be put in its place. Its table's journal keeps this until it has been."""

    integration: str = field(name="integration")
    table: str = field(name="table")
    name: str = field(name="name")
    tries: int = field(name="tries", default=0)
    refusal: str | None = field(name="refusal", default=None)  # Why runs have left it to an operator.

    def describe(self, delivery_id: str) -> str:
        fact = f"{self.name} loaded after a later file, and its rows may lie over newer ones in {self.table}."
        if not self.refusal:
            return f"{fact} The next run puts it in its place."
        return (
            f"{fact} {self.refusal} `dropload reload {shlex.quote(self.integration)}` puts it in its place, and "
            f"`dropload undo {delivery_id}` takes it back."
        )
