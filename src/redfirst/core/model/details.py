"""What is known of a run from the source itself. It holds source text, so it is never put into the store."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from redfirst.core.model.findings import Suspect


class Proof(NamedTuple):
    test: str
    verdict: Literal["proven", "order", "flaky", "not-the-edits", "undecided"]
    edits: Sequence[str] = ()
    """The names of the units whose undoing mends the test."""
    patch: str = ""
    """A unified diff from the working tree that mends it."""
    trials: int = 0
    mended: Sequence[str] = ()
    """The tests of its cause that pass with the patch applied."""
    commit: str = ""
    """Where the edit is committed: the commit's short id, author and subject."""
    note: str = ""
    """For any verdict but `proven`: one sentence on what was seen, and what to do next."""
    place: str = ""
    """Where the first of the edits is, as `path:line`."""
    candidates: int = 0
    """How many edits were made since the test last passed."""


class Details(NamedTuple):
    proofs: Mapping[str, Proof] = {}
    """By the test to read."""
    diffs: Mapping[str, Sequence[str]] = {}
    """By the name of a suspect: its few changed lines, each beginning with `-` or `+`."""
    untested: Mapping[str, Sequence[int]] = {}
    """By path: the changed lines that no test ran. A partial run has none."""
    first_lines: Mapping[str, int] = {}
    """By the name of a suspect that is a whole file, such as a template: its first changed line."""

    def placed(self, suspect: Suspect) -> Suspect:
        """With its changed line, if only the source tells that."""
        line = self.first_lines.get(suspect.name)
        return suspect._replace(line=line, direct=suspect.direct and bool(suspect.line)) if line else suspect
