"""Where and how tests run. A store keeps a state for each environment, so that none undoes another's records."""

from collections.abc import Sequence
from typing import NamedTuple


class Environment(NamedTuple):
    """It only decides which state a run is compared with. Each of its parts is also an input of the tests."""

    runner: str = ""
    interpreter: str = ""
    """Its version and platform. It is empty if the records were imported, or come from an earlier release."""
    packages: tuple[str, ...] = ()
    options: tuple[str, ...] | None = ()
    """Each with a short digest of its value. None if they are not known yet."""

    def nearest(self, others: Sequence["Environment"]) -> "Environment | None":
        """The one whose records should spare the most tests. Among equals it is the first."""

        def distance(other: Environment) -> tuple[bool, bool, bool, int]:
            return (
                other.runner != self.runner,
                other.interpreter != self.interpreter,
                self.options is not None and other.options != self.options,
                len(set(self.packages).symmetric_difference(other.packages)),
            )

        return min(others, key=distance, default=None)
