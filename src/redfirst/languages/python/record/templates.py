"""Django and Jinja open a template once and keep it. These adapters credit it to each test that uses it."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from redfirst.languages.python.record.patches import Patches

ENGINES = ("django.template.", "jinja2.")


class Templates:
    def __init__(self, patches: Patches, used: Callable[[str], None]) -> None:
        """`used` gets the name of a template's file."""
        self._patches = patches
        self._used = used
        self._waiting = {"django.template.loaders": self._adapt_django, "jinja2.loaders": self._adapt_jinja}
        self._adapted: set[str] = set()
        self._imports: dict[str, set[str]] = {}
        """For a Jinja template, those that it loaded as it was imported. Jinja keeps the result of that too."""

    def cover(self, module: str) -> bool:
        """Whether an adapter sees each use of the files that this module opens. It is installed as it is needed."""
        engine = next((name for name in (*self._waiting, *self._adapted) if module.startswith(name)), "")
        if adapt := self._waiting.pop(engine, None):
            try:
                adapt()
            except (LookupError, AttributeError):
                return False  # This release of the engine is built otherwise, so it counts as any library.
            self._adapted.add(engine)
        return engine in self._adapted

    def _adapt_django(self) -> None:
        def used(template: Any) -> None:
            self._used(getattr(getattr(template, "origin", None), "name", None) or "")

        context = sys.modules["django.template.context"].RenderContext
        self._patches.watch(context, "push_state", lambda arguments, *_: used(arguments[1]))
        if cached := sys.modules.get("django.template.loaders.cached"):
            self._patches.watch(cached.Loader, "get_template", lambda _, __, template, ___: used(template))

    def _adapt_jinja(self) -> None:
        def used(template: Any, frame: Any) -> None:
            names = [getattr(template, "filename", None) or ""]
            for name in names:
                names += self._imports.get(name, set()).difference(names)
            while frame:
                if frame.f_code.co_name.startswith("make_module"):
                    self._imports.setdefault(frame.f_locals["self"].filename, set()).update(names)
                frame = frame.f_back if frame.f_globals.get("__name__", "jinja2").startswith("jinja2") else None
            for name in names:
                self._used(name)

        module = sys.modules["jinja2.environment"]
        self._patches.watch(module.Environment, "_load_template", lambda _, __, template, frame: used(template, frame))
        self._patches.watch(module.Template, "new_context", lambda arguments, _, __, frame: used(arguments[0], frame))
