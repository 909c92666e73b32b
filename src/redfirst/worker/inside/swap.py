"""Put a mutant's code into the functions that a process has already loaded."""

import gc
import os
import warnings
from collections import Counter, defaultdict
from types import CodeType, FunctionType

Codes = dict[tuple[str, int, int], CodeType]


class LoadedFunctions:
    """An index of the loaded functions, made once and used by each forked child."""

    def __init__(self) -> None:
        by_file: dict[str, list[FunctionType]] = defaultdict(list)
        for thing in gc.get_objects():
            if type(thing) is FunctionType:
                by_file[thing.__code__.co_filename].append(thing)
        self._functions: dict[str, list[FunctionType]] = defaultdict(list)
        for file, functions in by_file.items():
            self._functions[os.path.realpath(file)] += functions

    def swap(self, path: str, original: str, mutant: str) -> bool:
        """Given an excerpt of a file before and after an edit, say whether the edit is now in force."""
        functions = self._functions.get(path)
        if not functions:
            return True  # It is not loaded yet, and the file on disk holds the mutant.
        file = functions[0].__code__.co_filename
        try:
            old, new = _compiled(original, file), _compiled(mutant, file)
        except SyntaxError:
            return False
        changed = {code: new[key] for key, code in old.items() if key in new and new[key] != code}
        # An import hook may have rewritten the code, and then it matches nothing here.
        targets = [function for function in functions if function.__code__ in changed]
        for function in targets:
            if changed[function.__code__].co_freevars != function.__code__.co_freevars:
                return False
            function.__code__ = changed[function.__code__]
        return bool(targets)


def _compiled(source: str, file: str) -> Codes:
    with warnings.catch_warnings(action="ignore"):
        found = [compile(source, file, "exec", dont_inherit=True)]
    codes = {}
    seen: Counter[tuple[str, int]] = Counter()
    for code in found:
        found += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        seen[place := (code.co_qualname, code.co_firstlineno)] += 1
        codes[(*place, seen[place])] = code
    return codes
