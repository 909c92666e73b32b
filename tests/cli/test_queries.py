import os
import sys

import pytest
from throwaway import BREAK_ROUNDING, SHOP, Project

from redfirst import settings
from redfirst.cli import COMMANDS, main
from redfirst.core.model.findings import LastRun, LikelyCause
from redfirst.errors import UserError
from redfirst.report import ci

HALF_UP = "tests/test_price.py::test_rounds_half_up"


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("broken")).write(SHOP)
    project.pytest(status=0)
    project.edit(*BREAK_ROUNDING)
    project.predicted = project.json("order")["order"]
    project.foreseen = project.json("changes")
    project.ran = project.pytest(status=1).ids
    return project


def test_order_and_changes_foresee_the_run_and_explain_it_afterwards(broken):
    assert broken.predicted == broken.ran
    (change,) = broken.foreseen["changes"]
    assert (change["name"], change["status"], change["lines"]) == ("shop/price.py::rounded", "changed", 1)
    assert "shop/price.py::rounded  (1 line; 1 block at line 5; run by 4 tests)" in broken.redfirst("changes").output
    why = broken.redfirst("why", "test_rounds_half_up").output
    assert "runs a changed block of shop/price.py::rounded" in why
    assert "failed last time" in why


def test_ids_last_and_follow_the_suites_order(broken):
    assert [(test["id"], test["name"]) for test in broken.json("tests")["tests"]][-1] == (6, HALF_UP)


def test_unknown_names_say_what_to_do(broken):
    assert f"did you mean {HALF_UP}" in broken.redfirst("why", "half", status=2).output
    assert "spell it as" in broken.redfirst("covering", "nothing", status=2).output
    assert "choose from smart" in broken.redfirst("order", "--order", "best", status=2).output


def test_without_a_store_the_first_step_is_named(throwaway):
    assert "run `pytest --redfirst`" in throwaway.redfirst("triage", status=2).output
    assert not throwaway.store.parent.exists()


def test_replay_repeats_the_last_order(broken):
    assert broken.redfirst("replay", "--readonly", status=1).ids == broken.ran


@pytest.mark.parametrize("text", ["5\n1\n4\n", "\ufeffID\r\n5;1\r\n\r\n# A comment\r\ntest_label\r\n"])
def test_replay_runs_exactly_a_file(broken, tmp_path, text):
    (tmp_path / "order.txt").write_bytes(text.encode())
    assert broken.redfirst("replay", "--readonly", tmp_path / "order.txt").order == [
        "test_refund",
        "test_count",
        "test_label",
    ]


def test_replay_names_the_line_that_is_wrong(broken):
    assert "line 2: no recorded test has the id 99" in broken.redfirst("replay", "-", stdin="1\n99\n", status=2).output


def test_causes_for_ci(broken):
    assert f"**Read first:** `{HALF_UP}`" in broken.redfirst("triage", "--format", "markdown").output
    error, warning = broken.redfirst("triage", "--format", "github").stdout.splitlines()
    assert error.startswith("::error file=tests/test_price.py,line=11,title=read first%3A tests/test_price.py%3A%3A")
    assert warning.startswith("::warning file=shop/price.py,line=5,")


def test_users_text_stays_text_in_ci(tmp_path):
    name = "t[`<b>\n::error::x,%]"
    run = LastRun(causes=[LikelyCause(name, [name], [name], [], "a\rb %0A", "code")])
    assert "**Read first:** `` t[`<b>\\n::error::x,%] ``" in list(ci.markdown(run))
    (line,) = ci.annotations(run, tmp_path)
    assert line.startswith("::error title=read first%3A t[`<b>\\n%3A%3Aerror%3A%3Ax%2C%25]::a\\rb %250A%0A")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: redfirst {command}" in capsys.readouterr().out


def test_the_command_line_beats_redfirst_toml_beats_pyproject(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.redfirst]\nseed = 1\nfold = true\norder = "random"')
    (tmp_path / "redfirst.toml").write_bytes('\ufeffSeed = 2\r\norder = "Fastest"\r\n'.encode())
    found = settings.load(tmp_path, {"order": "failed", "seed": None})
    assert (found.order, found.seed, found.fold) == ("failed", 2, True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('odrer = "smart"', "unknown setting 'odrer'; choose from order"),
        ('level = "line"', "choose from block, method"),
        ('fold = "yes"', "use true or false"),
        ('source = ["missing"]', "there is no"),
        ("budget = 30", "such as 30s"),
        ("order = ", "line 1"),
    ],
)
def test_a_wrong_setting_names_the_valid_values(tmp_path, text, expected):
    (tmp_path / "redfirst.toml").write_text(text + "\n")
    with pytest.raises(UserError, match=expected):
        settings.load(tmp_path)


@pytest.mark.parametrize("command", [["order"], ["changes"], ["run", "--", "java", "-version"], ["import", "--help"]])
def test_commands_need_no_pytest(recorded_shop, need, command):
    need("java")
    recorded_shop.env["XDG_CACHE_HOME"] = os.devnull  # The agent cannot be built, so java runs at once without it.
    script = "import sys; sys.modules['pytest'] = None; from redfirst.cli import main; sys.exit(main())"
    done = recorded_shop.run(sys.executable, "-c", script, *command)
    assert done.status == 0, done


def test_output_is_utf8_unless_an_encoding_is_asked_for(throwaway):
    throwaway.write({"test_it.py": "def test_größe_价():\n    assert 0\n"}).pytest(status=1)
    throwaway.env.update(LC_ALL="C", PYTHONCOERCECLOCALE="0", PYTHONUTF8="0")
    assert "größe_价" in throwaway.redfirst("triage", "--format=markdown", encoding="utf-8").stdout.replace("\\_", "_")
    throwaway.env["PYTHONIOENCODING"] = "cp1252"
    assert throwaway.redfirst("order", encoding="cp1252").stdout == "test_it.py::test_größe_\\u4ef7\n"
