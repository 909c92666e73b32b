import pytest
from throwaway import BREAK_ROUNDING, BYSTANDERS, SHOP, Project

from redfirst.engine.base import TARGET_VARIABLES, edited_files


@pytest.fixture
def repository(throwaway, need):
    need("git")
    throwaway.write(SHOP, BYSTANDERS).commit()
    return throwaway


def test_uncommitted_edits_order_and_are_suspected(repository):
    repository.edit(*BREAK_ROUNDING)
    done = repository.pytest(status=1)
    assert "no record yet; 1 function changed" in done.notices[0]
    assert set(done.order[:4]) == {"test_rounds_half_up", "test_refund", "test_total", "test_receipt"}
    assert [cause["suspects"] for cause in repository.causes()] == [["shop/price.py::rounded"]]
    assert repository.run("git", "status", "--porcelain").stdout == " M shop/price.py\n"


def test_the_base_is_the_merge_base_unless_named(repository):
    repository.git("switch", "-qc", "feature")
    repository.edit("shop/cart.py", "len(items)", "len(list(items))")
    repository.commit()
    repository.edit("shop/price.py", "cents / 100", "cents * 0.01")
    repository.commit()
    assert "2 functions changed" in repository.pytest("--redfirst-readonly").notices[0]
    assert repository.pytest("--redfirst-readonly", "--redfirst-base=HEAD~1").order[0] == "test_label"
    assert "git knows no commit 'nowhere'" in repository.pytest("--redfirst-base=nowhere", status=4).output


def test_a_shallow_clone_or_no_git_falls_back_with_a_notice(repository, tmp_path):
    repository.edit(*BREAK_ROUNDING)
    repository.commit()
    repository.git("clone", "-q", "--depth=1", repository.root.as_uri(), str(tmp_path / "shallow"))
    done = Project(tmp_path / "shallow").pytest("--redfirst-base=HEAD~1", status=1)
    assert "the clone is shallow" in done.notices[0]
    assert done.order[0] == "test_bystander_0"
    repository.env["PATH"] = ""
    assert "git cannot be run" in repository.pytest(status=1).notices[0]


@pytest.fixture
def on_feature(repository, monkeypatch):
    """`feature` edits cart.py, after `release` edited price.py. No branch has a usual name."""
    for variable in (*TARGET_VARIABLES, "GITHUB_REF"):
        monkeypatch.delenv(variable, raising=False)
    repository.git("branch", "-M", "stable")
    for branch, edit in (("release", BREAK_ROUNDING), ("feature", ("shop/cart.py", "len(items)", "len(items[:])"))):
        repository.git("switch", "-qc", branch)
        repository.edit(*edit)
        repository.commit()
    return repository


@pytest.mark.parametrize(
    ("refs", "variable", "base"),
    [
        ({"origin/next": "release"}, None, "next"),
        ({"upstream/next": "release"}, None, "next"),
        ({"origin/trunk": "release"}, None, None),
        ({"origin/main": "stable", "origin/develop": "release"}, None, None),
        ({"origin/main": "stable", "upstream/HEAD": "release"}, None, None),
        ({"origin/HEAD": "stable", "origin/next": "release"}, "GITHUB_BASE_REF", None),
        ({"origin/HEAD": "stable", "origin/next": "release"}, "CI_MERGE_REQUEST_TARGET_BRANCH_NAME", None),
        ({"origin/main": "release"}, "GITHUB_BASE_REF", None),
    ],
)
def test_the_base_is_found_under_any_name_and_remote(on_feature, monkeypatch, refs, variable, base):
    on_feature.git("remote", "add", "upstream", "../nowhere")
    for ref, branch in refs.items():
        on_feature.git("update-ref", f"refs/remotes/{ref}", branch)
    if variable:
        monkeypatch.setenv(variable, "next")
    assert list(edited_files(on_feature.root, base)) == ["shop/cart.py"]


def test_a_base_that_cannot_be_found_is_mentioned(on_feature):
    assert "name it with --base" in on_feature.pytest(status=1).notices[0]


def test_two_commits_are_enough_for_a_pull_request_on_github(on_feature, tmp_path, monkeypatch):
    on_feature.git("switch", "-qc", "merged", "release")
    on_feature.git("merge", "-q", "--no-ff", "--no-edit", "feature")
    on_feature.git("clone", "-q", "--depth=2", on_feature.root.as_uri(), str(tmp_path / "shallow"))
    monkeypatch.setenv("GITHUB_REF", "refs/pull/7/merge")
    monkeypatch.setenv("GITHUB_SHA", on_feature.run("git", "rev-parse", "HEAD").stdout.strip())
    assert list(edited_files(tmp_path / "shallow", None)) == ["shop/cart.py"]
