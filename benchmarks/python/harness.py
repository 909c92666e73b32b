"""What the Python benchmarks share: environments, measured pytest runs, and tables."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import recorded

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parent.parent
PEERS = {"testmon": "pytest-testmon", "ranking": "pytest_ranking", "cov": "pytest_cov", "redfirst": "redfirst"}
NEEDED = ("pyroaring", "watchdog", "hatchling")
STATE = (".redfirst", ".testmondata", ".testmondata-wal", ".testmondata-shm", ".pytest_cache", ".coverage")


class BrokenRunError(Exception):
    pass


class Measured(NamedTuple):
    cpu: float
    wall: float
    peak_mb: float
    tests: dict
    first_failure: float | None
    status: int
    output: str

    def failing(self):
        return [name for name, test in self.tests.items() if test["outcome"] == "failed"]


def parser(description):
    made = argparse.ArgumentParser(description=description)
    work = Path.home() / ".cache/redfirst-benchmarks"  # In the repository, pytest would find our own configuration.
    made.add_argument("--work", type=Path, default=work, help="where set-up is cached")
    return made


def environment(folder, requirements, python=sys.executable):
    """A virtual environment with these requirements and the checkout's redfirst as it is now. Returns its Python."""
    inside = folder.absolute() / "bin" / "python"
    stamp = folder / "requirements.json"
    if not stamp.exists() or json.loads(stamp.read_text()) != requirements:
        subprocess.run([python, "-m", "venv", folder], check=True)
        subprocess.run([inside, "-m", "pip", "install", "-q", *NEEDED, *requirements], check=True)
        stamp.write_text(json.dumps(requirements))
    install_checkout(folder, inside)
    return inside


def site_packages(folder):
    (found,) = folder.absolute().glob("lib/python*/site-packages")
    return found


def install_checkout(folder, python):
    """Only the package's folder is copied while its packaging stays the same, because pip takes seconds."""
    packaging = b"".join(path.read_bytes() for path in [REPOSITORY / "pyproject.toml", *REPOSITORY.glob("src/*.pth")])
    stamp = folder / "packaging.txt"
    package = site_packages(folder) / "redfirst"
    if stamp.exists() and stamp.read_bytes() == packaging and package.exists():
        shutil.rmtree(package)
        shutil.copytree(REPOSITORY / "src/redfirst", package)
        subprocess.run([python, "-m", "compileall", "-q", package], check=True)
    else:
        install = ["install", "-q", "--no-deps", "--no-build-isolation", "--force-reinstall", REPOSITORY]
        subprocess.run([python, "-m", "pip", *install], check=True)
        stamp.write_bytes(packaging)


def only(*tools):
    """Arguments that unload every tool but these."""
    return [f"-pno:{plugin}" for tool, plugin in PEERS.items() if tool not in tools]


def variables(tree, pythonpath):
    found = {**os.environ, "PYTHONHASHSEED": "0", "TIMELINE": str(tree.parent / f"{tree.name}-timeline.json")}
    found["PYTHONPATH"] = os.pathsep.join([*([str(tree / pythonpath)] if pythonpath else []), str(HERE / "plugin")])
    found["COVERAGE_CORE"] = "ctrace"  # Its default core on 3.14 cannot tell tests apart.
    found.pop("PYTHONDONTWRITEBYTECODE", None)  # or every run recompiles the whole suite
    return found


def pytest(python, tree, arguments, pythonpath="."):
    """Run pytest in `tree`. CPU time and memory include the processes that it waits for."""
    env = variables(tree, pythonpath)
    timeline = Path(env["TIMELINE"])
    timeline.unlink(missing_ok=True)
    log = timeline.with_suffix(".log")
    with log.open("w") as output:
        started = time.time()
        command = [python, "-m", "pytest", "-ptimeline", *recorded.PLUGIN, "-q", *arguments]
        process = subprocess.Popen(command, cwd=tree, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.time() - started
        process.returncode = os.waitstatus_to_exitcode(status)
    text = log.read_text(errors="replace")
    if not timeline.exists() or "redfirst: switched off" in text:
        raise BrokenRunError(f"{' '.join(map(str, command))} went wrong in {tree}:\n{text[-3000:]}")
    ran = json.loads(timeline.read_text())
    failure = ran["first_failure"] and ran["first_failure"] - started
    cpu = usage.ru_utime + usage.ru_stime
    return Measured(cpu, wall, usage.ru_maxrss / 1024, ran["tests"], failure, process.returncode, text)


def side_by_side(*jobs):
    """Run several `pytest` jobs at once on one core. A virtual machine's speed drifts, and so all meet the same."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        with ThreadPoolExecutor(len(jobs)) as pool:
            return list(pool.map(lambda job: pytest(*job), jobs))
    finally:
        os.sched_setaffinity(0, cores)


def redfirst(python, tree, *arguments, pythonpath="."):
    command = [python, "-m", "redfirst", *arguments]
    return json.loads(subprocess.check_output(command, cwd=tree, env=variables(tree, pythonpath)))


def copy_state(source, target):
    """Replace what tools keep in `target` by what they keep in `source`, or by nothing if that is None."""
    target.mkdir(parents=True, exist_ok=True)
    for name in STATE:
        shutil.rmtree(target / name, ignore_errors=True)
        (target / name).unlink(missing_ok=True)
        if source and (source / name).exists():
            (shutil.copytree if (source / name).is_dir() else shutil.copy2)(source / name, target / name)


def time_share(run, clean):
    """Percent of the clean suite's time that passes up to and including the first failure."""
    names = list(run.tests)
    failing = run.failing()
    reached = names[: names.index(failing[0]) + 1] if failing else clean
    return 100 * sum(clean.get(name, 0) for name in reached) / sum(clean.values())


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
