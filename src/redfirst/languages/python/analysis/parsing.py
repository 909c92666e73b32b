"""From a module's text to its outline. The analysis is imported only when the cache lacks the answer."""

from redfirst.languages.python.analysis.outline import Outline


def outline_of(source: bytes) -> Outline:
    """Analyse a module. Raises one of `UNREADABLE`."""
    import ast
    import warnings

    from redfirst.languages.python.analysis.units import Analysis

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python gives them itself when it compiles the file.
        return Analysis(ast.parse(source), source).outline()
