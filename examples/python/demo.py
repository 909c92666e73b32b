"""Record a copy of this example, break it, and watch redfirst find the failure."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

EDITS = [
    ("shop/price.py", "math.floor(self.cents + 0.5)", "math.floor(self.cents)"),
    ("shop/accounts.py", 'bool(name) and "." in domain', '"." in domain and bool(name)'),
]


def step(folder: Path, title: str, command: str, status: int) -> None:
    print(f"\n# {title}\n$ {command}", flush=True)
    if subprocess.run([sys.executable, "-m", *command.split()], cwd=folder).returncode != status:
        raise SystemExit(f"`{command}` should have exited with {status}")


with tempfile.TemporaryDirectory() as scratch:
    copy = Path(shutil.copytree(Path(__file__).parent, Path(scratch, "shop")))
    step(copy, "The first run records what each test runs.", "pytest --redfirst -q", 0)
    for name, old, new in EDITS:
        (copy / name).write_text((copy / name).read_text().replace(old, new))
    shutil.rmtree(copy / "shop" / "__pycache__", ignore_errors=True)
    step(copy, "Two edits later, one of them wrong.", "redfirst changes", 0)
    step(copy, "The tests that reach them run first.", "pytest --redfirst --redfirst-fold -q --tb=short", 1)
    step(copy, "Every place has its reason.", "redfirst why test_rounds_half_up", 0)
