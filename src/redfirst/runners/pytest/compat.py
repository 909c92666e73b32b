"""All that redfirst uses of pytest's private API. A new release of pytest can break only this module."""

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import CodeType
from typing import Any

import pytest
from _pytest import junitxml
from _pytest.assertion import rewrite
from _pytest.fixtures import TopRequest
from _pytest.runner import collect_one_node

RewriteAsserts = Callable[[ast.Module, bytes], None]


def collect(node: pytest.Collector) -> pytest.CollectReport:
    return collect_one_node(node)


def has_unknown_arguments(session: pytest.Session) -> bool:
    """Whether an argument named a test that does not exist, so that pytest is about to stop."""
    return bool(session._notfound)


def declared_fixtures(item: pytest.Item) -> dict[str, "pytest.FixtureDef[Any]"]:
    """The definition that applies to each fixture that the item needs, by name."""
    definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    return {name: overrides[-1] for name, overrides in definitions.items()}


def overridden_fixtures(item: pytest.Item) -> list["pytest.FixtureDef[Any]"]:
    """The same in the order of their set-up, each after those that it overrides."""
    definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    return [fixture for name in getattr(item, "fixturenames", ()) for fixture in definitions.get(name, ())]


def options_by_group(config: pytest.Config) -> Iterator[tuple[str, str, str, object]]:
    """For each option that pytest, a plugin or a conftest has added: its group, flag, `dest` and default."""
    parser: Any = config._parser
    defaults = vars(parser.parse_known_args([]))
    for group in (*parser._groups, parser._anonymous):
        for option in group.options:
            yield group.name, max(option.names(), key=len), option.dest, defaults.get(option.dest)


def requested_fixtures(item: pytest.Item | pytest.FixtureRequest) -> Iterable["pytest.FixtureDef[Any]"]:
    """The fixtures that the item has been given so far, with those that it asked for as it ran."""
    found: dict[str, pytest.FixtureDef[Any]] = getattr(getattr(item, "_request", item), "_fixture_defs", {})
    return found.values()


def is_unittest_class_fixture(name: str) -> bool:
    return name.startswith("_unittest_")


def intercept_test_modules(
    config: pytest.Config, patches: pytest.MonkeyPatch, compile_: Callable[[str, RewriteAsserts], CodeType | None]
) -> None:
    """pytest compiles test modules itself, but first asks its cache, and there `compile_` may answer."""
    cached = rewrite._read_pyc

    def read_pyc(source: Path, *others: Any, **keywords: Any) -> CodeType | None:
        if code := compile_(str(source), assertion_rewriter(config, str(source))):
            return code
        # In a project that was moved, pytest 8 serves code that names the old folder, and so seems not to be ours.
        code = cached(source, *others, **keywords)
        return code if code and code.co_filename == str(source) else None

    patches.setattr(rewrite, "_read_pyc", read_pyc)


def assertion_rewriter(config: pytest.Config, filename: str) -> RewriteAsserts:
    return lambda tree, text: rewrite.rewrite_asserts(tree, text, filename, config)


def compile_test_module(config: pytest.Config, filename: str) -> CodeType:
    return rewrite._rewrite_test(Path(filename), config)[1]


def marked_for_rewriting(config: pytest.Config) -> set[str]:
    return set(getattr(config.pluginmanager.rewrite_hook, "_must_rewrite", ()))


def set_up_for_session(item: pytest.Function, fixtures: Iterable[str]) -> None:
    """Set up these fixtures of the session's scope as the item would, before any test has begun."""
    item.session._setupstate.setup(item.session)  # type: ignore[arg-type]
    request = TopRequest(item, _ispytest=True)
    for name in fixtures:
        request._get_active_fixturedef(name)


def write_no_xml_report(config: pytest.Config) -> None:
    if xml := config.stash.get(junitxml.xml_key, None):
        del config.stash[junitxml.xml_key]
        config.pluginmanager.unregister(xml)


def select_again(session: pytest.Session, items: Sequence[pytest.Item]) -> None:
    """Count these among the session's tests, and not among the deselected ones."""
    session.items += items
    session.testscollected += len(items)
    stats = getattr(session.config.pluginmanager.get_plugin("terminalreporter"), "stats", {})
    again = set(items)
    if left := [item for item in stats.pop("deselected", ()) if item not in again]:
        stats["deselected"] = left


def tear_down_fixtures(session: pytest.Session) -> None:
    session._setupstate.teardown_exact(None)


def go_on_after_failures(session: pytest.Session) -> None:
    """Take back the order to stop, which pytest's own setter refuses to do."""
    session._shouldfail = False


def replace_reports(
    session: pytest.Session, replacements: Mapping[str, Sequence[pytest.TestReport]], deaf: Iterable[object]
) -> None:
    """Withdraw what was reported of these tests, by id, and report them anew to all plugins but the `deaf`."""
    config, plugins = session.config, session.config.pluginmanager
    terminal: Any = plugins.get_plugin("terminalreporter")
    for category, reports in list(terminal.stats.items()) if terminal else ():
        reports[:] = [r for r in reports if not (isinstance(r, pytest.TestReport) and r.nodeid in replacements)]
        if not reports:
            del terminal.stats[category]
    xml = config.stash.get(junitxml.xml_key, None)
    earlier_cases = list(xml.node_reporters_ordered) if xml else []
    hook = plugins.subset_hook_caller("pytest_runtest_logreport", [terminal, session, *deaf])
    for report in (report for reports in replacements.values() for report in reports):
        hook(report=report)
        if terminal:
            terminal.stats.setdefault(report.outcome if report.when == "call" else "", []).append(report)
    if terminal:
        terminal._set_main_color()
    if xml:
        _drop_replaced_cases(xml, earlier_cases)


def _drop_replaced_cases(xml: Any, earlier: list[Any]) -> None:
    def name_of(case: Any) -> tuple[str, str]:
        return case.to_xml().get("classname"), case.to_xml().get("name")

    renewed = set(map(name_of, xml.node_reporters_ordered[len(earlier) :]))
    for case in (case for case in earlier if name_of(case) in renewed):
        xml.node_reporters_ordered.remove(case)
        for tag in [child.tag for child in case.to_xml() if child.tag in xml.stats] or ["passed"]:
            xml.stats[tag] -= 1
