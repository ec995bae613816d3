"""Blind ranking and expert scoring studies: creation, storage, HTTP APIs and the participant page."""
