"""pytest's own settings, as an input. Only its section of a file counts, not comments or other tools' settings."""

import configparser
import tomllib
import zlib
from pathlib import Path
from typing import Any

from redfirst.core.model.code import Unit
from redfirst.core.model.mention import Form, Mention
from redfirst.core.model.signs import SIDE_EFFECTS

FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")


def config_unit(root: Path, path: str) -> Unit | None:
    """None if the file does not exist or has no setting for pytest."""
    try:
        text = (root / path).read_text("utf-8-sig")
        settings = _from_toml(text) if path.endswith(".toml") else _from_ini(text)
    except OSError:
        return None
    except (ValueError, configparser.Error, AttributeError):
        settings = {"unreadable": True}  # pytest says what is wrong with it.
    keyed = [(zlib.crc32(ascii(pair).encode()), [pair[0].lower()]) for pair in sorted(settings.items())]
    version = zlib.crc32(ascii(keyed).encode())
    parts = [(fingerprint, [Mention(Form.LOCAL, name)]) for fingerprint, [name] in keyed]
    return Unit(path, "config", version, blocks=[version], parts=parts, traits=[SIDE_EFFECTS]) if parts else None


def _from_toml(text: str) -> dict[str, Any]:
    tables = tomllib.loads(text) if "pytest" in text else {}
    own = dict(tables.get("pytest") or tables.get("tool", {}).get("pytest", {}))
    return {**own.pop("ini_options", {}), **own}


def _from_ini(text: str) -> dict[str, Any]:
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=None)
    parser.read_string(text)
    sections = (name for name in ("pytest", "tool:pytest") if parser.has_section(name))
    return {key: value.split() for name in sections for key, value in parser.items(name)}
