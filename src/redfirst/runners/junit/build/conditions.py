"""The variables, system properties and options with which a test JVM was started, as inputs."""

from collections.abc import Mapping
from typing import Any

from redfirst.core.model import keys
from redfirst.core.model.code import Unit
from redfirst.core.model.signs import is_passing_variable, secret_digest
from redfirst.engine.workspace import Workspace
from redfirst.languages.jvm.layout import folders_of
from redfirst.runners.junit.build import launch
from redfirst.runners.junit.build.configuration import OF_THE_TOOL

PROPERTY = "-D"
ALL_VARIABLES = keys.VARIABLE.name_in(keys.ALL_VARIABLES)
VARIABLE_NAMES = keys.VARIABLE.name_in(keys.VARIABLE_NAMES)
ALL_PROPERTIES = PROPERTY + "*"
OPTIONS = "the JVM's options"
IN_MODULE = " in module "
# The JVM reads these as it starts, before any hook is in place.
OF_THE_JVM = tuple(f"-D{name}." for name in ("java", "sun", "jdk", "user", "file", "line", "path", "os", "native"))
EARLY_VARIABLES = ("TZ", "LANG", "LC_ALL", "LC_CTYPE")
# Surefire sets these anew for each machine, and a plugin those of git for each commit.
PASSING_PROPERTIES = ("-DlocalRepository", "-Dbasedir", "-Duser.dir", "-Dgit.", "-Dredfirst.")


class Conditions:
    def __init__(self, workspace: Workspace, module: str, started: launch.Launch, seen: Mapping[str, Any]) -> None:
        """`seen` is the agent's account, of which `started` was made."""
        self._workspace = workspace
        self._ending = IN_MODULE + module if module else ""
        given = dict(word.partition("=")[::2] for word in started.arguments if word.startswith(PROPERTY))
        given |= {PROPERTY + name: value for name, value in started.properties.items()}
        lasting = {
            name: value
            for name, value in sorted(given.items())
            if not name.startswith(PASSING_PROPERTIES) and not OF_THE_TOOL.fullmatch(name)
        }
        variables = {
            name: value
            for name, value in sorted(seen["environment"].items())
            if name not in (*launch.OWN_VARIABLES, "CLASSPATH") and not name.startswith("REDFIRST_")
        }
        listed = {name: value for name, value in variables.items() if not is_passing_variable(name)}
        options = [
            [word for word in started.arguments if not word.startswith(PROPERTY)],
            [pair for pair in lasting.items() if pair[0].startswith(OF_THE_JVM)],
            [*map(variables.get, EARLY_VARIABLES), *seen["locale"]],
            sorted(folder.name for folder in folders_of(workspace.root, started.class_path)),
        ]
        self._values: dict[str, object] = {
            **variables,
            **given,
            ALL_VARIABLES: listed,
            VARIABLE_NAMES: list(listed),
            ALL_PROPERTIES: lasting,
            OPTIONS: options,
        }

    def see(self, is_of_build: bool) -> bool:
        """Take the present values of those that tests are known to read, and say whether any has changed.

        Only a JVM that the build has started shows the build's options.
        """
        before = dict(self._workspace.files)
        for key in (key for key in before if keys.VARIABLE.has(key)):
            name = keys.VARIABLE.name_in(key).partition(IN_MODULE)[0]
            if key == self._key(name) and (is_of_build or name != OPTIONS):
                self._set(name)
        return before != self._workspace.files

    def id_of(self, name: str) -> int:
        known = self._workspace.files.get(self._key(name))
        return known.ids[0] if known and known.ids else self._set(name)

    def _key(self, name: str) -> str:
        return keys.VARIABLE.key(name) + self._ending

    def _set(self, name: str) -> int:
        key, value = self._key(name), self._values.get(name)
        # A checkout at another path is the same project.
        digest = "unset" if value is None else secret_digest(str(value).replace(str(self._workspace.root), ""))
        version = -1 if value is None else int(digest, 16)
        self._workspace.set_file(key, digest)
        return self._workspace.set_units(key, digest, lambda: [Unit(key, "variable", version)], False).ids[0]
