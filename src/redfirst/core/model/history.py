"""What a test's recent outcomes say about its next one."""

from redfirst.core.model.suite import FAILED, FLAKY, SKIPPED

LENGTH = 16
DECAY = 0.8
FLAKY_WEIGHT = 0.1


def is_flaky(history: str) -> bool:
    """Whether it was seen to pass and to fail on the same inputs."""
    return FLAKY in history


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
