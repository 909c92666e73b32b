"""Who is behind an event: the project's code, a library on its behalf, or the runner for its own ends."""

from __future__ import annotations

import os
import sys

from redfirst.languages.python.project import OWN_FOLDER, Project

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

RUNNER = ("_pytest", "pluggy", "xdist", "execnet", "django.test.runner", "redfirst.worker.inside.unittest_")
# These read source and search the import path for their own ends.
MACHINERY = ("importlib._", "_frozen_importlib", "importlib.meta", "importlib_meta", "zipimport", "coverage.")
# The one part of the standard library that keeps what it has read from a project.
KEEPS_FILES = "gettext"
STANDARD_FOLDER = os.path.dirname(os.__file__)

_passed: dict[object, bool] = {}
"""The files of the runner (True) and of the standard library (False) that have been on a stack."""


class Origin:
    def __init__(self, frame: FrameType | None, project: Project) -> None:
        self.own: FrameType | None = None
        """The nearest frame of the project."""
        self.libraries: list[FrameType] = []
        """The frames of installed packages on the way there, innermost first."""
        self.is_runner = False
        """The runner did this by itself."""
        self.is_thread = False
        """The stack ended first, as in a pool of threads that was given a function of the standard library."""
        while frame:
            # Reading `f_code` raises an audit event, and pytest's own calls into the standard library are many.
            if not self.libraries and (is_runner := _passed.get(frame.f_globals.get("__file__"))) is not None:
                if is_runner:
                    self.is_runner = True
                    return
                frame = frame.f_back
                continue
            module, filename = module_name_of(frame), frame.f_code.co_filename
            if project.path_of(filename):
                self.own = frame
                return
            if module.startswith(MACHINERY + RUNNER) or module == "site" or filename.startswith(OWN_FOLDER):
                if not self.libraries:
                    self.is_runner = module.startswith(RUNNER)
                    _passed.update({filename: True} if self.is_runner else {})
                    return
                if module.startswith(RUNNER):
                    return
            elif module == KEEPS_FILES or not (
                filename[:1] == "<" or module.partition(".")[0] in sys.stdlib_module_names
            ):
                self.libraries.append(frame)
            elif filename.startswith(STANDARD_FOLDER):
                _passed[filename] = False
            frame = frame.f_back
        self.is_thread = True

    @property
    def concerns_tests(self) -> bool:
        return bool(self.own or self.libraries or self.is_thread)


def module_name_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def beyond_import(frame: FrameType | None) -> FrameType | None:
    """The frame that asked for an import."""
    while frame and module_name_of(frame).startswith(("importlib", "_frozen_importlib", "_pytest.assertion", "runpy")):
        frame = frame.f_back
    return frame
