"""What every runner of Python tests needs. PYTEST_DONT_REWRITE"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_rewriting() -> Iterator[None]:
    """pytest would recompile all of our modules to rewrite their assertions, and they have none."""
    finders = sys.meta_path[:]
    sys.meta_path[:] = [finder for finder in finders if type(finder).__name__ != "AssertionRewritingHook"]
    try:
        yield
    finally:
        sys.meta_path[:] = [*finders, *(finder for finder in sys.meta_path if finder not in finders)]
