"""Which runner's `Recipe` watches a project."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from redfirst.errors import UserError
from redfirst.runners import registry
from redfirst.runners.junit.watch.recipe import JunitRecipe, usual_command
from redfirst.runners.pytest import commands
from redfirst.runners.pytest import runner as pytest_runner
from redfirst.runners.pytest.watch.recipe import PytestRecipe
from redfirst.worker.recipe import Recipe

EXAMPLES = "`redfirst watch -- pytest tests`, `-- mvn test` or `-- gradle test`"


def usual() -> list[str]:
    """The command that tests the project in this folder."""
    return usual_command(Path.cwd()) or commands.default()


def for_command(root: Path, command: Sequence[str], options: Mapping[str, object], fresh: bool) -> Recipe:
    """With no command, a Maven or Gradle project gets its build, and any other gets pytest."""
    command = command or usual_command(Path.cwd())
    runner = registry.recognising(command) if command else pytest_runner
    if runner is None:
        raise UserError(f"{' '.join(command)!r} is not a test command that redfirst knows; try {EXAMPLES}")
    if runner is pytest_runner:
        return PytestRecipe(root, command, options, fresh)
    return JunitRecipe(command, options, fresh)
