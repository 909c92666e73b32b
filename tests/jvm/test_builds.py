"""Real Maven, Gradle and Ant. Set REDFIRST_JVM_MATRIX=1 for the wider range of versions, which takes minutes."""

import os
import zipfile
from pathlib import Path

import pytest
from jvm.projects import GRID, JUNIT3, JUNIT4, JUPITER, QUICK, break_test, grid, method_of, notices, pom, two_modules

MAVEN = ("mvn", "-B", "-q")
V3, V4 = ["junit:junit:3.8.2"], ["junit:junit:4.13.2"]
V5, V6 = ["org.junit.jupiter:junit-jupiter:5.13.4"], ["org.junit.jupiter:junit-jupiter:6.1.3"]
OLD_V5 = ["org.junit.jupiter:junit-jupiter:5.4.2"]
PARAMS = "org.junit.jupiter:junit-jupiter-params"
VINTAGE = ["org.junit.vintage:junit-vintage-engine:5.13.4"]
INTERLEAVED = ["BTest#test2", "ATest#test1", "BTest#test1", "CTest#test2", "ATest#test2"]
NO_FORK, FORKS, FORK_EACH = "<forkCount>0</forkCount>", "<forkCount>2</forkCount>", "<reuseForks>false</reuseForks>"
GRADLE_BUILD = """plugins {{ id 'java' }}
repositories {{ mavenCentral() }}
dependencies {{ {dependencies} }}
test {{ jvmArgs '{quick}'; {settings} }}
"""
ANT_BUILD = """<project default="test">
<path id="path"><pathelement location="build/classes"/>{jars}</path>
<target name="test">
  <delete dir="build"/><mkdir dir="build/classes"/>
  <javac srcdir="src/main/java:src/test/java" destdir="build/classes" classpathref="path" includeantruntime="no"/>
  <junit fork="{fork}" failureproperty="failed"><classpath refid="path"/><formatter type="xml"/>
    <batchtest todir="build"><fileset dir="src/test/java" includes="**/*Test.java"/></batchtest>
  </junit>
  <fail if="failed"/>
</target></project>"""

matrix = pytest.mark.skipif(not os.environ.get("REDFIRST_JVM_MATRIX"), reason="part of the wider matrix")


def wider(*values):
    return pytest.param(*values, marks=matrix)


def short(value):
    names = {JUNIT3: "junit3", JUNIT4: "junit4", JUPITER: "jupiter"}
    return value[0].partition(":")[2] if isinstance(value, list) else names.get(value, value)


def check_a_fault_is_found(project, command, prefix="", one_fork=True):
    """Record, break the test that ran last, and build again."""
    assert notices(project.redfirst("run", "--", *command)) == []
    assert sorted(project.ran) == GRID
    assert project.covered() == {prefix + test: {f"Code#{method_of(test)}"} for test in GRID}
    last = project.ran[-1]
    break_test(project, last)

    output = project.redfirst("run", "--", *command, status=1)

    assert notices(output) == []
    assert sorted(project.ran) == GRID
    assert next(test for test in project.ran if one_fork or test[0] == last[0]) == last
    assert "1 function changed; 1 of 6 tests" in output
    assert f"read first  {prefix}p.{last}" in output
    assert project.suspects() == [[f"p.Code#{method_of(last)}"]]
    assert project.reported() == [(test, "failure" if test == last else "passed") for test in GRID]
    return last


def check_replay(project, broken, prefix=""):
    project.redfirst("replay", *(f"{prefix}p.{test}" for test in INTERLEAVED), status=int(broken in INTERLEAVED))
    assert project.ran == INTERLEAVED


@pytest.mark.parametrize(
    ("surefire", "style", "dependencies", "configuration"),
    [
        ("2.22.2", JUNIT4, V4, FORK_EACH),
        ("3.6.1", JUPITER, V6, NO_FORK),
        ("2.12", JUNIT4, ["junit:junit:4.8.2"], ""),
        wider("2.17", JUNIT4, V4, ""),
        wider("2.22.0", JUPITER, ["org.junit.jupiter:junit-jupiter-engine:5.2.0", f"{PARAMS}:5.2.0"], ""),
        wider("2.22.2", JUNIT3, V3, ""),
        wider("2.22.2", JUNIT4, ["junit:junit:4.11"], NO_FORK),
        wider("2.22.2", JUPITER, OLD_V5, FORKS),
        wider("3.5.4", JUNIT3, V3, FORK_EACH),
        wider("3.5.4", JUNIT4, V4, FORKS),
        wider("3.5.4", JUNIT4, VINTAGE, ""),
        wider("3.5.4", JUPITER, V5, "<useSystemClassLoader>false</useSystemClassLoader>"),
        wider("3.6.1", JUNIT4, V4, ""),
        wider("3.6.1", JUPITER, V5, FORK_EACH),
        wider("3.6.1", JUPITER, V6, FORKS),
    ],
    ids=short,
)
def test_maven(new_project, surefire, style, dependencies, configuration):
    project = new_project()
    grid(project, style)
    project.write("pom.xml", pom(dependencies, surefire, f"{configuration}<argLine>{QUICK}</argLine>"))
    broken = check_a_fault_is_found(project, [*MAVEN, "test"], one_fork=configuration != FORKS)
    if not surefire.startswith("3.5") and configuration != FORKS:  # The other cases are enough for replay.
        check_replay(project, broken)


@pytest.mark.parametrize("configuration", ["", wider(NO_FORK)])
def test_maven_verify_across_modules(new_project, configuration):
    project = new_project()
    grid(project, JUPITER, tests_in="app", code_in="core")
    modules = "<packaging>pom</packaging><modules><module>core</module><module>app</module></modules>"
    project.write("pom.xml", pom([], name="top", extra=modules))
    project.write("core/pom.xml", pom([], name="core"))
    secrets = """<systemPropertyVariables><password>hunter2</password></systemPropertyVariables>
        <environmentVariables><TOKEN>hunter3</TOKEN></environmentVariables>"""
    project.write("app/pom.xml", pom([*V5, "demo:core:1"], configuration=configuration + secrets))
    if not configuration:
        check = 'assertEquals("hunter2hunter3", System.getProperty("password") + System.getenv("TOKEN"));'
        project.edit("ATest.java", "Log.ran();", f"Log.ran(); {check}")

    last = check_a_fault_is_found(project, [*MAVEN, "verify"], prefix="app:")

    # Replay must compile the mended source, use it in place of the old jar, and have the pom's settings.
    project.edit("Code.java", '"wrong"', f'"{method_of(last)}"')
    check_replay(project, None, prefix="app:")
    assert not any(b"hunter" in file.read_bytes() for file in project.root.glob(".redfirst/*") if file.is_file())


@matrix
def test_maven_on_the_module_path(new_project):
    project = new_project()
    grid(project, JUPITER)
    project.write("src/main/java/module-info.java", "module demo { }")
    project.write("pom.xml", pom(V5).replace("</version></dependency>", "</version><scope>test</scope></dependency>"))
    check_replay(project, check_a_fault_is_found(project, [*MAVEN, "test"]))


def test_a_compile_error_keeps_the_records(new_project):
    project = new_project("junit4")
    grid(project, JUNIT4)
    project.compile()
    project.java("org.junit.runner.JUnitCore", "p.ATest")
    project.write("pom.xml", pom(V4))
    project.edit("Code.java", "return", "retrun")

    output = project.redfirst("run", "--", *MAVEN, "test", status=1)

    assert "COMPILATION ERROR" in output
    assert notices(output)[0] == "nothing was recorded: the build ended at a compile error; earlier records are kept"
    assert project.query("triage")["state"] == "incomplete"
    assert project.covered() == {"ATest#test1": {"Code#a1"}, "ATest#test2": {"Code#a2"}}


def test_a_rerun_that_passes_is_flaky_and_a_child_jvm_is_left_alone(new_project):
    project = new_project("junit4")
    project.tests(
        JUNIT4,
        ATest="""public class ATest {
            static int runs;
            @Test public void flaky() { assertTrue(runs++ > 0); }
            @Test public void child() throws Exception {
                Process java = new ProcessBuilder("java", "-version").redirectErrorStream(true).start();
                assertFalse(new String(java.getInputStream().readAllBytes()).contains("Picked up"));
            }
        }""",
    )
    project.write("pom.xml", pom(V4, configuration="<rerunFailingTestsCount>1</rerunFailingTestsCount>"))
    project.redfirst("run", "--", *MAVEN, "test")
    assert project.outcomes() == {"ATest#flaky": "k", "ATest#child": "p"}


@pytest.fixture
def gradle(need, tmp_path):
    """A Gradle command whose daemon serves this test alone, so that stopping it stops nobody else's."""
    command = [need("gradle"), "-q", f"-Dorg.gradle.daemon.registry.base={tmp_path}", f"-Dorg.gradle.jvmargs={QUICK}"]
    yield command
    os.spawnv(os.P_WAIT, command[0], [*command, "--stop"])


def gradle_build(dependencies, settings=""):
    lines = [f"testImplementation '{each}'" for each in dependencies]
    if "junit:junit" not in dependencies[0]:
        lines.append("testRuntimeOnly 'org.junit.platform:junit-platform-launcher'")
        settings += "; useJUnitPlatform()"
    return GRADLE_BUILD.format(dependencies="; ".join(lines), settings=settings.strip("; "), quick=QUICK)


@pytest.mark.parametrize(
    ("style", "dependencies"), [(JUNIT4, V4), wider(JUPITER, V5), wider(JUPITER, V6), wider(JUNIT3, V4)], ids=short
)
def test_gradle_across_modules(new_project, gradle, style, dependencies):
    project = new_project()
    grid(project, style, tests_in="app", code_in="core")
    project.write("settings.gradle", "include 'core', 'app'")
    project.write("core/build.gradle", "plugins { id 'java' }")
    project.write("app/build.gradle", gradle_build(dependencies) + "dependencies { implementation project(':core') }")
    command = [*gradle, "--configuration-cache", "test"]

    last = check_a_fault_is_found(project, command, prefix="app:")
    if dependencies is not V5 and style is not JUNIT4:
        return  # What follows differs only between JUnit 4 and the JUnit Platform.

    project.edit("Code.java", '"wrong"', f'"{method_of(last)}"')
    check_replay(project, None, prefix="app:")
    for _ in range(2):  # The second time, Gradle alone would call the task up to date.
        project.redfirst("run", "--", *command, folder="app")
        assert sorted(project.ran) == GRID


@matrix
def test_gradle_fetches_asm_through_the_projects_repositories(new_project, gradle, tmp_path):
    project = new_project()
    grid(project, JUNIT4)
    project.write("settings.gradle", "")
    project.write("build.gradle", gradle_build(V4))
    project.environment |= {"XDG_CACHE_HOME": str(tmp_path / "cache"), "HOME": str(tmp_path)}
    check_a_fault_is_found(project, [*gradle, "test"])
    [tools] = Path(tmp_path, "cache").rglob("tools.jar")
    assert "org/objectweb/asm/tree/ClassNode.class" in zipfile.ZipFile(tools).namelist()


@pytest.mark.parametrize(("style", "fork"), [(JUNIT4, "no"), wider(JUNIT4, "yes"), wider(JUNIT3, "yes")], ids=short)
def test_ant(new_project, need, style, fork):
    project = new_project("junit4" if style is JUNIT4 else "junit3")
    grid(project, style)
    jars = "".join(f'<pathelement location="{jar}"/>' for jar in project.jars)
    project.write("build.xml", ANT_BUILD.format(jars=jars, fork=fork))
    project.environment["ANT_OPTS"] = QUICK
    check_replay(project, check_a_fault_is_found(project, [need("ant"), "-q", "test"]))


@matrix
def test_gradle_tests_the_edited_module_first_and_skips_the_unaffected(new_project, gradle):
    project = new_project()
    two_modules(project)
    project.write("settings.gradle", "include 'first', 'second'")
    project.write("first/build.gradle", gradle_build(V4))
    project.write("second/build.gradle", gradle_build(V4))
    project.redfirst("run", "--", *gradle, "test")
    project.main("second", Code="public class Code { static int one() { return Math.abs(1); } }")
    project.redfirst("run", "--", *gradle, "--max-workers=1", "test")
    assert project.ran == ["second", "second", "first", "first"]
    project.main("first", Code="public class Code { static int one() { return Math.abs(1); } }")
    assert "--affected left out 2 tests" in project.redfirst("run", "--affected", "--", *gradle, "test")
    assert project.ran == ["first", "first"]


def test_a_new_version_in_the_pom_runs_only_the_users_of_that_jar(new_project):
    project = new_project()
    project.write("pom.xml", pom([*V4, "org.hamcrest:hamcrest:2.1", "org.ow2.asm:asm:9.7"]))
    grid(project, JUNIT4)
    project.edit("ATest.java", 'assertEquals("a1"', 'org.objectweb.asm.Type.getType("I"); assertEquals("a1"')
    project.redfirst("run", "--", *MAVEN, "test")
    project.write("pom.xml", pom([*V4, "org.hamcrest:hamcrest:2.1", "org.ow2.asm:asm:9.8"]))
    assert len(project.query("order", "--affected")["order"]) == len(GRID)  # Only the build can tell.
    assert "use package:asm" in project.redfirst("run", "--affected", "--", *MAVEN, "test")
    assert project.ran == ["ATest#test1"]
    project.write("pom.xml", pom([*V4, "org.hamcrest:hamcrest:2.1", "org.ow2.asm:asm:9.8"], configuration=NO_FORK))
    project.redfirst("run", "--affected", "--", *MAVEN, "test")
    assert sorted(project.ran) == GRID


@pytest.mark.parametrize("forks", ["", FORK_EACH, wider(NO_FORK)])
def test_a_variable_and_a_property_run_their_readers(new_project, forks):
    project = new_project()
    project.write("pom.xml", pom(V4, configuration=forks))
    grid(project, JUNIT4)
    project.edit("Code.java", '"a1"', 'System.getenv().getOrDefault("SHOP_MODE", "a1")')
    project.edit("Code.java", '"b1"', 'System.getProperty("shop.mode", "b1")')
    project.redfirst("run", "--", *MAVEN, "test")
    project.environment |= {"SHOP_MODE": "made-up-word", "UNREAD": "1"}
    project.redfirst("run", "--affected", "--", *MAVEN, "test", "--define", "shop.mode=b1", status=1)
    assert project.outcomes() == {"ATest#test1": "f", "BTest#test1": "p"}
    assert project.suspects() == [["variable:SHOP_MODE"]]
    project.redfirst("run", "--affected", "--", *MAVEN, "test", "-D", "for.a.plugin=1", status=1)
    assert sorted(project.ran) == GRID


@pytest.mark.parametrize(("forks", "expected"), [("", ["ATest#test1"]), wider(NO_FORK, GRID)])
def test_a_new_resource_runs_those_that_looked_for_it(new_project, forks, expected):
    project = new_project()
    project.write("pom.xml", pom(V4, configuration=forks))
    grid(project, JUNIT4)
    project.edit("Code.java", '"a1"', 'Code.class.getResource("/a/more.txt") == null ? "a1" : ""')
    project.redfirst("run", "--", *MAVEN, "test")
    project.write("src/main/resources/a/more.txt", "")
    project.write("src/main/resources/unwanted.txt", "")
    project.redfirst("run", "--affected", "--", *MAVEN, "test", status=1)
    assert sorted(project.ran) == expected
    assert project.suspects()[0][0] == "src/main/resources/a/more.txt"


def test_jacocos_gate_judges_only_a_whole_run(new_project):
    limit = "<limits><limit><counter>METHOD</counter><minimum>0.8</minimum></limit></limits>"
    gate = f"""<plugin><groupId>org.jacoco</groupId><artifactId>jacoco-maven-plugin</artifactId>
    <version>0.8.13</version><configuration><append>false</append><rules><rule>{limit}</rule></rules></configuration>
    <executions><execution><goals><goal>prepare-agent</goal></goals></execution>
    <execution><id>gate</id><phase>test</phase><goals><goal>check</goal></goals></execution></executions></plugin>"""
    project = new_project()
    project.write("pom.xml", pom(V4, plugins=gate))
    grid(project, JUNIT4)
    project.redfirst("run", "--", *MAVEN, "test")
    project.edit("Code.java", "Code {", "Code { void one() {} void two() {}")
    output = project.redfirst("run", "--affected", "--", *MAVEN, "test")
    assert "JaCoCo's coverage gate was not applied" in output
    assert "Coverage checks have not been met" in project.redfirst("run", "--", *MAVEN, "test", status=1)


@matrix
def test_jacocos_gate_under_gradle_and_the_gate_on_untested_lines(new_project, gradle):
    project = new_project()
    grid(project, JUNIT4)
    project.write("settings.gradle", "")
    rule = "violationRules { rule { limit { counter = 'METHOD'; minimum = 0.8 } } }"
    project.write(
        "build.gradle", gradle_build(V4) + f"apply plugin: 'jacoco'\njacocoTestCoverageVerification {{ {rule} }}"
    )
    command = ["--", *gradle, "test", "jacocoTestCoverageVerification"]
    assert "not applied" not in project.redfirst("run", "--affected", *command)
    project.edit("Code.java", "Code {", "Code {\nvoid one() {\nMath.abs(1);\n}\nvoid two() {}\n")
    output = project.redfirst("run", "--affected", "--fail-untested", *command, status=1)
    assert "JaCoCo's coverage gate was not applied" in output
    assert "--fail-untested fails this run" in output
    assert "Rule violated" in project.redfirst("run", *command, status=1)


def test_a_first_use_offline_says_to_run_once_online(new_project, tmp_path):
    project = new_project()
    project.write("pom.xml", pom(V4))
    project.environment |= {"XDG_CACHE_HOME": str(tmp_path), "HOME": str(tmp_path)}
    output = project.redfirst("run", "--", *MAVEN, "-o", f"-Dmaven.repo.local={tmp_path}", "test", status=1)
    assert "(the build is offline); run it once online" in output
