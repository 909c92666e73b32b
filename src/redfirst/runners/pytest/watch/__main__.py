"""Stands by before pytest starts. The arguments are the first entry of `sys.path`, then pytest's own."""

import sys

import pytest

from redfirst.runners.pytest.watch import plugin
from redfirst.runners.python import configuration
from redfirst.runners.python.warm_process import WarmProcess

if __name__ == "__main__":
    sys.path[0] = sys.argv.pop(1)
    warm_process = WarmProcess(configuration.FILES, plugin.GENERATORS)
    plugin.passed.append((warm_process, warm_process.wait()))
    sys.exit(pytest.main())
