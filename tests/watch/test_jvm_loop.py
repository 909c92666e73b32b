"""`redfirst watch --json` on Maven and Gradle projects."""

import pytest
from jvm.conftest import cache  # noqa: F401
from jvm.projects import JUNIT4, JUPITER, QUICK, Project, break_test, grid, pom

SLOW = '@Tag("slow") @Test void slow() { Log.ran(); fail(); }'


@pytest.fixture
def project(tmp_path, cache):  # noqa: F811
    made = Project(tmp_path / "my app")
    made.environment["XDG_CACHE_HOME"] = str(cache)
    return made


def was_tested_by_the_build(project):
    reports = list(project.root.rglob("TEST-*.xml"))
    for report in reports:
        report.unlink()
    return bool(reports)


def test_maven_compiles_and_a_waiting_jvm_runs_what_the_build_would(project, watching):
    filtered = "<excludedGroups>slow</excludedGroups>"
    project.write("pom.xml", pom(["org.junit.jupiter:junit-jupiter:5.13.4"], configuration=filtered))
    grid(project, JUPITER)
    project.edit("CTest.java", "CTest  {", f"CTest {{ {SLOW}")
    watch = watching(project.root, project.environment)
    first = watch.cycle()
    assert (first.state, was_tested_by_the_build(project)) == ("passed", True), first

    break_test(project, "BTest#test2")
    red = watch.cycle()
    assert (red.state, list(red.failures)) == ("failed", ["p.BTest#test2"]), red
    assert red.finished["causes"][0]["suspects"][0].startswith("p.Code#b2")

    project.edit("Code.java", 'return "wrong"', "return wrong")
    broken = watch.cycle()
    assert broken.state == "incomplete"
    assert "Code.java" in broken.finished["output"]

    project.edit("Code.java", "return wrong", 'return "b2"')
    project.edit("ATest.java", "ATest  {", "ATest { @Test void added() { System.exit(3); }")
    assert "p.ATest#added" in watch.cycle().failures
    assert not was_tested_by_the_build(project)

    project.edit("ATest.java", "System.exit(3);", "")
    project.tests(JUPITER, DTest="class DTest { @Test void born() { fail(); } }")
    assert list(watch.cycle().failures) == ["p.DTest#born"]
    assert was_tested_by_the_build(project)
    assert "slow" not in project.log.read_text()


def test_gradle_across_modules_with_a_hanging_test(project, watching, need, tmp_path):
    project.write("settings.gradle", "include 'core', 'app'")
    project.write("core/build.gradle", "plugins { id 'java' }")
    dependencies = "implementation project(':core'); testImplementation 'junit:junit:4.13.2'"
    project.write(
        "app/build.gradle",
        f"plugins {{ id 'java' }}\nrepositories {{ mavenCentral() }}\ndependencies {{ {dependencies} }}",
    )
    grid(project, JUNIT4, tests_in="app", code_in="core")
    gradle = [need("gradle"), f"-Dorg.gradle.daemon.registry.base={tmp_path}", f"-Dorg.gradle.jvmargs={QUICK}"]
    watch = watching(project.root, project.environment, "--", *gradle, "test")
    try:
        assert watch.cycle().state == "passed"
        assert was_tested_by_the_build(project)
        project.edit("Code.java", 'return "a1";', "while (true) {}")
        watch.until("started")
        project.edit("Code.java", "while (true) {}", 'return "wrong";')
        red = watch.cycle()
        assert [run["state"] for run in red.runs] == ["incomplete", "failed"], red
        assert list(red.failures) == ["app:p.ATest#test1"]
        assert not was_tested_by_the_build(project)
        watch.press("q")
        watch.process.wait(60)
    finally:
        project.call(*gradle, "--stop")


@pytest.mark.parametrize("forks", ["", "<reuseForks>false</reuseForks>"])
def test_stages_and_a_sweep_that_finds_what_selection_cannot_see(project, watching, forks):
    project.write("pom.xml", pom(["junit:junit:4.13.2"], configuration=forks))
    grid(project, JUNIT4)
    outside = project.root.parent / "break"
    project.edit("CTest.java", "Log.ran();", f'assertFalse(new java.io.File("{outside}").exists());')
    watch = watching(project.root, project.environment, "--order-check=0")
    assert watch.cycle().state == "passed"

    project.edit("Code.java", 'return "a1"', 'return "a1".trim()')
    assert watch.cycle().tests == 1
    watch.said("the 1 affected test")
    assert watch.until("swept") == [{"event": "swept", "state": "passed", "tests": 5, "causes": []}]

    outside.touch()
    project.edit("Code.java", "trim()", "strip()")
    assert watch.cycle().state == "passed"
    *failures, swept = watch.until("swept")
    assert sorted(failure["test"] for failure in failures) == ["p.CTest#test1", "p.CTest#test2"]
    assert swept["state"] == "failed"
    assert project.query("triage")["affected"]["failures_missed"] == 2
