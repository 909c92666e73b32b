"""A pytest plugin that saves what the default order and triage were given in a red run. See heuristics.py."""

import os
import pickle
import time
from pathlib import Path

from redfirst.core.rank import orders
from redfirst.core.triage import outcomes

_smart, _triage, _seen = orders.smart, outcomes.triage, {}


def smart(suite, change):
    _seen.setdefault("order", pickle.dumps((suite, change)))
    return _smart(suite, change)


def triage(failing, passing, functions, change, locate, edits_of):
    if "triage" not in _seen:
        edits = {test.name: edits_of(test) for test in failing}
        _seen["triage"] = pickle.dumps((list(failing), list(passing), functions, change, edits))
        _seen["failing"] = set(edits)
    return _triage(failing, passing, functions, change, locate, edits_of)


orders.smart, outcomes.triage = smart, triage


def pytest_unconfigure():
    if {"order", "triage"} <= _seen.keys():
        Path(os.environ["REDFIRST_CASES"], f"{time.time_ns()}.seen").write_bytes(pickle.dumps(_seen))
