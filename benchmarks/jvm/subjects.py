"""Real projects to measure on, unpacked from their published source jars and given one plain pom."""

import argparse
import re
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

REDFIRST = [sys.executable, "-m", "redfirst"]
MAVEN = ["mvn", "--batch-mode", "--quiet"]
JACOCO = "0.8.13"
JUPITER = "org.junit.jupiter:junit-jupiter:5.13.4"
MOCKITO = "org.mockito:mockito-core:5.20.0"
COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"
POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>benchmark</groupId><artifactId>{name}</artifactId><version>1</version>
<properties>
  <maven.compiler.release>8</maven.compiler.release>
  <project.build.sourceEncoding>{encoding}</project.build.sourceEncoding>
</properties>
<dependencies>{dependencies}</dependencies>
<build><plugins>
  <plugin><artifactId>maven-compiler-plugin</artifactId><version>3.13.0</version></plugin>
  <plugin><artifactId>maven-surefire-plugin</artifactId><version>3.5.4</version><configuration>
    <includes><include>**/*Test.java</include></includes><excludes>{excludes}</excludes>
  </configuration></plugin>
</plugins></build>
<profiles><profile><id>jacoco</id><build><plugins><plugin>
  <groupId>org.jacoco</groupId><artifactId>jacoco-maven-plugin</artifactId><version>{jacoco}</version>
  <executions><execution><goals><goal>prepare-agent</goal></goals></execution></executions>
</plugin></plugins></build></profile></profiles>
</project>
"""


class Subject(NamedTuple):
    coordinates: str
    dependencies: Sequence[str]
    removed: Sequence[str] = ()
    """Test sources that are benchmarks."""
    excluded: Sequence[str] = ()
    """What the project's own pom keeps from Surefire."""
    encoding: str = "ISO-8859-1"

    @property
    def name(self) -> str:
        return "-".join(self.coordinates.split(":")[1:])


SUBJECTS = [
    Subject("commons-cli:commons-cli:1.9.0", [JUPITER, MOCKITO, "commons-io:commons-io:2.16.1"], encoding="UTF-8"),
    Subject(
        "org.apache.commons:commons-csv:1.10.0",
        [
            JUPITER,
            "org.hamcrest:hamcrest:2.2",
            MOCKITO,
            "commons-io:commons-io:2.11.0",
            "org.apache.commons:commons-lang3:3.12.0",
            "com.h2database:h2:2.1.214",
        ],
        removed=["CSVBenchmark.java", "PerformanceTest.java"],
    ),
    Subject(
        "org.apache.commons:commons-collections4:4.4",
        ["junit:junit:4.12", "org.easymock:easymock:4.0.2", "org.apache.commons:commons-lang3:3.9"],
        excluded=["**/*$*", "**/Abstract*.java", "**/BulkTest.java"],
    ),
]


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--work", type=Path, required=True, help="a folder for the projects; it is kept and reused")
    made.add_argument("--only", default="", help="a part of the name of the one project to measure")
    return made


def prepared(args: argparse.Namespace) -> list[Path]:
    """The chosen projects, each compiled and with its dependencies fetched."""
    return [_prepare(subject, args.work.resolve()) for subject in SUBJECTS if args.only in subject.name]


def call(command: Sequence[str], project: Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=project, capture_output=True, errors="replace")


def outcomes(project: Path) -> list[tuple[str, str, str]]:
    """The class, name and outcome of each test case in Surefire's reports, which are then removed."""
    reports = project / "target/surefire-reports"
    found = [
        (
            case.get("classname", ""),
            re.sub(r"@[0-9a-f]+", "", case.get("name", "")),
            next((child.tag for child in case if child.tag in ("failure", "error", "skipped")), "passed"),
        )
        for report in reports.glob("TEST-*.xml")
        for case in ElementTree.parse(report).iter("testcase")
    ]
    shutil.rmtree(reports, ignore_errors=True)
    return sorted(found)


def fetched(coordinates: str, work: Path) -> Path:
    _, name, version, _, classifier = coordinates.split(":")
    jar = work / "jars" / f"{name}-{version}-{classifier}.jar"
    if not jar.exists():
        work.mkdir(parents=True, exist_ok=True)
        command = [*MAVEN, COPY, f"-Dartifact={coordinates}", f"-DoutputDirectory={jar.parent}"]
        subprocess.run(command, cwd=work, check=True)
    return jar


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")


def _prepare(subject: Subject, work: Path) -> Path:
    project = work / subject.name
    if (project / "ready").exists():
        return project
    for classifier, part in (("sources", "main"), ("test-sources", "test")):
        with zipfile.ZipFile(fetched(f"{subject.coordinates}:jar:{classifier}", work)) as jar:
            for name in jar.namelist():
                if not name.startswith("META-INF") and Path(name).name not in subject.removed and name[-1] != "/":
                    jar.extract(name, project / "src" / part / ("java" if name.endswith(".java") else "resources"))
    dependency = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
    pom = POM.format(
        name=subject.name,
        dependencies="".join(dependency.format(*each.split(":")) for each in subject.dependencies),
        excludes="".join(f"<exclude>{pattern}</exclude>" for pattern in subject.excluded),
        jacoco=JACOCO,
        encoding=subject.encoding,
    )
    (project / "pom.xml").write_text(pom)
    built = call([*MAVEN, "-Pjacoco", "test"], project)
    if built.returncode:
        sys.exit(f"{subject.name} does not build:\n{built.stdout[-3000:]}")
    (project / "ready").touch()
    return project
