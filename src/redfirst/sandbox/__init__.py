"""Running tests on a private variant of a project: for `prove`, `recheck` and the lab."""
