"""Other agents, broken tests, broken classes and a broken store: the build's verdict stands, and we say why."""

import csv
import os
import shutil

import pytest
from jvm.projects import GRID, JUNIT4, JUPITER, QUICK, break_test, grid, notices

CORE = "org.junit.runner.JUnitCore"
CLASSES = ["p.ATest", "p.BTest", "p.CTest"]
BRANCHY = """public class Code {
    static int sign(int n) { return n > 0 ? 1 : n < 0 ? -1 : 0; }
    static int pick(int n) {
        int sum = 0;
        switch (n) { case 1: break; case 2: sum++; case 3: sum++; break; default: sum--; }
        for (int i = 0; i < n; i++) { if (i == 1) continue; if (i == 2 || n == 9) break; sum++; }
        try { return 6 / n; } catch (ArithmeticException zero) { return sum; } finally { sum = 0; }
    }
    static Object made(boolean plain) { return plain ? new Object() : new StringBuilder(plain ? "a" : "b"); }
    int real() { return 1; }
}"""


def blocks(project):
    return {name: list(record.ran) for name, record in project.state().records.items()}


def test_blocks_jacoco_and_mockito(new_project, jars):
    project = new_project("junit4", "mockito")
    project.main(Code=BRANCHY)
    calls = "".join(f"@Test public void t{n}() {{ Code.sign({n} - 1); Code.pick({n}); }}" for n in range(4))
    mocks = """@Test public void mocked() { assertEquals(0, org.mockito.Mockito.mock(Code.class).real()); }
        @Test public void spied() { assertEquals(1, org.mockito.Mockito.spy(new Code()).real()); Code.made(false); }"""
    project.tests(JUNIT4, ATest=f"public class ATest {{ {calls} {mocks} }}")
    project.compile()
    assert notices(project.java(CORE, "p.ATest")) == []
    alone, covered = blocks(project), project.covered()
    assert len({tuple(alone[f"p.ATest#t{n}"][:-2]) for n in range(4)}) == 4
    assert covered["ATest#mocked"] == set()
    assert covered["ATest#spied"] == {"Code#<init>", "Code#real", "Code#made"}

    agent, tool = jars["jacoco"]
    assert notices(project.java(f"-javaagent:{agent}=destfile=with.exec", CORE, "p.ATest")) == []
    assert blocks(project) == alone
    plain = ["java", QUICK, f"-javaagent:{agent}=destfile=without.exec", "-cp", project.class_path(), CORE, "p.ATest"]
    project.call(*plain, status=0)
    for name in ("with", "without"):
        report = ["report", f"{name}.exec", "--classfiles", "out", "--csv", f"{name}.csv"]
        project.call("java", QUICK, "-jar", tool, *report, status=0)
    assert (project.root / "with.csv").read_text() == (project.root / "without.csv").read_text()
    [row] = [
        row for row in csv.DictReader((project.root / "with.csv").read_text().splitlines()) if row["CLASS"] == "Code"
    ]
    assert row["METHOD_MISSED"] == "0"


@pytest.mark.parametrize(("ending", "status"), [("System.exit(3)", 3), ("Runtime.getRuntime().halt(4)", 4)])
def test_a_test_that_ends_the_jvm(new_project, ending, status):
    project = new_project("junit4")
    grid(project, JUNIT4)
    project.compile()
    project.java(CORE, *CLASSES)
    before = project.covered()
    project.edit("Code.java", 'return "b2"', f'{ending}; return "b2"')
    project.compile()

    output = project.java(CORE, *CLASSES, status=status)

    assert notices(output)[0] == "the test JVM ended during p.BTest#test2; tests that it did not reach stay pending"
    assert project.query("triage")["state"] == "incomplete"
    assert project.outcomes() == {"BTest#test2": "f"}
    assert project.suspects() == [["p.Code#b2"]]
    assert project.covered() == before


def test_a_failing_set_up_is_one_cause_and_dead_tests_are_forgotten(new_project):
    project = new_project("junit5")
    grid(project, JUPITER)
    project.compile()
    project.console()
    project.edit("ATest.java", "ATest  {", "ATest { @BeforeAll static void up() { throw new IllegalStateException(); }")
    project.edit("BTest.java", "test2", "renamed")
    (project.root / "src/test/java/p/CTest.java").unlink()
    project.compile()

    project.console(status=1)

    assert [sorted(cause["tests"]) for cause in project.query("triage")["causes"]] == [
        ["p.ATest#test1", "p.ATest#test2"]
    ]
    assert sorted(project.covered()) == ["ATest#test1", "ATest#test2", "BTest#renamed", "BTest#test1"]


def test_classes_that_cannot_take_probes(new_project):
    project = new_project("junit4")
    grid(project, JUNIT4)
    branches = "if (n > 5) n--;" * 6000
    project.main(Big=f"public class Big {{ static int big(int n) {{ {branches} return n; }} }}")
    project.edit("ATest.java", "Log.ran();", "Log.ran(); assertEquals(5, Big.big(9));")
    project.compile()
    project.write("out/p/Damaged.class", "not a class")

    said = notices(project.java(CORE, *CLASSES))

    assert len(said) == 2
    assert said[0].startswith("out/p/Damaged.class cannot be read, so an edit to it affects every test")
    assert said[1] == "p.Big#big(I)I is too large for a probe in each block, so only calls are recorded"
    assert project.covered()["ATest#test1"] == {"Big#big", "Code#a1"}
    project.edit("Big.java", "return n;", "return n + 1;")
    project.compile()
    project.write("out/p/Damaged.class", "not a class")
    project.java(CORE, *CLASSES, options=["--affected"], status=1)
    assert sorted(project.outcomes()) == ["ATest#test1", "ATest#test2"]
    project.write("out/p/Damaged.class", "still not a class")
    project.java(CORE, *CLASSES, options=["--affected"], status=1)
    assert sorted(project.outcomes()) == GRID


def test_overlap_and_an_ignored_order_are_reported(new_project):
    project = new_project("junit5")
    meet = "Log.ran(); BOTH.await(20, java.util.concurrent.TimeUnit.SECONDS);"
    project.tests(
        JUPITER,
        PairTest=f"""class PairTest {{
            static final java.util.concurrent.CyclicBarrier BOTH = new java.util.concurrent.CyclicBarrier(2);
            @Test void one() throws Exception {{ {meet} }} @Test void two() throws Exception {{ {meet} }}
        }}""",
    )
    grid(project, JUNIT4)
    loop = "for (String name : args) { new JUnitCore().run(Class.forName(name)); }"
    project.tests(
        JUNIT4, Loop=f"public class Loop {{ public static void main(String[] args) throws Exception {{ {loop} }} }}"
    )
    project.compile()
    settings = ["enabled=true", "mode.default=concurrent", "config.strategy=fixed", "config.fixed.parallelism=2"]
    [said] = notices(project.console(*(f"--config=junit.jupiter.execution.parallel.{each}" for each in settings)))
    assert said.startswith("tests overlapped in one JVM, so the record is inexact")

    project.java("p.Loop", *CLASSES)
    project.edit("Code.java", 'return "c1"', 'return "c1".trim()')
    project.compile()
    assert notices(project.java("p.Loop", *CLASSES)) == [
        "the runner did not follow the order: p.BTest ran before p.CTest"
    ]


@pytest.fixture
def compiled(new_project):
    project = new_project("junit4")
    grid(project, JUNIT4)
    project.compile()
    return project


def test_without_a_jdk_the_build_still_runs(compiled, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/java").symlink_to(shutil.which("java"))
    compiled.environment |= {"PATH": str(tmp_path / "bin"), "JAVA_HOME": "", "XDG_CACHE_HOME": str(tmp_path)}
    [said] = notices(compiled.java(CORE, *CLASSES))
    assert said.startswith("there is no javac in JAVA_HOME or on PATH; install a JDK")
    assert sorted(compiled.ran) == GRID


def test_classes_from_outside_the_project_are_reported(compiled, tmp_path):
    shutil.move(compiled.root / "out", tmp_path)
    compiled.jars.append(tmp_path / "out")
    [said] = notices(compiled.java(CORE, *CLASSES))
    assert said.startswith("nothing was recorded: the tests loaded no class from a folder under")


def test_readonly_and_a_damaged_store(compiled):
    compiled.java(CORE, *CLASSES, options=["--readonly"])
    assert sorted(compiled.ran) == GRID
    assert not (compiled.root / ".redfirst").exists()

    compiled.write(".redfirst/store.db", "not a database" * 100)
    [said] = notices(compiled.java(CORE, *CLASSES))
    assert "damaged" in said
    assert sorted(compiled.covered()) == GRID

    os.utime(compiled.root / "out/p/Code.class", (0, 0))
    assert "Code.java has changed since it was built" in compiled.redfirst("replay", "1", status=2)


def test_recheck_finds_the_polluter_and_its_pin_holds(compiled):
    compiled.main(State="public class State { static boolean dirty; }")
    compiled.edit("ATest.java", "test1() {", "test1() { assertFalse(State.dirty);")
    compiled.edit("CTest.java", "test2() {", "test2() { State.dirty = true;")
    compiled.compile()
    compiled.java(CORE, *CLASSES)
    compiled.edit("Code.java", 'return "c2"', 'return "c2".trim()')
    compiled.compile()
    assert "redfirst recheck" in compiled.java(CORE, *CLASSES, status=1)

    assert "p.CTest#test2" in compiled.redfirst("recheck", "--pin", status=None)

    compiled.java(CORE, *CLASSES)
    compiled.edit("Code.java", '"c2".trim()', '"c2"')
    compiled.compile()
    assert notices(compiled.java(CORE, *CLASSES)) == []
    assert compiled.ran.index("ATest#test1") < compiled.ran.index("CTest#test2")


def test_with_no_record_the_git_diff_gives_the_order(compiled, need):
    for words in (["init"], ["add", "src"], ["-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m."]):
        compiled.call(need("git"), *words, status=0)
    break_test(compiled, "CTest#test2")
    compiled.compile()

    compiled.java(CORE, *CLASSES, status=1)

    assert compiled.ran[0] == "CTest#test2"
    assert compiled.suspects() == [["p.Code#c2"]]
