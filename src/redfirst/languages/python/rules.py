"""What the core must know of Python."""

from redfirst.core.change.language import Language

PYTHON = Language("python")
