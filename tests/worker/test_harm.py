"""What trials do stays in their copy, and is torn down."""

import sqlite3
import sys
from contextlib import closing

import pytest
from throwaway import BREAK_ROUNDING, broken, is_gone, soon

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="they use links and signals")
IN_TRIAL = "'REDFIRST_TRIAL_COPY' in os.environ"


def with_test(body, head=""):
    lines = "".join(f"    {line}\n" for line in body)
    imports = "import os, pathlib, signal, socket, sqlite3, subprocess, time, pytest\nfrom shop.price import rounded\n"
    return {"tests/test_z.py": f"{imports}{head}\ndef test_z():\n{lines}    assert rounded(0.5)\n"}


def test_no_write_reaches_the_working_tree_by_a_path_sqlite_or_a_link(shop):
    (shop.root / "out").symlink_to(shop.root / "shop")
    database = shop.root / "dev.db"
    writes = [
        "open('plain.log', 'a').write('x'); open('out/linked.log', 'a').write('x')",
        f"db = sqlite3.connect({str(database)!r})",
        "db.executescript('create table if not exists t(n); insert into t values (1)')",
    ]
    broken(shop, with_test(writes)).redfirst("prove", "test_z")
    assert [(shop.root / name).read_text() for name in ("plain.log", "shop/linked.log")] == ["xx", "xx"]
    with closing(sqlite3.connect(database)) as db:
        assert db.execute("select count(*) from t").fetchone() == (2,)


def test_a_trial_that_hangs_is_torn_down_and_what_it_started_is_killed(shop, tmp_path):
    mark = tmp_path / "mark"
    note = f"open({str(mark)!r}, 'a').write(' down')"
    fixture = f"@pytest.fixture(autouse=True)\ndef held():\n    yield\n    if {IN_TRIAL}: {note}"
    daemon = "subprocess.Popen(['sleep', '600'], start_new_session=True).pid"
    hang = [f"if {IN_TRIAL}: pathlib.Path({str(mark)!r}).write_text(str({daemon})); time.sleep(600)"]
    broken(shop, with_test(hang, fixture), "--redfirst-order-check=0").redfirst("prove", "test_z", "--prove-time=6")
    process, word = mark.read_text().split()
    assert word == "down" and soon(lambda: is_gone(int(process)))


def test_a_trial_that_ignores_the_interrupt_is_killed_and_the_run_stays_red(shop, tmp_path):
    mark = tmp_path / "mark"
    deaf = "signal.signal(signal.SIGINT, signal.SIG_IGN); time.sleep(600)"
    files = with_test([f"if {IN_TRIAL}: pathlib.Path({str(mark)!r}).write_text(str(os.getpid())); {deaf}"])
    shop.write(files).pytest("-k", "test_z or count", status=0)
    shop.edit(*BREAK_ROUNDING)
    assert "it is not settled" in shop.pytest("-k", "test_z or count", "--redfirst-order-check=5", status=1).output
    assert is_gone(int(mark.read_text())) and not list((tmp_path / "tmp").iterdir())


def test_tests_that_use_a_socket_never_run_two_at_a_time(shop, tmp_path):
    log = f"open({str(tmp_path / 'log')!r}, 'a').write"
    bind = f"socket.socket(socket.AF_UNIX).bind({str(tmp_path)!r} + '/s%d' % os.getpid())"
    shop.write(with_test([f"{bind}; {log}('('); time.sleep(0.3); {log}(')')"])).pytest(status=0)
    shop.edit("shop/cart.py", "len(items)", "0 + len(items)")
    shop.edit("shop/price.py", "cents / 100", "cents / 100.0")
    shop.edit(*BREAK_ROUNDING)
    shop.pytest(status=1)
    assert shop.json("prove", "test_z")["proofs"][0]["verdict"] == "proven"
    assert not (tmp_path / "log").read_text().replace("()", "")


def test_a_large_ignored_folder_is_lent_and_cannot_be_written_to(shop, need):
    need("git")
    shop.write({f"data/{number}.txt": "x" for number in range(600)}, {".gitignore": "data\n"}).git("init", "-q")
    body = ["assert open('data/7.txt').read() == 'x'", f"assert os.path.islink('data') == ({IN_TRIAL})"]
    broken(shop, with_test([*body, "open('data/log', 'a').write('x')"]))
    assert shop.json("prove", "test_z")["proofs"][0]["verdict"] == "proven"
    assert (shop.root / "data/log").read_text() == "xx"


@pytest.mark.parametrize("layout", ["worktree", "subfolder"])
def test_trials_have_git_and_git_apply_takes_the_patch(shop, need, layout, tmp_path):
    need("git")
    shop.write(with_test(["subprocess.run(['git', 'rev-parse', 'HEAD'], check=True)"]))
    if layout == "worktree":
        shop.commit()
        shop.git("worktree", "add", "-q", "../second")
        shop.root = tmp_path / "second"
    else:
        shop.git("init", "-q", "..")
        shop.git("add", ".")
        shop.git("commit", "-qm", "A step")
    patch = broken(shop).redfirst("prove", "test_z", "--patch").stdout
    assert shop.run("git", "apply", stdin=patch).status == 0
    assert "int(cents + 0.5)" in (shop.root / "shop/price.py").read_text()


def test_a_deleted_script_comes_back_executable(shop, apply):
    shop.write(with_test(["subprocess.run(['./total.sh'], check=True)"]), {"total.sh": "#!/bin/sh\n"})
    (shop.root / "total.sh").chmod(0o755)
    shop.pytest(status=0)
    (shop.root / "total.sh").unlink()
    shop.pytest(status=1)
    apply(shop, shop.redfirst("prove", "--patch").stdout)
    assert shop.plain().status == 0
