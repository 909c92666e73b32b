"""How child processes are started and cleaned up where the usual way is closed."""

import os
import subprocess
import sys

from redfirst.languages.python.analysis.cache import Cache
from redfirst.languages.python.project import scan
from redfirst.languages.python.real import Real
from redfirst.languages.python.record import children
from redfirst.languages.python.record.child import VARIABLE
from redfirst.languages.python.record.recorder import Recorder


def test_a_child_is_recorded_where_no_pth_file_runs(throwaway, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    python = tmp_path / "bare" / ("Scripts" if os.name == "nt" else "bin") / "python"
    test = """
        import os, subprocess, sys
        def test_child():
            script = "import sys, work; work.job(); print(sys.customized, any('redfirst/lang' in p for p in sys.path))"
            done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
            assert (done.stdout, done.stderr) == ("True False\\n", "")
    """
    own = {"site/sitecustomize.py": "import sys\nsys.customized = True"}
    throwaway.write(own, {"work.py": "def job():\n    pass", "test_it.py": test})
    # pytest finds redfirst through these links, and no folder among them has the .pth file.
    links = [(tmp_path / f"link{number}", folder) for number, folder in enumerate(sys.path) if os.path.isdir(folder)]
    for link, folder in links:
        link.symlink_to(folder)
    throwaway.env["PYTHONPATH"] = os.pathsep.join(["site", *(str(link) for link, _ in links)])
    assert throwaway.run(python, "-m", "pytest", "--redfirst").status == 0
    assert throwaway.covering("job") == {"test_child"}


def test_on_windows_a_childs_files_go_once_it_has_closed_them(tmp_path, monkeypatch):
    """Windows is simulated, by its refusal to rename an open file."""

    def rename(source, target):
        if child.poll() is None:
            raise PermissionError

    (tmp_path / "work.py").write_text("print(flush=True)\ninput()")
    recorder = Recorder(scan(str(tmp_path), [], []), Cache(None))
    parent = children.Children(recorder)
    try:
        with (
            monkeypatch.context() as patch,
            subprocess.Popen([sys.executable, tmp_path / "work.py"], stdin=-1, stdout=-1) as child,
        ):
            patch.setattr(Real, "is_posix", False)
            patch.setattr(Real, "replace", rename)
            child.stdout.readline()
            left = []
            for step in (child.poll, lambda: child.communicate(b"\n")):
                step()
                parent.collect()
                left.append(sum(name.endswith((".hits", ".files")) for name in os.listdir(os.environ[VARIABLE])))
    finally:
        parent.close()
    assert left == [2, 0]
    assert recorder.harvest()
