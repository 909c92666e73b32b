"""Place a Java failure in the project's code."""

from collections.abc import Iterator, Mapping

from redfirst.core.model.suite import Failure
from redfirst.languages.jvm.classes import Class
from redfirst.runners.junit.protocol.frames import Frame, Stack

MAX_PRINTED_FRAMES = 8


def failure_of(test: Frame | None, classes: Mapping[str, Class]) -> Failure | None:
    if test is None or test.thrown is None:
        return None
    stack = test.thrown.stack
    sites = (_site(classes[owner], name, line) for owner, name, line in stack if owner in classes)
    units = list(units_in(stack, classes))
    return Failure(test.thrown.message, next(sites, ""), units[::-1], test.fixture, test.thrown.error)


def _site(found: Class, name: str, line: int) -> str:
    """Kotlin numbers inlined code past the end of the file, and then the method's own first line must serve."""
    methods = list(found.each_method())
    if line > max((method.last_line for method in methods), default=line):
        line = next((method.first_line for method in methods if method.name == name), line)
    return f"{found.source.path}:{max(line, 0)}"


def units_in(stack: Stack, classes: Mapping[str, Class]) -> Iterator[str]:
    """The project's methods on a stack, innermost first."""
    for owner, name, line in stack:
        if found := classes.get(owner):
            methods = [method for method in found.each_method() if method.name == name and method.unit >= 0]
            # A frame has no descriptor, so its line must choose among overloads.
            methods.sort(key=lambda method: not method.first_line <= line <= method.last_line)
            yield from (found.source.units[method.unit].name for method in methods[:1])


def trace(test: Frame, classes: Mapping[str, Class]) -> list[str]:
    """The message and the project's own frames, to show at once."""
    if test.thrown is None:
        return []
    frames = [
        f"  at {owner}.{name}({classes[owner].source.path.rpartition('/')[2]}:{line})"
        for owner, name, line in test.thrown.stack
        if owner in classes
    ]
    return [*test.thrown.message.splitlines()[:MAX_PRINTED_FRAMES], *frames[:MAX_PRINTED_FRAMES]]
