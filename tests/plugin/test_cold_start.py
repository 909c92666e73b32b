import pytest
from throwaway import BREAK_ROUNDING, BYSTANDERS, SHOP, Project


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
    assert "there is no git history" in repository.pytest(status=1).notices[0]
