"""Runs that leave tests out: --fail-fast, --budget and --shard."""

import pytest
from jvm.projects import GRID, JUNIT3, JUNIT4, JUPITER, break_test, grid

CLASSES = ["p.ATest", "p.BTest", "p.CTest"]


def runner(new_project, style):
    project = new_project("junit5" if style is JUPITER else "junit4")
    grid(project, style)

    def run(*options, status=0):
        if style is JUPITER:
            return project.console(options=options, status=status)
        return project.java("org.junit.runner.JUnitCore", *CLASSES, options=options, status=status)

    return project, run


@pytest.mark.parametrize("style", [JUPITER, JUNIT4, JUNIT3], ids=["jupiter", "junit4", "junit3"])
def test_fail_fast_skips_the_rest_and_leaves_it_pending(new_project, style):
    project, run = runner(new_project, style)
    break_test(project, "BTest#test1")
    break_test(project, "BTest#test2")
    project.compile()

    output = run("--fail-fast", status=1)

    assert [test for test in project.ran if test.startswith("B")] == project.ran[-1:]
    assert f"s: p.{project.ran[-1]}\n" in output.partition("first failure after")[2]
    assert list(project.outcomes()) == project.ran
    run("--fail-fast", status=1)
    assert project.query("changes")["pending"]
    assert project.query("why", project.ran[-1])["last_run"]["of"] > len(project.ran)


def test_repeated_budgets_reach_every_test(new_project):
    project, run = runner(new_project, JUNIT4)
    project.compile()
    reached = []
    for _ in GRID:
        assert "leaves out" in run("--budget", "50%")
        assert 0 < len(project.ran) < len(GRID)
        reached += project.ran
        if set(reached) == set(GRID):
            break
    assert set(reached) == set(GRID)


def test_shards_are_disjoint_and_complete(new_project):
    project, run = runner(new_project, JUPITER)
    project.compile()
    run()
    project.tests(
        JUPITER,
        NewTest="class NewTest { @Test void one() { Log.ran(); } @Test void two() { Log.ran(); } }",
        WholeTest="""@TestInstance(TestInstance.Lifecycle.PER_CLASS) class WholeTest {
            @Test void one() { Log.ran(); } @Test void two() { Log.ran(); } @Test void three() { Log.ran(); }
        }""",
    )
    project.compile()
    shards = []
    for shard in ("1/2", "2/2"):
        run("--shard", shard)
        shards.append(project.ran)
    new = ["NewTest#one", "NewTest#two", "WholeTest#one", "WholeTest#three", "WholeTest#two"]
    assert sorted(shards[0] + shards[1]) == [*GRID, *new]
    assert all(shards)
    assert sorted(sum(test.startswith("Whole") for test in shard) for shard in shards) == [0, 3]
