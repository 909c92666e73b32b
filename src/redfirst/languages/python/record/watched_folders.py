"""The folders in which the kernel is to tell which files are opened."""

import os
from collections.abc import Iterator

from redfirst import tree
from redfirst.inotify import UNWATCHED_FOLDERS
from redfirst.languages.python.project import NEVER_INPUTS, Project

UNWATCHED = frozenset((*UNWATCHED_FOLDERS, *NEVER_INPUTS))


def watched_folders(project: Project) -> Iterator[str]:
    """Those of the scan, the hidden ones, and those with bytecode, which another Python reads for the source."""
    places = {path.rpartition("/")[0] for path in project.paths}
    cached = {path.rpartition("/")[0] + "/__pycache__" for path in project.paths if path.endswith(".py")}

    def enters(entry: os.DirEntry[str]) -> bool:
        is_left_out = entry.name in UNWATCHED or entry.is_symlink() or not project.place_of(entry.path)
        return not is_left_out and not tree.is_environment(entry) and not os.path.exists(f"{entry.path}/CACHEDIR.TAG")

    tops = [top for top in project.unscanned if enters(top)]
    below = [entry for top in tops for entry in tree.walk(top, enters) if tree.is_folder(entry) and enters(entry)]
    yield from {*map(project.filename, places | cached), *(entry.path for entry in [*tops, *below])}
