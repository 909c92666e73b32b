"""The project's own promises: its demo, its CI recipes and its reference."""

import sys
import tomllib
from pathlib import Path

from redfirst.cli import COMMANDS
from redfirst.options import OPTIONS, ORDERS

ROOT = Path(__file__).parent.parent


def test_the_demo_finds_its_break(throwaway):
    done = throwaway.run(sys.executable, ROOT / "examples/python/demo.py")
    assert done.status == 0, done
    assert "read first  tests/test_price.py::test_rounds_half_up" in done.output
    assert "suspect     Price.rounded" in done.output


def test_the_reference_names_every_option_order_and_command():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    names = [*(f"`--{option}" for option in OPTIONS), *(f"`{name}" for name in [*ORDERS, *COMMANDS])]
    assert [name for name in names if name not in reference] == []


def test_all_that_users_install_has_a_lower_bound():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    assert [each for each in [*project["dependencies"], *extras["lab"], *extras["cluster"]] if ">=" not in each] == []
