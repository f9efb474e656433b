"""The formats that a file's rows can be in. Each one hands over a `Table` of untyped cells."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import IO

# Opens a file's bytes again for the formats that cannot be read from front to back.
OpenSeekable = Callable[[], AbstractContextManager[IO[bytes]]]
