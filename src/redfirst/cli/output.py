"""A file that a command writes: complete, or not at all."""

import gzip
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from redfirst.errors import UserError


@contextmanager
def open_output(path: Path | None, store: Path) -> Iterator[TextIO]:
    """UTF-8 text to a file, compressed if its name ends in .gz, or with no path to standard output."""
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
        yield sys.stdout
        return
    target = path.resolve()
    if target == store.resolve():
        raise UserError(f"{path} is the store itself; name another file")
    # A device or a pipe must be written to, not replaced.
    draft = path if path.exists() and not path.is_file() else target.with_name(f".{path.name}.{os.getpid()}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as raw:
            data = gzip.GzipFile("", "wb", 1, raw, mtime=0) if path.suffix.lower() == ".gz" else raw
            with io.TextIOWrapper(data, "utf-8", "backslashreplace", newline="") as text:
                yield text
        if draft != path:
            draft.replace(target)
    except OSError as error:
        raise UserError(f"cannot write {path} ({error.strerror}); name another file") from error
    finally:
        if draft != path and draft.is_file():
            draft.unlink()
