"""redfirst merge: join the stores of shards, branches or environments."""

import argparse
from pathlib import Path

from redfirst.cli.common import add_json, add_options, notify, open_store, print_json
from redfirst.core.model.merge import shard_trouble
from redfirst.engine import untested
from redfirst.engine.diagnosis import triage_again
from redfirst.engine.merging import merge_into, take_along
from redfirst.report.endings import unfinished
from redfirst.report.text import counted
from redfirst.runners import registry
from redfirst.settings import DEFAULT_STORE


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The result goes into the project's store, or --store. Of each test, the latest record is kept."
    parser.add_argument(
        "stores", nargs="+", type=Path, metavar="STORE", help="a store file, its folder, or a folder of such folders"
    )
    parser.add_argument(
        "--check", action="store_true", help="exit with 1 if shards are missing or unfinished, or their plans differ"
    )
    add_options(parser, "fail-untested")
    add_json(parser)


def main(args: argparse.Namespace) -> int:
    paths = [store for path in args.stores for store in _stores_at(path)]
    trouble: list[str] = []
    endings: list[str] = []
    environments, fails_gate = 0, False
    for workspace in merge_into(open_store(args), paths, registry.kind_named):
        if (last := workspace.state.last_run) and len(last.shards) > 1:
            triage_again(workspace)
        trouble += shard_trouble(last.shards) if last else []
        endings += [unfinished(last)] if last and last.ending else []
        environments += 1
        fails_gate |= bool(last and untested.fails_gate(workspace, last))
        workspace.save()
        take_along(workspace, paths)
    state, last = workspace.state, workspace.state.last_run
    for line in dict.fromkeys([*trouble, *endings]):
        notify(line)
    if args.json:
        print_json(
            {
                "tests": len(state.records),
                "environments": environments,
                "shards": last.shards if last else {},
                "trouble": trouble,
                "state": last.state if last else None,
            }
        )
    else:
        held = counted(len(state.records), "test") + f", in {environments} environments" * (environments > 1)
        print(f"merged {counted(len(paths), 'store')} into {workspace.store_path}: {held}")
    return 1 if fails_gate or ((trouble or endings) and args.check) else 0


def _stores_at(path: Path) -> list[Path]:
    """A CI service may unpack one shard's folder in place, and those of several side by side."""
    if not path.is_dir():
        return [path]
    homes = {found.parent for found in path.glob(f"*/{DEFAULT_STORE.name}*")}
    return [home / DEFAULT_STORE.name for home in sorted(homes) if not (path / DEFAULT_STORE.name).exists()] or [
        path / DEFAULT_STORE.name
    ]
