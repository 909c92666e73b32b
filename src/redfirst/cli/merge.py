"""redfirst merge: join the stores of shards or branches."""

import argparse
from pathlib import Path

from redfirst.cli.common import add_json, add_options, notify, print_json, project
from redfirst.core.merge import merged, shard_trouble
from redfirst.errors import UserError
from redfirst.report.text import counted
from redfirst.run import IMPORTED, Run
from redfirst.store.database import DamagedStoreError, Store


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The result goes into the project's store, or --store. Of each test, the latest record is kept."
    parser.add_argument("stores", nargs="+", type=Path, metavar="STORE", help="a store file, or the folder of one")
    parser.add_argument("--check", action="store_true", help="exit with 1 if shards are missing or their plans differ")
    add_options(parser)
    add_json(parser)


def main(args: argparse.Namespace) -> int:
    root, settings = project(args)
    target = Store(settings.store_under(root))
    paths = [path / "store.db" if path.is_dir() else path for path in args.stores]
    for path in paths:
        if not path.is_file():
            raise UserError(f"there is no store at {path}; nothing was merged")
    try:
        existing = target.load()
        ledgers = [Store(path).load() for path in paths]
    except DamagedStoreError as error:
        raise UserError(f"{error.what}; nothing was merged. Leave it out, or run its tests again") from None
    for path, ledger in zip(paths, ledgers, strict=True):
        if not ledger.runner:
            raise UserError(f"{path} is empty; nothing was merged. Leave it out, or run its tests again")
    if len(runners := {ledger.runner for ledger in [existing, *ledgers]} - {"", IMPORTED}) > 1:
        raise UserError(
            f"these stores hold {' and '.join(sorted(runners))} tests; merge each kind into its own --store"
        )
    ledger = merged(existing, ledgers)
    last = ledger.last_run
    trouble = shard_trouble(last.shards) if last else []
    if last and len(last.shards) > 1:
        Run(root, settings, ledger.runner, notify, ledger).triage(last)
    target.save(ledger)
    for line in trouble:
        notify(line)
    if args.json:
        print_json({"tests": len(ledger.records), "shards": last.shards if last else {}, "trouble": trouble})
    else:
        print(f"merged {counted(len(paths), 'store')} into {target.path}: {counted(len(ledger.records), 'test')}")
    return 1 if trouble and args.check else 0
