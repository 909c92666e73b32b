"""A command that starts Python tests, and how to start it again for our own ends."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from redfirst.engine.workspace import RunnerKind
from redfirst.worker.inside import protocol


class Invocation(NamedTuple):
    framework: "Framework"
    command: Sequence[str]
    folder: Path
    variables: Mapping[str, str]

    @classmethod
    def of_this_process(cls, framework: "Framework", words: Sequence[str], folder: Path) -> "Invocation":
        """`words` follow Python's own options. Call it before the project's code can change the variables."""
        options = ["-" + "O" * sys.flags.optimize] if sys.flags.optimize else []
        options += [f"-W{option}" for option in sys.warnoptions]
        options += [f"-X{name}" if value is True else f"-X{name}={value}" for name, value in sys._xoptions.items()]
        variables = {name: value for name, value in os.environ.items() if name != protocol.VARIABLE}
        return cls(framework, [sys.executable, *options, *words], folder, variables)

    def with_options(self, options: Mapping[str, object]) -> "Invocation":
        return self.framework.with_options(self, options)


class Framework(NamedTuple):
    """What differs between the command lines of pytest and of unittest."""

    kind: RunnerKind
    default: Callable[[Path], list[str]]
    """The command for the project in a folder, if its own is not known."""
    with_options: Callable[[Invocation, Mapping[str, object]], Invocation]
    """The same with redfirst inside. Beside a user's options, `replay` and `values` may name a file."""
    for_trials: Callable[[Invocation, Path], tuple[Invocation, int]]
    """The same as a worker for a copy with this root, and the place of the first word that is not a launcher's."""
