"""Every test that an edit breaks is selected, and no other, in seeded random projects. REDFIRST_SEEDS asks for more."""

import os
import random
from itertools import cycle

import pytest
from jvm import scenes
from jvm.projects import JUPITER, library

EDITED_AT_ONCE = 7


@pytest.mark.parametrize("seed", range(int(os.environ.get("REDFIRST_SEEDS", "2"))))
def test_an_edit_selects_the_tests_that_it_breaks_and_no_others(new_project, tmp_path, seed):
    rng, project = random.Random(seed), new_project("junit5")
    project.jars.append(library(tmp_path / "helpers-1.0.jar", **scenes.LIBRARY))
    sources, keepers = (rng.sample(sorted(each), len(each)) for each in (scenes.SOURCES, scenes.KEEPERS))
    every = [scenes.Scene(f"S{number}x", *pair) for number, pair in enumerate(zip(sources, cycle(keepers)))]
    for scene in every:
        scene.write(project, JUPITER)
    project.compile()
    project.console()
    for end in range(EDITED_AT_ONCE, len(every) + EDITED_AT_ONCE, EDITED_AT_ONCE):
        for scene in every[end - EDITED_AT_ONCE : end]:
            scene.edit(project)
        project.compile()
        output = project.console(options=["--affected"], status=1)
        outcomes = project.outcomes()
        assert [scene for scene in every[:end] if any(outcomes.get(test) != "f" for test in scene.tests)] == [], output
        # A program may read any variable, and all that is computed for JUnit's store counts as one result.
        others = [scene for scene in every[end:] if scene.tests & outcomes.keys()]
        assert [s for s in others if s.source != "program" and "store" not in s.keeper] == [], output
