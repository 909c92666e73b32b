"""redfirst prove: the edits whose undoing mends a failing test."""

import argparse
import signal
import sys
from collections.abc import Callable, Sequence
from functools import partial

from redfirst import git
from redfirst.cli.common import add_json, add_options, find_test, notify, open_recorded, print_json, print_lines
from redfirst.cli.progress import progress_line
from redfirst.core.model.details import Proof
from redfirst.core.proof.patch import for_subfolder
from redfirst.engine import saved_proofs
from redfirst.engine.proving import Proving
from redfirst.engine.secrets import Secrets
from redfirst.engine.workspace import Workspace
from redfirst.errors import UserError
from redfirst.report import proofs as wording
from redfirst.report.text import counted, printable
from redfirst.runners import registry
from redfirst.worker.trials import MAX_COPIES, SandboxTrials

INTERRUPTED = 130


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [TEST ...] [-- pytest ...]"
    parser.epilog = "Trials run in a copy of the project. A pytest command after -- replaces the default."
    parser.add_argument("tests", nargs="*", metavar="TEST", help="default: the test to read of each new cause")
    parser.add_argument("--patch", action="store_true", help="print only the mending diff, for `patch -p1`")
    add_options(parser, "prove-time", "asm", "readonly")
    add_json(parser)


def main(args: argparse.Namespace) -> int:
    if args.patch and args.json:
        raise UserError("give --patch or --json, not both; the JSON holds each proof's patch")
    workspace = open_recorded(args)
    tests = _tests(workspace, args.tests)
    if not tests:
        notify("there is no failure to prove: no test failed in the last run")
        if args.json:
            print_json({"proofs": []})
        return 0
    proofs, proving, is_interrupted = _prove(
        workspace, lambda: open_recorded(args), tests, args.command, not args.tests
    )
    if args.json:
        print_json({"proofs": [proof._asdict() for proof in saved_proofs.for_programs(workspace.root, proofs)]})
    elif args.patch:
        for proof in (proof for proof in proofs if proof.note):
            notify(f"{printable(proof.test)}: {proof.verdict}: {printable(proof.note)}")
        is_in_subfolder = git.top_of(workspace.root) not in (None, workspace.root.resolve())
        patch, needy = for_subfolder(proving.patch()) if is_in_subfolder else (proving.patch(), [])
        if needy:
            notify(f"in this subfolder `git apply` would pass over {printable(needy[0])}; use `patch -p1`")
        sys.stdout.buffer.write(patch.encode(errors="surrogateescape"))
    else:
        print_lines(_told(saved_proofs.for_people(workspace.root, proofs)))
    return INTERRUPTED if is_interrupted else 0


def after_run(open_store: Callable[[], Workspace], started: float) -> None:
    """Prove and print the new causes of a run that began at this time, if it was saved and has any."""
    workspace = open_store()
    last = workspace.state.last_run
    if last and last.stamp >= started and not last.ending and any(cause.new for cause in last.failures):
        proofs, _, _ = _prove(workspace, open_store, _tests(workspace, ()), (), True)
        print_lines(["", *_told(saved_proofs.for_people(workspace.root, proofs))])


def _prove(
    workspace: Workspace, open_store: Callable[[], Workspace], tests: Sequence[str], command: Sequence[str], whole: bool
) -> tuple[list[Proof], Proving, bool]:
    """The last value is whether the user stopped us. With `whole`, causes that split off are proven too."""
    runner = registry.of(workspace, command)
    runner.prepare(workspace)
    proving = Proving(workspace)
    tester_for, seconds = partial(runner.tester, workspace, command), workspace.settings.prove_time
    is_interrupted = False
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with progress_line() as progress:

        def show(trials: int) -> None:
            progress(f"proving cause {len(proving.proofs) + 1}: {counted(trials, 'trial')} so far", 0, 0)

        try:
            with SandboxTrials(workspace.root, workspace.store_path, tester_for, seconds, MAX_COPIES, show) as trials:
                trials.when_out_of_time = f"the {seconds:g} s for proving ran out; allow more with --prove-time"
                trials.prepare()
                runner.sync_files(workspace)
                proving.prove(tests, trials, follow_splits=whole)
        except KeyboardInterrupt:
            is_interrupted = True
    untried = [Proof(test, "undecided", note="proving was interrupted") for test in tests if test not in proving.proofs]
    secrets = Secrets([*command, *runner.last_arguments(workspace)])
    proofs = [proof._replace(note=secrets.masked(proof.note)) for proof in [*proving.proofs.values(), *untried]]
    _save(open_store() if proving.was_regrouped else workspace, workspace, proving, proofs)
    return proofs, proving, is_interrupted


def _tests(workspace: Workspace, texts: Sequence[str]) -> list[str]:
    causes = workspace.state.last_run.causes if workspace.state.last_run else []
    if texts:
        failing = {name for cause in causes for name in cause.tests}  # A file that does not load has no record.
        return list(dict.fromkeys(text if text in failing else find_test(workspace.state, text).name for text in texts))
    return [cause.read_first for cause in [cause for cause in causes if cause.new] or causes]


def _save(stored: Workspace, workspace: Workspace, proving: Proving, proofs: Sequence[Proof]) -> None:
    last = stored.state.last_run
    if not stored.writable or not last or last.stamp != proving.run.stamp:
        return  # A later run has taken this one's place.
    saved_proofs.save(workspace, proving.run, proofs)
    if proving.was_regrouped:
        stored.set_last_run(proving.run, ran_tests=False)
        try:
            stored.save()
        except UserError as error:
            notify(f"the regrouped causes were not saved: {error}")


def _told(proofs: Sequence[Proof]) -> list[str]:
    """Tests that the same patch mends stand together."""
    alike: dict[str, list[Proof]] = {}
    for proof in proofs:
        alike.setdefault((proof.verdict == "proven" and proof.patch) or proof.test, []).append(proof)
    blocks = [
        ["", *(f"test        {printable(proof.test)}" for proof in group), *wording.lines(group[0], whole=True)]
        for group in alike.values()
    ]
    return [line for block in blocks for line in block][1:]
