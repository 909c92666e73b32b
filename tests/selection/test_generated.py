"""Every test whose outcome an edit changes is selected, in seeded random projects. REDFIRST_SEEDS asks for more."""

import os
import random
import re

import pytest
from selection import scenes

from redfirst import settings
from redfirst.engine import selection
from redfirst.engine.workspace import Workspace
from redfirst.runners import registry
from redfirst.runners.python import rehearsal

AFFECTED = ("--redfirst-affected", "--redfirst-order-check=0", "--tb=no")
SCENES_EDITED_AT_ONCE = 6


def failed(done):
    return {name for name, outcome in done.outcomes.items() if outcome in ("FAILED", "ERROR")}


@pytest.mark.parametrize("seed", range(int(os.environ.get("REDFIRST_SEEDS", "3"))))
def test_an_edit_selects_the_tests_that_it_breaks_and_no_others(throwaway, seed):
    rng = random.Random(seed)
    every = [scenes.scene(rng, f"s{number}", source) for number, source in enumerate(scenes.SOURCES)]
    for scene in every:
        throwaway.write(scene.files).env.update(scene.variables)
    throwaway.pytest(status=0)
    rng.shuffle(every)
    for end in range(SCENES_EDITED_AT_ONCE, len(every) + 1, SCENES_EDITED_AT_ONCE):
        edited = every[:end]
        for scene in edited[-SCENES_EDITED_AT_ONCE:]:
            scene.edit(throwaway)
        # A run of a part of the suite must clear nothing that it did not run.
        if partial := rng.choice([[], [every[-1].test_file], [*AFFECTED, every[-1].test_file], ["-k", "first"]]):
            throwaway.pytest("--redfirst-order-check=0", "--tb=no", *partial)
        broken, done = failed(throwaway.plain("--tb=no")), throwaway.pytest(*AFFECTED)
        stories = {scene.test_file: scene.story for scene in every}
        assert {name.partition("::")[0] for name in broken} == {scene.test_file for scene in edited}
        assert {name: stories[name.partition("::")[0]] for name in broken - failed(done)} == {}, done
        # What a program opens as a module is imported counts for every test, and a program may read any variable.
        if not any("program" in scene.story for scene in edited[-SCENES_EDITED_AT_ONCE:]):
            others = {stories[name.partition("::")[0]] for name in done.outcomes.keys() - broken}
            # Code that finds modules by name, and lists a namespace, may get at any value.
            assert {story for story in others if not re.search("program|namespace|computed name", story)} == set(), done


def affected_with_summaries_and_without(project):
    found = []
    for should_unpack in (False, True):
        workspace = Workspace.for_query(project.root, settings.load(project.root, {}), registry.kind_named, print)
        registry.of(workspace).sync_files(workspace)
        records = workspace.state.records
        tests = list(records.values()) if should_unpack else selection.candidates(workspace)
        found.append((selection.affected(workspace, tests).keys(), len(records.summaries)))
    return found


@pytest.mark.parametrize("seed", range(int(os.environ.get("REDFIRST_SEEDS", "2"))))
def test_summaries_of_test_files_select_what_their_records_would(throwaway, monkeypatch, seed):
    rng = random.Random(seed)
    every = [scenes.scene(rng, f"s{number}", source) for number, source in enumerate(scenes.SOURCES)]
    for scene in every:
        throwaway.write(scene.files).env.update(scene.variables)
    throwaway.pytest(status=0)
    monkeypatch.setattr(os, "environ", throwaway.env)
    monkeypatch.setattr(rehearsal, "values", lambda *_: None)  # An edit that needs them unpacks every file.
    left_packed = 0
    for scene in every:
        scene.edit(throwaway)
        (affected, packed), (expected, _) = affected_with_summaries_and_without(throwaway)
        assert affected == expected, scene.story
        left_packed += bool(packed and affected)
        throwaway.write(scene.files).env.update(scene.variables)
    assert left_packed
