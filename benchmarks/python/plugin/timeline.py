"""A pytest plugin that writes the tests in the order they ran, with their seconds and outcomes."""

import json
import os
import time

tests = {}
first_failure = []


def pytest_runtest_logreport(report):
    entry = tests.setdefault(report.nodeid, {"seconds": 0.0, "outcome": "passed"})
    entry["seconds"] += report.duration
    if report.outcome != "passed" and entry["outcome"] != "failed":
        entry["outcome"] = report.outcome
    if report.failed and not first_failure:
        first_failure.append(time.time())


def pytest_sessionfinish(session):
    if not hasattr(session.config, "workerinput"):
        with open(session.config.timeline_path, "w", encoding="utf-8") as file:
            json.dump({"tests": tests, "first_failure": first_failure[0] if first_failure else None}, file)


def pytest_configure(config):
    config.timeline_path = os.environ["TIMELINE"]
