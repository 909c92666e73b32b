"""The resources and other files that tests open, as the core's data units."""

import hashlib
from pathlib import Path

from redfirst.core.code import Source, Unit
from redfirst.jvm.layout import Folder, folders_of, is_input
from redfirst.run import Run

DIGEST = "data "


def see_known(run: Run) -> None:
    """Show the run the present state of every file that a test was ever seen to open."""
    known = [path for path, source in run.files.items() if source.digest.startswith(DIGEST)]
    gone = {path for path in known if describe(run, path) is None}
    run.see({path: source.digest for path, source in run.files.items() if path not in gone})


def opened(run: Run, file: str, entry: str, folders: list[Folder], since: float) -> Source | None:
    """The source for a file or a jar's entry, unless tests or tools made it, as those written after `since`."""
    path = Path(file).resolve()
    if entry:
        copies = [folder.path / entry for folder in folders_of(run.root, [file])]
        path = next((copy for copy in copies if copy.is_file()), Path())
    if not path.is_relative_to(run.root) or not path.is_file() or path.stat().st_mtime > since:
        return None
    home = next((folder for folder in folders if path.is_relative_to(folder.path)), None)
    if not home and not is_input(path.relative_to(run.root)):
        return None
    name = home.resource(path.relative_to(home.path).as_posix()) if home else path.relative_to(run.root).as_posix()
    if name in run.files:
        return run.files[name] if run.files[name].digest.startswith(DIGEST) else None
    return describe(run, name)


def describe(run: Run, path: str) -> Source | None:
    try:
        with (run.root / path).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:20]
    except OSError:
        return None
    version = int(digest[:12], 16)
    return run.describe(path, DIGEST + digest, [Unit(path, "data", version, blocks=[version])], False)
