"""What release 5fed540 offered still works: its stores open whole, and its flags and JSON keys are all there."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from throwaway import Project

from redfirst.cli import main

HERE = Path(__file__).parent
FLAGS = json.loads((HERE / "flags.json").read_text())
BROKEN = "tests/check_price.py::test_rounds_half_up"


def restored(folder, runner):
    """A project with the store that the release wrote for it."""
    project = Project(shutil.copytree(HERE / "project", folder / "project") if runner == "pytest" else folder)
    project.store.parent.mkdir()
    with closing(sqlite3.connect(project.store)) as connection:
        connection.executescript((HERE / f"format1-{runner}.sql").read_text())
    return project


def without_new_keys(now, released):
    if isinstance(now, dict) and isinstance(released, dict):
        return {key: without_new_keys(now[key], released[key]) for key in released if key in now}
    if isinstance(now, list) and isinstance(released, list) and len(now) == len(released):
        return [without_new_keys(*pair) for pair in zip(now, released, strict=True)]
    return now


@pytest.mark.parametrize("runner", ["pytest", "jvm"])
def test_a_store_of_format_1_gives_the_answers_that_it_gave(tmp_path, runner):
    project = restored(tmp_path, runner)
    before = project.store.read_bytes()
    for command, released in json.loads((HERE / f"format1-{runner}.json").read_text()).items():
        assert without_new_keys(project.json(*command.split()), released) == released, command
    assert project.store.read_bytes() == before


def test_a_run_goes_on_from_a_store_of_format_1(tmp_path):
    project = restored(tmp_path, "pytest")
    ids = {test["name"]: test["id"] for test in project.json("tests")["tests"]}
    project.edit("shop/price.py", ":.2f", ":.1f")
    done = project.pytest(status=1)
    assert done.notices[0].startswith("redfirst: 1 function changed; 1 of 5 tests")
    assert {cause["suspects"][0] for cause in project.causes()} == {"shop/price.py::label", "shop/price.py::rounded"}
    tests = {test["name"]: test for test in project.json("tests")["tests"]}
    assert {name: test["id"] for name, test in tests.items()} == ids
    assert tests[BROKEN]["history"] == "pff"


@pytest.mark.parametrize("command", FLAGS)
def test_every_released_flag_is_there(command, throwaway, capsys):
    if command == "pytest":
        text = throwaway.plain("--help").output
    else:
        with pytest.raises(SystemExit):
            main([*command.split(), "--help"])
        text = capsys.readouterr().out
    assert set(FLAGS[command].split()) <= set(re.findall(r"--?[a-z][\w-]*", text))


def test_the_other_commands_keep_their_json_keys(tmp_path):
    project = restored(tmp_path, "pytest")
    assert project.json("order", "--reasons").keys() >= {"order", "left_out", "plan", "reasons"}
    assert project.json("why", "test_label")["next_run"].keys() >= {"position", "of", "reason"}
    merged = project.json("merge", project.store, "--store", tmp_path / "merged.db")
    assert merged.keys() >= {"tests", "shards", "trouble"}
    (row,) = project.json("recheck", BROKEN)["rechecks"]
    assert row.keys() >= {"test", "verdict", "alone", "in_own_order", "polluted_by", "needs", "pinned"}
