"""Builds of several modules, and edits to the build's own files."""

import shutil

from jvm.projects import QUICK, pom, two_modules

MAVEN = ("mvn", "-B", "-q", "test")
V4 = ["junit:junit:4.13.2"]


def test_maven_tests_the_edited_module_first_and_replays_with_the_present_pom(new_project):
    project = new_project()
    two_modules(project)
    modules = "<packaging>pom</packaging><modules><module>first</module><module>second</module></modules>"
    project.write("pom.xml", pom([], name="top", extra=modules))
    for module in ("first", "second"):
        project.write(f"{module}/pom.xml", pom(V4, name=module, configuration=f"<argLine>{QUICK}</argLine>"))
    project.redfirst("run", "--", *MAVEN)
    assert project.ran == ["first", "first", "second", "second"]

    project.main("second", Code="public class Code { static int one() { return 2; } }")
    other = shutil.copytree(project.root / ".redfirst", project.root.with_name("other")) / "store.db"
    project.redfirst("run", "--shard=1/2", "--", *MAVEN, status=1)
    assert project.ran == ["second"]
    project.redfirst("run", "--shard=2/2", f"--store={other}", "--", *MAVEN, "-fn")
    assert project.ran == ["second", "first"]
    merged = project.redfirst("merge", other)
    assert "shard 1/2 did not reach first" in merged
    assert "plans differ" not in merged

    project.write("first/pom.xml", pom(V4, name="first", configuration="<argLine>-Dbroken=yes</argLine>"))
    assert "first/pom.xml" in project.redfirst("replay", "first:p.CodeTest#test1", status=1).partition("suspect")[2]
    assert project.ran == ["first"]


def test_a_modules_own_pom_affects_only_its_tests_and_a_parent_affects_all(new_project):
    project = new_project()
    two_modules(project)
    modules = "<packaging>pom</packaging><modules><module>first</module><module>second</module></modules>"
    for name in ("top", "first", "second"):
        extra, folder = (modules, ".") if name == "top" else ("", name)
        project.write(f"{folder}/pom.xml", pom(V4, name=name, extra=extra))
    project.redfirst("run", "--", *MAVEN)
    project.write("second/pom.xml", pom(V4, name="second", configuration="<trimStackTrace>true</trimStackTrace>"))
    project.redfirst("run", "--affected", "--", *MAVEN)
    assert project.ran == ["second", "second"]
    project.write("pom.xml", pom(V4, name="top", extra=modules, configuration="<trimStackTrace>true</trimStackTrace>"))
    project.redfirst("run", "--affected", "--", *MAVEN)
    assert len(project.ran) == 4
