"""A Java source, cut at its imports and at the members of its types."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from redfirst.core.proof.hunks import Section, lines_of

TOKEN = re.compile(
    r'''//[^\n]*|/\*.*?\*/|"""(?:\\.|[^\\])*?"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|[\w$]+|\S|\n''', re.DOTALL
)
TYPES = frozenset(("class", "interface", "enum", "record"))
MAX_DEPTH = 20


class _Token(NamedTuple):
    text: str
    line: int
    closer: int = -1
    """For an opening bracket, the place of the one that closes it."""


def sections(text: bytes) -> list[Section]:
    """They cover every line. A text whose brackets do not match has none."""
    tokens = _tokens(text.decode("latin-1"))
    return _cut(tokens, range(len(tokens)), range(len(lines_of(text))), "") if tokens else []


def _tokens(text: str) -> list[_Token]:
    tokens: list[_Token] = []
    opened, line = [], 0
    for word in TOKEN.findall(text):
        if word in ("{", "("):
            opened.append(len(tokens))
        elif word in ("}", ")"):
            if not opened:
                return []
            opener = opened.pop()
            tokens[opener] = tokens[opener]._replace(closer=len(tokens))
        line += word.count("\n")
        if not word.startswith(("//", "/*", "\n")):
            tokens.append(_Token(word, line))
    return [] if opened else tokens


def _cut(tokens: Sequence[_Token], places: range, lines: range, owner: str) -> list[Section]:
    found: list[Section] = []
    start = lines.start
    for outer, last in _declarations(tokens, places):
        stop = max(start, min(tokens[last].line + 1, lines.stop))
        if found and tokens[outer[0]].line < start:  # It shares a line with the member before it.
            found[-1] = Section(found[-1].key, range(found[-1].lines.start, stop), found[-1].defines)
        else:
            found.append(_section(tokens, outer, last, range(start, stop), owner))
        start = stop
    return [*found, Section(f"{owner}<end>", range(start, lines.stop))]


def _declarations(tokens: Sequence[_Token], places: range) -> Iterator[tuple[list[int], int]]:
    """For each declaration, the places of its tokens outside all brackets, and that of its last token."""
    outer: list[int] = []
    place, has_value = places.start, False
    while place < places.stop:
        text, _, closer = tokens[place]
        outer.append(place)
        has_value |= text == "="
        place = max(place, closer)
        if text == ";" or (text == "{" and not has_value):
            yield outer, place
            outer, has_value = [], False
        place += 1


def _section(tokens: Sequence[_Token], outer: Sequence[int], last: int, span: range, owner: str) -> Section:
    words = [tokens[place].text for place in outer]
    if words[0] in ("import", "package"):
        return Section("".join(words), span, words[-2:-1], is_import=True)
    kind = next(
        (index for index, word in enumerate(words[:-2]) if word in TYPES and words[index + 1].isidentifier()), None
    )
    if kind is not None and words[-1] == "{":
        name, body = words[kind + 1], outer[-1]
        key, header_end = f"{owner}{name}.", tokens[body].line + 1
        if tokens[body + 1].line < header_end or key.count(".") > MAX_DEPTH:
            return Section(key, span, [name])
        members = _cut(tokens, range(body + 1, last), range(header_end, span.stop), key)
        return Section(key, span, [name], members=[Section(key, range(span.start, header_end)), *members])
    for index, word in enumerate(words[1:], 1):
        if word in ("=", ";", "{") or (word == "(" and words[max(index - 2, 0)] not in ("@", ".")):
            # Overloads are told apart by their parameters.
            inside = tokens[outer[index] : tokens[outer[index]].closer] if word == "(" else ()
            return Section(owner + " ".join([words[index - 1], *(t.text for t in inside)]), span, [words[index - 1]])
    return Section(owner + words[0], span)
