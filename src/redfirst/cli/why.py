"""redfirst why: the reason for one test's place, in the last run and in the next."""

import argparse

from redfirst.cli.common import (
    ORDERING,
    add_changed,
    add_json,
    add_options,
    find_test,
    next_plan,
    open_current,
    print_json,
)
from redfirst.report import because
from redfirst.report.reasons import worded
from redfirst.report.text import counted, gist, printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("test", metavar="TEST", help="its id, its number, or an ending of its id")
    add_options(parser, *ORDERING)
    add_changed(parser)
    add_json(parser)


def main(args: argparse.Namespace) -> int:
    workspace = open_current(args)
    test = find_test(workspace.state, args.test)
    plan = next_plan(workspace)
    places = {}
    last = workspace.state.last_run
    order = list(dict.fromkeys([*last.outcomes, *last.planned])) if last else []
    if last and test.name in last.reasons and test.name in order:
        places["last_run"] = {
            "position": order.index(test.name) + 1,
            "of": len(order),
            "reason": worded(last.reasons[test.name]),
        }
    if test.name in plan.reasons:
        position = plan.tests.index(test.name) + 1
        places["next_run"] = {"position": position, "of": len(plan.tests), "reason": worded(plan.reasons[test.name])}
    is_left_out = bool(last and test.number in last.unaffected)
    then = because.UNAFFECTED if is_left_out else because.by_test(last.because if last else ()).get(test.name)
    now = because.by_test(plan.because).get(test.name)
    functions = test.ran.intersection_cardinality(workspace.state.suite(()).functions)
    if args.json:
        facts = {"duration": test.duration, "functions": functions, "history": test.history, "affected": now}
        print_json({"test": test.name, "id": test.number, "last_run": None, "next_run": None, **places, **facts})
        return 0
    print(f"{printable(test.name)}  (id {test.number})")
    told = {
        moment: [f"{at['position']} of {at['of']}: {printable(str(at['reason']))}"] for moment, at in places.items()
    }
    if then:
        told.setdefault("last_run", []).append(f"{'left out' if is_left_out else 'affected'}: {then}")
    for moment, lines in sorted(told.items()):
        print(f"  {moment.replace('_', ' ')}  " + "\n            ".join(lines))
    print(f"  now       affected: {now}" if now else f"  now       {because.UNAFFECTED}")
    seconds = "" if test.duration is None else f" in {test.duration * 1000:,.1f} ms"
    print(f"  record    runs {counted(functions, 'function')} under test{seconds}")
    if test.history:
        print(f"  history   {test.history}  (newest last: p passed, f failed, s skipped, k flaky)")
    if test.failure:
        print(f"  failure   {gist(test.failure.message)}")
    return 0
