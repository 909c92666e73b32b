"""--affected, the inputs that it rests on, run states, and failures that are known or the order's doing."""

import shutil

import pytest
from jvm.projects import GRID, JUNIT4, break_test, grid, library

CLASSES = ["p.ATest", "p.BTest", "p.CTest", "p.InputTest", "p.OffTest"]
INPUT_TEST = """public class InputTest {
    @Test public void jar() { Log.ran(); assertEquals(1, lib.Rate.get()); }
    @Test public void listing() { Log.ran(); assertEquals(1, new java.io.File("src/test/cases").list().length); }
    @Test public void field() { Log.ran(); assertEquals(0, Bean.class.getDeclaredFields()[0].getAnnotations().length); }
    @Test public void clean() { Log.ran(); assertNull(System.getProperty("dirty")); }
}"""


def rates(folder, version, files=()):
    text = f"public class Rate {{ public static int get() {{ return {version}; }} }}"
    return library(folder / f"rates-{version}.0.jar", files, Rate=text)


def run(project, *options, status=0):
    return project.java("org.junit.runner.JUnitCore", *CLASSES, options=options, status=status)


@pytest.fixture(scope="module")
def recorded(new_project, tmp_path_factory):
    project = new_project("junit4")
    project.jars.append(rates(tmp_path_factory.mktemp("library"), 1))
    grid(project, JUNIT4)
    project.main(Bean="public class Bean {\n int size;\n}")
    project.tests(
        JUNIT4, InputTest=INPUT_TEST, OffTest="@Ignore public class OffTest { @Test public void on() { Log.ran(); } }"
    )
    project.write("src/test/cases/one.txt", "")
    project.write("src/test/resources/unread.txt", "")
    project.compile()
    assert "no record yet for 11 tests" in run(project, "--affected")
    return project


@pytest.fixture
def project(recorded, new_project):
    copy = new_project()
    copy.jars = list(recorded.jars)
    shutil.copytree(recorded.root, copy.root, dirs_exist_ok=True)
    return copy


def test_only_what_the_edits_reach_runs_and_then_nothing(project):
    project.edit("Code.java", 'return "b2"', 'return "b2".trim()')
    project.edit("OffTest.java", "@Ignore", "")
    project.compile()
    assert "--affected left out 9 tests" in run(project, "--affected")
    assert sorted(project.ran) == ["BTest#test2", "OffTest#on"]
    run(project, "--affected")
    assert project.ran == []
    assert project.query("triage")["state"] == "passed"


def test_a_listed_folder_and_an_annotation_on_a_class_that_never_runs(project):
    project.write("src/test/cases/two.txt", "")
    project.main(
        Mark="@java.lang.annotation.Retention(java.lang.annotation.RetentionPolicy.RUNTIME) @interface Mark {}"
    )
    project.edit("Bean.java", "int size", "@Mark int size")
    project.compile()
    output = run(project, "--affected", status=1)
    assert sorted(project.ran) == ["InputTest#field", "InputTest#listing"]
    assert sorted(suspects[0] for suspects in project.suspects()) == ["p.Bean#size", "src/test/cases/"]
    assert "Bean.size  Bean.java:3" in output


def test_an_upgraded_jar_is_the_suspect_and_runs_its_users(project, tmp_path):
    project.jars[-1] = rates(tmp_path, 2)
    output = run(project, "--affected", status=1)
    assert "1 package changed; 2 of 11 tests are affected" in output
    assert "1.0 to 2.0" in output
    assert project.ran == ["InputTest#jar"]
    assert "uses changed package:rates" in project.redfirst("why", "InputTest#jar")
    assert project.suspects() == [["package:rates"]]


def test_a_jar_that_begins_to_offer_a_service_runs_everything(project, tmp_path):
    project.jars[-1] = rates(tmp_path, 2, ["META-INF/services/java.nio.charset.spi.CharsetProvider"])
    run(project, "--affected", status=1)
    assert len(project.ran) == len(GRID) + 4


def test_a_resource_that_nobody_was_seen_to_read_runs_everything(project):
    project.write("src/test/resources/unread.txt", "read by a library as it starts")
    assert "11  may open src/test/resources/unread.txt unseen" in run(project, "--affected")


def test_the_settings_hide_one_file_and_tie_another_to_its_tests(project):
    project.write("redfirst.toml", 'exclude = ["*/unread.txt"]\n[depends]\n"p.BTest#test1" = ["native/*.c"]\n')
    project.write("native/fast.c", "int one;")
    run(project)
    project.write("src/test/resources/unread.txt", "no test's input")
    project.write("native/fast.c", "int two;")
    run(project, "--affected")
    assert project.ran == ["BTest#test1"]


def test_a_known_failure_does_not_stop_the_run_before_a_new_one(project):
    break_test(project, "ATest#test1")
    project.compile()
    run(project, status=1)
    project.edit("Code.java", 'return "a2"', 'return "a2".trim()')
    project.edit("Code.java", 'return "c1"', 'return "" + new Object()')
    project.compile()
    output = run(project, "--fail-fast", status=1)
    assert "s: p.CTest#test1" in output.partition("first failure after")[2]
    assert [(c["read_first"], c["new"]) for c in project.query("triage")["causes"]] == [
        ("p.CTest#test1", True),
        ("p.ATest#test1", False),
    ]


def test_a_known_failure_that_an_edit_makes_fail_in_another_way_is_new(project):
    def newness():
        project.compile()
        run(project, status=1)
        return [cause["new"] for cause in project.query("triage")["causes"]]

    break_test(project, "ATest#test1")
    assert newness() == [True]
    project.edit("Code.java", '"wrong"', '"wrong".trim()')
    assert newness() == [False]
    project.edit("Code.java", "trim()", "substring(9)")
    assert newness() == [True]


def test_a_run_that_is_killed_keeps_the_outcomes_and_the_running_test_and_no_secret(project):
    break_test(project, "ATest#test1")
    kill = "ProcessHandle.current().parent().get().destroyForcibly(); Runtime.getRuntime().halt(1);"
    project.edit("OffTest.java", "@Ignore", "")
    project.edit("OffTest.java", "on() { Log.ran();", f"on() throws Exception {{ Thread.sleep(1000); {kill}")
    project.edit("InputTest.java", '"dirty"', '"db.password"')
    project.compile()
    words = "-Ddb.password=made-up-word", "org.junit.runner.JUnitCore", *CLASSES
    project.java(*words, options=["--order=untreated"], status=-9)
    triage = project.query("triage")
    assert (triage["state"], triage["running"]) == ("incomplete", ["p.OffTest#on"])
    assert {cause["read_first"] for cause in triage["causes"]} == {"p.ATest#test1", "p.InputTest#clean"}
    assert "<***>" in str(triage) and "made-up-word" not in str(triage)


def test_a_failure_that_the_order_caused_is_named_and_not_repeated(project):
    project.edit("OffTest.java", "@Ignore", "")
    project.edit("OffTest.java", "Log.ran();", 'System.setProperty("dirty", "yes");')
    project.compile()
    output = run(project, "--order-check=60")
    assert "the build runs again with that pair kept" in output and "it fails after p.OffTest#on" in output
    assert [cause["basis"] for cause in project.query("triage")["causes"]] == ["order"]
    project.edit("OffTest.java", '"yes"', '"again"')
    project.compile()
    run(project)


def test_a_build_that_fails_without_a_failing_test_is_incomplete(project):
    project.tests(
        JUNIT4,
        Main="class Main { public static void main(String[] a) { new JUnitCore().run(ATest.class); System.exit(1); } }",
    )
    project.compile()
    assert "the run did not finish: the build failed" in project.java("p.Main", status=1)
    assert project.query("triage")["state"] == "incomplete"
