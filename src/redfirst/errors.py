"""The errors that users see without a traceback."""


class UserError(Exception):
    """Bad input. The message names the cause and the next step."""


class Unusable(Exception):
    """A version of a project, or a fault, that cannot be tried. The message says why."""
