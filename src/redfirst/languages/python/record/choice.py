"""Which recorder serves this Python."""

import sys

from redfirst.languages.python.analysis.cache import Cache
from redfirst.languages.python.project import Project
from redfirst.languages.python.record.recorder import Recorder


def started(project: Project, cache: Cache, probes: bool = False) -> Recorder:
    """The recorder for this Python: probes on 3.11, or where other tools hold sys.monitoring's ids."""
    recorder: Recorder | None = None
    if sys.version_info >= (3, 12) and not probes:
        from redfirst.languages.python.record.monitoring import Monitor

        recorder = Monitor(project, cache) if len(Monitor.free_tools()) >= 2 else None
    if recorder is None:
        from redfirst.languages.python.record.probes import Prober

        recorder = Prober(project, cache)
    recorder.start()
    return recorder
