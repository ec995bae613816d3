"""The exception that every interface shows to the user without a traceback."""


class UserError(Exception):
    """An error that the user can correct. The message is one line, and names the parameter or file and its value."""
