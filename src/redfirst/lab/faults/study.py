"""What to study: programs with their versions, test commands and patches, from arguments or a TOML file."""

import os
import re
import shlex
import shutil
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from redfirst import git
from redfirst.errors import UserError
from redfirst.lab.faults.bench import Limits
from redfirst.lab.faults.fault import OPERATORS, PATCH, Fault

KEYS = ("name", "versions", "command", "repository", "build", "source", "patches", "asm")
LARGEST_PATCH = 16 * 2**20


class Origin(NamedTuple):
    """Where one version comes from."""

    label: str
    folder: Path
    tree: str | None = None
    """The git tree to check out of the repository at `folder`, if the folder itself is not meant."""
    patches: Sequence[Fault] = ()


class Program(NamedTuple):
    name: str
    origins: Sequence[Origin]
    command: Sequence[str]
    build: Sequence[str] = ()
    source: Sequence[str] = ()
    asm: Sequence[str] = ()

    def title(self, origin: Origin) -> str:
        return origin.label if origin.label.startswith(self.name) else f"{self.name} {origin.label}"


class Options(NamedTuple):
    work: Path
    out: Path
    operators: Sequence[str] = OPERATORS
    max_faults: int = 0
    """0 is no limit."""
    check: int = 3
    repeats: int = 2
    seed: int = 0
    limits: Limits = Limits()
    build_timeout: float = 3600
    restart: bool = False


def program(entry: Mapping[str, Any], base: Path) -> Program:
    """Check one program's description, whose paths are relative to `base`."""
    repository = (base / Path(entry.get("repository") or ".").expanduser()).resolve()
    names = [str(name) for name in entry.get("versions") or ["."]]
    origins = [_origin(name, base, repository) for name in names]
    labels = [origin.label if origin.tree else origin.folder.name for origin in origins]
    patches: list[dict[str, Fault]] = [{} for _ in origins]
    for version, files in entry.get("patches", {}).items():
        places = [place for place, name in enumerate(names) if version in (name, labels[place], "")]
        if not places:
            raise UserError(f"there are patches for {version!r}, which is not one of {', '.join(names)}")
        patches[places[-1]] |= {patch.name: patch for file in files for patch in _patches(base, file)}
    name = origins[-1].folder.name
    if len(origins) > 1 and not any(origin.tree for origin in origins):
        name, labels = _split_names(labels, origins[-1].folder.parent.name)
    if len(set(labels)) < len(labels):
        labels = [f"{number}: {given}" for number, given in enumerate(names, 1)]
    return Program(
        entry.get("name") or name,
        [
            Origin(label, o.folder, o.tree, [*own.values()])
            for o, label, own in zip(origins, labels, patches, strict=True)
        ],
        _command(entry["command"], base, origins),
        _command(entry["build"], base, origins) if entry.get("build") else (),
        entry.get("source") or (),
        [os.path.abspath(base / jar) for jar in entry.get("asm") or ()],
    )


def read_study(path: Path) -> list[Program]:
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise UserError(f"{path} cannot be read as UTF-8 TOML ({error}); correct the path or the file") from None
    tables = _lowered(document).get("program")
    tables = [tables] if isinstance(tables, dict) else tables
    if not tables or not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise UserError(f"{path} has no [[program]] table; add one with `versions` and `command`")
    base = path.resolve().parent
    return [program(_checked(_lowered(t), f"{path}, program {n}"), base) for n, t in enumerate(tables, 1)]


def _lowered(table: Mapping[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in table.items()}


def _checked(entry: dict[str, Any], where: str) -> dict[str, Any]:
    def strings(key: str, value: Any) -> list[str]:
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) for item in items):
            raise UserError(f"{where}: `{key}` must be text in quotes, or a list of such")
        return items

    for key, value in entry.items():
        if key not in KEYS:
            raise UserError(f"{where}: unknown key {key!r}; choose from {', '.join(KEYS)}")
        if key == "patches":
            by_version = value if isinstance(value, dict) else {"": value}
            entry[key] = {version: strings(key, files) for version, files in by_version.items()}
        elif key in ("name", "repository"):
            if not isinstance(value, str):
                raise UserError(f"{where}: `{key}` must be text in quotes")
        elif key in ("versions", "source", "asm") or not isinstance(value, str):
            entry[key] = strings(key, value)
    if not entry.get("command"):
        raise UserError(f'{where}: `command` is missing; add, for example, command = "pytest tests"')
    return entry


def _origin(name: str, base: Path, repository: Path) -> Origin:
    folder = (base / Path(name).expanduser()).resolve()
    tree = git.tree_at(repository, name) if name.strip(".") else None
    if folder.is_dir() and tree:
        raise UserError(f"{name!r} is both a folder and a git ref; write ./{name} or {name}^0")
    if folder.is_dir():
        return Origin(name, folder)
    if tree:
        return Origin(name, repository, tree)
    raise UserError(f"the version {name!r} is neither a folder nor a git ref of {repository}; check its spelling")


def _split_names(folders: list[str], otherwise: str) -> tuple[str, list[str]]:
    """The folders click-8.0 and click-8.1 are the versions 8.0 and 8.1 of click."""
    parts = [re.split(r"[-_](?=v?\d)", folder, maxsplit=1) for folder in folders]
    if all(len(part) == 2 and part[0] == parts[0][0] for part in parts):
        return parts[0][0], [version for _, version in parts]
    return otherwise, folders


def _patches(base: Path, name: str) -> list[Fault]:
    """A patch file, or those in a folder."""
    path = base / Path(name).expanduser()
    if path.is_dir():
        files = sorted(file.name for file in path.iterdir() if file.suffix.lower() in (".patch", ".diff"))
        if not files:
            raise UserError(f"{path} holds no .patch or .diff file")
        return [patch for file in files for patch in _patches(base, os.path.join(name, file))]
    try:
        if path.stat().st_size > LARGEST_PATCH:
            raise UserError(f"{path} is above the limit of {LARGEST_PATCH >> 20} MB for a patch")
        text = path.read_text("utf-8-sig", "surrogateescape")
    except OSError as error:
        raise UserError(f"cannot read the patch {path}: {error.strerror}; check the path") from None
    return [Fault(name, PATCH, description=path.name, edit=(0, 0, text.removesuffix("\n") + "\n"))]


def _command(given: str | Sequence[str], base: Path, origins: Sequence[Origin]) -> list[str]:
    """The command as it must be to run in a copy of any version."""
    try:
        first, *arguments = shlex.split(given) if isinstance(given, str) else given
    except ValueError as error:
        raise UserError(f"the command {given!r} cannot be split into words ({error})") from None
    # A script at the top of the project, such as ./gradlew, is copied with it. An environment is not.
    if os.sep in first and Path(first).parent != Path():
        first = os.path.abspath(base / Path(first).expanduser())
    if (Path(first).parent != Path() or os.sep not in first) and not shutil.which(first):
        raise UserError(f"there is no program {first!r}; install it, or give its path")
    for folder in {origin.folder for origin in origins}:
        inside = re.compile(re.escape(str(folder)) + r"(?=$|[/:])")
        arguments = [inside.sub(".", argument) for argument in arguments]
    return [first, *arguments]
