import os
import subprocess

import pytest
from jvm.projects import QUICK, Project, pom

from redfirst.languages.jvm import toolchain

JACOCO = "0.8.13"
JARS = {
    "junit3": ["junit:junit:3.8.2"],
    "junit4": ["junit:junit:4.13.2", "org.hamcrest:hamcrest-core:1.3"],
    "junit5": ["org.junit.platform:junit-platform-console-standalone:1.13.4"],
    "junit6": ["org.junit.platform:junit-platform-console-standalone:6.1.3"],
    "jacoco": [f"org.jacoco:org.jacoco.agent:{JACOCO}:runtime", f"org.jacoco:org.jacoco.cli:{JACOCO}:nodeps"],
    "mockito": [
        "org.mockito:mockito-core:5.20.0",
        "net.bytebuddy:byte-buddy:1.17.7",
        "net.bytebuddy:byte-buddy-agent:1.17.7",
        "org.objenesis:objenesis:3.3",
    ],
}
ITEM = """<artifactItem><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>
<classifier>{}</classifier><outputDirectory>{folder}</outputDirectory></artifactItem>"""
PLUGIN = """<plugin><artifactId>maven-dependency-plugin</artifactId><version>3.8.1</version>
<configuration><artifactItems>{}</artifactItems></configuration></plugin>"""


@pytest.fixture(scope="session")
def cache(tmp_path_factory, need):
    """A user's cache in which the agent has been built, as on first use."""
    need("javac"), need("mvn")
    folder = tmp_path_factory.mktemp("user cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        toolchain.agent()
    return folder


@pytest.fixture(scope="session")
def jars(tmp_path_factory, need):
    folder = tmp_path_factory.mktemp("jars")
    items = (ITEM.format(*each.split(":"), "", folder=key) for key, group in JARS.items() for each in group)
    (folder / "pom.xml").write_text(pom([], plugins=PLUGIN.format("".join(items))))
    command = [need("mvn"), "-B", "-q", "dependency:copy"]
    subprocess.run(command, cwd=folder, env=os.environ | {"MAVEN_OPTS": QUICK}, check=True)
    return {key: sorted((folder / key).iterdir()) for key in JARS}


@pytest.fixture(scope="session")
def new_project(tmp_path_factory, cache, jars):
    """Makes a project, with the named jars, in a folder whose path has a space."""

    def make(*names):
        project = Project(tmp_path_factory.mktemp("work") / "my app", [jar for name in names for jar in jars[name]])
        project.environment["XDG_CACHE_HOME"] = str(cache)
        return project

    return make
