"""The server's cache of loaded predictors: one instance of each method, shared by all sessions."""

import threading
from typing import Any

from models.methods import Method
from models.stage_cache import StageCache

_load_lock = threading.Lock()
_predictors: dict[Method[Any], Any] = {}


def load_predictor[PredictorT](method: Method[PredictorT]) -> PredictorT:
    """Return the cached predictor of `method`, and load it on first use.

    A failed load, such as a download without a network, is not cached, so the next request retries it.
    """
    with _load_lock:
        if method not in _predictors:
            _predictors[method] = method.load()
        return _predictors[method]


def evict_expired_stages() -> None:
    """Drop the expired intermediate results of every loaded predictor that caches them."""
    for predictor in list(_predictors.values()):
        if isinstance(predictor, StageCache):
            predictor.evict_expired()
