"""The one error that users see without a traceback."""


class UserError(Exception):
    """Bad input. The message names the cause and the next step."""
