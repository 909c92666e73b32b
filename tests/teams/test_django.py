import pytest
from teams.cases import MANAGE, SITE, affected, run
from watch.watching import Watch

BREAK_LABEL = ("garden/models.py", "name.title()", "name.upper()")
SPAWN = ("manage.py", "    os.environ", "    __import__('multiprocessing').set_start_method('spawn')\n    os.environ")


@pytest.fixture
def site(throwaway):
    throwaway.write(SITE)
    (throwaway.root / "pytest.ini").unlink()
    return throwaway


def with_runner(site, text):
    site.write({"runners.py": text})
    site.edit("config.py", "SECRET_KEY", 'TEST_RUNNER = "runners.Own"\nSECRET_KEY')


def test_tests_that_flush_the_database_stay_last_and_the_edit_is_proven(site):
    assert run(site, MANAGE).ran == ["test_first_seed", "test_page", "test_label", "test_depth"]
    site.edit(*BREAK_LABEL)
    ran = run(site, MANAGE, "--prove", status=1).ran
    assert ran.index("test_label") > max(ran.index("test_first_seed"), ran.index("test_page"))
    [cause] = site.causes()
    assert (cause["suspects"][0], cause["proof"]["verdict"]) == ("garden/models.py::Seed.label", "proven")
    assert not (site.root / "real.db").exists() or not (site.root / "real.db").stat().st_size


def test_each_edit_runs_the_tests_that_it_reaches(site):
    run(site, MANAGE)
    for file, old, new, expected in [
        ("garden/models.py", "size * 2", "size * 3", "test_depth"),
        ("garden/views.py", '"seeds"', '"grains"', "test_page"),
        ("garden/urls.py", '"count"', '"total"', "test_page"),
        ("garden/migrations/0001_first.py", "bean", "leek", "test_first_seed"),
    ]:
        site.edit(file, old, new)
        done = affected(site, MANAGE, status=1)
        assert [test.rpartition("::")[2] for cause in site.causes() for test in cause["tests"]] == [expected]
        assert done.ran == [expected] or "migrations" in file or "urls" in file, done
        assert ("Creating test database" in done.output) == (expected != "test_depth")
        site.edit(file, new, old)
        affected(site, MANAGE)


def test_a_plain_case_that_runs_alone_still_gets_the_test_database(site):
    site.write(
        {
            "tests/test_undeclared.py": """
                import unittest
                from garden.models import Seed

                class Undeclared(unittest.TestCase):
                    def test_it(self):
                        Seed.objects.create(name="pea")
            """
        }
    )
    run(site, MANAGE)
    site.edit("tests/test_undeclared.py", "pea", "oat")
    assert "Ran 1 test" in affected(site, MANAGE).output


def test_tags_labels_and_keepdb_are_the_runners_own(site):
    site.edit("config.py", '"NAME"', '"TEST": {"NAME": "../kept.db"}, "NAME"')
    assert run(site, [*MANAGE, "--keepdb", "--exclude-tag=web", "tests.test_garden.Stored"]).ran == ["test_first_seed"]
    assert site.root.with_name("kept.db").exists()
    assert affected(site, [*MANAGE, "--keepdb", "--tag=web"]).ran == ["test_page"]
    assert sorted(affected(site, [*MANAGE, "--keepdb"]).ran) == ["test_depth", "test_label"]


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_parallel_workers_record_each_test(site, start):
    if start == "spawn":
        site.edit(*SPAWN)
    command = [*MANAGE, "--parallel=2"]
    assert len(run(site, command).ran) == 4
    assert site.covering("Seed.label") == {"test_label"}
    site.edit("garden/models.py", "name.title()", "name.capitalize()")
    site.edit("garden/views.py", "objects.count()", "objects.all().count()")
    assert sorted(affected(site, command).ran) == ["test_label", "test_page"]
    assert affected(site, command).ran == []


def test_the_projects_own_runner_serves_and_its_options_are_conditions(site):
    with_runner(
        site,
        """
        from django.test.runner import DiscoverRunner
        from tests.logged import log

        class Own(DiscoverRunner):
            @classmethod
            def add_arguments(cls, parser):
                super().add_arguments(parser)
                parser.add_argument("--strict", action="store_true")

            def setup_test_environment(self):
                log("own")
                super().setup_test_environment()
        """,
    )
    run(site, MANAGE)
    assert affected(site, [*MANAGE, "-v0"]).ran == ["own"]
    assert len(affected(site, [*MANAGE, "--strict"]).ran) == 5
    assert affected(site, MANAGE).ran == ["own"]


def test_a_runner_that_cannot_be_hooked_runs_as_it_is_and_is_named(site):
    with_runner(
        site,
        "class Own:\n    def __init__(self, **_):\n        pass\n    def run_tests(self, labels):\n        return 3\n",
    )
    assert "runners.Own" in affected(site, MANAGE, status=1).notices[-1]


@pytest.mark.parametrize(
    "edit", [("garden/models.py", "import models", "import modles"), ("garden/urls.py", "views.count", "views.cuont")]
)
def test_a_project_that_does_not_start_is_never_green(site, edit):
    run(site, MANAGE)
    site.edit(*edit)
    affected(site, MANAGE, status=1)
    answer = site.json("triage")
    assert (answer["ending"], answer["causes"][0]["suspects"][0].partition("::")[0]) == ("start-up", edit[0])


def test_watch_needs_no_command(site):
    run(site, MANAGE)
    watch = Watch(site.root, site.env, "--no-sweep")
    try:
        assert watch.cycle().state == "passed"
        watch.save(*BREAK_LABEL)
        cycle = watch.cycle()
        assert (cycle.tests, list(cycle.failures)) == (1, ["tests/test_garden.py::Flushing::test_label"])
        watch.said("proven")
        watch.save(BREAK_LABEL[0], BREAK_LABEL[2], BREAK_LABEL[1])
        assert watch.cycle().state == "passed"
    finally:
        watch.close()
