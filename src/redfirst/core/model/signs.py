"""The signs by which a language tells selection what code loads, and what a recorder saw a test do.

The tests' child processes load this module, so it imports little.
"""

import zlib

from redfirst.core.model.keys import BEHAVIOUR

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Final

SIDE_EFFECTS: "Final" = "acts"
"""A unit's trait: loading it may do more than define its name, as when a decorator or an annotation registers it."""

ANY_NAME = "*"
"""Loaded by code that reads a whole namespace, as through `__dict__`."""
COMPUTED_NAME = "*computed"
"""Loaded by code that calls `dir` or `vars`, or `getattr` with a computed name. A recorder may see on what."""
ANY_MODULE = "*modules"
"""Loaded by code that finds modules by computed names."""
INSPECTION = "*inspection"
"""Loaded by code that calls on a part of the standard library which lists attributes or reads docstrings."""
KIND_OF_FUNCTION = "*kind"
"""Loaded by code that asks whether a function is a coroutine or a generator."""

# CI services, terminals and editors set these anew each time, so they count only for a test that asks for one by name.
PASSING_PREFIXES = (
    *("GITHUB_", "RUNNER_", "ACTIONS_", "CI_", "GITLAB_", "CIRCLE_", "BUILDKITE_", "BUILD_", "JENKINS_", "MAVEN_"),
    *("SSH_", "XDG_SESSION_", "TERM_", "ITERM_", "VSCODE_", "TMUX"),
)
PASSING_NAMES = ("HOSTNAME", "WINDOWID", "INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID", "ImageVersion")

OF_PROCESS = "process:"
"""Begins the name of an altered value that any test may read, such as the working folder."""

CHILD_PROCESS = BEHAVIOUR.key("child process")
"""It starts a program or loads native code, which may look for any file."""
UNSEEN_FILES = BEHAVIOUR.key("may open files unseen")
UNWATCHED = BEHAVIOUR.key("unwatched")
"""Its record does not show which classes it met, or which parts of libraries it entered."""
INCOMPLETE = BEHAVIOUR.key("incomplete")
"""The recorder had trouble, and may have missed an input."""
LISTS = BEHAVIOUR.subtype("lists the names of ")
DESCRIBES = BEHAVIOUR.subtype("reads the docstring or signature of ")
"""Each is followed by a module's path, by the qualified name of a class or function, or by `ANYTHING`."""
ANYTHING = "anything"
ADDS = BEHAVIOUR.subtype("adds to ")
"""Followed by the names of a container or an attribute that outlasts the test."""
READS_LEFT_FILE = BEHAVIOUR.key("reads a file that an earlier test wrote")
UNPICKLES = BEHAVIOUR.subtype("unpickles ")
"""Followed by a module's path, a space and one of its globals."""
FINDS_SUBCLASSES = BEHAVIOUR.key("has a library find subclasses")
ENTERED = BEHAVIOUR.subtype("entered ")
"""Followed by a library's module that has loaded a module or a file of the project."""
ENTERED_HOLDER = BEHAVIOUR.subtype("entered holder ")
"""Followed by a library's module that holds some of the project's values."""
SCANS = BEHAVIOUR.key("finds classes by their annotations")
CLASS_PATH = BEHAVIOUR.subtype("class path ")
"""Lists the jars of one set of JVM tests."""


def is_passing_variable(name: str) -> bool:
    return name in PASSING_NAMES or name.startswith(PASSING_PREFIXES)


def text_mark(word: str) -> str:
    """How a word of a string is stored. It is a hash, because the store holds no source text."""
    return f"#{zlib.crc32(word.encode(errors='replace')):08x}"


def secret_digest(text: str) -> str:
    """Sixteen bits, which are too few to betray a secret."""
    return f"{zlib.crc32(text.encode(errors='backslashreplace')) & 0xFFFF:04x}"
