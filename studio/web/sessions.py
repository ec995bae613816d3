"""Per-session state, with a time to live and a memory budget that all sessions share.

`cachetools.TTLCache` cannot express the eviction policy: it measures a value only on insertion, whereas handlers grow a
state in place, and it evicts by recency alone under a single budget.
"""

import time
import weakref
from dataclasses import is_dataclass
from typing import override

import gradio as gr
import numpy as np
from PIL import Image

from models.pictures import Picture

SESSION_TTL_SECONDS = 1800
MAX_TOTAL_BYTES = 1500 * 2**20
MAX_TOTAL_BYTES_FOR_NEWEST_SESSION = 4000 * 2**20
"""The most recently active session is evicted only above this, so a large scan survives the use of another tab."""
_live_states: weakref.WeakValueDictionary[int, SessionState] = weakref.WeakValueDictionary()


class SessionState:
    """The images of one browser session in one tab.

    Handlers mutate it in place and never return it, so a slow handler cannot overwrite it with a stale copy. Subclasses
    declare each field's default on the class, because eviction deletes the instance attributes.
    """

    picture: Picture | None = None
    session_id: str | None = None
    """Gradio's session hash, which the states of one browser session share."""
    last_used = 0.0
    """In seconds of `time.monotonic`."""
    is_evicted = False

    @override
    def __setattr__(self, name: str, value: object) -> None:
        """Count every assignment as a use, and register the state for eviction."""
        vars(self).update({name: value, "last_used": time.monotonic()})
        _live_states[id(self)] = self

    def attach_session(self, request: gr.Request) -> None:
        self.session_id = request.session_hash

    def set_picture(self, picture: Picture) -> None:
        """Replace the input. Subclasses also discard what they derived from the previous one."""
        self.picture = picture

    def require_picture(self) -> Picture:
        """Return the input and count that as a use, or raise `gr.Error` if there is none."""
        if self.picture is not None:
            self.last_used = time.monotonic()
            return self.picture
        if self.is_evicted:
            raise gr.Error("The server no longer holds your picture. Drop it in again.", print_exception=False)
        raise gr.Error("Drop in a picture or pick an example first.", print_exception=False)

    @property
    def is_new(self) -> bool:
        return self.picture is None and not self.is_evicted

    def evict_fields(self) -> None:
        """Reset every field but `session_id` to its class default, and mark the state as evicted."""
        session_id = self.session_id
        vars(self).clear()
        vars(self).update(session_id=session_id, is_evicted=True)
        _live_states.pop(id(self), None)


def evict_sessions() -> None:
    """Evict expired states, and others in descending order of size times idle time while over the memory budget.

    The most recently used state is evicted only when it expires.
    """
    now = time.monotonic()
    states = [state for reference in _live_states.valuerefs() if (state := reference())]
    if not states:
        return
    states.sort(key=lambda state: state.last_used)
    newest_state = states[-1]
    byte_counts = {state: _count_bytes(dict(vars(state)), set()) for state in states}
    total_bytes = sum(byte_counts.values())
    for state in sorted(states, key=lambda state: -byte_counts[state] * (now - state.last_used)):
        in_newest_session = state.session_id is not None and state.session_id == newest_state.session_id
        max_bytes = MAX_TOTAL_BYTES_FOR_NEWEST_SESSION if in_newest_session else MAX_TOTAL_BYTES
        is_expired = now - state.last_used > SESSION_TTL_SECONDS
        if is_expired or (total_bytes > max_bytes and state is not newest_state):
            total_bytes -= byte_counts[state]
            state.evict_fields()


def _count_bytes(value: object, visited_ids: set[int]) -> int:
    """Sum the pixel and array buffers reachable through containers and dataclasses, counting each object once."""
    if id(value) in visited_ids:
        return 0
    visited_ids.add(id(value))
    if isinstance(value, Image.Image):
        bytes_per_pixel = 1 if value.mode in ("1", "L", "P") else 4
        return value.width * value.height * bytes_per_pixel
    if isinstance(value, np.ndarray):
        return value.nbytes
    # Children are copied to a list, because a handler may change the container meanwhile.
    if is_dataclass(value):
        children = list(vars(value).values())
    elif isinstance(value, dict):
        children = list(value.values())
    elif isinstance(value, list | tuple):
        children = list(value)
    else:
        return 0
    return sum(_count_bytes(child, visited_ids) for child in children)
