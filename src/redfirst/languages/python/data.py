"""The unit of an input that tests were seen to use. Of a file's words, only hashes are kept."""

import re
import zlib
from collections.abc import Iterator
from contextlib import suppress

from redfirst.core.model import keys
from redfirst.core.model.code import BEHAVIOUR_KIND, Kind, Part, Unit
from redfirst.core.model.mention import of_string
from redfirst.core.model.signs import text_mark
from redfirst.languages.python.project import Project
from redfirst.languages.python.real import read

MAX_TEXT_BYTES = 1 << 16
MAX_TEMPLATE_BYTES = 1 << 20
MAX_ENTRIES = 1000
KINDS: dict[keys.KeyType, Kind] = {keys.BEHAVIOUR: BEHAVIOUR_KIND, keys.EXISTS: "path", keys.VARIABLE: "variable"}
# The expressions of a template, and the examples of a doctest.
EXPRESSION = re.compile(rb"(?:\{\{|\{%|\$\{|<%)[^{}]{1,2000}[}>]|^[ \t]*(?:>>>|\.\.\.) .*", re.MULTILINE)
DOTTED_NAME = re.compile(rb"(?<![\w./@-])[A-Za-z_]\w*+(?:[.:][A-Za-z_]\w*+)+(?![/@-])")
WORD = re.compile(rb"[A-Za-z_]\w*")
SETTINGS = (".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".env", ".json", ".properties")
QUOTED_FILE = re.compile(r"""["'](?:[\w.-]*/)*([\w.-]+\.[a-z]\w{1,5})["']""")
KEY = re.compile(r"""\s*(?:export )?["']?([A-Za-z_][\w.-]*)["']?\s*[:=]""")
HEADING = re.compile(r"\[([\w.-]+)\]|# name: (?:\w+\.)*(\w+)")


def input_unit(project: Project, key: str, digest: str, is_kept: bool, is_found_late: bool) -> Unit:
    """`is_kept`: a library read the file and may cache it, so links to its tests must go by the names in it."""
    version = zlib.crc32(digest.encode())
    kind = next((kind for key_type, kind in KINDS.items() if key_type.has(key)), None)
    name = keys.path_in(key)
    unit = Unit(name, kind or ("folder" if key.endswith("/") else "data"), version, blocks=[version])
    if keys.is_file(key):
        with suppress(OSError):
            unit = unit._replace(loads=_loads_of(read(project.filename(key), MAX_TEMPLATE_BYTES)))
    if keys.is_file(key) and (is_kept or key.endswith(SETTINGS)):
        with suppress(OSError, UnicodeError):
            if len(content := read(project.filename(key), MAX_TEXT_BYTES)) < MAX_TEXT_BYTES:
                text = content.decode()
                included = sorted(set(map(of_string, QUOTED_FILE.findall(text))))
                unit = unit._replace(uses=included, parts=list(_entries(text.splitlines()[:MAX_ENTRIES])))
    return unit._replace(traits=["found late"]) if is_found_late else unit


def _loads_of(content: bytes) -> list[list[str]]:
    """Any word of the code in a file, or of a dotted name, may be an attribute that is looked up."""
    found = [*EXPRESSION.findall(content), *DOTTED_NAME.findall(content)]
    words = set(WORD.findall(b" ".join(found))) if b"\0" not in content else ()
    return [sorted(text_mark(word.decode()) for word in words)] if words else []


def _entries(lines: list[str]) -> Iterator[Part]:
    """Each line with its key, or else with the heading above it."""
    heading = ""
    for line in lines:
        if found := HEADING.match(line):
            heading = found[1] or found[2]
        elif word := key[1] if (key := KEY.match(line)) else heading:
            yield zlib.crc32(f"{heading} {line.strip()}".encode()), [of_string(word)]
