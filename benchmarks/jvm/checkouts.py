"""Clones of real projects, each built by its own pom."""

import argparse
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from subjects import REDFIRST, call, outcomes, parser

# Linters and reports are off, since they take long and some need the network.
SKIPPED = "enforcer checkstyle spring-javaformat cyclonedx jacoco proguard bnd rat animal.sniffer buildNumber"
MAVEN = ["mvn", "-B", "-q", "test", *(f"-D{name}.skip" for name in SKIPPED.split())]
PARAMETERS = re.compile(r"\s*[(\[{].*", re.DOTALL)


class Project(NamedTuple):
    commit: str
    options: Sequence[str] = ()
    module: str = ""


# The tests that are left out need Docker or ProGuard.
PROJECTS = {
    "commons-codec": Project("35e9cf25"),
    "gson": Project(
        "9835b6f9", ["-pl", "gson", "-Pdisable-error-prone", "-Dtest=*Test,!EnumWithObfuscatedTest"], "gson"
    ),
    "spring-petclinic": Project("edf4db28", ["-Dtest=!MySqlIntegrationTests,!PostgresIntegrationTests"]),
}


def options(description: str | None) -> argparse.ArgumentParser:
    made = parser(description)
    made.add_argument("--clones", type=Path, required=True, help=f"a folder with clones of {', '.join(PROJECTS)}")
    return made


class Checkout:
    def __init__(self, name: str, clones: Path, root: Path) -> None:
        self.name, self.project, self.root = name, PROJECTS[name], root.resolve()
        self.module = self.root / self.project.module
        self.build = [*MAVEN, *self.project.options]
        if not root.exists():
            subprocess.run(["git", "clone", "-q", "--shared", "--no-checkout", clones / name, root], check=True)
            self.git("sparse-checkout", "set", "--no-cone", "/*", "!*.tar.gz")  # One commit of gson holds all of Maven.

    def git(self, *words: str) -> str:
        return subprocess.check_output(["git", *words], cwd=self.root, text=True)

    def run(self, *options: str) -> subprocess.CompletedProcess[str]:
        done = call([*REDFIRST, "run", "--order-check=0", *options, "--", *self.build], self.root)
        (self.root.parent / f"{self.root.name}.log").write_text(done.stdout + done.stderr)
        return done

    def reported(self) -> list[tuple[str, str]]:
        """Each case of Surefire's reports, under the name of its test, with its outcome."""
        prefix = f"{self.project.module}:" if self.project.module else ""
        return [
            (f"{prefix}{owner}#{PARAMETERS.sub('', name)}", outcome) for owner, name, outcome in outcomes(self.module)
        ]
