"""Compare the methods recorded for a test in a whole run with those that JaCoCo reports when it runs alone."""

import random
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

from recording import opened, recorded
from subjects import JACOCO, call, fetched, parser, prepared, table

from redfirst.languages.jvm import toolchain
from redfirst.languages.jvm.classes import Class
from redfirst.runners.junit import replaying
from redfirst.runners.junit.build import launch
from redfirst.worker.launcher import Launcher
from redfirst.worker.sandbox import Copy


def reported(report: Path, classes: Mapping[str, Class]) -> tuple[set[str], set[str]]:
    """The units in JaCoCo's report, and the covered ones. Lambdas and anonymous classes are folded as ours are."""
    known, covered = set(), set()
    for element in ElementTree.parse(report).iter("class"):
        found = classes[element.attrib["name"].replace("/", ".")]
        for method in element.iter("method"):
            line = int(method.get("line", 0))
            rows = [m for m in found.each_method() if m.name == method.get("name") and m.unit >= 0]
            exact = f"{found.name}#{method.get('name')}{method.get('desc')}"
            names = [found.source.units[m.unit].name for m in sorted(rows, key=lambda m: m.first_line != line)]
            for name in [exact] if exact in names else names[:1]:
                known.add(name)
                if any(counter.get("covered") != "0" for counter in method.iter("counter")):
                    covered.add(name)
    return known, covered


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--tests", type=int, default=10, help="how many to sample in each project")
    args = options.parse_args()
    agent = fetched(f"org.jacoco:org.jacoco.agent:{JACOCO}:jar:runtime", args.work.resolve())
    tool = fetched(f"org.jacoco:org.jacoco.cli:{JACOCO}:jar:nodeps", args.work.resolve())
    rows, differences = [], []
    for project in prepared(args):
        run, classes = opened(project, recorded(project, "clean"))
        sources = {found.source for found in classes.values()}
        names = {ids[0]: unit.name for source in sources for unit, ids in source.numbered()}
        passing = sorted(name for name, record in run.state.records.items() if record.history == "p")
        equal = both = only_ours = only_theirs = 0
        for test in random.Random(0).sample(passing, args.tests):
            record = run.state.records[test]
            counts = args.work.resolve() / "alone.exec"
            option = f"-javaagent:{agent}=destfile={counts},append=false,includes=org.apache.commons.*"
            with closing(Copy(Launcher(), project, lambda _: False)) as sandbox:
                home, placements = launch.load(project).moved(sandbox.root), {test: record.placement}
                trial = replaying.run_tests(sandbox, toolchain.agent(), home, [test], placements, None, [option])
            assert [result.outcome for result in trial.results] == ["passed"], trial
            report = ["report", str(counts), "--classfiles", "target/classes", "--xml", "target/alone.xml"]
            call(["java", *toolchain.QUICK_START, "-jar", str(tool), *report], project).check_returncode()
            known, theirs = reported(project / "target/alone.xml", classes)
            ours = {names[block] for block in record.ran if block in names} & known
            equal += ours == theirs
            both += len(ours & theirs)
            only_ours += len(ours - theirs)
            only_theirs += len(theirs - ours)
            for side, extra in (("redfirst", ours - theirs), ("JaCoCo", theirs - ours)):
                differences += [f"- {test}: only {side} has {', '.join(sorted(extra))}"] if extra else []
        rows.append([project.name, f"{equal} of {args.tests}", both, only_ours, only_theirs])
    table(["Project", "Equal sets", "Methods in both", "Only redfirst", "Only JaCoCo"], rows)
    print("", *differences, sep="\n")


if __name__ == "__main__":
    main()
