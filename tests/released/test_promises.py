"""What the releases offered still works. 5fed540 wrote the stores of format 1, and 65eb051 those of format 2."""

import json
import re
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from throwaway import Project

from redfirst.cli import main

HERE = Path(__file__).parent
FLAGS = json.loads((HERE / "flags.json").read_text())
BROKEN = "tests/check_price.py::test_rounds_half_up"


def restored(folder, runner, number=1):
    """A project with the store that the release wrote for it."""
    project = Project(shutil.copytree(HERE / "project", folder / "project") if runner == "pytest" else folder)
    project.store.parent.mkdir()
    with closing(sqlite3.connect(project.store)) as connection:
        connection.executescript((HERE / f"format{number}-{runner}.sql").read_text())
    return project


def without_new_keys(now, released):
    if isinstance(now, dict) and isinstance(released, dict):
        return {key: without_new_keys(now[key], released[key]) for key in released if key in now}
    if isinstance(now, list) and isinstance(released, list) and len(now) == len(released):
        return [without_new_keys(*pair) for pair in zip(now, released, strict=True)]
    return now


@pytest.mark.parametrize("number", [1, 2])
@pytest.mark.parametrize("runner", ["pytest", "jvm"])
def test_an_older_store_gives_the_answers_that_it_gave(tmp_path, runner, number):
    project = restored(tmp_path, runner, number)
    before = project.store.read_bytes()
    for command, released in json.loads((HERE / f"format{number}-{runner}.json").read_text()).items():
        assert without_new_keys(project.json(*command.split()), released) == released, command
    assert project.store.read_bytes() == before


def test_a_run_goes_on_from_a_store_of_format_1(tmp_path):
    project = restored(tmp_path, "pytest")
    ids = {test["name"]: test["id"] for test in project.json("tests")["tests"]}
    project.edit("shop/price.py", ":.2f", ":.1f")
    done = project.pytest(status=1)
    assert done.notices[0].startswith("redfirst: 1 function changed; ")
    assert {cause["suspects"][0] for cause in project.causes()} == {"shop/price.py::label", "shop/price.py::rounded"}
    tests = {test["name"]: test for test in project.json("tests")["tests"]}
    assert {name: test["id"] for name, test in tests.items()} == ids
    assert tests[BROKEN]["history"] == "pff"


def test_a_record_of_format_1_leaves_no_test_out_until_it_is_made_again(tmp_path):
    project = restored(tmp_path, "pytest")
    assert project.pytest("--redfirst-affected", "-k", "label", status=0).order == ["test_label"]
    assert set(project.pytest("--redfirst-affected", status=1).order) == {
        *("test_gross[100]", "test_gross[0]", "test_rounds_half_up", "test_discount")
    }


def test_a_record_of_format_2_says_that_it_needs_one_full_run(tmp_path):
    project = restored(tmp_path, "pytest", 2)
    first = project.pytest("--redfirst-affected", status=1)
    assert len(first.order) == 5
    assert "one full run is needed" in first.output
    assert project.pytest("--redfirst-affected", status=1).outcomes == {
        BROKEN: "FAILED",
        "tests/check_price.py::test_discount": "SKIPPED",
    }


def test_a_run_goes_on_from_a_store_of_format_2(tmp_path):
    project = restored(tmp_path, "pytest", 2)
    ids = {test["name"]: test["id"] for test in project.json("tests")["tests"]}
    project.edit("shop/price.py", ":.2f", ":.1f")
    project.pytest(status=1)
    assert {cause["suspects"][0] for cause in project.causes()} == {"shop/price.py::label", "shop/price.py::rounded"}
    tests = {test["name"]: test for test in project.json("tests")["tests"]}
    assert {name: test["id"] for name, test in tests.items()} == ids
    assert tests[BROKEN]["history"] == "pff"


@pytest.mark.parametrize("is_own", [True, False], ids=["written here", "from elsewhere"])
def test_the_folder_of_format_2_is_cleaned_on_first_use(tmp_path, is_own):
    project = restored(tmp_path, "pytest", 2)
    source = project.store.with_name("store.db.source")
    (compiled := project.store.with_name("store.db.cache")).mkdir()
    source.mkdir()
    for path in (compiled / "entry", project.store.with_name("store.db.digests"), source / "command.json"):
        path.write_text("made-up-token")
    shutil.copy(HERE / "format2-proofs.json", source / "proofs.json")
    with closing(sqlite3.connect(source / "kept.db")) as kept:
        kept.executescript((HERE / "format2-kept.sql").read_text())
        kept.executescript(
            f"UPDATE kept SET seen = seen - (SELECT max(seen) FROM kept) + {time.time() - 60 * (not is_own)}"
        )
    (cause,) = project.causes()
    assert cause["proof"]["verdict"] == "proven"
    files = [path for path in project.store.parent.rglob("*") if path.is_file()]
    assert {path.name for path in files} == {"store.db", "name", "kept.db", ".gitignore"}
    with closing(sqlite3.connect(source / "kept.db")) as kept:
        assert kept.execute("SELECT count(text) FROM kept").fetchone() == (0,)
    assert project.json("prove", BROKEN)["proofs"][0]["verdict"] == ("proven" if is_own else "undecided")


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
