"""Eviction of session states by age and by memory use."""

import weakref

import gradio as gr
import pytest
from PIL import Image

from models.pictures import Picture
from studio.web import sessions


@pytest.fixture(autouse=True)
def isolated_state_registry(monkeypatch):
    """Exclude the states that other tests in this process have left alive."""
    monkeypatch.setattr(sessions, "_live_states", weakref.WeakValueDictionary())


def create_state(image_size, session_id=None):
    """Return a state that holds a square RGB image, which counts as 4 bytes per pixel."""
    state = sessions.SessionState()
    state.attach_session(gr.Request(session_hash=session_id))
    state.set_picture(Picture("a", Image.new("RGB", (image_size, image_size))))
    return state


def test_evict_sessions_drops_expired_and_largest_states(monkeypatch):
    expired_state = create_state(10)
    large_state = create_state(1000)
    small_state = create_state(10)
    newest_state = create_state(900)
    vars(expired_state)["last_used"] -= sessions.SESSION_TTL_SECONDS + 1  # An assignment would count as a use.
    monkeypatch.setattr(sessions, "MAX_TOTAL_BYTES", 4 * 10**6)
    sessions.evict_sessions()
    assert small_state.picture
    assert newest_state.picture
    assert not expired_state.picture
    assert not large_state.is_new
    with pytest.raises(gr.Error, match="no longer holds"):
        large_state.require_picture()


def test_evict_sessions_keeps_other_tabs_of_newest_session(monkeypatch):
    other_session_state = create_state(10, session_id="a")
    large_state = create_state(1000, session_id="b")
    newest_state = create_state(10, session_id="b")
    monkeypatch.setattr(sessions, "MAX_TOTAL_BYTES", 10**6)
    sessions.evict_sessions()
    assert large_state.picture
    assert newest_state.picture
    assert not other_session_state.picture
