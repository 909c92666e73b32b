"""Code with every kind of statement, for comparing the recorders with a plain tracer."""

import asyncio
import contextlib

COUNT = 0


def branches(n):
    if n == 0:
        kind = "none"
    elif (
        n == 1  # The condition spans lines.
        or n > 5
    ):
        return "odd"
    else:
        kind = "some"
    return kind


def loops(n):
    global COUNT
    total: int
    total = 0
    for i in range(n):
        if i == 2:
            break
        if i:
            continue
        total += 1
    else:
        total = -total
    while True:
        n -= 1
        if n < 0:
            break
    while n > 100:
        pass
    COUNT += total


def long_loop(n):
    for i in range(3000):
        if i == 2990 + n:
            n = -1000
    return n


def exceptions(n):
    try:
        result = [1, 2][n]
        1 / n
    except ZeroDivisionError:
        result = None
    except (IndexError, KeyError) as error:
        result = error
    else:
        result += 1
    finally:
        n = 0
    with contextlib.suppress(TypeError):
        if result > 0:
            return result
    return n


def matching(n):
    match n:
        case 0:
            return "zero"
        case int() if n > 2:
            pass
        case _:
            return "small"
    return "big"


def only_a_docstring(n):
    """Nothing else."""


def decorate(function):
    def wrapper(*arguments):
        if arguments[0]:
            return function(*arguments)
        return None

    return wrapper


@decorate
def decorated(n):
    class Local:
        factor = 2

        def times(self):
            return n * self.factor

    return Local().times()


def generating(n):
    yield 0
    if n:
        yield from range(n)
    yield 1


def consuming(n):
    return [value for value in generating(n) if value] + sorted(range(n), key=lambda value: -value)


async def waiting(n):
    await asyncio.sleep(0)
    if n > 1:
        await asyncio.sleep(0)
    return n


class Box:
    @property
    def size(self):
        return self._size

    @size.setter
    def size(self, value):
        self._size = value


def boxing(n):
    box = Box()
    box.size = n
    return box.size if n else None


CASES = [
    branches,
    loops,
    long_loop,
    exceptions,
    matching,
    only_a_docstring,
    decorated,
    consuming,
    boxing,
    lambda n: asyncio.run(waiting(n)),
]
