"""The watched files: which they are, how each stood when we last looked, and the events that say where to look."""

import os
import re
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver, ObservedWatch
from watchdog.observers.polling import PollingObserver

from redfirst import tree
from redfirst.errors import UserError
from redfirst.watch.inbox import Inbox, Touched

POLL_SECONDS = 0.5
# What editors and tools keep beside a file: swap files, backups, locks, and drafts that are renamed into place.
SCRATCH = re.compile(
    r".*(~|\.sw[a-px]|\.tmp|\.pyc|\.crswap|\.kate-swp|___jb_\w+___)|4913|\.#.*|#.*#|\.DS_Store|\.coverage(\..*)?"
    r"|\.goutputstream-.*|\.testmondata.*|nohup\.out",
    re.DOTALL,
)
CHANGES: list[type[events.FileSystemEvent]] = [
    *(events.FileCreatedEvent, events.FileModifiedEvent, events.FileMovedEvent, events.FileDeletedEvent),
    *(events.DirCreatedEvent, events.DirMovedEvent, events.DirDeletedEvent),
    events.EventsLostEvent,
]


class Stamp(NamedTuple):
    inode: int
    size: int
    modified: int
    """In nanoseconds."""


def stamp_of(path: str) -> Stamp | None:
    """None unless it is a regular file."""
    try:
        found = os.stat(path)
    except OSError:
        return None
    return Stamp(found.st_ino, found.st_size, found.st_mtime_ns) if stat.S_ISREG(found.st_mode) else None


class Tree(events.FileSystemEventHandler):
    def __init__(
        self, roots: Sequence[str], is_excluded: Callable[[str], bool], inbox: Inbox, notify: Callable[[str], None]
    ) -> None:
        self.stamps: dict[str, Stamp] = {}
        self._roots = list(roots)
        self._is_excluded = is_excluded
        self._inbox = inbox
        self._notify = notify
        self._folders: set[str] = set()
        self._heeded: set[str] = set()
        self._watches: dict[str, ObservedWatch] = {}
        self._observer: BaseObserver = Observer()

    def start(self, poll: bool) -> None:
        if poll:
            self._observer = PollingObserver(timeout=POLL_SECONDS)
        self._observer.start()
        for root in self._roots:  # It grows as links to other folders are found.
            self._watch(root, recursive=False)
            self.stamps.update((path, stamp) for path in self._walk(root) if (stamp := stamp_of(path)))

    def heed(self, files: Iterable[str], since: float) -> None:
        """Also watch those of these that lie elsewhere, as a sibling package does. Tests have read them `since`."""
        for path in files:
            is_elsewhere = (
                path not in self.stamps and path not in self._heeded and not self._is_watched(os.path.dirname(path))
            )
            if is_elsewhere and not self._is_excluded(path) and (stamp := stamp_of(path)):
                self._heeded.add(path)
                self._watch(os.path.dirname(path), recursive=False)
                if since <= stamp.modified / 1e9 <= time.time():
                    self._inbox.put(Touched(path, False))
                else:
                    self.stamps[path] = stamp

    def stop(self) -> None:
        self._observer.stop()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        """If the kernel has lost events, each watched folder gets one, and is then walked."""
        for path in filter(None, (event.src_path, event.dest_path)):
            is_folder = event.is_directory or os.fsdecode(path) in self._watches
            self._inbox.put(Touched(os.fsdecode(path), is_folder))

    def unnoticed(self) -> list[str]:
        """The files that have changed, come or gone since their stamps were taken. Their events may be on their way."""
        paths = {*self.stamps, *(path for root in list(self._roots) for path in self._walk(root))}
        return [path for path in paths if stamp_of(path) != self.stamps.get(path)]

    def files_at(self, touched: Touched) -> list[str]:
        """The watched files that an event may concern, whether they still exist or not."""
        path = touched.path
        if path in self._heeded:
            return [path]
        if touched.is_folder and not self._is_watched(path):
            return [file for file in self._heeded if file.startswith(path + os.sep)]
        if not touched.is_folder:
            return [path] if self._is_watched(os.path.dirname(path)) and self._is_wanted(path) else []
        inside = path + os.sep
        known = [file for file in self.stamps if file.startswith(inside)] if path in self._folders else []
        self._folders = self._folders - {f for f in self._folders if f == path or f.startswith(inside)}
        if path not in self._roots and (watch := self._watches.pop(path, None)):
            with suppress(KeyError, OSError):
                self._observer.unschedule(watch)
        return list(dict.fromkeys([*known, *(self._walk(path) if self._is_watched(path) else ())]))

    def _is_watched(self, folder: str) -> bool:
        if folder in self._folders or folder in self._roots:
            return True
        parent = os.path.dirname(folder)
        return parent != folder and self._is_watched(parent) and not self._is_skipped(folder)

    def _is_wanted(self, file: str) -> bool:
        return not SCRATCH.fullmatch(os.path.basename(file)) and not self._is_excluded(file)

    def _is_skipped(self, folder: str) -> bool:
        name = os.path.basename(folder)
        is_foreign = tree.is_foreign(name) or name.startswith("pytest-cache-files-") or tree.is_environment(folder)
        return is_foreign or self._is_excluded(folder)

    def _walk(self, top: str) -> Iterator[str]:
        def enters(entry: os.DirEntry[str]) -> bool:
            if self._is_skipped(entry.path):
                return False
            if entry.is_symlink():
                self._follow(os.path.realpath(entry.path))
                return False
            self._enter(entry.path)
            return True

        if os.path.isdir(top):
            self._enter(top)
        for count, entry in enumerate(tree.walk(top, enters)):
            if count > tree.MAX_FILES:
                raise UserError(f"{top} holds over {tree.MAX_FILES} files; start watch in the project's own folder")
            if not tree.is_folder(entry) and self._is_wanted(entry.path):
                yield entry.path

    def _enter(self, folder: str) -> None:
        self._folders.add(folder)
        # Watching the root with all below it would also watch `.git` and the virtual environment.
        if os.path.dirname(folder) in self._roots:
            self._watch(folder, recursive=True)

    def _follow(self, target: str) -> None:
        """A link to a folder elsewhere makes that folder a root."""
        place = PurePath(target)
        if not any(place.is_relative_to(root) or PurePath(root).is_relative_to(place) for root in self._roots):
            self._roots.append(target)

    def _watch(self, folder: str, recursive: bool) -> None:
        if folder in self._watches or not os.path.isdir(folder):
            return
        try:
            self._watches[folder] = self._observer.schedule(self, folder, recursive=recursive, event_filter=CHANGES)
        except (FileNotFoundError, PermissionError):
            return
        except OSError as error:
            self._notify(
                f"the system gives no more file events ({error.strerror}), so files are polled, which is slower"
            )
            self._observer.stop()
            self._observer = PollingObserver(timeout=POLL_SECONDS)
            self._observer.start()
            earlier, self._watches = self._watches, {}
            for path, is_recursive in [*((path, w.is_recursive) for path, w in earlier.items()), (folder, recursive)]:
                self._watch(path, is_recursive)
