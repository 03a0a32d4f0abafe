"""Things held in memory for a while, under names that cannot be guessed."""

import secrets
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Shelf(Generic[Item]):
    """At most `most` items, each until `seconds` after its last use. The one unused for longest makes room."""

    def __init__(self, most: int, seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._most, self._seconds, self._clock = most, seconds, clock
        self._items: OrderedDict[str, tuple[Item, float]] = OrderedDict()
        self._lock = threading.Lock()

    def put(self, item: Item) -> str:
        name = secrets.token_hex(16)
        with self._lock:
            self._items[name] = item, self._clock()
            if len(self._items) > self._most:
                self._items.popitem(last=False)
        return name

    def get(self, name: str) -> Item | None:
        self.sweep()
        with self._lock:
            if name not in self._items:
                return None
            item, _ = self._items.pop(name)
            self._items[name] = item, self._clock()
            return item

    def drop(self, name: str) -> Item | None:
        with self._lock:
            return self._items.pop(name, (None, 0))[0]

    def held(self) -> dict[str, Item]:
        """Looking does not count as use."""
        with self._lock:
            return {name: item for name, (item, _) in self._items.items()}

    def sweep(self) -> None:
        with self._lock:
            for name in [name for name, (_, used) in self._items.items() if self._clock() - used > self._seconds]:
                del self._items[name]
