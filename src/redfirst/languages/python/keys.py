"""How the inputs that are not a file's content stand among a project's files. A folder's key ends in a slash."""

EXISTS = "exists:"
"""Whether a path exists that a test looked for."""
TEXT = "text:"
"""The text of a module, which a test read as data."""
CONFIG = "config:"
"""pytest's section of a configuration file."""
PACKAGE = "package:"
HABIT = "habit:"
"""Something that a test does or has, such as giving a warning or a marker."""
INTERPRETER = PACKAGE + "python"
PREFIXES = (EXISTS, TEXT, CONFIG, PACKAGE, HABIT)


def is_module(key: str) -> bool:
    return key.endswith(".py") and not key.startswith(PREFIXES)


def is_file(key: str) -> bool:
    return not key.startswith(PREFIXES) and not key.endswith("/")
