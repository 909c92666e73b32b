"""What an exception says, for recorded runs and trials alike."""

import os
from traceback import walk_tb

MAX_MESSAGE = 300


def message_of(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:  # The fault may be in the exception's own __str__.
        text = ""
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def is_assertion(error: BaseException) -> bool:
    """`pytest.fail` counts as one."""
    kinds = ((kind.__module__, kind.__name__) for kind in type(error).__mro__)
    return isinstance(error, AssertionError) or not {("builtins", "Failed"), ("_pytest.outcomes", "Failed")}.isdisjoint(
        kinds
    )


def unwrapped(error: BaseException) -> BaseException:
    """What a module or a conftest raised as pytest loaded it."""
    inner = error.__cause__ if type(error).__name__ == "CollectError" else getattr(error, "cause", None)
    is_wrapped = isinstance(inner, BaseException) and type(error).__module__.startswith(("_pytest", "pytest"))
    return inner if inner is not None and is_wrapped else error


def first_line(message: str) -> str:
    return message.strip().partition("\n")[0][:MAX_MESSAGE].encode(errors="replace").decode()


def failure_in_trial(error: BaseException, root: str) -> dict[str, object]:
    """The fields of a `Failure`. `root` ends in a separator."""
    site, frames = "", {}
    for frame, line in walk_tb(error.__traceback__):
        if (file := frame.f_code.co_filename).startswith(root):
            path = file.removeprefix(root).replace(os.sep, "/")
            site = f"{path}:{line}"
            frames[f"{path}::{frame.f_code.co_qualname.partition('.<locals>')[0]}"] = True
    message = first_line(message_of(error).replace(root, ""))
    return {"message": message, "site": site, "frames": list(frames), "error": not is_assertion(error)}
