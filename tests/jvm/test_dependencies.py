"""Edits that reach a test by other ways than a call."""

import shutil

import pytest
from jvm.projects import JUNIT4, notices

MAIN = {
    "Rates": """public class Rates {
        public static final int INLINED = 40;
        public static final long WIDE = 1L;
        static final int[] TABLE = {load()};
        static final java.util.List<String> NAMES = java.util.List.of("tea");
        static int load() { return 7; }
        static String name() { return NAMES.get(0); }
        static int other() { return 1; }
    }""",
    "Shape": "public class Shape { int sides() { return 4; } int twice() { int n = 2; return n * Rates.INLINED; } }",
    "Square": "public class Square extends Shape { /* more */ }",
    "Key": "public class Key { /* more */ }",
    "Memo": """public class Memo {
        static Integer kept;
        static int get() { if (kept == null) { kept = work(); } return kept; }
        static int work() { return 5; }
    }""",
    "Lazy": """public class Lazy {
        static int kept;
        static int get() throws Exception {
            if (kept == 0) { kept = Lazy.class.getResourceAsStream("/lazy.txt").read(); }
            return kept;
        }
    }""",
    "Sink": "public class Sink { static final Runnable TASK = () -> done(); static void done() { } }",
    "Spawned": "public class Spawned { public static void main(String[] args) { } }",
}
BODIES = {
    "idle": "Rates.other();",
    "table1": "assertEquals(7, Rates.TABLE[0]);",
    "table2": "assertEquals(7, Rates.TABLE[0]);",
    "inlined": "assertEquals(40, Rates.INLINED);",
    "inlinedElsewhere": "assertEquals(80, new Shape().twice());",
    "wide": "assertEquals(1, Rates.WIDE);",
    "named": 'assertEquals("tea", Rates.name());',
    "square": "assertEquals(4, new Square().sides());",
    "key": "assertNotEquals(new Key(), new Key());",
    "memo1": "assertEquals(5, Memo.get());",
    "memo2": "assertEquals(5, Memo.get());",
    "lazy1": "assertEquals('1', Lazy.get());",
    "lazy2": "assertEquals('1', Lazy.get());",
    "thread": "Thread thread = new Thread(Sink.TASK); thread.start(); thread.join();",
    "resource": "assertEquals('1', getClass().getResourceAsStream(\"/rate.txt\").read());",
    "file": 'assertEquals("1", Files.readString(Path.of("src/test/data/plain.txt")));',
    "scratch": 'Files.readString(Files.writeString(Path.of("scratch.txt"), "" + System.nanoTime()));',
    **{f"unrelated{number}": "" for number in range(6)},
}
CLASSES = {f"T{name}": name for name in BODIES}


@pytest.fixture(scope="module")
def recorded(new_project):
    project = new_project("junit4")
    project.main(**MAIN)
    for owner, name in CLASSES.items():
        text = f"public class {owner} {{ @Test public void test() throws Exception {{ Log.ran(); {BODIES[name]} }} }}"
        project.tests(JUNIT4 + "import java.nio.file.*;", **{owner: text})
    project.write("src/test/resources/rate.txt", "1")
    project.write("src/test/resources/lazy.txt", "1")
    project.write("src/test/data/plain.txt", "1")
    project.compile()
    assert notices(run(project)) == []
    return project


@pytest.fixture
def project(recorded, new_project):
    """A copy in another place, as when a CI cache is restored."""
    copy = new_project("junit4")
    shutil.copytree(recorded.root, copy.root, dirs_exist_ok=True)
    return copy


def run(project, status=0):
    return project.java("org.junit.runner.JUnitCore", *(f"p.{owner}" for owner in CLASSES), status=status)


def test_shared_work_is_credited_to_all_who_depend_on_it(recorded):
    covered = recorded.covered()
    assert covered["Ttable1#test"] == covered["Ttable2#test"] == {"Rates#<clinit>", "Rates#load"}
    assert covered["Tthread#test"] == {"Sink#<clinit>", "Sink#done"}
    assert covered["Tunrelated0#test"] == set()


def test_the_direct_hierarchy_leaves_out_what_others_call(recorded):
    graph = recorded.query("hierarchy", "--level", "direct")
    sizes = {test.partition(".")[2]: node["size"] for node in graph["nodes"] for test in node["tests"]}
    # `Memo.get` without `work`, and a constructor with `sides`, without the base class's constructor.
    assert (sizes["Tmemo1#test"], sizes["Tsquare#test"]) == (1, 2)
    assert "Tthread#test" not in sizes


@pytest.mark.parametrize(
    ("file", "old", "new", "broken", "suspect"),
    [
        ("Rates.java", '"tea"', '"rum"', ["named"], "p.Rates#NAMES"),
        ("Rates.java", "= 40", "= 41", ["inlined", "inlinedElsewhere"], "p.Rates#INLINED"),
        ("Rates.java", "= 1L", "= 2L", ["wide"], "p.Rates#WIDE"),
        ("Square.java", "/* more */", "int sides() { return 3; }", ["square"], "p.Square#sides"),
        ("Key.java", "/* more */", "public boolean equals(Object other) { return true; }", ["key"], "p.Key#equals"),
        ("Memo.java", "return 5", "return 6", ["memo1", "memo2"], "p.Memo#work"),
        ("rate.txt", "1", "2", ["resource"], "src/test/resources/rate.txt"),
        ("lazy.txt", "1", "2", ["lazy1", "lazy2"], "src/test/resources/lazy.txt"),
        ("plain.txt", "1", "2", ["file"], "src/test/data/plain.txt"),
    ],
)
def test_the_broken_tests_run_first(project, file, old, new, broken, suspect):
    project.edit(file, old, new)
    if file.endswith(".java"):
        project.compile()
    run(project, status=1)
    assert sorted(project.ran[: len(broken)]) == [f"T{name}#test" for name in broken]
    assert [suspects[0] for suspects in project.suspects()] == [suspect]


def test_nothing_moves_without_a_real_change(recorded, project):
    project.edit("Shape.java", "int sides", "// A comment\n int sides")
    project.edit("Rates.java", "static int load", "static void unused() { }\n static int load")
    project.compile()
    assert "1 function changed; 0 of" in run(project)
    assert project.ran == recorded.ran
