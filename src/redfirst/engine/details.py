"""A run's proofs, diffs and untested lines."""

from redfirst.core.model.details import Details
from redfirst.core.model.findings import LastRun
from redfirst.engine.workspace import Workspace


def details_of(workspace: Workspace, run: LastRun) -> Details:
    """No earlier source is kept yet, so there is nothing to show."""
    return Details()
