"""Run jobs on every core or on a Dask cluster, and keep each result so that an interrupted run can resume."""

import atexit
import hashlib
import json
import pickle
import pkgutil
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from redfirst.errors import UserError
from redfirst.lab.faults.bench import Bench, Job, Subject
from redfirst.lab.faults.fault import Break, Trial
from redfirst.lab.progress import ProgressLog, say

# Benches outlive jobs, in whichever process runs them: unpacking and collecting are the costly part.
_lock = threading.Lock()
BENCHES = {"python": "redfirst.lab.faults.pytest_bench:PytestBench", "jvm": "redfirst.lab.faults.jvm_bench:JvmBench"}
"""By language. A worker imports only the one that it needs."""

_idle: list[Bench] = []
_busy: set[Bench] = set()


def perform(subject: Subject, job: Job) -> Trial:
    with _lock:
        bench = next((bench for bench in _idle if bench.subject.key == subject.key), None)
        if bench:
            _idle.remove(bench)
    if not bench:
        release()
        bench = _open(subject)
    with _lock:
        _busy.add(bench)
    try:
        trial = bench.run(job)
    except BaseException:
        bench.close()
        raise
    finally:
        with _lock:
            _busy.remove(bench)
    with _lock:
        _idle.append(bench)
    return trial


def _open(subject: Subject) -> Bench:
    bench: Bench = pkgutil.resolve_name(BENCHES[subject.language])(subject)
    return bench


@atexit.register
def release() -> None:
    """Close this process's idle benches."""
    with _lock:
        benches, _idle[:] = list(_idle), []
    for bench in benches:
        bench.close()


class Journal:
    """Finished trials, one JSON line each. A line that an interruption cut short is simply run again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.trials: dict[str, Trial] = {}
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with suppress(ValueError, TypeError):
                key, broken, *rest = json.loads(line)
                self.trials[key] = Trial({test: Break(*how) for test, how in broken.items()}, *rest)

    def add(self, key: str, trial: Trial) -> None:
        self.trials[key] = trial
        with self._path.open("ab", buffering=0) as file:
            file.write(f"\n{json.dumps([key, *trial])}".encode())


class Pool(NamedTuple):
    executor: Executor
    share: Callable[[Subject], Any]
    """Turns a subject into the argument that stands for it in each job, so that it travels only once."""

    def run(self, subject: Subject, jobs: Sequence[Job], journal: Journal, title: str) -> list[Trial]:
        keys = [
            hashlib.sha256(
                json.dumps([job.fault, list(job.tests), job.fresh, job.round, subject.limits]).encode()
            ).hexdigest()
            for job in jobs
        ]
        waiting = {key: job for key, job in zip(keys, jobs, strict=True) if key not in journal.trials}
        if waiting:
            shared = self.share(subject)
            futures = {self.executor.submit(perform, shared, job): key for key, job in waiting.items()}
            try:
                with ProgressLog(title, len(jobs), len(jobs) - len(waiting)) as progress:
                    for future in as_completed(futures):
                        key, trial = futures[future], future.result()
                        journal.add(key, trial._replace(passed={}) if waiting[key].fault else trial)
                        progress.advance()
            finally:
                for future in futures:
                    future.cancel()
        return [journal.trials[key] for key in keys]


@contextmanager
def local(workers: int) -> Iterator[Pool]:
    # Threads are enough: each only waits for the test processes of its bench.
    executor = ThreadPoolExecutor(workers)
    try:
        yield Pool(executor, lambda subject: subject)
    finally:
        with _lock:
            for bench in _busy:
                bench.cancelled = True
        executor.shutdown(cancel_futures=True)
        release()


@contextmanager
def cluster(address: str) -> Iterator[Pool]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise UserError('--cluster needs Dask; in your clone of redfirst, run: pip install ".[lab,cluster]"') from None
    dask: Any = Client
    try:
        client = dask(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"no Dask scheduler answers at {address} ({error}); check the address") from None

    def share(subject: Subject) -> object:
        # As a task's result and not scattered data, it outlives the worker that holds it.
        return client.submit(pickle.loads, pickle.dumps(subject), pure=False)

    with client:
        if not client.nthreads():
            say(f"the scheduler at {address} has no workers yet; waiting for one")
        try:
            yield Pool(client.get_executor(pure=False), share)
        except (KilledWorker, CancelledError, ImportError) as error:
            raise UserError(
                f"the cluster could not finish a job ({error!r}). Check that each worker has this release of "
                "redfirst, then run the same command again: finished faults are kept"
            ) from None
        finally:
            if client.status == "running":
                with suppress(OSError):
                    client.run(release, on_error="ignore")
