"""The conditions under which Python runs the tests. A pass holds only for those."""

import sys
from collections.abc import Mapping

from redfirst.core.model import keys

# Python and the C library read these without a sign.
VARIABLES = ("TZ", "LANG", "LC_ALL", "LC_CTYPE", "PYTHONIOENCODING")
FLAGS = ("optimize", "dev_mode", "utf8_mode", "bytes_warning", "warn_default_encoding")


def of_python(variables: Mapping[str, str]) -> dict[str, str]:
    """By name, the platform and those that are not at their default."""
    found = {keys.VARIABLE.key(name): variables[name] for name in VARIABLES if name in variables}
    found |= {f"python {name}": str(value) for name in FLAGS if (value := getattr(sys.flags, name))}
    found |= {"python -W": " ".join(sys.warnoptions)} if sys.warnoptions else {}
    return found | {"platform": platform()}


def platform() -> str:
    """The system, the processor and the kind of Python, such as a free-threaded one."""
    machine = getattr(sys.implementation, "_multiarch", sys.maxsize.bit_length() + 1)
    return f"{sys.platform} {machine} {sys.implementation.name}{getattr(sys, 'abiflags', '')}"
