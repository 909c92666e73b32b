"""Red runs, kept so that heuristics.py can replay them. Nothing is kept unless REDFIRST_CASES names a folder."""

import os
import pickle
from pathlib import Path

FOLDER = os.environ.get("REDFIRST_CASES")
PLUGIN = ["-pranking_inputs"] if FOLDER else []


def keep(group, failing, guilty, seconds):
    """Label the oldest unlabelled run in which all these tests failed.

    `guilty` has the edits or files that broke a test, where that is known. `seconds` are the clean durations.
    """
    for path in sorted(Path(FOLDER).glob("*.seen")) if FOLDER else ():
        try:
            seen = pickle.loads(path.read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            continue  # It belongs to another job, which is writing or labelling it.
        if seen["failing"].issuperset(failing):
            case = seen | {"group": group, "failing": set(failing), "guilty": guilty, "seconds": seconds}
            path.with_suffix(".case").write_bytes(pickle.dumps(case))
            path.unlink()
            return
