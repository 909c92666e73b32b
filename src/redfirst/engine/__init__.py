"""The workspace, which owns a project's state, and the life of one run."""
