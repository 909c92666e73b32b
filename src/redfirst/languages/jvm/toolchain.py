"""Build the agent on first use, with the user's JDK, into the user's cache."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from redfirst.errors import UserError
from redfirst.languages.jvm import commands
from redfirst.user_cache import cache_folder, check_trusted, make_cache

SOURCES = Path(__file__).parent / "agent"
DIRECTIVES = SOURCES / "directives.json"
ASM_VERSION = "9.11.1"
ASM_SHA256 = {
    "asm": "ae4e6e10d59d0a1500317764b21881ad883f8550e33c66e6142f7032c6fb566c",
    "asm-tree": "2b15c3c1b288a9fad3bb2cd6d988ba9521554914ed1f2a2029141fa3f483154a",
}
BOOT_PACKAGE = "redfirst/boot/"
MANIFEST = """Manifest-Version: 1.0
Premain-Class: redfirst.boot.Agent
Boot-Class-Path: agent.jar
Can-Retransform-Classes: true
"""
FETCHING_POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>redfirst</groupId><artifactId>fetch</artifactId><version>1</version><packaging>pom</packaging>
<dependencies><dependency>
<groupId>org.ow2.asm</groupId><artifactId>asm-tree</artifactId><version>{}</version>
</dependency></dependencies></project>
"""
COPY_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
# For JVMs that live under a second.
# Below this many seconds of tests, the optimising compiler costs more than it saves.
BRIEF_SECONDS = 5
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")


class Agent(NamedTuple):
    """A built agent. `tools` holds all but the boot package, and ASM."""

    folder: Path

    @property
    def jar(self) -> Path:
        return self.folder / "agent.jar"

    @property
    def tools(self) -> Path:
        return self.folder / "tools.jar"

    @property
    def version(self) -> str:
        """The same wherever the same sources were built."""
        return self.folder.name.split("-")[1]

    def command(self, main_class: str) -> list[str]:
        """The command that runs one of the agent's own programs."""
        return [jdk_program("java"), *QUICK_START, "-cp", str(self.tools), main_class]


def jdk_program(name: str) -> str:
    home = os.environ.get("JAVA_HOME")
    found = (home and shutil.which(name, path=Path(home, "bin"))) or shutil.which(name)
    if not found:
        raise UserError(f"there is no {name} in JAVA_HOME or on PATH; install a JDK, or point JAVA_HOME at one")
    return found


def jdk_release() -> str:
    """The version and platform of the JDK that a build would find, as far as its `release` file gives them."""
    facts: list[str] = []
    with suppress(UserError, OSError):
        text = Path(jdk_program("java")).resolve().parent.parent.joinpath("release").read_text("utf-8", "replace")
        facts = re.findall(r'^(?:JAVA_VERSION|OS_ARCH)="(.*)"', text, re.MULTILINE)
    return " ".join([*facts, sys.platform])


def agent(
    asm: Sequence[Path] = (), command: Sequence[str] = (), notify: Callable[[str], None] = lambda _: None
) -> Agent:
    """The agent, built if need be. ASM comes from the `asm` jars, or else through the tool of `command`."""
    sources = sorted(SOURCES.rglob("*.java"))
    stem = f"agent-{_digest(sources)}"
    built = Agent(cache_folder() / f"{stem}-{_digest(asm) if asm else ASM_VERSION}")
    # One built with --asm serves later commands too, which may have no way to fetch the pinned jars.
    for folder in [built.folder, *([] if asm else cache_folder().glob(f"{stem}-*"))]:
        if folder.is_dir():
            check_trusted(Agent(folder).jar)
            check_trusted(Agent(folder).tools)
            return Agent(folder)
    javac = jdk_program("javac")
    notify("building the Java agent, which happens once")
    try:
        with tempfile.TemporaryDirectory(dir=make_cache()) as scratch:
            jars = list(asm) or asm_jars(command)
            _compile(javac, sources, jars, Path(scratch, "classes"))
            _pack(Path(scratch, "classes"), jars, Agent(Path(scratch, "agent")))
            Path(scratch, "agent").rename(built.folder)
    except (OSError, zipfile.BadZipFile) as error:
        if not built.folder.is_dir():  # Another run may have built it meanwhile.
            raise UserError(f"cannot build the agent ({error}); set XDG_CACHE_HOME to a writable folder") from None
    return built


def asm_jars(command: Sequence[str] = ()) -> list[Path]:
    """The pinned ASM jars: from our cache, from Maven's, or fetched by the user's tool through its mirrors."""
    ours = [cache_folder() / f"{name}-{ASM_VERSION}.jar" for name in ASM_SHA256]
    repository = Path.home() / ".m2/repository/org/ow2/asm"
    mavens = [repository / name / ASM_VERSION / jar.name for name, jar in zip(ASM_SHA256, ours, strict=True)]
    for jars in (ours, mavens):
        if _are_pinned(jars):
            return jars
    with tempfile.TemporaryDirectory(dir=make_cache()) as scratch:
        complaint = _fetch(command, Path(scratch))
        fetched = [Path(scratch, jar.name) for jar in ours]
        if not _are_pinned(fetched):
            cause = "its checksum is not the pinned one" if all(map(Path.exists, fetched)) else complaint
            advice = "name local asm and asm-tree jars with --asm"
            if not {"-o", "--offline"}.isdisjoint(command):
                cause, advice = "the build is offline", f"run it once online, or {advice}"
            raise UserError(f"could not get ASM {ASM_VERSION} ({cause}); {advice}")
        for jar, target in zip(fetched, ours, strict=True):
            jar.replace(target)
    return ours


def _digest(files: Sequence[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def _are_pinned(jars: Sequence[Path]) -> bool:
    return all(
        jar.is_file() and hashlib.sha256(jar.read_bytes()).hexdigest() == pinned
        for jar, pinned in zip(jars, ASM_SHA256.values(), strict=True)
    )


def _fetch(command: Sequence[str], folder: Path) -> str:
    """Try to put the jars in `folder`. Returns what to tell the user if they are not there."""
    environment = dict(os.environ)
    if commands.tool_of(command) == "gradle":
        environment["REDFIRST_LIBRARY"] = f"org.ow2.asm:asm-tree:{ASM_VERSION}"
        environment["REDFIRST_FOLDER"] = str(folder)
        script = str(SOURCES / "fetch.gradle")
        call = [*commands.setup(command), "-q", "-Dorg.gradle.configuration-cache=false", "-I", script, "help"]
    else:
        (folder / "pom.xml").write_text(FETCHING_POM.format(ASM_VERSION))
        maven = commands.setup(command) if commands.tool_of(command) == "maven" else [shutil.which("mvn") or "mvn"]
        call = [*maven, "-B", "-q", "-f", str(folder / "pom.xml"), COPY_GOAL, f"-DoutputDirectory={folder}"]
    try:
        return _complaint(subprocess.run(call, env=environment, capture_output=True, errors="replace"))
    except OSError:
        return f"{call[0]} cannot be run"


def _compile(javac: str, sources: Sequence[Path], jars: Sequence[Path], classes: Path) -> None:
    classes.mkdir()
    rest = ["-nowarn", "-proc:none", "-cp", os.pathsep.join(map(str, jars)), "-d", str(classes), *map(str, sources)]
    quick = [f"-J{option}" for option in QUICK_START]
    done = subprocess.run([javac, *quick, "--release", "8", *rest], capture_output=True, errors="replace")
    if "invalid flag: --release" in done.stderr:  # JDK 8 itself
        done = subprocess.run([javac, *quick, *rest], capture_output=True, errors="replace")
    if done.returncode:
        raise UserError(
            f"the agent does not compile ({_complaint(done)}); it needs JDK 8 or later, and asm and asm-tree 9"
        )


def _pack(classes: Path, jars: Sequence[Path], built: Agent) -> None:
    built.folder.mkdir(0o755)
    for file in (built.jar, built.tools):
        file.touch(0o644)  # Whatever the umask allows.
    with zipfile.ZipFile(built.jar, "w") as boot, zipfile.ZipFile(built.tools, "w") as tools:
        boot.writestr("META-INF/MANIFEST.MF", MANIFEST)
        for file in sorted(classes.rglob("*.class")):
            name = file.relative_to(classes).as_posix()
            (boot if name.startswith(BOOT_PACKAGE) else tools).write(file, name)
        for jar in jars:
            with zipfile.ZipFile(jar) as library:
                for name in library.namelist():
                    if name.startswith("org/") and name.endswith(".class"):
                        tools.writestr(name, library.read(name))


def _complaint(done: subprocess.CompletedProcess[str]) -> str:
    lines = [line.strip() for line in (done.stdout + done.stderr).splitlines() if line.strip()]
    errors = [line for line in lines if "error" in line.lower() or "resolve" in line]
    return (errors or lines or [f"{done.args[0]} ended with status {done.returncode}"])[0][:300]
