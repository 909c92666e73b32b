"""Processes that run tests on request, and private copies of a project for them: for watch, trials and the lab."""
