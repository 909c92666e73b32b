"""The part of a build file that may change a test in ways that the test's JVM does not show."""

import re
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

# What these do is nothing, or shows on the class path.
SHOWN_OR_IDLE = frozenset(
    [
        "dependencies",
        "dependencyManagement",
        "version",
        "name",
        "description",
        "url",
        "inceptionYear",
        "organization",
        "licenses",
        "developers",
        "contributors",
        "mailingLists",
        "scm",
        "issueManagement",
        "ciManagement",
        "distributionManagement",
        "reporting",
    ]
)
COORDINATES = re.compile(rb"""(["'][\w.-]+:[\w.-]+):[\w.+-]+(["'])""")
CATALOG_TABLES = re.compile(rb"^\[(?:versions|libraries|bundles)\].*?(?=^\[\w+\]\s*$|\Z)", re.DOTALL | re.MULTILINE)


def without_libraries(name: str, text: bytes) -> bytes:
    """A jar is an input by itself, so its version need not count a second time, for all tests."""
    if name.endswith("pom.xml"):
        try:
            return _pom(ElementTree.fromstring(text))
        except (ElementTree.ParseError, LookupError, ValueError):  # Maven also takes HTML's entities.
            return text
    return CATALOG_TABLES.sub(b"", text) if name.endswith(".toml") else COORDINATES.sub(rb"\1\2", text)


def is_leaf_pom(file: Path) -> bool:
    """Whether it builds a plain library or application, and so is no parent, and no plugin of the build."""
    with suppress(OSError, ElementTree.ParseError, LookupError, ValueError):
        return file.name == "pom.xml" and ElementTree.parse(file).findtext("{*}packaging", "jar") in ("jar", "war")
    return False


def _pom(project: ElementTree.Element) -> bytes:
    parts = [project, *project.iterfind("{*}profiles/{*}profile")]
    for part in parts:
        part[:] = [child for child in part if _name(child) not in SHOWN_OR_IDLE]
    rest = ElementTree.tostring(project, encoding="unicode")
    for properties in (found for part in parts for found in part.iterfind("{*}properties")):
        versions = [each for each in properties if _name(each).lower().endswith("version")]
        for version in (each for each in versions if f"${{{_name(each)}}}" not in rest):
            properties.remove(version)
    return " ".join(f"{_name(each)} {each.attrib} {len(each)} {each.text or ''}" for each in project.iter()).encode()


def _name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]
