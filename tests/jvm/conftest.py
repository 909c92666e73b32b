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
# These come with all that they depend on.
FRAMEWORKS = {
    "spring": ["org.springframework:spring-context:6.2.10", "org.springframework:spring-test:6.2.10"],
    "testng": ["org.testng:testng:7.11.0"],
    "cucumber": ["io.cucumber:cucumber-java:7.34.8", "io.cucumber:cucumber-junit-platform-engine:7.34.8"],
    "spock": ["org.spockframework:spock-core:2.4-groovy-4.0"],
    "lombok": ["org.projectlombok:lombok:1.18.42"],
    "kotlin": ["org.jetbrains.kotlin:kotlin-compiler-embeddable:2.2.21"],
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
def frameworks(tmp_path_factory, need):
    """The jars of each, without the JUnit Platform, which the console launcher brings."""
    folder = tmp_path_factory.mktemp("frameworks")
    for key, dependencies in FRAMEWORKS.items():
        (folder / key).mkdir()
        (folder / key / "pom.xml").write_text(pom(dependencies, name=key))
    modules = "".join(f"<module>{key}</module>" for key in FRAMEWORKS)
    (folder / "pom.xml").write_text(pom([], extra=f"<packaging>pom</packaging><modules>{modules}</modules>"))
    command = [need("mvn"), "-B", "-q", toolchain.COPY_GOAL, "-DexcludeGroupIds=org.junit.platform"]
    subprocess.run(command, cwd=folder, env=os.environ | {"MAVEN_OPTS": QUICK}, check=True)
    return {key: sorted((folder / key).glob("target/dependency/*.jar")) for key in FRAMEWORKS}


@pytest.fixture(scope="session")
def new_project(tmp_path_factory, cache, jars):
    """Makes a project, with the named jars, in a folder whose path has a space."""

    def make(*names):
        project = Project(tmp_path_factory.mktemp("work") / "my app", [jar for name in names for jar in jars[name]])
        project.environment["XDG_CACHE_HOME"] = str(cache)
        return project

    return make
