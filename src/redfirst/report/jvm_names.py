"""The JVM's names for methods and fields, as a Java developer writes them."""

import re

MEMBER = re.compile(r"(?:[\w$]+\.)*([\w$]+)#([^(]+)(?:\(([^()]*)\)\S+)?")
TYPE = re.compile(r"(\[*)(?:L(?:[^;]*[/$])?([^;]+);|(.))")
PRIMITIVES = {
    "Z": "boolean",
    "B": "byte",
    "C": "char",
    "S": "short",
    "I": "int",
    "J": "long",
    "F": "float",
    "D": "double",
}
SOURCES = (".java", ".kt", ".groovy", ".scala")


def readable(unit: str) -> str:
    """`shop.Price#rounded(I)J` as `Price.rounded(int)`. Any other kind of name stays as it is."""
    if not (match := MEMBER.fullmatch(unit)):
        return unit
    owner, member, descriptor = match[1].replace("$", "."), match[2], match[3]
    if member == "<clinit>":
        return f"{owner}'s static initializer"
    if member.startswith("$default$"):  # Lombok's method for a field's default.
        return f"{owner}.{member.removeprefix('$default$')}"
    if member.endswith("$default"):  # Kotlin's, for all of a function's.
        return f"{owner}.{member.removesuffix('$default')}'s default arguments"
    if descriptor is None:
        return f"{owner}.{member}"
    types = [
        (name or PRIMITIVES.get(letter, letter)) + "[]" * len(array) for array, name, letter in TYPE.findall(descriptor)
    ]
    head = f"new {owner}" if member == "<init>" else f"{owner}.{member.removesuffix('$suspendImpl')}"
    return f"{head}({', '.join(types)})"


def spellings(unit: str) -> set[str]:
    """The ways in which a user may give a unit's name: with its descriptor, its parameters' types or neither."""
    bare = unit.partition("(")[0]
    if not MEMBER.fullmatch(unit):
        return {unit, bare}
    types = "".join(readable(unit).partition("(")[1:])
    names = (bare, bare.replace("#", ".").replace("$", "."))
    return {unit, *(name + ending for name in names for ending in ("", types, types.replace(" ", "")))}


def short_path(unit: str, path: str) -> str:
    """A class is found by its file's name alone."""
    return path.rpartition("/")[2] if path.endswith(SOURCES) and unit != path else path
