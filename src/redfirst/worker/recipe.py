"""What `redfirst watch` needs of a runner: a worker that stands by, ready to run tests when asked."""

import base64
import os
import pickle
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from redfirst.core.model.findings import LastRun
from redfirst.worker.inside import messages
from redfirst.worker.inside.pipe import Pipe

LOWEST_PRIORITY = 19
# A failure is triaged and saved only as the sweep ends, and a save could cancel it before that.
SWEEP_SECONDS_AFTER_A_FAILURE = 5.0


class Recipe(Protocol):
    """How to watch one project with one test command."""

    root: Path
    command: Sequence[str]
    """What `redfirst prove` needs after `--` to run tests in the same way."""
    is_fresh: bool
    """The user wants nothing loaded ahead, and no fork."""
    loads_ahead: bool
    """Its worker takes requests whose scope is `ahead`."""

    def launch(self, memory: Mapping[str, Any]) -> tuple[list[str], dict[str, str]]:
        """The command and the environment of a worker. `memory` is what earlier ones asked us to keep."""

    def is_source(self, path: str) -> bool:
        """Whether a file is code or configuration, and so matters even if no test is known to read it."""

    def is_generated(self, path: str) -> bool:
        """Whether this is a folder of a build's products."""


def send_result(pipe: Pipe, status: int, root: Path, store: Path | str | None, run: LastRun | None) -> None:
    packed = base64.b64encode(pickle.dumps(run)).decode()
    pipe.send(messages.Concluded(status, str(root), str(store) if store else None, packed))


def unpacked(packed: str) -> LastRun | None:
    run: LastRun | None = pickle.loads(base64.b64decode(packed))
    return run


def installed(folders: Iterable[str]) -> set[str]:
    """What is installed, as far as the names in the folders of packages show it."""
    names: set[str] = set()
    for folder in folders:
        with suppress(OSError):
            names.update(os.listdir(folder))
    return names - {"__pycache__"}


def lower_priority() -> None:
    with suppress(OSError, AttributeError):
        os.nice(LOWEST_PRIORITY)
        # Linux may share the processors among sessions first, and each worker has a session of its own.
        Path("/proc/self/autogroup").write_text(str(LOWEST_PRIORITY))
