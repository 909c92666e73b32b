"""Checked settings, from the command line over redfirst.toml over pyproject.toml."""

import json
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from redfirst.core.planning.budget import Budget
from redfirst.core.planning.shard import Shard
from redfirst.errors import UserError
from redfirst.options import CHOICES, OPTIONS, REPEATABLE

DEFAULT_STORE = Path(".redfirst", "store.db")
PINS_FILE = "redfirst-pins.toml"
PROJECT_FILES = (
    "redfirst.toml",
    "pyproject.toml",
    "pytest.toml",
    ".pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "setup.cfg",
    "tox.ini",
    ".git",
)
SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600}


class Settings(NamedTuple):
    order: str = "smart"
    granularity: str = "method"
    level: str = "block"
    seed: int = 0
    ties: str = "random"
    source: Sequence[Path] = ()
    store: Path | None = None
    readonly: bool = False
    fold: bool = False
    budget: Budget | None = None
    shard: Shard | None = None
    affected: bool = False
    fail_untested: bool = False
    prove: bool = False
    prove_time: float = 60.0
    keep_source: float = 50.0
    """In megabytes."""
    order_check: float = 30.0
    early: bool = False
    base: str | None = None
    keep_order: Sequence[str] = ()
    fail_fast: bool = False
    asm: Sequence[Path] = ()
    pins: Sequence[tuple[str, str]] = ()
    """Pairs of tests of which the first must run before the second."""
    exclude: Sequence[str] = ()
    depends: Sequence[tuple[str, Sequence[str]]] = ()
    """A pattern of tests, which is empty for all tests, with the patterns of the files that they depend on."""

    def store_under(self, root: Path) -> Path:
        return self.store or root / DEFAULT_STORE


def find_root(named_store: object = None) -> Path:
    """The nearest folder upward that has a store, or else looks like a project, or else the working folder."""
    folders = [Path.cwd(), *Path.cwd().parents]
    store = Path(str(named_store or "")).absolute()
    candidates = [
        *([store.parent.parent] if named_store and store.parent.name == DEFAULT_STORE.parent.name else []),
        *(folder for folder in folders if not named_store and (folder / DEFAULT_STORE).exists()),
        *(folder for folder in folders if any((folder / name).exists() for name in PROJECT_FILES)),
    ]
    return candidates[0] if candidates else folders[0]


def load(root: Path, given: Mapping[str, object] | None = None, prefix: str = "--") -> Settings:
    """Combine the project's files with `given`, which is keyed by option name and holds None where unset."""
    values: dict[str, Any] = {}
    tools = _toml(root / "pyproject.toml").get("tool")
    for file, table in (
        ("pyproject.toml", tools.get("redfirst", {}) if isinstance(tools, dict) else {}),
        ("redfirst.toml", _toml(root / "redfirst.toml")),
    ):
        if not isinstance(table, dict):
            raise UserError(f"tool.redfirst in {file} must be a table of settings")
        for key, value in table.items():
            name = key.lower().replace("_", "-")
            if name in OPTIONS:
                values[name] = _checked(name, value, f"{key} in {file}", root)
            elif name in ONLY_IN_FILES:
                values[name] = ONLY_IN_FILES[name](value, f"{key} in {file}")
            else:
                raise UserError(f"{file}: unknown setting {key!r}; choose from {', '.join([*OPTIONS, *ONLY_IN_FILES])}")
    for name, value in (given or {}).items():
        if value is not None:
            values[name] = _checked(name, value, prefix + name, Path.cwd())
    return Settings(**{name.replace("-", "_"): value for name, value in values.items()}, pins=_pins(root))


def add_pin(root: Path, first: str, then: str) -> Path:
    """Append to the project's pins, unless the pin is there."""
    path = root / PINS_FILE
    if (first, then) not in _pins(root):
        quoted = [json.dumps(name, ensure_ascii=False) for name in (first, then)]
        with path.open("a", encoding="utf-8") as file:
            file.write("\n[[pin]]\nfirst = {}\nthen = {}\n".format(*quoted))
    return path


def _pins(root: Path) -> list[tuple[str, str]]:
    tables = _toml(root / PINS_FILE)
    if strange := sorted(tables.keys() - {"pin"}):
        raise UserError(f"{PINS_FILE}: {strange[0]!r} is not known; begin each pin with [[pin]]")
    try:
        return [(str(pin["first"]), str(pin["then"])) for pin in tables.get("pin", [])]
    except (KeyError, TypeError):
        raise UserError(f'{PINS_FILE}: each [[pin]] needs first = "TEST" and then = "TEST"') from None


def _path_patterns(value: object, where: str) -> list[str]:
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) and item.strip(" ./\\") and not PurePath(item).anchor for item in items):
        raise UserError(
            f'{where}: {value!r} is not valid; use patterns of paths from the project\'s root, as in ["data/*.sql"]'
        )
    return [str(item).strip().replace("\\", "/").removeprefix("./").rstrip("/") for item in items]


def _depends(value: object, where: str) -> list[tuple[str, list[str]]]:
    """A list of files is for all tests, and a table gives the files for each pattern of tests."""
    table = value if isinstance(value, dict) else {"": value}
    return [
        (tests.removeprefix("./"), _path_patterns(files, f"{where}, {tests!r}" if tests else where))
        for tests, files in table.items()
    ]


ONLY_IN_FILES: dict[str, Callable[[object, str], object]] = {"exclude": _path_patterns, "depends": _depends}


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise UserError(f"{path} cannot be read as UTF-8 TOML ({error}); correct the file") from None


def _checked(name: str, value: object, where: str, folder: Path) -> object:
    def wrong(expected: str) -> UserError:
        return UserError(f"{where}: {value!r} is not valid; {expected}")

    if not OPTIONS[name][0]:
        if not isinstance(value, bool):
            raise wrong("use true or false")
        return value
    if name in REPEATABLE:
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) for item in items):
            raise wrong("use a string or a list of strings")
        if name == "keep-order":
            return items
        paths = [(folder / str(item)).resolve() for item in items]
        for path in paths:
            if not path.exists():
                raise wrong(f"there is no {path}")
        return paths
    text = str(value).strip()
    if name in CHOICES:
        if text.lower() not in CHOICES[name]:
            raise wrong(f"choose from {', '.join(CHOICES[name])}")
        return text.lower()
    if name == "seed":
        if not re.fullmatch(r"-?\d{1,30}", text):
            raise wrong("use a whole number")
        return int(text)
    if name == "keep-source":
        if value is False:
            return 0.0
        if not (match := re.fullmatch(r"(\d{1,6}(?:\.\d*)?) ?(?:mb)?", text.lower())):
            raise wrong("use a number of megabytes, or 0 to keep no source")
        return float(match[1])
    if name in ("prove-time", "order-check"):
        if not (match := re.fullmatch(r"(\d{1,9}\.?\d*|\.\d+) ?(ms|s|min|m|h)?", text.lower())):
            raise wrong("use a time, such as 30s or 5m, or 0")
        return float(match[1]) * SECONDS[match[2] or "s"]
    if name == "budget":
        match = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?(%|ms|s|min|m|h)", text.lower())
        if not match or not float(match[1]) or (match[2] == "%" and float(match[1]) > 100):
            raise wrong("use a time above zero, such as 30s or 5m, or a share up to 100%, such as 10%")
        amount = float(match[1])
        return Budget(share=amount / 100) if match[2] == "%" else Budget(seconds=amount * SECONDS[match[2]])
    if name == "shard":
        match = re.fullmatch(r"(\d{1,4}) ?/ ?(\d{1,4})", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise wrong("use K/N with K from 1 to N and N below 10000, such as 2/4")
        return Shard(int(match[1]), int(match[2]))
    if not isinstance(value, str) or not text or (name == "base" and text.startswith("-")):
        raise wrong(f"give a {OPTIONS[name][0].lower()}")
    if name == "store" and (folder / text).is_dir():
        raise wrong(f"it is a folder; name a file, such as {Path(text, 'store.db')}")
    return (folder / text).absolute() if name == "store" else text
