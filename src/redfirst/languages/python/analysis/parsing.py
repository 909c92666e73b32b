"""From a module's text to its outline. The analysis is imported only when the cache lacks the answer."""

from __future__ import annotations

import sys

from redfirst.languages.python.analysis.outline import Outline
from redfirst.languages.python.analysis.quiet import NAMELESS

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ast

    from redfirst.languages.python.analysis.units import Analysis

    Analysed = tuple[ast.Module, Analysis, Outline]

# On 3.11 an edited module is outlined as the run starts, and gets its probes soon after. One analysis serves both.
MAX_WAITING = 4 if sys.version_info < (3, 12) else 0
_waiting: dict[bytes, Analysed] = {}


def outline_of(source: bytes) -> Outline:
    """Analyse a module. Raises one of `UNREADABLE`."""
    import warnings

    with warnings.catch_warnings(record=True) as given:
        warnings.simplefilter("always")
        found = analysed(source, NAMELESS)
    if not given and len(_waiting) < MAX_WAITING:  # Warnings must come again when the file is compiled.
        _waiting[source] = found
    return found[2]


def analysed(source: bytes, filename: str) -> Analysed:
    """The caller may change the tree."""
    import ast

    from redfirst.languages.python.analysis.units import Analysis

    if found := _waiting.pop(source, None):
        return found
    tree = ast.parse(source, filename)
    analysis = Analysis(tree, source)
    return tree, analysis, analysis.outline()
