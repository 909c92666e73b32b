"""Several environments in one store, worktrees, and monorepos."""

import os
import shutil

from throwaway import BREAK_ROUNDING, SHOP, Project
from watch.watching import Watch

from redfirst.store import shelf
from redfirst.store.database import Store

AFFECTED = "--redfirst-affected"
EDIT_LABEL = ("shop/price.py", "cents / 100", "cents / 100.0")
STRICT = {"conftest.py": "def pytest_addoption(parser):\n    parser.addoption('--level', default='0')\n"}


def use_plugin(project, version):
    """A new version of a pytest plugin affects every test."""
    folder = project.root.with_name(f"packages {version}") / f"tidy-{version}.dist-info"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "entry_points.txt").write_text("[pytest11]\ntidy = tidy\n")
    project.env["PYTHONPATH"] = str(folder.parent)


def test_each_set_of_packages_and_of_options_is_compared_with_its_own_last_run(throwaway):
    throwaway.write(SHOP, STRICT)
    ways = [("1.0", "--level=0"), ("2.0", "--level=0"), ("2.0", "--level=1")]
    for expected in (6, 2, 0):
        for version, option in ways:
            use_plugin(throwaway, version)
            assert len(throwaway.pytest(AFFECTED, option, status=0).ids) == expected, (version, option)
        if expected == 6:
            throwaway.edit(*EDIT_LABEL)


def test_a_matrix_merges_into_one_store_whose_summary_is_of_the_red_run(throwaway, tmp_path):
    throwaway.write(
        SHOP, STRICT, {"tests/test_level.py": "def test_it(request):\n    assert request.config.option.level != '1'\n"}
    )
    for level in "012":
        throwaway.pytest(f"--level={level}")
        shutil.move(throwaway.store.parent, tmp_path / "parts" / level)
    answer = throwaway.json("merge", tmp_path / "parts")
    assert (answer["environments"], answer["state"]) == (3, "failed")
    throwaway.edit(*EDIT_LABEL)
    assert [len(throwaway.pytest(AFFECTED, f"--level={level}").ids) for level in "012"] == [2, 3, 2]


def test_shards_that_differ_in_an_option_merge_into_one_run(throwaway, tmp_path):
    throwaway.write(SHOP, STRICT)
    for shard in "12":
        throwaway.pytest(f"--level={shard}", f"--redfirst-shard={shard}/2")
        shutil.move(throwaway.store.parent, tmp_path / "parts" / shard)
    answer = throwaway.json("merge", "--check", tmp_path / "parts")
    assert (answer["environments"], answer["tests"]) == (1, 6)


def test_the_store_stops_growing_and_drops_the_environment_that_ran_longest_ago(recorded_shop):
    sizes = []
    for number in range(2 * shelf.MAX_SHELVED + 2):
        store = Store(recorded_shop.store)
        state = store.load()
        state.environment = state.environment._replace(options=(f"--level {number:04}",))
        store.save(state)
        sizes.append(recorded_shop.store.stat().st_size)
    assert sizes[-1] <= 1.05 * sizes[shelf.MAX_SHELVED]
    store.load()
    assert [int(each.options[0][-4:]) for each in store.environments] == list(range(number, number - 16, -1))
    assert len(store.load(store.environments[-1]).records) == 6


def test_two_environments_that_run_at_once_both_keep_their_records(recorded_shop):
    stores = [Store(recorded_shop.store) for _ in "ab"]
    states = [store.load() for store in stores]
    for name, store, state in zip("ab", stores, states, strict=True):
        state.environment = state.environment._replace(interpreter=name)
        state.record(f"tests/test_{name}.py::test_it")
        store.save(state)
    for name, state in zip("ab", states, strict=True):
        found = Store(recorded_shop.store).load(state.environment).records
        assert (len(found), f"tests/test_{name}.py::test_it" in found) == (7, True)


def test_a_new_worktree_starts_from_the_main_checkouts_record(throwaway):
    throwaway.write(SHOP).commit()
    throwaway.pytest(status=0)
    throwaway.git("worktree", "add", "-q", "../feature")
    feature = Project(throwaway.root.with_name("feature"))
    feature.edit(*EDIT_LABEL)
    assert sorted(feature.pytest(AFFECTED, status=0).order) == ["test_label", "test_receipt"]
    assert feature.pytest(AFFECTED, status=0).order == throwaway.pytest(AFFECTED, status=0).order == []


def test_a_worktree_that_imports_the_main_checkouts_code_is_told_so(throwaway):
    throwaway.write({"src/" * name.startswith("shop") + name: text for name, text in SHOP.items()}).commit()
    throwaway.git("worktree", "add", "-q", "../feature")
    feature = Project(throwaway.root.with_name("feature"))
    feature.env["PYTHONPATH"] = str(throwaway.root / "src")
    feature.pytest(status=0)
    feature.edit("src/shop/price.py", *BREAK_ROUNDING[1:])
    assert "the main checkout's copy" in feature.pytest(AFFECTED, status=0).output


def workspace(project, settings_at_top):
    project.write({"pyproject.toml": "[tool.pytest.ini_options]\n" * settings_at_top})
    (project.root / "pytest.ini").unlink()
    for member, body in (
        ("core", "RATE = 1\ndef rate():\n    return RATE\n"),
        ("api", "from core import rate\ndef fee():\n    return rate() * 2\n"),
    ):
        call = "rate() == 1" if member == "core" else "fee() == 2"
        tests = (
            f"import {member}\ndef test_{member}():\n    assert {member}.{call}\ndef test_idle_{member}():\n    pass\n"
        )
        project.write(
            {
                f"packages/{member}/{name}": text
                for name, text in (
                    ("pyproject.toml", ""),
                    (f"src/{member}.py", body),
                    (f"tests/test_{member}.py", tests),
                )
            }
        )
    project.env["PYTHONPATH"] = os.pathsep.join(
        str(project.root / "packages" / name / "src") for name in ("core", "api")
    )
    project.commit()


def test_from_the_top_of_a_workspace_each_member_runs_only_its_own_affected_tests(tmp_path):
    for settings_at_top in (False, True):
        (tmp_path / str(settings_at_top)).mkdir()
        project = Project(tmp_path / str(settings_at_top))
        workspace(project, settings_at_top)

        def ran(project=project):
            return [project.pytest(AFFECTED, f"packages/{member}").order for member in ("core", "api")]

        ran()
        project.edit("packages/api/src/api.py", "rate() * 2", "2 * rate()")
        assert ran() == [[], ["test_api"]]
        project.edit("packages/core/src/core.py", "RATE = 1", "RATE = 3")
        assert ran() == [["test_core"], ["test_api"]], settings_at_top
        assert project.causes()[0]["suspects"][0].endswith("core.py::RATE")


def test_watch_heeds_a_sibling_package_and_a_linked_file(throwaway):
    workspace(throwaway, settings_at_top=False)
    throwaway.write(
        {
            "shared/limit.txt": "5",
            "packages/api/tests/test_limit.py": "def test_it():\n    assert open('limit.txt').read() == '5'\n",
        }
    )
    (throwaway.root / "packages/api/limit.txt").symlink_to("../../shared/limit.txt")
    watch = Watch(throwaway.root / "packages/api", throwaway.env | {"PYTEST_ADDOPTS": "-p redfirst"}, "--no-sweep")
    try:
        assert watch.cycle().state == "passed"
        watch.save("../core/src/core.py", "return RATE", "return RATE + 0")
        assert watch.cycle().tests == 1
        watch.save("../../shared/limit.txt", "5", "6")
        assert list(watch.cycle().failures) == ["tests/test_limit.py::test_it"]
    finally:
        watch.close()


def test_watch_goes_on_from_a_plain_runs_record(recorded_shop):
    watch = Watch(recorded_shop.root, recorded_shop.env | {"PYTEST_ADDOPTS": "-v -p redfirst"}, "--no-sweep")
    try:
        assert watch.cycle().tests == 0
    finally:
        watch.close()
