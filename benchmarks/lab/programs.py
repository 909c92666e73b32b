"""The programs of the studies, fetched release by release through pip and Maven.

    python benchmarks/lab/programs.py WORK [NAME ...]

unpacks each release in WORK/releases, makes one Python environment, and writes WORK/NAME.toml
for `redfirst lab prioritization --study` and `redfirst lab inclusion --study`.
"""

import argparse
import json
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
sdist = runpy.run_path(str(CHECKOUT / "benchmarks/python/subjects.py"))["fetch"]
REQUIREMENTS = ["pytest==8.3.5", "simplejson", "pytz", "tzdata", "packaging"]
PYTHON = {
    "click": (["8.0.0", "8.0.2", "8.1.0", "8.1.4", "8.2.1"], ["tests", "-k", "not pager"]),
    "marshmallow": (["3.15.0", "3.18.0", "3.20.1", "3.23.0", "3.26.1"], ["tests"]),
    "cachetools": (["5.5.0"], ["tests", "-k", "not test_timed and not test_ttl_datetime"]),
}
COMMONS_CLI = ["1.3", "1.4", "1.5.0", "1.7.0"]
XML_SECURITY = ["2.1.4", "2.1.7"]
# The quick packages of its suite, which need no network.
XML_SECURITY_TESTS = [
    "c14n/**",
    "dom/transforms/**",
    "dom/keys/content/**",
    "dom/keys/storage",
    "stax/transformer",
]
MAVEN = ["mvn", "-B", "-q"]

# Commons CLI publishes its sources and tests as jars; its own build needs plugins that no test does.
POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>study</groupId><artifactId>commons-cli</artifactId><version>1</version>
  <properties>
    <maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>
    <project.build.sourceEncoding>ISO-8859-1</project.build.sourceEncoding>
  </properties>
  <dependencies>{dependencies}</dependencies>
  <build><plugins><plugin>
    <artifactId>maven-surefire-plugin</artifactId><version>3.2.5</version>
  </plugin></plugins></build>
</project>
"""
DEPENDENCY = (
    "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version><scope>test</scope></dependency>"
)


def unpack_artifact(coordinates: str, destination: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        copy = [*MAVEN, "dependency:copy", f"-Dartifact={coordinates}", f"-DoutputDirectory={scratch}"]
        subprocess.run(copy, check=True, cwd=scratch)
        (archive,) = Path(scratch).iterdir()
        with zipfile.ZipFile(archive) as files:
            files.extractall(destination)


def commons_cli(version: str, releases: Path) -> Path:
    target = releases / f"commons-cli-{version}"
    if not (target / "pom.xml").exists():
        unpack_artifact(f"commons-cli:commons-cli:{version}:jar:sources", target / "src/main/java")
        unpack_artifact(f"commons-cli:commons-cli:{version}:jar:test-sources", target / "src/test/java")
        shutil.copytree(
            target / "src/test/java",
            target / "src/test/resources",
            ignore=shutil.ignore_patterns("*.java"),
            dirs_exist_ok=True,
        )
        needs = [("junit", "junit", "4.13.2")]
        if version >= "1.7":
            needs = [("org.junit.jupiter", "junit-jupiter", "5.10.2"), ("commons-io", "commons-io", "2.16.1")]
        dependencies = "".join(DEPENDENCY.format(*need) for need in needs)
        (target / "pom.xml").write_text(POM.format(dependencies=dependencies))
    return target


def xml_security(version: str, releases: Path) -> Path:
    target = releases / f"xmlsec-{version}"
    if not target.is_dir():
        unpack_artifact(f"org.apache.santuario:xmlsec:{version}:zip:source-release", releases)
    # Its static checker cannot load in a current JDK.
    pom = target / "pom.xml"
    checker = r"<arg>-Xplugin:ErrorProne</arg>|<annotationProcessorPaths>.*?</annotationProcessorPaths>"
    pom.write_text(re.sub(checker, "", pom.read_text("utf-8"), flags=re.DOTALL), "utf-8")
    return target


def interpreter(work: Path) -> Path:
    python = work / "env/bin/python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", work / "env"], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *REQUIREMENTS, "-e", CHECKOUT], check=True)
    return python


def prepare(name: str, work: Path) -> tuple[dict[str, Path], list[str]]:
    """Return a program's releases, oldest first, and its test command."""
    releases = work / "releases"
    releases.mkdir(parents=True, exist_ok=True)
    if name in PYTHON:
        versions, arguments = PYTHON[name]
        command = [str(interpreter(work)), "-m", "pytest", *arguments]
        return {version: sdist(name, version, releases) for version in versions}, command
    if name == "commons-cli":
        return {version: commons_cli(version, releases) for version in COMMONS_CLI}, [*MAVEN, "test"]
    chosen = ",".join(f"**/{package}/*Test" for package in XML_SECURITY_TESTS)
    command = [*MAVEN, "test", "-Dpmd.skip", f"-Dtest={chosen}"]
    return {version: xml_security(version, releases) for version in XML_SECURITY}, command


def main() -> None:
    names = [*PYTHON, "commons-cli", "xml-security"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(names)} (default: all)")
    args = parser.parse_args()
    work = args.work.resolve()
    for name in args.names or names:
        releases, command = prepare(name, work)
        entries = {"name": name, "versions": [str(path) for path in releases.values()], "command": command}
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in entries.items()]
        (work / f"{name}.toml").write_text("".join(["[[program]]\n", *lines]))
        print(work / f"{name}.toml")


if __name__ == "__main__":
    main()
