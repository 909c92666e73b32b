"""What the core must know of Python."""

from redfirst.core.change.language import Language
from redfirst.languages.python.names import PythonMentions

PYTHON = Language(
    "python",
    suffixes=(".py",),
    content=lambda digest: digest.rpartition(":")[2],
    has_values=True,
    mentions=PythonMentions,
)
