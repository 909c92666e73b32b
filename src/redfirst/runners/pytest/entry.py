"""The pytest entry point. Every pytest start loads it, so it does the least it can. PYTEST_DONT_REWRITE"""

import argparse
import importlib
from collections.abc import Generator
from typing import Any

import pytest

from redfirst import collector
from redfirst.runners.python import without_rewriting

STARTED = pytest.StashKey[Any]()
NEEDING_A_NOTICE = ("shard", "budget", "affected", "fail-untested", "prove")
"""Whoever gives one of these without `--redfirst` would not get the run that they expect."""


def _load(module: str) -> Any:
    with without_rewriting(), collector.Paused():
        return importlib.import_module(f"redfirst.{module}")


def pytest_addoption(parser: pytest.Parser) -> None:
    options = _load("options")
    group = parser.getgroup("redfirst", "redfirst: run the likeliest failures first")
    group.addoption("--redfirst", action="store_true", help="order, record and triage the tests")
    group.addoption("--no-redfirst", action="store_true", help="override a --redfirst in addopts")
    for name in options.OPTIONS:
        if name not in options.JVM_ONLY:
            group.addoption(f"--redfirst-{name}", dest=f"redfirst_{name}", **options.argument(name))
    # For `redfirst replay`: a JSON file of the tests to run.
    group.addoption("--redfirst-replay", help=argparse.SUPPRESS)
    # With --collect-only, for a process that cannot take the values itself: the file to write them to.
    group.addoption("--redfirst-values", help=argparse.SUPPRESS)


def _start(config: pytest.Config, options: argparse.Namespace) -> None:
    if getattr(options, "redfirst", False) and not options.no_redfirst and STARTED not in config.stash:
        config.stash[STARTED] = _load("runners.pytest.startup").start(config, options)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    options = early_config.known_args_namespace
    _start(early_config, options)
    if (options.redfirst_replay or options.redfirst_values) and early_config.pluginmanager.has_plugin("xdist"):
        args.append("-n0")  # These need one process.


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    if startup := config.stash.get(STARTED, None):
        startup.note_conditions()
    return (yield)


@pytest.hookimpl(optionalhook=True)
def pytest_report_collectionfinish(config: pytest.Config) -> list[str]:
    options = config.option
    given = [name for name in NEEDING_A_NOTICE if getattr(options, f"redfirst_{name}")]
    if given and not (options.redfirst or options.no_redfirst):
        return [f"redfirst: this is a plain run of every test, since --redfirst-{given[0]} needs --redfirst too"]
    return []


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "redfirst_keep_order: keep this module or class together, in written order")
    _start(config, config.option)
    if config.stash.get(STARTED, None):
        config.stash[STARTED].register()
