"""The parts of a proof that need no trial, against naive versions and the real `patch`."""

import random
from itertools import combinations
from types import SimpleNamespace

from redfirst.core.proof import search
from redfirst.core.proof.hunks import FileChange, Section, lines_of, section_changes, undone
from redfirst.core.proof.patch import patch_of
from redfirst.languages.jvm import sections as java
from redfirst.languages.python import sections as python


def some_text(chance):
    lines = chance.choices([b"a\n", b"b\n", b"\n", b"--- c\r\n", b"\xe9\n", b"@@ d\n"], k=chance.choice([0, 3, 30]))
    return chance.choice([b"".join(lines)] * 3 + [b"".join(lines) + b"no newline", None])


def test_patches_turn_the_working_tree_into_the_variant(tmp_path, apply):
    chance = random.Random(1)
    changes = {}
    for number in range(200):
        path, new = f'{number} é"{number}.txt' if number % 2 else f"{number}.txt", some_text(chance)
        lines = lines_of(new)
        for _ in range(3):
            lines.insert(chance.randint(0, len(lines)), b"inserted\n")
        changes[path] = FileChange(path, some_text(chance) if number % 3 else b"".join(lines), new)
        if new is not None:
            (tmp_path / path).write_bytes(new)
    patch = patch_of(changes, {path: change.old for path, change in changes.items()})
    apply(SimpleNamespace(root=tmp_path), patch)
    found = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    assert found == {path: change.old for path, change in changes.items() if change.old is not None}


def python_module(chance):
    def function(name, indent=""):
        return f"{indent}# note\n{indent}def {name}():\n{indent}    return {chance.randint(0, 1)}\n"

    methods = "".join(function(name, "    ") for name in chance.sample("abc", chance.randint(1, 3)))
    parts = [*map(function, "fgh"), f"class C:\n{methods}", f"X = {chance.randint(0, 1)}; Y = 2\n", "import os\n"]
    return "".join(chance.sample(parts, chance.randint(1, 6))).encode()


def java_class(chance):
    methods = [
        f'  /* }} */ int {name}() {{\n    return "{{".length() + {chance.randint(0, 1)};\n  }}\n' for name in "fg"
    ]
    parts = [*methods, f"  static final int X = {chance.randint(0, 1)};\n", "  class Inner {\n    int y;\n  }\n"]
    return ("package p;\nclass C {\n" + "".join(chance.sample(parts, chance.randint(1, 4))) + "}\n").encode()


def test_undoing_every_section_gives_the_old_text_and_undoing_any_one_still_parses():
    chance = random.Random(2)
    for make, sections in [(python_module, python.sections), (java_class, java.sections)] * 150:
        change = FileChange("file", make(chance), make(chance))
        outlines = (
            Section("", range(len(lines_of(text))), members=sections(text)) for text in (change.old, change.new)
        )
        pieces = section_changes(change, *outlines)
        every = undone({"file": change}, [hunk for piece in pieces for hunk in piece.hunks])
        assert every.get("file", change.new) == change.old
        for piece in (piece for piece in pieces if piece.old and piece.new):
            assert sections(undone({"file": change}, piece.hunks)["file"])


def test_the_search_ends_at_a_mending_set_from_which_no_edit_can_be_left_out():
    chance = random.Random(3)
    for _ in range(300):
        count = chance.randint(1, 9)
        ways = [set(chance.sample(range(count), chance.randint(1, min(count, 3)))) for _ in range(2)]
        needs = [set(chance.sample(range(count), chance.randint(0, 1))) for _ in range(count)]

        def first_mending(candidates, ways=ways):
            return next((chosen for chosen in candidates if any(way <= chosen for way in ways)), None)

        found = search.shrink(search.grow(needs, first_mending), needs, first_mending)
        assert first_mending([found])
        assert not first_mending(map(frozenset, combinations(found, len(found) - 1)))
