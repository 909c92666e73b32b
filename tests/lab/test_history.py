"""`redfirst lab history`, on small git repositories with a real pytest."""

import json
import sys

import pytest
from throwaway import BREAK_ROUNDING, SHOP, Project

from redfirst.errors import UserError
from redfirst.lab.history.checkout import Checkout, SuiteSetup
from redfirst.lab.history.commits import Repository
from redfirst.lab.history.scores import CaseResult, share_to_first, totals
from redfirst.lab.history.specificity import Hierarchy, nearest
from redfirst.worker import copying

SLOW_BYSTANDER = {"tests/test_a_slow.py": "import time\n\ndef test_slow():\n    time.sleep(0.2)\n"}
ROUNDING_FAILURES = [
    "tests/test_cart.py::test_receipt",
    "tests/test_cart.py::test_total",
    "tests/test_price.py::test_rounds_half_up",
]


def repository(home, *commits):
    (home / "project").mkdir()
    project = Project(home / "project")
    project.env["XDG_CACHE_HOME"] = str(home / "cache")
    for files in commits:
        project.write(files).commit()
    return project


def edited(name, old, new):
    return {name: SHOP[name].replace(old, new)}


def history(project, *arguments, status=0):
    done = project.redfirst("lab", "history", *arguments, status=status)
    assert "Traceback" not in done.output
    return done


def cases_of(project, *lines, options=(), status=0):
    file = project.root.parent / "cases.txt"
    file.write_text("\n".join(lines))
    return json.loads(history(project, "--json", "--cases", str(file), *options, status=status).stdout)["cases"]


def commit_id(project, ref):
    return project.run("git", "rev-parse", ref).stdout.strip()


def everything_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_it_replays_the_latest_commits_in_a_copy_and_resumes(tmp_path):
    runs = tmp_path / "runs"
    mark = "'.' * ('REDFIRST_TRIAL_COPY' not in os.environ)"
    counting = {"conftest.py": f"import os\nwith open({str(runs)!r}, 'a') as file:\n    file.write({mark})\n"}
    project = repository(tmp_path, SHOP | SLOW_BYSTANDER | counting | edited(*BREAK_ROUNDING), SHOP, {"NEWS": "1"})
    project.write({"shop/price.py": "raise SystemExit('an edit that is not committed')"})
    before = everything_in(project.root)

    report = json.loads(history(project, "--json").stdout)

    red, green = report["cases"]
    assert (red["tests"], red["source"]) == (commit_id(project, "HEAD~1"), commit_id(project, "HEAD~2"))
    assert (red["state"], red["failures"], red["missed"], red["false_failures"]) == ("red", ROUNDING_FAILURES, [], [])
    assert red["first_failure"] < red["own_first_failure"]
    assert red["selected"] > 0
    assert red["respected"] == {"method": {"cases": 2, "held": 2}, "direct": {"cases": 0, "held": 0}}
    assert (green["state"], green["failures"], green["first_failure"]) == ("green", [], None)
    assert report["totals"]["first_failure"]["mean"] == red["first_failure"]
    # Each commit runs plainly and is recorded, and each case runs once. The red one is confirmed. Trials do not count.
    assert len(runs.read_text()) == 2 * 2 + 2 + 1

    text = history(project).stdout
    assert "2 cases: 1 red, 1 green, 0 skipped" in text
    assert "missed 0 of 3 new failures" in text
    assert len(runs.read_text()) == 7
    assert everything_in(project.root) == before


def test_proofs_say_whether_the_most_specific_test_is_nearest_the_edit(tmp_path):
    project = repository(tmp_path, SHOP | edited(*BREAK_ROUNDING), SHOP)
    (case,) = cases_of(project, "HEAD HEAD~1", options=["--prove"])
    (proof,) = case["proofs"]
    # Each of the three failing tests calls one function, and only one calls the edited function itself.
    assert proof["nearest"] == {"method": 1, "direct": 1 / 3, "any": 1 / 3}


def test_a_covering_test_that_passes_breaks_the_order():
    nodes = [{"tests": tests, "size": size} for size, tests in enumerate([["low"], ["mid", "twin"], ["top"]], 1)]
    hierarchy = Hierarchy({"nodes": nodes, "edges": [[1, 0], [2, 1]]})
    assert hierarchy.respected(["low", "mid", "top"], known=[]) == {"cases": 2, "held": 1}
    assert hierarchy.respected(["low", "mid"], known=["top", "twin"]) == {"cases": 2, "held": 2}
    assert nearest(["low", "top", "new"], {"low": 3, "top": 2}, {"method": hierarchy}) == {"method": 0, "any": 1 / 3}
    assert nearest(["low", "top"], {"low": 2, "top": 2}, {"method": hierarchy}) is None
    assert nearest(["low", "top"], {}, {"method": hierarchy}) is None


def test_the_copy_runs_under_an_editable_install_of_any_layout(tmp_path):
    def moved(files):
        return {f"python/{name}" if name.startswith("shop/") else name: text for name, text in files.items()}

    project = repository(tmp_path, moved(SHOP | edited(*BREAK_ROUNDING)), moved(SHOP))
    # This is what the .pth file of an editable install does.
    (tmp_path / "sitecustomize.py").write_text(f"import sys\nsys.path.append({str(project.root / 'python')!r})\n")
    project.env["PYTHONPATH"] = str(tmp_path)
    before = everything_in(project.root)

    (case,) = cases_of(project, "HEAD HEAD~1")

    assert case["failures"] == ROUNDING_FAILURES
    assert everything_in(project.root) == before


def test_a_test_that_fails_only_in_our_order_is_a_false_failure(tmp_path):
    files = {
        "app.py": "ready = []\n\ndef prepare():\n    ready.append(1)\n\ndef use():\n    return len(ready) > 0\n",
        "tests/test_a.py": "import app\n\ndef test_prepare():\n    app.prepare()\n",
        "tests/test_b.py": "import app\n\ndef test_use():\n    assert app.use()\n",
    }
    project = repository(tmp_path, files, {"app.py": files["app.py"].replace("> 0", ">= 1")})

    (case,) = cases_of(project, "HEAD~1 HEAD")

    assert (case["state"], case["failures"]) == ("green", [])
    assert case["false_failures"] == ["tests/test_b.py::test_use"]


def test_cases_that_do_not_run_are_skipped_with_their_cause(tmp_path):
    renamed = edited("shop/price.py", "def label", "def tag")
    project = repository(tmp_path, SHOP | renamed, SHOP, {"tests/test_more.py": "def test_more(): pass\n"})

    cases = cases_of(project, "HEAD HEAD~2", "HEAD HEAD~1", "HEAD~2 HEAD", status=1)

    assert [case["state"] for case in cases] == ["skipped"] * 3
    assert "tests/test_cart.py cannot be collected: ImportError: cannot import name 'label'" in cases[0]["problem"]
    assert "the same source" in cases[1]["problem"]
    assert "itself, its tests do not run: tests/test_cart.py cannot be collected" in cases[2]["problem"]


def test_a_project_without_tests_and_a_run_that_hangs_are_named(tmp_path):
    hanging = {"test_app.py": "import time\n\ndef test_wait():\n    time.sleep(600)\n"}
    project = repository(tmp_path, {"app.py": "a = 1\n"}, {"app.py": "a = 2\n"}, hanging)
    assert "pytest finds no tests" in history(project, "--commits", "1", status=1).output
    (case,) = cases_of(project, "HEAD HEAD~2", options=["--timeout", "1"], status=1)
    assert "still running after 1 s" in case["problem"]


def test_it_needs_a_repository_with_history_and_a_pytest_command(tmp_path):
    project = repository(tmp_path)
    project.env["GIT_CEILING_DIRECTORIES"] = str(tmp_path)
    assert "run this in a clone" in history(project, status=2).output
    project.write(SHOP).commit()
    assert "pytest suites only" in history(project, "--", "mvn", "test", status=2).output
    with pytest.raises(UserError, match="too few commits"):
        Repository(project.root).latest_cases(5, [-1, 1])
    project.write(edited(*BREAK_ROUNDING)).commit()
    project.git("clone", "-q", "--depth=1", project.root.as_uri(), "../shallow")
    with pytest.raises(UserError, match="git fetch --unshallow"):
        Repository(tmp_path / "shallow").latest_cases(5, [-1, 1])


def test_steps_count_only_the_commits_that_change_python_source(tmp_path):
    steps = [
        files for n in range(4) for files in ({"app.py": f"a = {n}\n"}, {"tests/test_a.py": f"#{n}", "NEWS": f"{n}"})
    ]
    project = repository(tmp_path, *steps)
    newest, second, third, oldest = (commit_id(project, f"HEAD~{n}") for n in (1, 3, 5, 7))

    assert Repository(project.root).latest_cases(2, [-1, 1, -3, 3]) == [
        (newest, second),
        (newest, oldest),
        (second, third),
        (second, newest),
    ]


def test_a_file_of_cases_is_read_as_people_save_it(tmp_path):
    project = repository(tmp_path, {"app.py": "a = 1\n"}, {"app.py": "a = 2\n"})
    new, old = commit_id(project, "HEAD"), commit_id(project, "HEAD~1")
    file = tmp_path / "cases.csv"
    file.write_bytes(f'\ufeffTests;Source\r\n\r\n"{new[:7]}";{old}\r\nHEAD~1\tmain # forward\r\nHEAD, HEAD~1'.encode())
    assert Repository(project.root).read_cases(file) == [(new, old), (old, new)]
    for text, message in (
        ("HEAD HEAD~1\nHEAD\n", "line 2: give two commits"),
        ("HEAD --all\n", "line 1: git knows no commit '--all'"),
        ("# none\n", "holds no case"),
    ):
        file.write_text(text)
        with pytest.raises(UserError, match=message):
            Repository(project.root).read_cases(file)


def test_the_source_moves_and_comes_back_while_the_tests_stay(tmp_path):
    old = {"pkg/a.py": "old", "pkg/data": "a file", "pkg/tests/data.json": "old", "conftest.py": "old", "tox.ini": ""}
    project = repository(tmp_path, {f"inner/{name}": text for name, text in old.items()} | {"outside.py": "old"})
    (project.root / "inner/pkg/data").unlink()
    new = dict.fromkeys(["pkg/a.py", "pkg/data/[b].py", "pkg/tests/data.json", "conftest.py", "tox.ini"], "new")
    project.write({f"inner/{name}": text for name, text in new.items()} | {"outside.py": "new"}).commit()

    with Checkout(Repository(project.root / "inner"), "HEAD", SuiteSetup([sys.executable])) as checkout:

        def files():
            return {
                path.relative_to(checkout.root).as_posix(): path.read_text() for path in copying.files_of(checkout.root)
            }

        checkout.move_source("HEAD~1")
        staying = dict.fromkeys(["pkg/tests/data.json", "conftest.py", "tox.ini"], "new")
        assert files() == {"pkg/a.py": "old", "pkg/data": "a file"} | staying
        checkout.move_source("HEAD")
        assert files() == new


def test_the_figures():
    seconds = {"a": 1, "b": 3, "c": 6}
    assert share_to_first(["b", "new", "a", "c"], {"a", "c"}, seconds) == 40
    assert share_to_first(["b"], {"a"}, seconds) == 100
    figures = totals(
        [
            CaseResult("1", "2", "red", None, ["a", "b"], 10, 40, 50, missed=["a"], false_failures=["c"], gone=["c"]),
            CaseResult("1", "3", "red", None, ["a"], 20, 60, 0, missed=["a"]),
            CaseResult("1", "4", "green", selected=10),
            CaseResult("1", "5", "skipped", "it hangs"),
        ]
    )
    assert figures["first_failure"] == {"mean": 15, "median": 15}
    assert figures["selected"] == {"mean": 20, "median": 10}
    assert [figures[key] for key in ("red", "green", "skipped", "failures", "missed")] == [2, 1, 1, 3, 2]
    assert [figures[key] for key in ("red_cases_missed", "cases_with_false_failures", "named", "gone")] == [1, 1, 0, 1]
