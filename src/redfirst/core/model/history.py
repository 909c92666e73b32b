"""What a test's recent outcomes say about its next one."""

from redfirst.core.model.suite import FAILED, FLAKY, PASSED, SKIPPED

LENGTH = 16
DECAY = 0.8
FLAKY_WEIGHT = 0.1
# A broad test reaches some change in every run, so that only its record can give it away.
FLAKY_RELAPSES = 3


def is_flaky(history: str) -> bool:
    return FLAKY in history or history.count(PASSED + FAILED) >= FLAKY_RELAPSES


def failed_last(history: str) -> bool:
    return history.rstrip(SKIPPED).endswith(FAILED)


def risk(history: str) -> float:
    """1 for a failure in the last run, falling with its age, and far less for a flaky test."""
    age = len(history) - 1 - max(history.rfind(FAILED), history.rfind(FLAKY))
    if age == len(history):
        return 0.0
    return DECAY**age * (FLAKY_WEIGHT if is_flaky(history) else 1)


def extended(history: str, letter: str, was_flake: bool) -> str:
    """Add an outcome. A failure that came or went with no change to explain it was flaky."""
    if was_flake and history.endswith(FAILED):
        history = history[:-1] + FLAKY
    return (history + letter)[-LENGTH:]
