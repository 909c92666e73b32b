import subprocess
import sys

import pytest

from redfirst.cli import main
from redfirst.lab.studies.prioritization import judge, stratum_of
from redfirst.lab.studies.scoring import TECHNIQUES

COUNT = 10
NAME = "=<b>$shop$</b>"
TESTS = {
    f"tests/test_{part}.py": "import shop\n"
    + "".join(f"def test_{n}(): assert shop.f{n}(shop.common(1)) == 2\n" for n in range(part * 2, part * 2 + 2))
    for part in range(COUNT // 2)
}


def source(rewritten):
    """Each rewritten function has one new line, and keeps one old line that could be mutated too."""
    text = f"def common(x):\n    return x {'* 1 + 1 - 1' if len(rewritten) > 1 else ''}\n"
    for n in range(COUNT):
        text += f"def f{n}(x):\n    y = x + 1\n    return y{' + 1 - 1' * (n in rewritten)}\n"
    return text


@pytest.fixture(scope="module")
def study(shared_lab, need):
    lab = shared_lab
    repository = lab.write("repository", TESTS | {".gitattributes": "tests export-ignore"})

    def git(*arguments):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
        return subprocess.check_output([need("git"), *identity, *arguments], cwd=repository, text=True)

    git("init", "-q")
    versions = {
        "v1": source([]),
        "v2": source([9]),
        "bad": "def broken(:",
        "v3": source([9, 6]),
        "v4": source([9, 6, 3]),
    }
    for tag, text in versions.items():
        lab.write("repository", {"src/shop.py": text})
        git("add", ".")
        git("commit", "-qm", tag)
        git("tag", tag)
    lab.write("repository", {"src/shop.py": "not committed"})
    entry = f"[[program]]\nname = '{NAME}'\nrepository = 'repository'\nversions = {list(versions)}\n"
    lab.write("", {"study.toml": f"{entry}command = {list(lab.pytest)}"})
    result = lab.run(
        "prioritization",
        "--study",
        "study.toml",
        "--operators",
        "arithmetic",
        "--check",
        0,
        "--repeats",
        1,
        command=None,
    )
    result.status = git("status", "--porcelain", "--ignored")
    result.observations, result.page = (
        lab.table("observations.csv"),
        (lab.out / "prioritization.html").read_text("utf-8"),
    )
    result.faults = lab.table("faults.csv")
    return result


def scores(study, granularity, technique):
    return [
        float(o["apfd"]) for o in study.observations if (o["granularity"], o["technique"]) == (granularity, technique)
    ]


def test_every_technique_is_observed_on_every_pair(study):
    assert len(study.observations) == 3 * 2 * len(TECHNIQUES)
    assert scores(study, "method", "untreated") == [5, 35, 65]
    assert scores(study, "class", "untreated") == [10, 30, 70]
    assert scores(study, "class", "optimal") == [90, 90, 90]
    for technique in ("optimal", "method-diff-total", "method-diff-addtl"):
        assert scores(study, "method", technique) == [95, 95, 95]


def test_faults_lie_in_the_changed_lines_only(study):
    assert {(row["function"], row["line"]) for row in study.faults if row["version"] == "v2"} == {
        ("src/shop.py::f9", "32")
    }


def test_faults_that_most_tests_detect_are_left_out(study):
    assert study.data["pairs"][1]["fates"] == {"used": 2, "too easy": 2, "undetected": 1}


def test_a_version_that_does_not_build_is_bridged(study):
    assert [(pair["previous"], pair["version"]) for pair in study.data["pairs"]] == [
        ("v1", "v2"),
        ("v2", "v3"),
        ("v3", "v4"),
    ]
    (problem,) = study.data["skipped"]
    assert "bad is skipped: it does not build" in problem
    assert "SyntaxError" in problem


def test_the_repository_is_untouched(study):
    assert study.status == " M src/shop.py\n"


def test_the_report_opens_with_a_recommendation(study):
    assert study.data["best"] in ("method-diff-total", "method-diff-addtl", "smart")
    assert study.page.index(f"Use --order {study.data['best']}.") < study.page.index("<h2>")
    assert "too few to rule out chance" in study.page
    assert study.page.count("data:image/svg+xml") == 2


def test_the_analysis_has_the_papers_shape(study):
    analysis = study.data["analysis"]["method"]
    assert [term["freedom"] for term in analysis["untreated"]["anova"]] == [6, 14]
    assert [len(analysis[name]["comparisons"]) for name in ("untreated", "random", "pairwise")] == [6, 6, 15]


def test_names_stay_text(study):
    assert "<b>" not in study.page
    assert study.observations[0]["program"] == f"'{NAME}'"


def test_one_pair_of_folders_gives_scores_but_no_statistics(lab):
    lab.write("shop-1", TESTS | {"shop.py": source([])})
    # The new test alone detects the fault, and the coverage of the old version knows nothing of it.
    new_test = {"tests/test_0_new.py": "import shop\ndef test_new(): assert shop.new(1) == 2"}
    lab.write("shop-2", TESTS | new_test | {"shop.py": source([]) + "def new(x): return x + 1"})
    data = lab.run("prioritization", "shop-1", "shop-2", "--operators", "deletion", "--check", 0).data
    apfd = data["means"]["method"]["apfd"]
    assert apfd["method-addtl"] == apfd["method-diff-total"] == pytest.approx(100 * 0.5 / 11)
    assert apfd["smart"] == apfd["optimal"]
    assert data["analysis"]["method"]["random"].keys() == {"message"}
    assert "Too few observations" in (lab.out / "prioritization.html").read_text("utf-8")
    arguments = "prioritization", "shop-1", "shop-2", "--operators", "deletion", "--check", 0
    own = lab.run(*arguments, "--coverage", "own").data
    assert own["means"]["method"]["apfd"]["method-diff-total"] == apfd["optimal"]
    assert "which a real run does not have" in own["recommendation"][-1]
    common = lab.run(*arguments, "--tests", "common", status=1).data
    assert (common["pairs"][0]["fates"], common["design"]["tests"]) == ({"undetected": 1}, "common")


def test_faults_are_also_scored_by_the_share_of_tests_that_detect_them(study):
    assert {name: stratum["faults"] for name, stratum in study.data["strata"].items()} == {"over 5%": 6}
    assert study.data["strata"]["over 5%"]["apfd"]["untreated"] == 35
    assert list(map(stratum_of, (1 / 400, 1 / 399, 0.05, 0.2))) == ["up to 0.25%", "0.25 to 1%", "1 to 5%", "over 5%"]


@pytest.mark.parametrize(
    ("detecting", "fate"), [([], "undetected"), ([0, 2], "used"), ([6, 7, 8], "used"), ([0, 1, 2], "too easy")]
)
def test_the_twenty_percent_rule_needs_both_granularities(detecting, fate):
    assert judge(detecting, class_of=[0, 0, 1, 2, 3, 3, 4, 4, 4, 4]) == fate


@pytest.mark.parametrize(
    ("arguments", "study_file", "message"),
    [
        ("a b", "", "give the test command after `--`"),
        ("a -- PYTHON", "", "needs at least two versions"),
        ("a nowhere -- PYTHON", "", "'nowhere' is neither a folder nor a git ref"),
        ("a b -- no-such-program", "", "there is no program 'no-such-program'"),
        ("a b --patch missing.patch -- PYTHON", "", "cannot read the patch"),
        ("a b --patch c=s.toml -- PYTHON", "", "patches for 'c', which is not one of a, b"),
        ("a b --out s.toml -- PYTHON", "", "check --out and --work"),
        ("a b --cluster nonsense://x -- PYTHON", "", "no Dask scheduler answers"),
        ("--study s.toml", "[[program", "cannot be read as UTF-8 TOML"),
        ("--study s.toml", "name = 'x'", "has no [[program]] table"),
        ("--study s.toml", "[[program]]\nversions = [1.10, 1.20]", "`versions` must be text in quotes"),
        ("--study s.toml", "[[program]]\nversion = 'a'", "unknown key 'version'"),
        ("--study s.toml", "[[program]]\nversions = ['a', 'b']", "`command` is missing"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, monkeypatch, capsys, arguments, study_file, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for folder in "ab":
        (tmp_path / folder).mkdir()
    (tmp_path / "s.toml").write_text(study_file)
    assert main(["lab", "prioritization", *(sys.executable if w == "PYTHON" else w for w in arguments.split())]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("experiment", ["prioritization", "inclusion"])
def test_without_the_extra_it_says_what_to_install(monkeypatch, capsys, experiment):
    monkeypatch.setitem(sys.modules, "statsmodels", None)
    assert main(["lab", experiment, "--", "pytest"]) == 2
    assert 'pip install ".[lab]"' in capsys.readouterr().err
