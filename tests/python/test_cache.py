"""The cache of outlines and probed code."""

import os

from throwaway import BREAK_ROUNDING, SHOP

from redfirst.engine import folders
from redfirst.languages.python.analysis.cache import MAX_ENTRIES_PER_MODULE, Cache


def entries(folder):
    """A file that is written again gets another inode."""
    return {path.name: path.stat().st_ino for path in folder.glob("*/*")}


def test_a_copy_of_the_project_has_a_folder_of_its_own(recorded_shop, tmp_path):
    copy = recorded_shop.copy(tmp_path / "elsewhere")
    copy.edit(*BREAK_ROUNDING)
    assert "\ntests/test_price.py:11: AssertionError" in copy.pytest(status=1).output
    assert copy.private != recorded_shop.private
    assert [proof["verdict"] for proof in copy.json("prove")["proofs"]] == ["proven"]


def test_git_sees_nothing_even_if_the_run_is_never_saved(throwaway, need):
    need("git")
    throwaway.write(SHOP, {"tests/test_z.py": "import os\ndef test_crash(): os._exit(7)"}).commit()
    throwaway.write({".gitignore": "*.pyc\n"}).commit()
    for store in (".redfirst/store.db", "reports/tests.db"):
        throwaway.pytest(f"--redfirst-store={store}", status=7)
        assert (throwaway.root / f"{store}.run/journal").exists()
    untracked = throwaway.run("git", "status", "--porcelain", "-uall").stdout.splitlines()
    assert set(untracked) <= {"?? reports/tests.db"}


def test_a_run_drops_what_has_been_unused_for_longest(recorded_shop):
    folder = folders.compiled(recorded_shop.root)
    needed = entries(folder)
    for path in folder.glob("*/*"):
        os.utime(path, (0, 0))
    for number in range(100):
        Cache(str(folder)).outline("old.py", b"x = %d" % number)
    recorded_shop.store.unlink()
    recorded_shop.pytest(status=0)
    assert len(entries(folder)) == MAX_ENTRIES_PER_MODULE * sum(name.endswith(".py") for name in SHOP)
    assert needed.items() <= entries(folder).items()


def test_a_damaged_entry_is_built_again(tmp_path):
    cache = Cache(str(tmp_path))
    assert [cache.get("key", lambda: "first"), cache.get("key", lambda: "second")] == ["first", "first"]
    (entry,) = tmp_path.glob("*/*")
    whole = entry.read_bytes()
    for damaged in (b"", whole[:-1], whole.replace(b"first", b"fiRst")):
        entry.write_bytes(damaged)
        assert cache.get("key", lambda: "again") == "again"
