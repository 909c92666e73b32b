"""A pytest plugin that samples the stack, and writes down how long redfirst spends in each step of a run."""

import atexit
import json
import os
import signal
import time
from collections import Counter

INTERVAL = 0.001
PACKAGE = f"{os.sep}redfirst{os.sep}"
# The innermost of these functions that is on the stack names the step.
STEPS = {
    "Store.load": "loading the store",
    "scan": "listing and comparing the files",
    "PythonFiles.refresh": "listing and comparing the files",
    "Recording.__init__": "starting the recorder",
    "Watchers.begin": "noting and comparing what tests may alter",
    "Watchers.altered": "noting and comparing what tests may alter",
    "unneeded_modules": "selecting",
    "SessionPlugin.needs_values": "selecting",
    "Ordering.order": "ordering",
    "measure": "ordering",
    "Session._triage": "updating the records",
    "Run.save": "saving the store",
    "keep": "keeping the source, and the summary",
    "details_of": "keeping the source, and the summary",
}
seconds, last = Counter(), time.perf_counter()


def step_of(frame):
    step, is_importing = None, False
    while frame:
        code = frame.f_code
        if PACKAGE in code.co_filename:
            if code.co_qualname in STEPS:
                return "importing redfirst" if is_importing else STEPS[code.co_qualname]
            is_importing |= code.co_name == "<module>" or code.co_name == "_load"
            step = "recording, and the rest"
        frame = frame.f_back
    return "importing redfirst" if is_importing else step


def sample(_, frame):
    global last
    earlier, last = last, time.perf_counter()
    seconds[step_of(frame) or "pytest and the tests"] += last - earlier


def write():
    signal.setitimer(signal.ITIMER_REAL, 0)
    with open(os.environ["TIMELINE"] + ".steps", "w") as file:
        json.dump(seconds, file)


signal.signal(signal.SIGALRM, sample)
signal.setitimer(signal.ITIMER_REAL, INTERVAL, INTERVAL)
atexit.register(write)
