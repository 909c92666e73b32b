"""Opens the store as the tests' process starts, and again if its options turn out to be another environment's."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from redfirst.core.model import keys
from redfirst.core.model.environment import Environment
from redfirst.core.model.signs import secret_digest
from redfirst.engine import old_folders
from redfirst.engine.workspace import Notify, Workspace
from redfirst.languages.python import packages
from redfirst.languages.python.analysis.cache import Cache
from redfirst.languages.python.project import Project
from redfirst.runners.python import conditions, last_command
from redfirst.runners.python.files import PythonFiles
from redfirst.runners.python.handler import MessageHandler
from redfirst.runners.python.invocation import Invocation
from redfirst.settings import Settings


class Opening(NamedTuple):
    root: Path
    settings: Settings
    invocation: Invocation
    project: Project
    cache: Cache
    notify: Notify
    inipath: Path | None = None
    more_arguments: Sequence[str] = ()
    """Those that a file adds to the command."""

    def opened(self, options: Mapping[str, str] | None) -> MessageHandler:
        """Load the store and compare the files with it. The `options` may not be known yet."""
        if not self.settings.readonly:
            old_folders.clean(self.root, self.settings.store_under(self.root))
        kind = self.invocation.framework.kind
        found = packages.installed(sys.path)
        environment = Environment(
            kind.name,
            f"{'.'.join(map(str, sys.version_info[:3]))} {conditions.platform()}",
            tuple(sorted(f"{keys.PACKAGE.name_in(key)} {package.version}" for key, package in found.items())),
            None if options is None else _digests(options),
        )
        workspace = Workspace.for_run(self.root, self.settings, kind, self.notify, environment)
        files = PythonFiles(workspace, self.project, self.cache)
        files.refresh(self.inipath, is_under_test=True)
        if options is not None:
            files.set_options(options)
        return MessageHandler(files, [*self.invocation.command, *self.more_arguments])

    def begin(self, handler: MessageHandler) -> None:
        handler.run.begin()
        if handler.files.workspace.writable:
            last_command.save(handler.files.workspace, handler.run.last.stamp, self.invocation)


def takes_options(handler: MessageHandler, options: Mapping[str, str]) -> bool:
    """False if the store has a nearer state for these options, and must be opened again."""
    handler.files.set_options(options)
    workspace = handler.files.workspace
    return workspace.enter(workspace.state.environment._replace(options=_digests(options)))


def needs_recording(handler: MessageHandler, selection: object) -> bool:
    """Even a run that saves nothing must see what the imports do and what the tests alter, if it is to select."""
    settings, is_fully_recorded = handler.files.workspace.settings, handler.files.is_fully_recorded(selection)
    return not is_fully_recorded and (handler.files.workspace.writable or settings.affected or settings.fail_untested)


def _digests(options: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(sorted(f"{name} {secret_digest(value)}" for name, value in options.items()))
