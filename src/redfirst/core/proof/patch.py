"""A variant of the project as a unified diff, which `patch -p1` and `git apply` both take."""

import re
from collections.abc import Iterator, Mapping, Sequence

from redfirst.core.proof.hunks import FileChange, Variant, changed_lines, is_binary, lines_of

CONTEXT = 3
EMPTY_BLOB = "e69de29"
NEEDS_QUOTES = re.compile(r'["\\\x00-\x1f\x7f]')


def patch_of(changes: Mapping[str, FileChange], variant: Variant) -> str:
    """From the working tree to the variant. Bytes that are not UTF-8 become surrogates. Binary files are left out."""
    return "".join(
        line
        for path, text in sorted(variant.items())
        if text != changes[path].new and not is_binary(text) and not is_binary(changes[path].new)
        for line in _file_patch(path, changes[path].new, text, changes[path].was_program)
    )


def file_patches(patch: str) -> dict[str, str]:
    """The part of a patch for each path."""
    parts = {}
    for part in re.split("^(?=diff --git )", patch, flags=re.MULTILINE)[1:]:
        names = part.partition("\n")[0].removeprefix("diff --git ")
        name = names[: len(names) // 2]
        if name.startswith('"'):
            name = re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), name[1:-1])
        parts[name.removeprefix("a/")] = part
    return parts


def for_subfolder(patch: str) -> tuple[str, list[str]]:
    """With git's own headers, `git apply` reads the paths from the top of the repository, so they go.

    Only they can tell of a mode or of an empty file. The second value has the paths that keep them for this reason.
    """
    parts = file_patches(patch)
    needy = [path for path, part in parts.items() if "\n--- " not in part or "\nnew file mode 100755\n" in part]
    last = sorted(parts, key=needy.__contains__)
    return "".join(parts[path][0 if path in needy else parts[path].index("\n--- ") + 1 :] for path in last), needy


def _file_patch(path: str, present: bytes | None, mended: bytes | None, was_program: bool) -> Iterator[str]:
    first, second = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    yield f"diff --git {first} {second}\n"
    if present is None:
        yield f"new file mode {100755 if was_program else 100644}\n" + (
            f"index 0000000..{EMPTY_BLOB}\n" if not mended else ""
        )
    if mended is None:
        yield "deleted file mode 100644\n" + (f"index {EMPTY_BLOB}..0000000\n" if not present else "")
    before, after = lines_of(present), lines_of(mended)
    if before or after:
        yield f"--- {'/dev/null' if present is None else first}\n+++ {'/dev/null' if mended is None else second}\n"
    for line in _hunks(before, after):
        text = line.decode(errors="surrogateescape")
        yield text if text.endswith("\n") else f"{text}\n\\ No newline at end of file\n"


def _hunks(old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[bytes]:
    """As difflib's, whose cost grows with the square of a file's length."""
    groups: list[list[tuple[range, range]]] = []
    for removed, inserted in changed_lines(old, new):
        if not groups or removed.start - groups[-1][-1][0].stop > 2 * CONTEXT:
            groups.append([])
        groups[-1].append((removed, inserted))
    for group in groups:
        above, below = min(CONTEXT, group[0][0].start), min(CONTEXT, len(old) - group[-1][0].stop)
        spans = [range(first.start - above, last.stop + below) for first, last in zip(group[0], group[-1], strict=True)]
        yield b"@@ -%d,%d +%d,%d @@\n" % tuple(n for span in spans for n in (span.start + bool(span), len(span)))
        done = spans[0].start
        for removed, inserted in group:
            yield from (b" " + line for line in old[done : removed.start])
            yield from (b"-" + old[index] for index in removed)
            yield from (b"+" + new[index] for index in inserted)
            done = removed.stop
        yield from (b" " + line for line in old[done : spans[0].stop])


def _quoted(name: str) -> str:
    if " " not in name and not NEEDS_QUOTES.search(name):
        return name
    return '"' + NEEDS_QUOTES.sub(lambda match: f"\\{ord(match[0]):03o}", name) + '"'
