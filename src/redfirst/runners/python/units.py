"""The name that the analysis gives to a test's own function."""

from typing import Any

from redfirst.languages.python.project import Project

MAX_WRAPPERS = 10


def unit_of(function: Any, project: Project) -> str:
    """Empty if it is not the project's."""
    for _ in range(MAX_WRAPPERS):
        function = getattr(function, "__wrapped__", function)
    code = getattr(function, "__code__", None)
    path = code and project.path_of(code.co_filename)
    return f"{path}::{code.co_qualname.partition('.<locals>')[0]}" if code and path else ""
