"""After an edit to the build's files: learn anew how it starts its tests, by letting it run none."""

import os
import subprocess
from typing import Any

from redfirst.engine.workspace import Workspace
from redfirst.errors import UserError
from redfirst.languages.jvm import commands, layout, toolchain
from redfirst.runners.junit.build import configuration, launch, libraries
from redfirst.runners.junit.build.launch import Launch
from redfirst.runners.junit.ordering.ranks import LEFT_OUT
from redfirst.runners.junit.protocol.server import serving


def renew_launches(workspace: Workspace) -> None:
    """Old jars must never stand in for new ones, so this refuses where the build cannot be asked."""
    root, launches = workspace.root, launch.launches(workspace.root)
    if not launches or not launches[-1].built_from:
        return
    last = launches[-1]
    built_from = configuration.fingerprint(root, last.build)
    if last.built_from == built_from:
        return
    command = commands.testing(last.build)
    refusal = UserError("the build's files have changed since it last ran the tests; run it once with `redfirst run`")
    if command is None:
        raise refusal
    workspace.notify("the build's files have changed; asking it for the present jars and settings")
    seen: list[Launch] = []
    agent = toolchain.agent(workspace.settings.asm, command, workspace.notify)
    environment = os.environ | {commands.GRADLE_PARTIAL: "1"}
    settings: dict[str, object] = {"root": root, "record": False}
    with serving(agent, settings, lambda: _Listener(workspace, last, seen), workspace.notify) as option:
        attached = commands.attached(command, environment, option)
        subprocess.run(attached, cwd=last.build_folder, env=environment, stdout=2)
    if not seen:
        raise refusal
    for each in seen:
        launch.save(each._replace(build_folder=last.build_folder), built_from)
        libraries.see(workspace, each.class_path, None)


class _Listener:
    """Takes a JVM's launch, and tells it to leave out every test."""

    def __init__(self, workspace: Workspace, last: Launch, seen: list[Launch]) -> None:
        self._root = workspace.root
        self._command = last.build
        self._seen = seen
        self._place = 0

    def receive(self, operation: str, fields: dict[str, Any]) -> object:
        if operation == "launch":
            found = launch.captured(self._root, self._command, fields["seen"])
            folders = layout.folders_of(self._root, found.class_path)
            self._place = len(self._seen)
            self._seen.append(found._replace(module=next((each.module for each in folders if each.holds_tests), "")))
        elif operation == "order_classes":
            return list(range(len(fields["names"])))
        elif operation == "rank_tests":
            self._seen[self._place] = self._seen[self._place].with_parameters(fields["parameters"])
            return {"ranks": [LEFT_OUT] * len(fields["names"]), "sort_classes": False}
        return None

    def close(self) -> None:
        """It ran nothing."""
