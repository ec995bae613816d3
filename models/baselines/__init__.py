"""Compact versions of the task-independent baseline networks that the papers compare with."""
