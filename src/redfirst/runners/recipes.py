"""Which runner's `Recipe` watches a project."""

import importlib.util
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from redfirst.errors import UserError
from redfirst.runners import registry
from redfirst.runners.junit.watch.recipe import JunitRecipe, usual_command
from redfirst.runners.pytest import commands as pytest_commands
from redfirst.runners.python import configuration
from redfirst.runners.python.files import PYTEST, UNITTEST
from redfirst.runners.python.recipe import PythonRecipe
from redfirst.runners.python.runner import here
from redfirst.runners.unittest import commands as unittest_commands
from redfirst.worker.recipe import Recipe

EXAMPLES = "`redfirst watch -- pytest tests`, `-- python manage.py test`, `-- mvn test` or `-- gradle test`"
PYTEST_FLAGS = ("-p", "redfirst.runners.pytest.watch.plugin", f"-W{pytest_commands.IMPORTED_AHEAD}")


def usual() -> list[str]:
    """The command that tests the project in this folder."""
    return _other_than_pytest(Path.cwd()) or pytest_commands.default()


def _other_than_pytest(folder: Path) -> list[str]:
    if build := usual_command(folder):
        return build
    has_pytest = importlib.util.find_spec("pytest") or shutil.which("pytest")
    is_django = (folder / "manage.py").is_file()
    return unittest_commands.default(folder) if not has_pytest or (is_django and not _uses_pytest(folder)) else []


def _uses_pytest(folder: Path) -> bool:
    """Whether a Django project is set up for pytest."""
    places = [folder, *folder.parents[:1]]
    has_settings = any(configuration.config_unit(place, name) for place in places for name in configuration.FILES)
    has_conftest = any(next(folder.glob(f"{depth}conftest.py"), None) for depth in ("", "*/", "*/tests/"))
    has_variable = "DJANGO_SETTINGS_MODULE" in os.environ and importlib.util.find_spec("pytest_django") is not None
    return has_settings or has_conftest or has_variable


def for_command(root: Path, command: Sequence[str], options: Mapping[str, object], fresh: bool) -> Recipe:
    """With no command, the project gets its usual one."""
    command = command or _other_than_pytest(Path.cwd())
    runner = registry.recognising(command) if command else registry.named(PYTEST.name)
    if runner is None:
        raise UserError(f"{' '.join(command)!r} is not a test command that redfirst knows; try {EXAMPLES}")
    if runner.KIND is UNITTEST:
        worker = here(unittest_commands.FRAMEWORK, command).with_options(options)
        return PythonRecipe(root, command, worker, fresh, loads_ahead=False)
    if runner.KIND is PYTEST:
        flags = [*PYTEST_FLAGS, *pytest_commands.flags_for(options)]
        words = pytest_commands.with_flags(command or pytest_commands.default(), flags)
        return PythonRecipe(root, command, here(pytest_commands.FRAMEWORK, words), fresh, loads_ahead=True)
    return JunitRecipe(command, options, fresh)
