"""A cache of bounded size. Its keys are hashes, so that it keeps no scanned text."""

from collections.abc import Hashable


class Memory[V]:
    """Two generations: when the newer is full the older goes, less what was used meanwhile."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._weight = 0
        #: The hot path reads this directly, and calls `get` only when that misses.
        self.recent: dict[Hashable, V] = {}
        self._weights: dict[Hashable, int] = {}
        self._older: dict[Hashable, V] = {}
        self._older_weights: dict[Hashable, int] = {}

    def get(self, key: Hashable) -> V | None:
        value = self.recent.get(key)
        if value is None and (value := self._older.get(key)) is not None:
            self.put(key, value, self._older_weights.get(key, 1))
        return value

    def put(self, key: Hashable, value: V, weight: int = 1) -> None:
        if weight > self._capacity // 4:
            return
        if self._weight + weight > self._capacity:
            self._older, self._older_weights = self.recent, self._weights
            self.recent, self._weights, self._weight = {}, {}, 0
        self.recent[key] = value
        self._weight += weight
        if weight > 1:
            self._weights[key] = weight
