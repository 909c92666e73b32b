"""A variant of the project as a unified diff, which `patch -p1` and `git apply` both take."""

import re
from collections.abc import Iterator, Mapping
from difflib import unified_diff

from redfirst.core.proof.hunks import FileChange, Variant, is_binary, lines_of

EMPTY_BLOB = "e69de29"
NEEDS_QUOTES = re.compile(r'["\\\x00-\x1f\x7f]')


def patch_of(changes: Mapping[str, FileChange], variant: Variant) -> str:
    """From the working tree to the variant. Bytes that are not UTF-8 become surrogates. Binary files are left out."""
    return "".join(
        line
        for path, text in sorted(variant.items())
        if text != changes[path].new and not is_binary(text) and not is_binary(changes[path].new)
        for line in _file_patch(path, changes[path].new, text)
    )


def _file_patch(path: str, present: bytes | None, mended: bytes | None) -> Iterator[str]:
    first, second = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    yield f"diff --git {first} {second}\n"
    if present is None:
        yield "new file mode 100644\n" + (f"index 0000000..{EMPTY_BLOB}\n" if not mended else "")
    if mended is None:
        yield "deleted file mode 100644\n" + (f"index {EMPTY_BLOB}..0000000\n" if not present else "")
    sides = ([line.decode(errors="surrogateescape") for line in lines_of(text)] for text in (present, mended))
    names = "/dev/null" if present is None else first, "/dev/null" if mended is None else second
    for line in unified_diff(next(sides), next(sides), *names):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _quoted(name: str) -> str:
    if " " not in name and not NEEDS_QUOTES.search(name):
        return name
    return '"' + NEEDS_QUOTES.sub(lambda match: f"\\{ord(match[0]):03o}", name) + '"'
