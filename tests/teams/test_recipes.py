"""The scripts of the GitHub Action and of the GitLab template, each run as its service runs it."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from shlex import quote

import pytest
import yaml
from throwaway import BREAK_ROUNDING, SHOP, Project

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text("utf-8"))
STEPS = {step.get("id"): step for step in ACTION["runs"]["steps"]}
JOBS = yaml.safe_load((ROOT / "ci/gitlab.yml").read_text("utf-8"))
PROGRAMS = {
    "REDFIRST_PROGRAM": f"{quote(sys.executable)} -m redfirst",
    "REDFIRST_COMMAND": f"{quote(sys.executable)} -m pytest",
}


class Service:
    def __init__(self, project, folder):
        self.project, self.folder, self.jobs = project, folder, 0

    def checkout(self, cache):
        """A fresh clone at another path, with only the restored folder."""
        self.jobs += 1
        self.project.git("clone", "-q", ".", str(self.folder / f"job {self.jobs}"))
        job = Project(self.folder / f"job {self.jobs}")
        job.env |= PROGRAMS | {"XDG_CACHE_HOME": str(self.folder / f"cache {self.jobs}")}
        if cache:
            shutil.copytree(cache.store.parent, job.store.parent)
        return job

    def run(self, cache=None, request=False, shards=0):
        """The last job, whether all steps passed, the tests that ran, and the summary."""
        jobs = [self.checkout(cache) for _ in range(shards or 1)]
        done = [self.test(job, request, shards and f"{k}/{shards}") for k, job in enumerate(jobs, 1)]
        last = self.checkout(cache) if shards else jobs[0]
        done += [self.merge(last, jobs)] if shards else []
        return (
            last,
            not any(each.status for each in done),
            sorted(t for each in done for t in each.order),
            self.summary(last),
        )


class GitHub(Service):
    def step(self, job, name, **variables):
        files = {f"GITHUB_{kind}": str(self.folder / f"{kind} {job.root.name}") for kind in ("OUTPUT", "STEP_SUMMARY")}
        job.env |= dict.fromkeys(STEPS[name]["env"].keys() - PROGRAMS, "") | files | variables
        job.env["RUNNER_TEMP"] = str(self.folder / f"temp {job.root.name}")
        return job.run("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEPS[name]["run"])

    def test(self, job, request, shard):
        return self.step(job, "test", REDFIRST_SELECTS=str(request).lower(), REDFIRST_SHARD=shard or "")

    def merge(self, job, shards):
        for shard in shards:  # download-artifact unpacks a single artifact in place.
            target = self.folder / f"temp {job.root.name}/redfirst-parts" / (shard.root.name if shards[1:] else "")
            shutil.copytree(shard.store.parent, target)
        return self.step(job, "merge")

    def summary(self, job):
        assert self.step(job, "summary").status == 0
        return Path(job.env["GITHUB_STEP_SUMMARY"]).read_text()


class GitLab(Service):
    def script(self, job, name, part="script", **variables):
        given = JOBS[".redfirst"]["variables"] | JOBS[name]["variables"]
        job.env = {name: str(value) for name, value in given.items()} | job.env | variables
        return job.run("bash", "-eo", "pipefail", "-c", "\n".join(JOBS[name].get(part, JOBS[".redfirst"]["script"])))

    def test(self, job, request, shard):
        job.env |= {"CI_MERGE_REQUEST_IID": "7"} if request else {}
        if not shard:
            return self.script(job, ".redfirst")
        job.env["CI_NODE_INDEX"], job.env["CI_NODE_TOTAL"] = shard.split("/")
        done = self.script(job, ".redfirst-shard")
        self.script(job, ".redfirst-shard", "after_script")
        return done

    def merge(self, job, shards):
        for shard in shards:
            shutil.copytree(shard.root / ".redfirst-parts", job.root / ".redfirst-parts", dirs_exist_ok=True)
        return self.script(job, ".redfirst-merge")

    def summary(self, job):
        return (job.root / "redfirst.md").read_text()


@pytest.fixture(params=[GitHub, GitLab])
def service(request, throwaway, tmp_path):
    throwaway.write(SHOP).commit()
    return request.param(throwaway, tmp_path)


@pytest.mark.parametrize("shards", [0, 2])
def test_main_records_and_a_request_runs_and_proves_what_it_affects(service, shards):
    main, is_green, ran, summary = service.run(shards=shards)
    assert (is_green, len(ran), "no failure in 6 tests" in summary) == (True, 6, True)
    service.project.edit(*BREAK_ROUNDING)
    service.project.commit()
    _, is_green, ran, summary = service.run(main, request=True, shards=shards)
    assert (is_green, ran) == (False, ["test_receipt", "test_rounds_half_up", "test_total"])
    assert "- Proven: " in summary
    assert "+    return int(cents)" in summary


@pytest.mark.parametrize("shards", [0, 1])
def test_a_file_that_does_not_load_gets_a_summary_with_no_cache(service, shards):
    service.project.write({"tests/test_broken.py": "import missing\n"}).commit()
    _, is_green, _, summary = service.run(request=True, shards=shards)
    assert (is_green, "test_broken" in summary) == (False, True)


def test_a_command_that_does_not_start_fails_and_gets_a_summary(service):
    job = service.checkout(None)
    job.env["REDFIRST_COMMAND"] = "no-such-program"
    assert service.test(job, False, "").status
    assert "no run was recorded" in service.summary(job)


@pytest.mark.parametrize("variables", [{"REDFIRST_SHADOW": "true"}, {"CI_MERGE_REQUEST_LABELS": "bug,all tests"}])
def test_a_label_or_shadow_mode_runs_everything_and_gives_the_audit(throwaway, tmp_path, variables):
    throwaway.write(SHOP).commit()
    service = GitLab(throwaway, tmp_path)
    main = service.run()[0]
    throwaway.edit(*BREAK_ROUNDING)
    throwaway.commit()
    job = service.checkout(main)
    job.env |= variables
    assert len(service.test(job, True, "").order) == 6
    assert "selects 3 of these 6 tests. Audit: of 3 new failures" in service.summary(job)


def test_the_action_and_the_manuals_workflows_pass_actionlint(need, tmp_path):
    """actionlint reads no steps of an action, so they are given to it as those of a workflow."""
    manual = (ROOT / "docs/ci.md").read_text("utf-8")
    workflows = [text for text in re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL) if text.startswith("on:")]
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    steps = {
        "on": {"workflow_call": {"inputs": inputs}},
        "jobs": {"a": {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}},
    }
    folder = tmp_path / ".github/workflows"
    folder.mkdir(parents=True)
    for number, text in enumerate([*workflows, yaml.safe_dump(steps), (ROOT / ".github/workflows/ci.yml").read_text()]):
        (folder / f"{number}.yml").write_text(text.replace("OWNER/redfirst@main", "./"))
    shutil.copy(ROOT / "action.yml", tmp_path)
    (tmp_path / ".git").mkdir()
    done = subprocess.run([need("actionlint")], cwd=tmp_path, capture_output=True, text=True)
    assert (len(workflows), done.returncode) == (2, 0), done.stdout + done.stderr
