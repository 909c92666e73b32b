"""What we keep about a project in the user's cache, away from the store, which gets shared and uploaded."""

import hashlib
import json
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from redfirst.user_cache import cache_folder, is_trusted

OWNER_FILE = "root"


class PrivateFiles:
    """JSON files that only the user can read. Any of them may be lost: the next build makes it again."""

    def __init__(self, root: Path, writable: bool = True) -> None:
        self._root = root
        self._writable = writable
        self._folder = cache_folder() / "projects" / _hashed(str(root))

    def read(self, kind: str, key: str) -> Any:
        return _load(self._folder / f"{kind}-{_hashed(key)}.json")

    def read_all(self, kind: str) -> list[Any]:
        """Oldest first."""
        files = sorted(self._folder.glob(f"{kind}-*.json"), key=lambda file: file.stat().st_mtime_ns)
        return [value for value in map(_load, files) if value is not None]

    def write(self, kind: str, key: str, value: object) -> None:
        with suppress(OSError):
            if self._writable:
                if not self._folder.is_dir():
                    self._create()
                with tempfile.NamedTemporaryFile("w", dir=self._folder, delete=False) as file:
                    file.write(json.dumps(value))
                Path(file.name).replace(self._folder / f"{kind}-{_hashed(key)}.json")

    def _create(self) -> None:
        for owner in self._folder.parent.glob(f"*/{OWNER_FILE}"):
            if (root := _load(owner)) and not Path(root).exists():
                shutil.rmtree(owner.parent, ignore_errors=True)
        for folder in (cache_folder(), self._folder.parent, self._folder):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        (self._folder / OWNER_FILE).write_text(json.dumps(str(self._root)))


def _load(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes()) if is_trusted(path) else None
    except (OSError, ValueError):
        return None


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:16]
