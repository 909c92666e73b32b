"""How long work tells its caller how far it has come."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Takes what is being done, how much is done, and how much there is in all."""

REPORT_EVERY = 1024


def silent(task: str, done: int, total: int) -> None:
    """Show no progress."""
