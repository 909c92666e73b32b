"""Seeds edits in real Java projects, half outside bodies, and compares --affected with plain Maven.

What Maven made of each edit and which tests failed is kept, so a second run only asks redfirst again.
"""

import json
import os
import pickle
import random
import re
import shutil
import signal
import statistics
import subprocess
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from checkouts import Checkout, options
from subjects import REDFIRST, call, table

from redfirst.engine.workspace import read_state

COUNTS = {"commons-codec": 70, "gson": 66, "spring-petclinic": 14}
# These work through gigabytes, and take most of the time of commons-codec's suite.
SLOW_TESTS = (
    "*AbstractTest *PerformanceTest BeiderMorseEncoderTest XXHash32OverflowTest Base64Test#testCodec265 "
    "MurmurHash3Test#*Huge* BaseNCodecTest#testEnsureBufferSizeExpandsTo*"
)
SLOW = {"commons-codec": ["-Dtest=*Test" + "".join(f",!{name}" for name in SLOW_TESTS.split())]}
SECONDS = 100
CLASS = r"^((?:public |final |abstract )*class \w+[^{]*\{)"
# For each kind of edit: what it looks for in a line, and what it puts there.
IN_BODIES = {
    "equality": (r" == ", " != "),
    "boundary": (r" < (?=\w)", " <= "),
    "logic": (r" && ", " || "),
    "number": (r"(?<=[ (])(\d+)(?=[;,)])", lambda found: str(int(found[1]) + 1)),
    "text": (r'(?<=[ (])"(?=\w)', '"x'),
    "truth": (r"\btrue\b", "false"),
    "call": (r"^\s*[\w.]+\(.*\);$", ""),
    "sum": (r" \+ (?=\d)", " - "),
}
OUTSIDE = {
    "constant": (r"(static final (?:int|long|byte) \w+ = )(\d+);", lambda found: f"{found[1]}{int(found[2]) + 1};"),
    "constant text": (r'(static final \w+ \w+ = [\w.(]*")', r"\1("),
    "table": (r"^(\s+\{? ?-?\w+), (-?\w+),(?= -?\d| 0x)", r"\1, 7,"),
    "visibility": (r"^(\s+)public (?=[\w<>\[\]]+ \w+\()", r"\1"),
    "modifier": (r"^(\s+private )(?=(?:final )?[\w<>\[\]]+ \w+;)", r"\1transient "),
    "annotation": (r"^\s*@(?!Override|Suppress|Deprecated|Functional|CanIgnore|Inline)[A-Z]\w+(\(.*\))?$", ""),
    "supertype": (r" implements \w+ \{", " {"),
    "override": (CLASS, r"\1 public boolean equals(Object other) { return false; }"),
    "getter": (CLASS, r"\1 public int getSeeded() { throw new IllegalStateException(); }"),
    "field": (CLASS, r"\1 public int seeded = 1;"),
    "initializer": (CLASS, r'\1 static final Integer SEEDED = Integer.parseInt("x");'),
    "enum constant": (r"^(\s+)([A-Z_0-9]+)((?:\(.*\))?,)$", r"\1SEEDED\3 \2\3"),
}
RESOURCES = {"resource": (r"^(?![/*#<-])(\s*[^\s]*)[a-y]", r"\1z")}


class Seeded(NamedTuple):
    kind: str
    path: str
    line: int
    text: str


class Plain(NamedTuple):
    failed: set[str]
    """Tests, and the classes whose tear-down failed."""
    products: dict[str, bytes | None]
    """The classes and resources that differ from the green build's."""


def candidates(checkout: Checkout) -> Iterator[Seeded]:
    """The kinds take turns, inside bodies and outside them alike."""
    state = read_state(checkout.root / ".redfirst/store.db")
    files = state.files(state.latest)
    sites: dict[str, list[Seeded]] = {}
    for path in checkout.git("ls-files", os.path.join(checkout.project.module, "src/main")).splitlines():
        units = files[path].units if path in files else []
        bodies = {
            n for unit in units if unit.kind == "function" and "<clinit>" not in unit.name for n in unit.step_lines
        }
        is_java = path.endswith(".java")
        if not (units if is_java else path.endswith((".txt", ".properties", ".html", ".sql"))):
            continue
        for number, line in enumerate((checkout.root / path).read_text("latin-1").split("\n"), 1):
            kinds = RESOURCES if not is_java else OUTSIDE | IN_BODIES if number in bodies else OUTSIDE
            for kind, (pattern, replacement) in kinds.items():
                if (text := re.sub(pattern, replacement, line, count=1)) != line and not line.lstrip().startswith(
                    ("*", "/")
                ):
                    sites.setdefault(kind, []).append(Seeded(kind, path, number, text))
    rng = random.Random(checkout.name)
    for each in sites.values():
        rng.shuffle(each)
    for kinds in zip(cycle(IN_BODIES), cycle([*OUTSIDE, *RESOURCES])):
        yield from (sites[kind].pop() for kind in kinds if sites.get(kind))


class Subject:
    def __init__(self, checkout: Checkout) -> None:
        self.checkout, self.target = checkout, checkout.module / "target"
        checkout.build += [*SLOW.get(checkout.name, ()), "-Dmaven.compiler.useIncrementalCompilation=false"]
        checkout.git("checkout", "-qf", checkout.project.commit)
        for folder in (self.target, checkout.root / ".redfirst"):
            shutil.rmtree(folder, ignore_errors=True)
        checkout.run()
        self.failing = {name for name, outcome in checkout.reported() if outcome in ("failure", "error")}
        self.green = self.products()
        self.records = read_state(checkout.root / ".redfirst/store.db").records

    def products(self) -> dict[str, bytes | None]:
        files = (file for folder in ("classes", "test-classes") for file in (self.target / folder).rglob("*"))
        return {str(file.relative_to(self.target)): file.read_bytes() for file in files if file.is_file()}

    def put(self, products: dict[str, bytes | None]) -> None:
        for name in self.products().keys() | products.keys():
            (self.target / name).unlink(missing_ok=True)
            if (content := products.get(name)) is not None:
                (self.target / name).parent.mkdir(parents=True, exist_ok=True)
                (self.target / name).write_bytes(content)

    def plain(self, edit: Seeded) -> Plain | None:
        """None if the edit does not compile, or the suite hangs."""
        if edit.kind.startswith("constant"):  # Its copies must be compiled again too.
            self.put({})
        build = subprocess.Popen(
            [*self.checkout.build, "-o"],
            cwd=self.checkout.root,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            build.wait(SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(build.pid, signal.SIGKILL)
        reported, made = self.checkout.reported(), self.products()
        cases = {name for name, outcome in reported if outcome in ("failure", "error")} - self.failing
        failed = {name for case in cases for name in self.failed_with(case, dict(reported))}
        differing = {
            name: made.get(name) for name in made.keys() | self.green.keys() if made.get(name) != self.green.get(name)
        }
        is_whole = reported and build.returncode is not None and (failed or self.failing or not build.returncode)
        return Plain(failed, differing) if is_whole else None

    def measured(self, edit: Seeded, known: dict[Seeded, Plain | None]) -> tuple[float, int, int] | None:
        """The share of time that is selected, the number of failing tests, and how many of those are skipped."""
        if edit in known and known[edit] is None:
            return None
        file = self.checkout.root / edit.path
        self.put(self.green)
        lines = file.read_text("latin-1").split("\n")
        file.write_text("\n".join([*lines[: edit.line - 1], edit.text, *lines[edit.line :]]), "latin-1")
        try:
            if (plain := known[edit] if edit in known else known.setdefault(edit, self.plain(edit))) is None:
                return None
            self.put(self.green | plain.products)
            answer = json.loads(call([*REDFIRST, "order", "--affected", "--json"], self.checkout.root).stdout)
        finally:
            self.checkout.git("checkout", "-q", "--", edit.path)
        selected = set(answer["order"])
        failed = plain.failed
        entered = {scope for name in selected for scope in self.records[name].placement.scopes}
        missed = failed - selected - entered
        share = sum(self.records[name].duration or 0 for name in selected) / sum(
            t.duration or 0 for t in self.records.values()
        )
        rules = [(each["rule"], each["tests"]) for each in answer["because"][:3]]
        print(
            edit.kind,
            Path(edit.path).name,
            edit.line,
            f"{share:.0%}",
            rules,
            len(failed),
            "MISSED" * bool(missed),
            sorted(missed)[:3],
            flush=True,
        )
        return share, len(failed), len(missed)

    def failed_with(self, case: str, reported: dict[str, str]) -> list[str]:
        """Surefire reports a class's own failure as one case. After a failed set-up, its tests have no cases."""
        if case in self.records:
            return [case]
        owner = case.partition("#")[0]
        return [n for n, test in self.records.items() if owner in test.placement.scopes and n not in reported] or [
            owner
        ]


def row(label: str, results: list[tuple[bool, float, int, int]]) -> list[object]:
    sides = ([share for is_in_body, share, _, _ in results if is_in_body == side] for side in (True, False))
    cells = [f"{statistics.mean(shares):.1%} ({statistics.median(shares):.1%})" for shares in sides]
    failed, missed = (sum(result[column] for result in results) for column in (2, 3))
    return [label, len(results), sum(bool(result[2]) for result in results), f"{missed} of {failed}", *cells]


def main() -> None:
    args = options(__doc__).parse_args()
    results: dict[str, list[tuple[bool, float, int, int]]] = {}
    for name in (name for name in COUNTS if args.only in name):
        subject = Subject(Checkout(name, args.clones, args.work / f"{name}-seeded"))
        kept = args.work / f"{name}-seeded.pickle"
        known = pickle.loads(kept.read_bytes()) if kept.exists() else {}
        found = results[name] = []
        for edit in candidates(subject.checkout):
            is_in_body = edit.kind in IN_BODIES
            if sum(result[0] == is_in_body for result in found) < COUNTS[name] // 2:
                found += [(is_in_body, *result)] if (result := subject.measured(edit, known)) else []
                kept.write_bytes(pickle.dumps(known))
            elif len(found) == COUNTS[name]:
                break
    rows = [*(row(*each) for each in results.items()), row("all", [r for found in results.values() for r in found])]
    table(["", "Edits", "Red", "Failing tests skipped", "In bodies: mean (median)", "Outside"], rows)


if __name__ == "__main__":
    main()
