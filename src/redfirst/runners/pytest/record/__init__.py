"""Watching tests as they run."""
