"""Why a run did not finish, in words."""

from redfirst.core.model.findings import Ending, LastRun
from redfirst.report.text import some

SENTENCES: dict[Ending, str] = {
    "start-up": "it stopped before any test ran",
    "collection": "some tests could not be collected",
    "build": "the build failed for a reason other than a new failure, and may not have reached every test",
    "interrupt": "it was interrupted",
    "crash": "it crashed or was killed, or it is still running",
    "unrecorded": "redfirst switched itself off during it, and does not know its outcome",
}


def unfinished(run: LastRun) -> str:
    """One sentence for a run that did not finish, and nothing for one that did."""
    during = f", during {some(run.running, 'redfirst triage --json')}" if run.running else ""
    sentence = "it crashed or was killed" if run.ending == "crash" and run.ended else SENTENCES.get(run.ending)
    return f"the run did not finish: {sentence}{during}" if run.ending else ""
