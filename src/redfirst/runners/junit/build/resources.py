"""The resources and other files that tests open, as the core's data units."""

import hashlib
from pathlib import Path

from redfirst.core.model.code import FileVersion, Unit
from redfirst.languages.jvm.layout import Folder, folders_of, is_input
from redfirst.engine.workspace import Workspace

DIGEST = "data "


def see_known(workspace: Workspace) -> None:
    """Show the run the present state of every file that a test was ever seen to open."""
    known = [path for path, source in workspace.files.items() if source.digest.startswith(DIGEST)]
    gone = {path for path in known if describe(workspace, path) is None}
    workspace.sync_files({path: source.digest for path, source in workspace.files.items() if path not in gone})


def opened(workspace: Workspace, file: str, entry: str, folders: list[Folder], since: float) -> FileVersion | None:
    """The source for a file or a jar's entry, unless tests or tools made it, as those written after `since`."""
    path = Path(file).resolve()
    if entry:
        copies = [folder.path / entry for folder in folders_of(workspace.root, [file])]
        path = next((copy for copy in copies if copy.is_file()), Path())
    if not path.is_relative_to(workspace.root) or not path.is_file() or path.stat().st_mtime > since:
        return None
    home = next((folder for folder in folders if path.is_relative_to(folder.path)), None)
    if not home and not is_input(path.relative_to(workspace.root)):
        return None
    name = home.resource(path.relative_to(home.path).as_posix()) if home else path.relative_to(workspace.root).as_posix()
    if name in workspace.files:
        return workspace.files[name] if workspace.files[name].digest.startswith(DIGEST) else None
    return describe(workspace, name)


def describe(workspace: Workspace, path: str) -> FileVersion | None:
    try:
        with (workspace.root / path).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:20]
    except OSError:
        return None
    version = int(digest[:12], 16)
    workspace.set_file(path, DIGEST + digest)
    return workspace.set_units(path, DIGEST + digest, lambda: [Unit(path, "data", version, blocks=[version])], False)
