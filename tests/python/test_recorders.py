"""Each recorder against a plain tracer in a separate process, and so against the other."""

import json
import random
import sys
from pathlib import Path

import pytest

from redfirst.languages.python import sources
from redfirst.languages.python.analysis.parsing import outline_of

DRIVER = """
    import json, os, sys
    how, found = sys.argv[1], []
    if how == "tracer":
        seen = set()
        def trace(frame, event, argument):
            code = frame.f_code
            if code.co_filename.endswith("subject.py") and not code.co_name.endswith(("comp>", "expr>")):
                seen.add((event, code.co_firstlineno if event == "call" else frame.f_lineno, code.co_name))
                return trace
        sys.settrace(trace)
        def harvest():
            hits = sorted(seen)
            seen.clear()
            return hits
    else:
        from redfirst.languages.python.analysis import cache
        from redfirst.languages.python import project
        from redfirst.languages.python.record import choice
        if how == "crowded":
            for tool in (3, 4):
                sys.monitoring.use_tool_id(tool, "another")
        active = choice.started(project.scan(os.getcwd(), [], []), cache.Cache(None), probes=how == "probes")
        assert type(active).__name__ == ("Monitor" if how == "monitoring" else "Prober")
        def harvest():
            file = active.latest("subject.py")
            return sorted(hit - file.base for hit in active.harvest() if 0 <= hit - file.base < file.size)
    import subject
    harvest()
    for n in (0, 1, 2, 3, 1):
        for case in subject.CASES:
            try:
                case(n)
            except ValueError:
                pass
            found.append(harvest())
    print(json.dumps(found))
"""
RECORDERS = ["probes", *(["monitoring", "crowded"] if sys.version_info >= (3, 12) else [])]


def random_body(rng, depth, in_loop=False):
    lines = []
    for _ in range(rng.randint(1, 3)):
        test = f"(n + x) % {rng.randint(2, 3)} == {rng.randint(0, 1)}"
        simple = [["x += 1"], ["pass"], ["x = max(", "    x,", "    n,", ")"], [f"if {test}:", "    raise ValueError"]]
        simple += [[f"if {test}:", f"    {word}"] for word in ["return x", *(["break", "continue"] if in_loop else [])]]
        shapes = [
            [f"if {test}:"],
            [f"if {test}:", "elif x:", "else:"],
            ["for _ in range(n):", "else:"],
            ["try:", "except ValueError:", "else:"],
            ["with nullcontext():"],
        ]
        if depth and rng.random() < 0.6:
            for header in rng.choice(shapes):
                lines += [header, *("    " + line for line in random_body(rng, depth - 1, in_loop or "for" in header))]
        else:
            lines += rng.choice(simple)
    return lines


def random_module():
    rng = random.Random(1)
    functions = [
        f"def f{n}(n):\n    x = 0\n" + "".join(f"    {line}\n" for line in random_body(rng, 3)) for n in range(30)
    ]
    return (
        f"from contextlib import nullcontext\n{''.join(functions)}CASES = [{', '.join(f'f{n}' for n in range(30))}]\n"
    )


def expected_blocks(text, outline, units, events):
    """A block ran if the tracer saw the line that it begins on, or the call of the function that it begins."""
    lines = {line for event, line, _ in events if event == "line"}
    calls = {line: outline.unit_at(line) for event, line, name in events if event == "call" and name != "Local"}
    found, start = set(), 0
    for unit in units:
        called = {line for line, name in calls.items() if f"subject.py::{name}" == unit.name}
        for index, line in enumerate(unit.block_lines):
            if index == 0:
                ran = bool(called)
            elif text[line - 1].lstrip().startswith("def "):
                ran = line in called
            else:
                ran = line in lines or (text[line - 1].endswith("(") and line + 1 in lines)
            found |= {start + index} if ran else set()
        start += len(unit.blocks)
    return sorted(found)


@pytest.mark.parametrize("recorder", RECORDERS)
@pytest.mark.parametrize("subject", ["sample", "random"])
def test_a_recorder_sees_what_a_tracer_sees(throwaway, recorder, subject):
    source = Path(__file__).with_name("sample.py").read_bytes() if subject == "sample" else random_module().encode()
    throwaway.write({"subject.py": source, "driver.py": DRIVER})
    traced, recorded = (throwaway.run(sys.executable, "driver.py", how) for how in ("tracer", recorder))
    assert traced.status == recorded.status == 0, (traced, recorded)
    outline = outline_of(source)
    known = source.decode().splitlines(), outline, sources.units("subject.py", outline)
    expected = [expected_blocks(*known, events) for events in json.loads(traced.stdout)]
    assert len({tuple(blocks) for blocks in expected}) > 15
    assert json.loads(recorded.stdout) == expected


def test_a_generator_is_credited_to_each_test_that_resumes_it(throwaway):
    work = "def numbers():\n    while True:\n        yield 1\nSTREAM = numbers()"
    tests = "import work\ndef test_a(): next(work.STREAM)\ndef test_b(): next(work.STREAM)\ndef test_c(): pass"
    throwaway.write({"work.py": work, "test_it.py": tests}).pytest(status=0)
    assert throwaway.covering("numbers") == {"test_a", "test_b"}


def test_the_text_of_a_failed_assertion_shows_no_probe(throwaway):
    throwaway.write({"test_it.py": "def test_it():\n    if True:\n        assert sorted([1], key=lambda n: n) == [2]"})
    texts = [
        run().output.partition("= FAILURES =")[2].partition("===\n")[2].partition("\n===")[0]
        for run in (throwaway.plain, throwaway.pytest)
    ]
    assert "assert [1] == [2]" in texts[0]
    assert texts[0] == texts[1]


def test_endless_recursion_ends_where_it_would_without_us(throwaway):
    test = """
        import traceback, pytest
        def down(n):
            return down(n)
        def test_it():
            with pytest.raises(RecursionError) as caught:
                down(1)
            assert traceback.extract_tb(caught.tb)[-1].line == "return down(n)"
    """
    throwaway.write({"test_it.py": test}).pytest(status=0)
