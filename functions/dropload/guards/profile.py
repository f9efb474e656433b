"""The observer's former place, until its last callers have moved to `guards/observer.py`."""

from dropload.guards import observer


class Observer(observer.Observer):
    def __init__(self, *, hashes_rows: bool) -> None:
        super().__init__()
