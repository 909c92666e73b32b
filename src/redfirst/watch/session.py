"""Puts the loop's parts together, and takes them down again however it ends."""

import signal
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from types import FrameType

from redfirst import git, settings
from redfirst.watch.inbox import Inbox, Interrupted
from redfirst.watch.keys import reading_keys
from redfirst.watch.loop import Loop
from redfirst.watch.saves import Saves
from redfirst.watch.tree import Tree
from redfirst.watch.views import NOTICE, View
from redfirst.worker.launcher import Launcher
from redfirst.worker.recipe import Recipe


def watch(
    recipe: Recipe, options: Mapping[str, object], view_for: Callable[[bool], View], poll: bool, sweeps: bool
) -> None:
    """Returns when the user quits. `view_for` is told whether a terminal gives keys."""
    root = recipe.root.resolve()
    configured = settings.load(root, options)
    store = str(configured.store_under(root).resolve())
    beside_store = tuple(store + mark for mark in ".-")

    def is_excluded(path: str) -> bool:
        return path == store or path.startswith(beside_store) or recipe.is_generated(path)

    outside = [path for path in configured.source if not path.is_relative_to(root)]
    roots = [str(folder) for folder in dict.fromkeys([root, *(p if p.is_dir() else p.parent for p in outside)])]
    inbox = Inbox()
    _report_signals(inbox)
    with ExitStack() as stack:
        launcher = Launcher()
        stack.callback(launcher.close)
        view = view_for(stack.enter_context(reading_keys(inbox)))
        tree = Tree(roots, is_excluded, inbox, lambda text: view.text([NOTICE + text]))
        stack.callback(tree.stop)
        tree.start(poll)
        saves = Saves(tree.stamps, recipe.is_source, _git_lock(root))
        Loop(recipe, options, view, inbox, tree, saves, launcher, sweeps).run()


def _report_signals(inbox: Inbox) -> None:
    """An exception could strike in the middle of any step, or be swallowed. So only a second signal raises one."""
    names = ["SIGINT", "SIGTERM"]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        names.append("SIGHUP")

    def handle_with(handler: Callable[[int, FrameType | None], object]) -> None:
        for name in names:
            signal.signal(getattr(signal, name), handler)

    def report(*_: object) -> None:
        handle_with(signal.default_int_handler)
        inbox.put(Interrupted())

    handle_with(report)


def _git_lock(root: Path) -> str | None:
    """The file that git holds while it changes the working tree."""
    top = git.top_of(root)
    return str(git.folders_of(top)[0] / "index.lock") if top else None
