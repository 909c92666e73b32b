"""A throwaway project, in which the real pytest and the real command run as a user would run them."""

import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path

SHOP = {
    "pytest.ini": "[pytest]\npythonpath = .\n",
    "shop/__init__.py": "",
    "shop/price.py": """
        def rounded(cents):
            if cents < 0:
                return -int(-cents + 0.5)
            return int(cents + 0.5)

        def label(cents):
            return f"${cents / 100:.2f}"
    """,
    "shop/cart.py": """
        from shop.price import label, rounded

        def count(items):
            return len(items)

        def total(items):
            return rounded(sum(items))

        def receipt(items):
            return label(total(items))
    """,
    "tests/test_cart.py": """
        from shop import cart

        def test_count():
            assert cart.count([1, 2]) == 2

        def test_receipt():
            assert cart.receipt([100, 4.5]) == "$1.05"

        def test_total():
            assert cart.total([100, 4.5]) == 105
    """,
    "tests/test_price.py": """
        from shop import price

        def test_label():
            assert price.label(105) == "$1.05"

        def test_refund():
            assert price.rounded(-104.5) == -105

        def test_rounds_half_up():
            assert price.rounded(104.5) == 105
    """,
}
BREAK_ROUNDING = ("shop/price.py", "return int(cents + 0.5)", "return int(cents)")

# Tests that come first in the suite's own order and reach nothing else.
BYSTANDERS = {
    "bystander.py": "def same(value):\n    return value\n",
    "tests/test_a_bystanders.py": "import bystander\n"
    + "".join(f"def test_bystander_{n}():\n    assert bystander.same({n}) == {n}\n" for n in range(8)),
}


class Done:
    def __init__(self, process):
        self.status = process.returncode
        self.stdout = process.stdout
        self.output = process.stdout + process.stderr
        found = re.findall(r"^(\S+::.*?) (PASSED|FAILED|ERROR|SKIPPED|XFAIL)\b", process.stdout, re.MULTILINE)
        self.outcomes = {name.partition(" <- ")[0]: outcome for name, outcome in found}
        self.ids = list(self.outcomes)
        self.order = [name.rpartition("::")[2] for name in self.ids]
        self.notices = [line for line in self.output.splitlines() if line.startswith("redfirst: ")]

    def __repr__(self):
        return f"status {self.status}\n{self.output}"


class Project:
    def __init__(self, root):
        self.root = Path(root)
        self.store = self.root / ".redfirst" / "store.db"
        self.plugins = ["redfirst"]
        unwanted = ("PYTEST_", "REDFIRST_", "GITHUB_", "COV_", "PYTHONDONTWRITEBYTECODE")
        self.env = {key: value for key, value in os.environ.items() if not key.startswith(unwanted)}
        self.env.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", REDFIRST_DEBUG="1", COLUMNS="200", CI="")

    @property
    def private(self):
        """The store's folder in the user's cache."""
        from redfirst.engine import folders

        return folders.private(self.store)

    def write(self, *groups):
        for files in ({"pytest.ini": SHOP["pytest.ini"]} if not any(self.root.iterdir()) else {}, *groups):
            for name, content in files.items():
                path = self.root / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
                # Python's bytecode can miss an edit within the same second.
                for stale in path.parent.glob(f"__pycache__/{path.stem}.*.pyc"):
                    stale.unlink()
        return self

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        self.write({name: text.replace(old, new).encode()})

    def copy(self, root):
        shutil.copytree(self.root, root, symlinks=True)
        return Project(root)

    def start(self, *command, cwd=".", **keywords):
        env = {**self.env, "PYTEST_ADDOPTS": " ".join(["-v", *(f"-p {plugin}" for plugin in self.plugins)])}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.root / cwd, env=env, text=True, **pipes, **keywords)

    def run(self, *command, stdin="", **keywords):
        with self.start(*command, **keywords) as process:
            try:
                stdout, stderr = process.communicate(stdin, timeout=120)
            finally:
                process.kill()
        return Done(subprocess.CompletedProcess(command, process.returncode, stdout, stderr))

    def plain(self, *arguments, **keywords):
        return self.run(sys.executable, "-m", "pytest", *arguments, **keywords)

    def pytest(self, *arguments, status=None, **keywords):
        done = self.plain("--redfirst", *arguments, **keywords)
        assert done.status in (0, 1) if status is None else done.status == status, done
        return done

    def redfirst(self, *arguments, status=0, **keywords):
        done = self.run(sys.executable, "-m", "redfirst", *arguments, **keywords)
        assert done.status == status, done
        return done

    def json(self, *arguments):
        return json.loads(self.redfirst(*arguments, "--json").stdout)

    def causes(self):
        return self.json("triage")["causes"]

    def covering(self, function):
        return {name.rpartition("::")[2] for name in self.json("covering", function)["tests"]}

    def git(self, *arguments):
        done = self.run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments)
        assert done.status == 0, done

    def commit(self):
        if not (self.root / ".git").exists():
            self.git("init", "-qb", "main")
            self.write({".gitignore": "__pycache__\n"})
        self.git("add", "-A")
        self.git("commit", "-qm", "A step")

    def coverage(self):
        """For each test, the blocks that it ran, as (unit, index) pairs that do not depend on the store's ids."""
        from redfirst.store.database import Store

        state = Store(self.store).load()
        blocks = {
            block: (unit.name, index)
            for source in state.file_versions.values()
            for unit, ids in source.numbered()
            for index, block in enumerate(ids)
        }
        own = {block for block, (unit, _) in blocks.items() if not unit.startswith("habit:")}
        return {name: {blocks[block] for block in own.intersection(test.ran)} for name, test in state.records.items()}


def broken(project, files=None, *arguments):
    project.write(files or {}).pytest(*arguments, status=0)
    project.edit(*BREAK_ROUNDING)
    project.pytest(*arguments, status=1)
    return project


def soon(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def is_gone(process):
    try:
        os.kill(process, 0)
        with open(f"/proc/{process}/stat") as status:
            return ") Z " in status.read()
    except ProcessLookupError:
        return True
    except FileNotFoundError:
        return False
