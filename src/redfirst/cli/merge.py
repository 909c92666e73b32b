"""redfirst merge: join the stores of shards or branches."""

import argparse
from pathlib import Path

from redfirst.cli.common import add_json, add_options, notify, open_store, print_json
from redfirst.core.model.merge import shard_trouble
from redfirst.engine.diagnosis import triage_again
from redfirst.engine.merging import merge_into
from redfirst.report.endings import unfinished
from redfirst.report.text import counted
from redfirst.runners import registry


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The result goes into the project's store, or --store. Of each test, the latest record is kept."
    parser.add_argument("stores", nargs="+", type=Path, metavar="STORE", help="a store file, or the folder of one")
    parser.add_argument(
        "--check", action="store_true", help="exit with 1 if shards are missing or unfinished, or their plans differ"
    )
    add_options(parser)
    add_json(parser)


def main(args: argparse.Namespace) -> int:
    paths = [path / "store.db" if path.is_dir() else path for path in args.stores]
    workspace = open_store(args)
    merge_into(workspace, paths, registry.kind_named)
    state, last = workspace.state, workspace.state.last_run
    trouble = shard_trouble(last.shards) if last else []
    if last and len(last.shards) > 1:
        triage_again(workspace)
    workspace.save()
    for line in [*trouble, *([unfinished(last)] if last and last.ending else [])]:
        notify(line)
    if args.json:
        print_json(
            {
                "tests": len(state.records),
                "shards": last.shards if last else {},
                "trouble": trouble,
                "state": last.state if last else None,
            }
        )
    else:
        print(
            f"merged {counted(len(paths), 'store')} into {workspace.store_path}: {counted(len(state.records), 'test')}"
        )
    return 1 if (trouble or (last and last.ending)) and args.check else 0
