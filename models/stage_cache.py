"""A thread-safe TTL cache of intermediate results, so that changing an option reruns no network."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, Self

from cachetools import TTLCache

STAGE_TTL_SECONDS = 900


class StageCache:
    """The base class of predictors that cache the outputs of their stages."""

    def __init__(self, max_entries: int) -> None:
        self._stages: TTLCache[Hashable, Any] = TTLCache(max_entries, STAGE_TTL_SECONDS)
        self._lock = threading.Lock()

    def __copy__(self) -> Self:
        """Return a predictor with the same networks and an empty cache, so that a timed call has no cache hit."""
        duplicate = object.__new__(type(self))
        vars(duplicate).update(vars(self), _stages=TTLCache(self._stages.maxsize, STAGE_TTL_SECONDS))
        return duplicate

    def evict_expired(self) -> None:
        """Free the expired entries. `TTLCache` does so by itself only when it is accessed."""
        with self._lock:
            self._stages.expire()

    def get_or_compute[ValueT](self, key: Hashable, compute_value: Callable[[], ValueT]) -> ValueT:
        """Return the value cached under `key`, or cache that of `compute_value`, which runs without the lock."""
        with self._lock:
            value = self._stages.get(key)
        if value is None:
            value = compute_value()
            with self._lock:
                self._stages[key] = value
        return value
