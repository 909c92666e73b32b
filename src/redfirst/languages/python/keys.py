"""How the inputs that are not a file's content stand among a project's files. A folder's key ends in a slash."""

from redfirst.core.model.signs import ALL_VARIABLES as ALL_VARIABLES
from redfirst.core.model.signs import BEHAVIOUR as BEHAVIOUR

EXISTS = "exists:"
"""Whether a path exists that a test looked for."""
TEXT = "text:"
"""The text of a module, which a test read as data."""
CONFIG = "config:"
"""pytest's section of a configuration file."""
PACKAGE = "package:"
OPTION = "option:"
"""An option of the command line or of the interpreter."""
VARIABLE = "variable:"
INTERPRETER = PACKAGE + "python"
PREFIXES = (EXISTS, TEXT, CONFIG, OPTION, VARIABLE, PACKAGE, BEHAVIOUR)


def is_module(key: str) -> bool:
    return key.endswith(".py") and not key.startswith(PREFIXES)


def is_file(key: str) -> bool:
    return not key.startswith(PREFIXES) and not key.endswith("/")
