"""The project's own promises: its demo, its CI recipes and its reference."""

import re
import subprocess
import sys
from pathlib import Path

from redfirst.cli import COMMANDS
from redfirst.options import OPTIONS, ORDERS

ROOT = Path(__file__).parent.parent


def test_the_demo_finds_its_break(throwaway):
    done = throwaway.run(sys.executable, ROOT / "examples/python/demo.py")
    assert done.status == 0, done
    assert "read first  tests/test_price.py::test_rounds_half_up" in done.output
    assert "suspect     Price.rounded" in done.output


def test_the_workflows_pass_actionlint(need, tmp_path):
    recipe = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text("utf-8"), re.DOTALL)[1]
    (tmp_path / "recipe.yml").write_text(recipe)
    command = [need("actionlint"), tmp_path / "recipe.yml", ROOT / ".github/workflows/ci.yml"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_reference_names_every_option_order_and_command():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    names = [*(f"`--{option}" for option in OPTIONS), *(f"`{name}" for name in [*ORDERS, *COMMANDS])]
    assert [name for name in names if name not in reference] == []
