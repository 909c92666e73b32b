"""What triage needs to know of an exception."""

import traceback
from contextlib import suppress

from redfirst.core.model.suite import Failure
from redfirst.languages.python.analysis.cache import Cache
from redfirst.languages.python.analysis.outline import UNREADABLE, Outline
from redfirst.languages.python.project import Project
from redfirst.languages.python.real import Real, read
from redfirst.worker.inside.errors import is_assertion, message_of, unwrapped

MAX_FRAMES = 40


class Failures:
    def __init__(self, project: Project, cache: Cache) -> None:
        self._project = project
        self._cache = cache
        self._outlines: dict[str, Outline | None] = {}

    def describe(self, error: BaseException, fixture: str = "") -> Failure:
        error = unwrapped(error)
        frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        if isinstance(error, SyntaxError) and error.filename:
            frames.append((error.filename, error.lineno or 0))
        places = [(path, line or 0) for name, line in frames if (path := self._project.path_of(name))]
        places = list(dict.fromkeys(reversed(places)))[:MAX_FRAMES][::-1]
        return Failure(
            self.relative(message_of(error)),
            "{}:{}".format(*places[-1]) if places else "",
            [f"{path}::{outline.unit_at(line)}" for path, line in places if (outline := self._outline(path))],
            fixture,
            not is_assertion(error),
        )

    def relative(self, text: str) -> str:
        return text.replace(self._project.root + Real.separator, "")

    def _outline(self, path: str) -> Outline | None:
        if path not in self._outlines:
            self._outlines[path] = None
            with suppress(OSError, *UNREADABLE):
                filename = self._project.filename(path)
                self._outlines[path] = self._cache.outline(filename, read(filename)) if path.endswith(".py") else None
        return self._outlines[path]
