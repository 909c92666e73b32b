"""Small pieces of wording, and users' text made safe for a terminal."""

import re
from collections.abc import Sequence

from redfirst.report.jvm_names import readable

MAX_NAMED = 3
MAX_MESSAGE_LINES = 12
# How a line ends that only introduces the message, as the first of AssertJ, Hamcrest and Spock does.
INTRODUCTION = re.compile(r"(:\s*|\] )$")
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028\u2029]")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def printable(text: str) -> str:
    """One line in which control characters are spelled out."""
    if text.isprintable():
        return text
    return CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def first_line(message: str, width: int = 200) -> str:
    line = printable(message.strip().partition("\n")[0])
    return line if len(line) <= width else line[: width - 3] + "..."


def message_lines(message: str) -> list[str]:
    """A failure's first line with its root cause, or the whole message if that line says nothing by itself."""
    first, *rest = [line for line in message.split("\n") if line.strip()] or [""]
    kept = rest if INTRODUCTION.search(first) else [line for line in rest if line.startswith("Caused by: ")][:1]
    indented = ["  " + first_line(f"|{line.rstrip().expandtabs(4)}")[1:] for line in kept[:MAX_MESSAGE_LINES]]
    return [first_line(first), *indented, *["  ..."] * (len(kept) > MAX_MESSAGE_LINES)]


def gist(message: str) -> str:
    """The same on one line."""
    return " ".join(line.strip() for line in message_lines(message))


def short_name(unit: str) -> str:
    """A unit's name without the path that is shown beside it."""
    return printable(unit.partition("::")[2] or readable(unit))


def some(names: Sequence[str], command: str) -> str:
    """The first few names, and the command that lists the rest."""
    more = f" and {len(names) - MAX_NAMED} more: {command}" if len(names) > MAX_NAMED else ""
    return ", ".join(map(printable, names[:MAX_NAMED])) + more
