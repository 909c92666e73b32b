"""What the benchmarks that look inside a record share."""

import sys
from pathlib import Path

from subjects import MAVEN, REDFIRST, call

from redfirst.core.model.environment import Environment
from redfirst.engine.workspace import Workspace
from redfirst.languages.jvm import toolchain
from redfirst.languages.jvm.classes import Class
from redfirst.languages.jvm.layout import Folder
from redfirst.runners.junit.build.class_files import Classes
from redfirst.runners.junit.runner import KIND
from redfirst.settings import Settings

TEST = [*MAVEN, "--offline", "surefire:test"]


def recorded(project: Path, name: str, *maven_options: str) -> Path:
    """The store of one run in Maven's own order, made once."""
    store = project / f"{name}.db"
    if not store.exists():
        done = call([*REDFIRST, "run", "--store", str(store), "--", *TEST, *maven_options], project)
        if done.returncode:
            store.unlink(missing_ok=True)
            sys.exit(f"{project.name} fails without any fault:\n{done.stdout[-3000:]}")
    return store


def opened(project: Path, store: Path) -> tuple[Workspace, dict[str, Class]]:
    """A store, shown the classes that are now on disk, and those of them that are under test."""
    run = Workspace.for_run(project, Settings(store=store, readonly=True), KIND, lambda _: None, Environment("jvm"))
    return run, Classes(run, toolchain.agent()).visible([Folder(project, project / "target/classes")])
