"""The methods that a test calls directly: those that it ran, and that the test code which it ran names.

A record does not say who called whom. Test code includes the test's helpers and fixtures.
"""

from functools import cache

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.change.language import Language
from redfirst.core.change.mentions import Node
from redfirst.core.model.view import StateView


def direct_sets(state: StateView, language: Language) -> list[FrozenBitMap]:
    """For each test of the suite, in its order."""
    files, suite = state.files(state.latest), state.suite()
    mentions = language.mentions(files)
    nodes = [node for path in files for node in mentions.nodes(path)]
    test_code = {node.id: node for node in nodes if node.unit.kind == "function" and not node.source.under_test}

    @cache
    def called_by_word(word: str) -> FrozenBitMap:
        return FrozenBitMap(node.id for node in mentions.answering_to(word))

    @cache
    def named_by(caller: int) -> BitMap:
        named, seen, queue = BitMap(), {caller}, [test_code[caller]]
        for node in queue:
            for target in mentions.callees(node):
                if not isinstance(target, Node):
                    named |= called_by_word(target)
                elif target.source.under_test:
                    named.add(target.id)
                elif target.unit.kind == "definition" and target.id not in seen:  # Such as a table of cases.
                    seen.add(target.id)
                    queue.append(target)
        return named & suite.functions

    callers = FrozenBitMap(test_code)
    return [test.ran & FrozenBitMap(BitMap().union(*map(named_by, test.ran & callers))) for test in suite.tests]
