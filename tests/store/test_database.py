"""The store under faults. REDFIRST_THOROUGH=1 gives the long form: 200 kills and 500 runs."""

import os
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import PureWindowsPath

import pytest
from store import stress
from throwaway import BREAK_ROUNDING, BYSTANDERS, SHOP

from redfirst.store import schema
from redfirst.store.database import DamagedStoreError, Store, StoreError, address

THOROUGH = bool(os.environ.get("REDFIRST_THOROUGH"))


def store_in(root):
    return Store(root / ".redfirst" / "store.db")


def writer(root, label, runs):
    return subprocess.Popen(
        [sys.executable, stress.__file__, root, label, str(runs)], stdout=subprocess.PIPE, text=True
    )


def assert_holds(root, committed):
    """Every committed run is there whole, and each record still means the blocks that it was given."""
    state = store_in(root).load()
    for label in committed:
        for n in range(20):
            record = state.records[f"{label}-{n}"]
            if record.ran_at:
                assert set(record.ran) == set(state.files(record.ran_at)[f"m{n}"].ids)
    assert len(state.records) % 20 == 0
    assert len({record.number for record in state.records.values()}) == len(state.records)


def test_kills_at_random_moments_lose_nothing_committed(tmp_path):
    rng, committed = random.Random(0), {}
    for kill in range(200 if THOROUGH else 8):
        root = tmp_path / str(kill // 10)
        with writer(root, f"k{kill}", 1000) as process:
            first = process.stdout.readline()
            time.sleep(rng.random() * 0.05)
            process.kill()
            committed.setdefault(root, []).extend((first + process.stdout.read()).split())
        assert first
        assert_holds(root, committed[root])


def test_eight_writers_at_once_lose_nothing(tmp_path):
    processes = [writer(tmp_path, f"w{n}", 3) for n in range(8)]
    committed = [label for process in processes for label in process.communicate()[0].split()]
    assert len(committed) == 24
    assert_holds(tmp_path, committed)


def test_the_size_levels_off(tmp_path):
    names, sizes = [f"t{n}" for n in range(200)], []
    for step in range(500 if THOROUGH else 60):
        # Every fifth run is whole, and the others leave tests behind at older snapshots.
        stress.one_run(tmp_path, step, names if step % 5 == 0 else names[: 20 + step % 7])
        sizes.append(store_in(tmp_path).path.stat().st_size)
    assert max(sizes) <= 2 * sizes[0]


def test_any_truncation_is_noticed(tmp_path):
    stress.one_run(tmp_path, 0, [f"t{n}" for n in range(200)])
    whole = store_in(tmp_path).path.read_bytes()
    for length in random.Random(0).sample(range(2, len(whole) - 4096), 30):
        store_in(tmp_path).path.write_bytes(whole[:length])
        with pytest.raises(DamagedStoreError):
            store_in(tmp_path).load()


def test_a_read_only_folder_gives_a_notice_and_keeps_the_store(tmp_path):
    stress.one_run(tmp_path, 0, ["t"])
    before = store_in(tmp_path).path.read_bytes()
    store_in(tmp_path).path.parent.chmod(0o555)
    # Root ignores permissions unless it gives up the capability to.
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    command = [*unprivileged, sys.executable, stress.__file__, tmp_path, "late", "1"]
    assert "this run was not saved" in subprocess.run(command, capture_output=True, text=True).stderr
    assert store_in(tmp_path).path.read_bytes() == before


def test_an_older_format_is_read_in_place_and_migrated_on_saving(tmp_path, monkeypatch):
    stress.one_run(tmp_path, 0, ["old"])
    store = store_in(tmp_path)
    before = store.path.read_bytes()
    migration = "UPDATE meta SET value = json_set(value, '$.notes.checked', 7) WHERE key = 'state'"
    monkeypatch.setitem(schema.MIGRATIONS, schema.FORMAT, lambda connection: connection.execute(migration))
    monkeypatch.setattr(schema, "FORMAT", schema.FORMAT + 1)
    assert (list(store.load().records), store.load().notes.checked) == (["old"], 7)
    assert store.path.read_bytes() == before
    stress.one_run(tmp_path, 1, ["new"])
    assert (list(store.load().records), store.load().notes.checked) == (["old", "new"], 7)


def test_another_programs_database_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as connection:
        connection.execute("CREATE TABLE precious (x)")
    with pytest.raises(StoreError, match="another program's database"):
        Store(tmp_path / "other.db").load()


@pytest.mark.skipif(os.name != "posix", reason="here a path with two leading slashes stands in for a share")
def test_a_store_opens_on_a_network_share(tmp_path):
    file = tmp_path / "50% of a #store?.db"
    share = PureWindowsPath(f"/{file}")
    assert share.drive.startswith("\\\\")
    with closing(sqlite3.connect(address(share, "rwc"), uri=True)) as connection:
        connection.execute("CREATE TABLE made (here)")
    assert file.stat().st_size


def test_a_state_that_was_read_ahead_serves_once_and_only_while_it_is_current(tmp_path):
    store_in(tmp_path).save(store_in(tmp_path).load())
    ahead = store_in(tmp_path).read_ahead()
    assert store_in(tmp_path).load() is ahead
    assert store_in(tmp_path).load() is not ahead
    store_in(tmp_path).read_ahead()
    store_in(tmp_path).mark_started(1.0, "crash")
    assert store_in(tmp_path).load().last_run.ending == "crash"


def test_a_small_edit_unpacks_and_writes_only_the_test_files_that_it_reaches(throwaway):
    def rows():
        with closing(sqlite3.connect(throwaway.store)) as connection:
            return dict(connection.execute("SELECT module, fields FROM test_files"))

    throwaway.write(SHOP, BYSTANDERS).pytest(status=0)
    before = rows()
    for body in ("len([*items])", "len(list(items))"):
        throwaway.write(SHOP).edit("shop/cart.py", "len(items)", body)
        assert throwaway.pytest("--redfirst-affected", status=0).order == ["test_count"]
    assert [module for module, fields in rows().items() if fields != before[module]] == ['"tests/test_cart.py"']
    throwaway.edit(*BREAK_ROUNDING)
    assert "test_rounds_half_up" in throwaway.pytest("--redfirst-affected", status=1).order
    assert throwaway.causes()[0]["suspects"][0] == "shop/price.py::rounded"
