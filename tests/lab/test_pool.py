"""Interrupted runs, and a real Dask cluster on loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

COUNT = 12
# With a fault in place, each test says where it ran, and then waits until the gate opens.
TESTS = f"""
    import os, pathlib, time, pytest, m

    @pytest.mark.parametrize("n", range({COUNT}))
    def test(n):
        if getattr(m, f"f{{n}}")(1) != 2:
            with open(os.environ["SEEN"], "a") as seen:
                print(n, os.getcwd(), file=seen)
            while n >= 4 and not os.path.exists(os.environ["GATE"]):
                time.sleep(0.02)
            raise ValueError(n)
    """
EXPECTED = {f"f{n}:arithmetic:1": {f"test[{n}]": "error"} for n in range(COUNT)}
OPTIONS = ("p", "--operators", "arithmetic", "--check", 0, "--timeout", 60)


@pytest.fixture
def gated(lab):
    lab.write("p", {"m.py": "".join(f"def f{n}(x): return x + 1\n" for n in range(COUNT)), "test_m.py": TESTS})
    lab.write("", {"seen": ""})
    lab.environment |= {"SEEN": str(lab.home / "seen"), "GATE": str(lab.home / "gate")}
    yield lab
    (lab.home / "gate").touch()


def seen(lab):
    return [
        (int(n), folder) for n, folder in (line.split(" ", 1) for line in (lab.home / "seen").read_text().splitlines())
    ]


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_resumes(gated, how):
    gated.environment["TMPDIR"] = str(gated.home)
    process = gated.start("faults", *OPTIONS, "--workers", 2)
    wait_until(lambda: len(seen(gated)) == 6)
    assert len({folder for _, folder in seen(gated)}) == 2
    process.send_signal(how)
    (gated.home / "gate").touch()
    errors = process.communicate()[1]
    assert how == signal.SIGKILL or (process.returncode, "run the same command" in errors) == (130, True)
    (journal,) = gated.home.glob("cache/**/trials.jsonl")
    journal.write_text(journal.read_text() + '\n["cut sho')

    assert f"4 of {COUNT} (4 kept from an earlier run)" in gated.run("faults", *OPTIONS).errors
    assert gated.matrix() == EXPECTED
    assert sorted(n for n, _ in seen(gated) if n < 4) == [0, 1, 2, 3]


def test_a_cluster_finishes_when_a_worker_is_killed(gated):
    with ExitStack() as stack:

        def dask(name, *arguments):
            folder = gated.home / name
            folder.mkdir()
            process = subprocess.Popen(
                [
                    sys.executable,
                    "-m",
                    "dask",
                    *arguments,
                    "--host",
                    "127.0.0.1",
                    "--no-dashboard",
                    "--dashboard-address",
                    "127.0.0.1:0",
                ],
                cwd=folder,
                env=gated.environment | {"TMPDIR": str(folder), "XDG_CACHE_HOME": str(folder)},
                stderr=subprocess.DEVNULL,
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        card = gated.home / "scheduler.json"
        dask("scheduler", "scheduler", "--port", "0", "--scheduler-file", card)
        wait_until(lambda: card.exists() and card.read_text().endswith("}"))
        address = json.loads(card.read_text())["address"]
        workers = {name: dask(name, "worker", address, "--nthreads", "1", "--no-nanny") for name in ("one", "two")}

        process = gated.start("faults", *OPTIONS, "--cluster", address)
        stack.callback(process.kill)
        wait_until(lambda: sum(n >= 4 for n, _ in seen(gated)) == 2)
        busy = {os.path.relpath(folder, gated.home).split(os.sep)[0]: n for n, folder in seen(gated) if n >= 4}
        assert busy.keys() == {"one", "two"}
        workers["one"].kill()
        workers["one"].wait()
        (gated.home / "gate").touch()
        errors = process.communicate()[1]

    assert process.returncode == 0, errors
    assert gated.matrix() == EXPECTED
    assert [n for n, _ in seen(gated)].count(busy["one"]) == 2
    assert not list(gated.home.glob("two/redfirst-*"))
