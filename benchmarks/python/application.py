"""One subject of the applications benchmark: its tree, its environment, and the edits in ``cases/<name>.json``.

A case changes its ``path`` in one way: it replaces the first ``old`` by ``new``, adds ``append`` at the end of a file
that may not exist yet, or has ``delete``. A case with a ``package`` installs another ``version`` of it. If that case
also has a ``path``, the version is simulated: it is the installed one with this edit and the new number.
"""

import ast
import json
import shutil
import subprocess
import zlib
from contextlib import contextmanager
from importlib.metadata import distributions

import harness
import subjects

NAMES = ("django", "flask", "fastapi")


def load(name):
    return json.loads((subjects.CASES / f"{name}.json").read_text("utf-8"))


def apply(case, root):
    path = root / case["path"]
    text = path.read_text("utf-8") if path.exists() else ""
    if case.get("delete"):
        path.unlink()
    elif "append" in case:
        path.parent.mkdir(parents=True, exist_ok=True)
        subjects.write(path, (text + case["append"]).encode())
    elif case["old"] in text:
        subjects.write(path, text.replace(case["old"], case["new"], 1).encode())
    else:
        raise harness.BrokenRunError(f"{case['id']}: {path} does not hold {case['old']!r}")


def add_decoy(path, name):
    """Give a function a first statement that changes nothing."""
    source = path.read_text("utf-8")
    function = subjects.functions(source)[name]
    first = function.body[1 if ast.get_docstring(function) else 0]
    lines = source.split("\n")
    lines.insert(first.lineno - 1, " " * first.col_offset + "_unused = None")
    subjects.write(path, "\n".join(lines).encode())


def keep_tests(path, kept):
    """Take the other tests out of a file, so that the fixed part is the whole suite to every tool."""
    source = path.read_text("utf-8")
    lines = source.split("\n")
    tests = [function for function in subjects.functions(source).values() if function.name.startswith("test_")]
    for test in reversed(tests):
        if test.name not in kept:
            lines[subjects.span(test)] = [" " * test.col_offset + "pass"]
    path.write_text("\n".join(lines), "utf-8")


def installed(package, folder):
    (found,) = distributions(name=package, path=[str(folder)])
    return found


def top_level(package, folder):
    return {file.parts[0] for file in installed(package, folder).files} - {"..", "__pycache__"}


def exchange(package, one, other):
    """Swap the versions of a package that two folders hold. Renaming takes no time, where pip takes seconds."""
    between = other.with_name("between")
    between.mkdir(exist_ok=True)
    for source, target in ((one, between), (other, one), (between, other)):
        for entry in top_level(package, source):
            (source / entry).rename(target / entry)


class Application:
    def __init__(self, name, work):
        self.name = name
        self.spec = load(name)
        self.folder = work.absolute() / "applications" / name
        self.tree = self.folder / "tree"
        self.python = harness.environment(self.folder / "env", self.spec["requirements"].split())
        self.site = harness.site_packages(self.folder / "env")
        for case in self.spec["cases"]:
            if "package" in case:
                self.restore_package(case)  # An interrupted run may have left the other version in place.
        shutil.rmtree(self.tree, ignore_errors=True)
        subjects.checkout(self.spec, work / "sdists", self.tree)
        self.prepare_tree()
        run = self.pytest(harness.only())
        if run.status:
            raise harness.BrokenRunError(f"{name} fails without an edit:\n{run.output[-3000:]}")
        self.clean = {test: ran["seconds"] for test, ran in run.tests.items()}

    def prepare_tree(self):
        for path, lines in self.spec.get("added_files", {}).items():
            (self.tree / path).write_text("\n".join([*lines, ""]), "utf-8")
        if part := self.spec.get("part"):
            for path in list(self.tree.glob(part["among"])):
                if path.name not in part["keep"]:
                    path.unlink()
                elif part["keep"][path.name] != "all":
                    keep_tests(path, part["keep"][path.name].split())
        identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
        for command in (["init", "-qb", "main"], ["add", "-A"], [*identity, "commit", "-qm", "The release"]):
            subprocess.run(["git", *command], cwd=self.tree, check=True)

    def pytest(self, arguments):
        # Short tracebacks only save time: the measure uses the clean run's durations.
        return harness.pytest(self.python, self.tree, ["--tb=line", *arguments], self.spec["pythonpath"])

    def redfirst(self, *arguments):
        return harness.redfirst(self.python, self.tree, *arguments, pythonpath=self.spec["pythonpath"])

    def record(self, tool, arguments):
        """Run a tool once on the clean tree, and keep what it stores."""
        harness.copy_state(None, self.tree)
        run = self.pytest(arguments)
        if run.status:
            raise harness.BrokenRunError(f"{self.name} fails under {tool} without an edit:\n{run.output[-3000:]}")
        harness.copy_state(self.tree, self.folder / tool)

    @contextmanager
    def edited(self, case):
        """The tree holds the case, and a decoy in another file."""
        decoys = [decoy.split("::") for decoy in self.spec["decoys"] if not decoy.startswith(case["guilty"])]
        file, function = decoys[zlib.crc32(case["id"].encode()) % len(decoys)]
        paths = [self.tree / file, *([] if "package" in case else [self.tree / case["path"]])]
        before = {path: path.read_bytes() if path.exists() else None for path in paths}
        new_folders = [folder for path in paths for folder in path.parents if not folder.exists()]
        try:
            add_decoy(self.tree / file, function)
            if "package" in case:
                exchange(case["package"], self.site, self.other_version(case))
            else:
                apply(case, self.tree)
            yield
        finally:
            if "package" in case:
                self.restore_package(case)
            for path, content in before.items():
                subjects.write(path, content or b"")
                if content is None:
                    path.unlink()
            for folder in new_folders:
                shutil.rmtree(folder)

    def other_version(self, case):
        """The folder that holds the case's version of its package, made once."""
        folder = self.folder / "packages" / case["id"]
        if not folder.exists():
            package, making = case["package"], folder.with_name("making")
            version = installed(package, self.site).version if "path" in case else case["version"]
            shutil.rmtree(making, ignore_errors=True)
            install = ["install", "-q", "--no-deps", "--target", making, f"{package}=={version}"]
            subprocess.run([self.python, "-m", "pip", *install], check=True)
            if "path" in case:
                apply(case, making)
                (info,) = making.glob("*.dist-info")
                for file, before, after in (("METADATA", "Version: ", ""), ("RECORD", "-", ".dist-info")):
                    text = (info / file).read_text("utf-8")
                    renumbered = text.replace(before + version + after, before + case["version"] + after)
                    (info / file).write_text(renumbered, "utf-8")
                info.rename(making / info.name.replace(version, case["version"]))
            making.rename(folder)
        return folder

    def restore_package(self, case):
        if installed(case["package"], self.site).version == case["version"]:
            exchange(case["package"], self.site, self.other_version(case))
