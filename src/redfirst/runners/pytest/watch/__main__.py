"""Stands by before pytest starts. The arguments are the first entry of `sys.path`, then pytest's own."""

import sys

import pytest

from redfirst.runners.pytest.watch import plugin
from redfirst.runners.python import configuration
from redfirst.runners.python.gate import Gate

if __name__ == "__main__":
    sys.path[0] = sys.argv.pop(1)
    gate = Gate(configuration.FILES, plugin.GENERATORS)
    plugin.passed.append((gate, gate.wait()))
    sys.exit(pytest.main())
