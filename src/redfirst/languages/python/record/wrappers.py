"""What the decorators of a running function have put around it."""

from __future__ import annotations

from redfirst.languages.python.project import Project

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

# The same as `peek.namespace_of`, whose module imports too much for a child process.
NAMESPACE = vars(type)["__dict__"].__get__


def need_no_fill(frame: FrameType, decorators: int, project: Project) -> bool:
    """Whether they have left it as it is, or the one wrapper is the project's, and so has its own fill if it caches."""
    if _is_running(_bound_to_its_name(frame), frame):
        return True
    caller = frame.f_back
    if decorators > 1 or not (caller and project.path_of(caller.f_code.co_filename) and _wraps(caller, frame)):
        return False
    return not (caller.f_back and _wraps(caller.f_back, caller))


def _bound_to_its_name(frame: FrameType) -> object:
    first, *rest = frame.f_code.co_qualname.split(".")
    found = frame.f_globals.get(first)
    for name in rest:
        found = NAMESPACE(found).get(name) if issubclass(type(found), type) else None
    return found.__func__ if type(found) is classmethod or type(found) is staticmethod else found


def _wraps(outer: FrameType, inner: FrameType) -> bool:
    return any(_is_running(outer.f_locals.get(name), inner) for name in outer.f_code.co_freevars)


def _is_running(function: object, frame: FrameType) -> bool:
    return type(function) is type(_wraps) and function.__code__ is frame.f_code
