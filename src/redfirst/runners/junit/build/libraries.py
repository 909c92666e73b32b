"""The jars on a class path and the JDK, as inputs."""

import hashlib
import re
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pyroaring import BitMap

from redfirst.core.model import keys, signs
from redfirst.core.model.code import BEHAVIOUR_KIND, FileVersion, Part, Unit
from redfirst.core.model.mention import parse_mention
from redfirst.engine.workspace import Workspace
from redfirst.languages.jvm.layout import folders_of
from redfirst.user_cache import cache_folder

VERSIONED = re.compile(r"(.+?)-(\d.*)")
OFFERS = re.compile(r"META-INF/(services/|spring[./]).*[^/]|[^/]+\.(properties|xml|ya?ml|conf)")
# The build tools choose these for themselves.
TOOLS = re.compile(r".*/(surefire[^/]*|apache/maven/surefire/.*|gradle-[^/]*|org\.jacoco\.agent[^/]*|jacocoagent)\.jar")


def see(workspace: Workspace, class_path: Sequence[str], jdk: str | None) -> None:
    """Take these as the libraries of the tests on this class path. With no `jdk`, that stays as it was."""
    key = _list_key(workspace, class_path)
    jars = [Path(entry) for entry in class_path if _is_library(workspace.root, entry)]
    found = {"{} {}".format(*_identity(workspace.root, jar)): jar for jar in jars}
    earlier = [entry for entry in _entries(workspace.files.get(key)) if entry.startswith(f"{keys.JDK} ")]
    entries = sorted([*found, *([f"{keys.JDK} {jdk}"] if jdk else earlier)])
    digest = hashlib.sha256(ascii(entries).encode()).hexdigest()[:20]
    workspace.set_file(key, digest)
    workspace.set_units(key, digest, lambda: [Unit(key, BEHAVIOUR_KIND, uses=list(map(parse_mention, entries)))], False)
    _see_packages(workspace, found)


def id_of(workspace: Workspace, jar: str) -> BitMap:
    """Empty for a jar that is none of the tests' libraries."""
    is_library = _is_library(workspace.root, jar)
    source = workspace.files.get(_identity(workspace.root, Path(jar))[0]) if is_library else None
    return BitMap(source.ids if source else ())


def id_of_jdk(workspace: Workspace) -> Sequence[int]:
    return workspace.files[keys.JDK].ids if keys.JDK in workspace.files else ()


def _see_packages(workspace: Workspace, jars: Mapping[str, Path]) -> None:
    """Modules may have different versions of one library, and its version is then all of those."""
    versions: dict[str, set[str]] = {}
    for key, source in workspace.files.items():
        for name, _, version in (e.rpartition(" ") for e in _entries(source if signs.CLASS_PATH.has(key) else None)):
            versions.setdefault(name, set()).add(version)
    for gone in [key for key in workspace.files if keys.PACKAGE.has(key) and key not in versions]:
        workspace.remove_file(gone)
    for key, each in versions.items():
        digest = ", ".join(sorted(each))
        if workspace.set_file(key, digest).outline is None:
            members = [m for each_version in each if (jar := jars.get(f"{key} {each_version}")) for m in _members(jar)]
            packages = {m.filename.rpartition("/")[0] + "/" for m in members if m.filename.endswith(".class")} - {"/"}
            checksum = zlib.crc32(f"{key} {digest}".encode())
            units = [Unit(key, "package", checksum, parts=_offers(members), target=" ".join(sorted(packages)))]
            workspace.set_units(key, digest, units.copy, False)


def _list_key(workspace: Workspace, class_path: Sequence[str]) -> str:
    folders = folders_of(workspace.root, class_path)
    return signs.CLASS_PATH.key(next((folder.name for folder in folders if folder.holds_tests), ""))


def _entries(source: FileVersion | None) -> Sequence[str]:
    """Each library's key and version."""
    return [use.text for use in source.units[0].uses] if source and source.units else ()


def _is_library(root: Path, entry: str) -> bool:
    if not entry.endswith(".jar") or TOOLS.fullmatch(Path(entry).as_posix()):
        return False
    is_own = Path(entry).is_relative_to(root) and folders_of(root, [entry])
    return not is_own and not Path(entry).is_relative_to(cache_folder())


def _identity(root: Path, jar: Path) -> tuple[str, str]:
    """The key and the version. Where one version can have several contents, a checksum joins it."""
    # Maven keeps a jar in a folder named after its version, and Gradle in a folder within that.
    home = next((f for f in jar.parents[:2] if jar.stem.startswith(f"{f.parent.name}-{f.name}")), None)
    if home and not home.name.endswith("SNAPSHOT"):
        return keys.PACKAGE.key(home.parent.name), jar.stem.removeprefix(f"{home.parent.name}-").replace(" ", "_")
    name, version = match.groups() if (match := VERSIONED.fullmatch(jar.stem)) else (jar.stem, "")
    if not version or "SNAPSHOT" in version or jar.is_relative_to(root):
        version += f"#{zlib.crc32(ascii([(each.filename, each.CRC) for each in _members(jar)]).encode()):08x}"
    return keys.PACKAGE.key(name), version.replace(" ", "_")


def _offers(members: Sequence[zipfile.ZipInfo]) -> list[Part]:
    """A fingerprint of the files by which a jar offers itself to others, so that a test may come to use it."""
    found = sorted((each.filename, each.CRC) for each in members if OFFERS.fullmatch(each.filename))
    return [(zlib.crc32(ascii(found).encode()), [])] if found else []


def _members(jar: Path) -> list[zipfile.ZipInfo]:
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(jar) as opened:
        return [
            each for each in opened.infolist() if not each.filename.startswith(("META-INF/MANIFEST", "META-INF/maven"))
        ]
    return []
