"""Writes unittest's tests in the order they ran, with their seconds and outcomes, under the names that pytest gives."""

import atexit
import json
import os
import sys
import time
import unittest

tests, last = {}, [0.0]


def name_of(case):
    return f"{type(case).__module__.replace('.', '/')}.py::{type(case).__qualname__}::{case._testMethodName}"


def hear(event, outcome):
    plain = getattr(unittest.TextTestResult, event)

    def heard(result, case, *rest):
        if isinstance(case, unittest.TestCase) and not hasattr(case, "test_case"):
            entry = tests.setdefault(name_of(case), {"seconds": 0.0, "outcome": "passed"})
            if event == "startTest":
                last[0] = time.perf_counter()
            elif event == "stopTest":
                entry["seconds"] += time.perf_counter() - last[0]
            elif entry["outcome"] != "failed" and (event != "addSubTest" or rest[1]):
                entry["outcome"] = outcome
        return plain(result, case, *rest)

    setattr(unittest.TextTestResult, event, heard)


def write(owner=os.getpid()):  # noqa: B008
    if tests and os.getpid() == owner:
        with open(os.environ["TIMELINE"], "w", encoding="utf-8") as file:
            json.dump({"tests": tests}, file)


if "pytest" not in sys.orig_argv:
    for event in ("startTest", "stopTest", "addError", "addFailure", "addSubTest", "addUnexpectedSuccess"):
        hear(event, "failed")
    hear("addSkip", "skipped")
    atexit.register(write)
