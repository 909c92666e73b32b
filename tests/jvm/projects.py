"""Throwaway Java projects, driven as a user would drive them."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from redfirst.store.database import Store

QUICK = "-XX:TieredStopAtLevel=1"
CONSOLE = "org.junit.platform.console.ConsoleLauncher"
JUPITER = """import org.junit.jupiter.api.*; import static org.junit.jupiter.api.Assertions.*;
import org.junit.jupiter.params.*; import org.junit.jupiter.params.provider.*;"""
JUNIT4 = "import org.junit.*; import org.junit.runner.*; import org.junit.runners.*; import static org.junit.Assert.*;"
JUNIT3 = "import junit.framework.*; import junit.extensions.*;"
# Tests call Log.ran(), so that what ran is known without asking redfirst.
LOG = """public class Log {
    public static void ran() {
        StackTraceElement caller = new Throwable().getStackTrace()[1];
        ran(caller.getClassName() + "#" + caller.getMethodName());
    }
    public static void ran(String name) {
        try (java.io.Writer log = new java.io.FileWriter(System.getenv("RAN_LOG"), true)) {
            log.write(name + "\\n");
        } catch (java.io.IOException problem) {
            throw new IllegalStateException(problem);
        }
    }
}"""
POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>demo</groupId><artifactId>{name}</artifactId><version>1</version>{extra}
<properties><maven.compiler.release>{release}</maven.compiler.release></properties>
<dependencies>{dependencies}</dependencies>
<build><plugins>
<plugin><artifactId>maven-compiler-plugin</artifactId><version>3.13.0</version></plugin>
<plugin><artifactId>maven-surefire-plugin</artifactId><version>{surefire}</version>
<configuration>{configuration}</configuration></plugin>{plugins}
</plugins></build></project>"""


def pom(dependencies, surefire="3.5.4", configuration="", name="app", extra="", plugins="", release=17):
    entry = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
    listed = "".join(entry.format(*each.split(":")) for each in dependencies)
    return POM.format(**locals() | {"dependencies": listed})


def library(jar, files=(), **classes):
    """A jar with these classes in the package `lib`, and these empty files."""
    folder = jar.with_suffix("")
    folder.mkdir()
    for name, text in classes.items():
        (folder / f"{name}.java").write_text(f"package lib; {text}")
    others = os.pathsep.join(map(str, jar.parent.glob("*.jar")))
    subprocess.run(["javac", f"-J{QUICK}", "-cp", others, *folder.glob("*.java")], check=True)
    with zipfile.ZipFile(jar, "w") as packed:
        for file in folder.glob("*.class"):
            packed.write(file, f"lib/{file.name}")
        for name in files:
            packed.writestr(name, "")
    return jar


class Project:
    def __init__(self, root, jars=()):
        self.root = root
        self.jars = list(jars)
        self.log = root.parent / f"{root.name}.log"
        self.environment = os.environ | {"RAN_LOG": str(self.log), "MAVEN_OPTS": f"{QUICK} -XX:+UseSerialGC"}
        self.ran = []
        root.mkdir(parents=True, exist_ok=True)

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text, "utf-8")

    def main(self, module="", **classes):
        for name, text in classes.items():
            self.write(Path(module, f"src/main/java/p/{name}.java"), f"package p;\n{text}")

    def tests(self, imports, module="", **classes):
        self.write(Path(module, "src/test/java/p/Log.java"), f"package p;\n{LOG}")
        for name, text in classes.items():
            self.write(Path(module, f"src/test/java/p/{name}.java"), f"package p; {imports}\n{text}")

    def edit(self, name, old, new):
        [file] = [path for path in self.root.rglob(name) if "src" in path.relative_to(self.root).parts]
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def compile(self, *options):
        """Without a build tool, and into one folder."""
        for stale in self.root.glob("out/**/*.class"):
            stale.unlink()
        sources = map(str, self.root.glob("src/**/*.java"))
        command = ["javac", f"-J{QUICK}", *(options or ["-proc:none"]), "-cp", self.class_path(), "-d", "out", *sources]
        subprocess.run(command, cwd=self.root, check=True)

    def class_path(self):
        return os.pathsep.join(["out", "src/test/resources", *map(str, self.jars)])

    def call(self, *command, status=None, folder=""):
        """Returns all that was printed, and leaves in `ran` the tests that ran."""
        self.log.unlink(missing_ok=True)
        done = subprocess.run(
            command,
            cwd=self.root / folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        self.ran = [name.replace("p.", "", 1) for name in self.log.read_text().split()] if self.log.exists() else []
        assert status is None or done.returncode == status, done.stdout
        return done.stdout

    def redfirst(self, *words, status=0, folder=""):
        if words[0] == "run" and not any(str(word).startswith("--order-check") for word in words):
            words = ("run", "--order-check=0", *words[1:])  # Its trials would add to the log of what ran.
        output = self.call(sys.executable, "-m", "redfirst", *words, status=status, folder=folder)
        assert "Traceback" not in output
        return output

    def java(self, *words, options=(), status=0):
        return self.redfirst("run", *options, "--", "java", QUICK, "-cp", self.class_path(), *words, status=status)

    def console(self, *words, options=(), status=0):
        scan = ["execute", "--scan-class-path", "out", "--details=none", "--disable-banner"]
        return self.java(CONSOLE, *scan, *words, options=options, status=status)

    def query(self, *words):
        command = [sys.executable, "-m", "redfirst", *words, "--json"]
        return json.loads(subprocess.check_output(command, cwd=self.root, env=self.environment))

    def state(self):
        return Store(self.root / ".redfirst/store.db").load()

    def outcomes(self):
        return {name.replace("p.", "", 1): letter for name, letter in self.state().last_run.outcomes.items()}

    def covered(self):
        """The units of main code that each test is credited with, without package and descriptor."""
        state = self.state()
        sources = [source for source in state.files(state.latest).values() if source.under_test]
        names = {ids[0]: unit for source in sources for unit, ids in source.numbered() if unit.kind == "function"}
        return {
            name.replace("p.", "", 1): {names[i].name[2:].partition("(")[0] for i in record.ran if i in names}
            for name, record in state.records.items()
        }

    def suspects(self):
        return [[s.partition("(")[0] for s in cause["suspects"]] for cause in self.query("triage")["causes"]]

    def reported(self):
        """The outcome of each test case in the build's own XML reports."""
        return sorted(
            (
                f"{case.get('classname')[2:]}#{case.get('name').removesuffix('()')}",
                next((child.tag for child in case if child.tag in ("failure", "error", "skipped")), "passed"),
            )
            for report in self.root.rglob("TEST-*.xml")
            for case in ElementTree.parse(report).iter("testcase")
        )


GRID = [f"{owner}Test#test{number}" for owner in "ABC" for number in (1, 2)]


def grid(project, style, tests_in="", code_in=""):
    """Three classes of two tests. Each test checks one method of its own, named as by `method_of`."""
    methods = (f'public static String {method_of(test)}() {{ return "{method_of(test)}"; }}' for test in GRID)
    project.main(code_in, Code="public class Code {\n" + "\n".join(methods) + "\n}")
    for owner in "ABC":
        tests = (
            f"{'' if style is JUNIT3 else '@Test'} public void {test.partition('#')[2]}() "
            f'{{ Log.ran(); assertEquals("{method_of(test)}", Code.{method_of(test)}()); }}\n'
            for test in GRID
            if test.startswith(owner)
        )
        parent = "extends TestCase" if style is JUNIT3 else ""
        project.tests(style, tests_in, **{f"{owner}Test": f"public class {owner}Test {parent} {{\n{''.join(tests)}}}"})


def method_of(test):
    return test[0].lower() + test[-1]


def break_test(project, test):
    project.edit("Code.java", f'return "{method_of(test)}"', 'return "wrong"')


def notices(output):
    """What redfirst said, apart from its headline, the first failure and the summary."""
    usual = (
        "no record yet",
        " changed",
        "first failure",
        "building the Java agent",
        "shard ",
        "budget ",
        "--affected ",
    )
    lines = [line.partition("redfirst: ")[2] for line in output.splitlines() if "redfirst: " in line]
    lines = [line for line in lines if not line.startswith(" ")]  # These say why tests are affected.
    return [line for line in lines if not any(word in line for word in (*usual, "likely cause"))]


def two_modules(project):
    for module in ("first", "second"):
        project.main(module, Code="public class Code { static int one() { return 1; } }")
        check = f'Log.ran("{module}"); assertEquals(1, Code.one()); assertNull(System.getProperty("broken"));'
        tests = " ".join(f"@Test public void test{number}() {{ {check} }}" for number in (1, 2))
        project.tests(JUNIT4, module, CodeTest=f"public class CodeTest {{ {tests} }}")
