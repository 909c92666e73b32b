"""The keys under which inputs stand among a project's files.

A file's key is its path, and a folder's ends in a slash. Any other input belongs to a `KeyType`, which alone spells and
reads its keys. Stores hold them, so the prefixes never change. Child processes load this module, so it imports nothing.
"""


class KeyType:
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def key(self, name: str) -> str:
        return self._prefix + name

    def has(self, key: str) -> bool:
        return key.startswith(self._prefix)

    def name_in(self, key: str) -> str:
        """A key of another type is returned as it is."""
        return key.removeprefix(self._prefix)

    def subtype(self, words: str) -> "KeyType":
        return KeyType(self._prefix + words)


EXISTS = KeyType("exists:")
"""Whether a path exists that a test looked for."""
TEXT = KeyType("text:")
"""The text of a source file, which a test read as data."""
CONFIG = KeyType("config:")
"""pytest's section of a configuration file; a file of a JVM build, or its options."""
PACKAGE = KeyType("package:")
"""An installed package, or a jar by its artifact's name."""
OPTION = KeyType("option:")
"""An option of the command line or of the interpreter."""
VARIABLE = KeyType("variable:")
"""An environment variable, a system property, or the options of a JVM."""
BEHAVIOUR = KeyType("habit:")
"""Something that only some tests do. `signs.py` lists those that selection asks about."""
IMPORTED = KeyType("matrix:")
"""A part of an imported matrix."""

INTERPRETER = PACKAGE.key("python")
JDK = PACKAGE.key("jdk")
ALL_VARIABLES = VARIABLE.key("*")
"""The input of a test that lists the environment variables, or passes them to a program."""
VARIABLE_NAMES = VARIABLE.key("the names of all variables")

_PREFIXES = tuple(each.key("") for each in (EXISTS, TEXT, CONFIG, PACKAGE, OPTION, VARIABLE, BEHAVIOUR, IMPORTED))


def is_file(key: str) -> bool:
    return not key.startswith(_PREFIXES) and not key.endswith("/")


def is_module(key: str) -> bool:
    return key.endswith(".py") and not key.startswith(_PREFIXES)


def is_list_of_variables(key: str) -> bool:
    """Some variable differs in every new terminal, and that seldom breaks a test which merely lists them all."""
    return key.startswith((ALL_VARIABLES, VARIABLE_NAMES))


def path_in(key: str) -> str:
    """The path that a key is about, whether it stands for the content, the text or the existence."""
    return TEXT.name_in(EXISTS.name_in(key))
