"""SQL that is called like an action: a script with `@name` parameters, or a routine stored in the warehouse."""

import re
from collections.abc import Mapping
from datetime import timedelta

from dropload.core.errors import ConfigError, QueryError
from dropload.jobs.syntax import Signature
from dropload.jobs.values import Value
from dropload.pipeline.context import Deployment
from dropload.warehouses.port import Warehouse

# All but the last branch pass over what may hold an @ that is no parameter.
_PARAMETER = re.compile(
    r"""
      (?:--|\#)[^\n]* | /\*.*?\*/
    | ('{3}|"{3}|['"`]) (?:\\.|[^\\])*? \1
    | @@\w+
    | @(?P<name>[A-Za-z_]\w*)
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)


class Procedure:
    def __init__(self, script: str) -> None:
        self._script = script
        # GoogleSQL ignores the letter case of a parameter, so its first spelling stands for all.
        self._spellings: dict[str, str] = {}
        for name in filter(None, (found["name"] for found in _PARAMETER.finditer(script))):
            self._spellings.setdefault(name.lower(), name)
        self.signature = Signature(dict.fromkeys(self._spellings.values()))

    def run(self, warehouse: Warehouse, arguments: Mapping[str, Value]) -> None:
        """Run the procedure with these arguments. An interval is bound as its seconds."""

        def placeholder(found: re.Match[str]) -> str:
            if not found["name"]:
                return found[0]
            name = self._spellings[found["name"].lower()]
            return f"INTERVAL @{name} SECOND" if isinstance(arguments[name], timedelta) else f"@{name}"

        parameters = {
            name: int(value.total_seconds()) if isinstance(value, timedelta) else value
            for name, value in arguments.items()
        }
        try:
            warehouse.execute(_PARAMETER.sub(placeholder, self._script), parameters)
        except QueryError as error:
            raise ConfigError(f"The warehouse refused the SQL: {error}") from None


def stored_routine(deployment: Deployment, name: str) -> Procedure:
    config = deployment.config
    parameters = deployment.warehouse.routine(name)
    if parameters is None:
        raise ConfigError(f"There is no procedure named '{name}' in the dataset {config.project}.{config.dataset}.")
    return Procedure(
        f"CALL `{config.project}.{config.dataset}.{name}`({', '.join(f'@{parameter}' for parameter in parameters)})"
    )
