"""The read-only view of a project's state, which is all that code outside `engine/` gets."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from pyroaring import FrozenBitMap

from redfirst.core.model.code import FileVersion
from redfirst.core.model.environment import Environment
from redfirst.core.model.findings import LastRun
from redfirst.core.model.records import Records
from redfirst.core.model.steps import Step
from redfirst.core.model.suite import Record, RecordedSuite
from redfirst.core.model.values import StoredValues


class Notes(NamedTuple):
    """Small facts that last from one run to the next. They never hold secrets."""

    source: Sequence[str] = ()
    """The paths that the last run named as the code under test."""
    environment: Mapping[str, str] = {}
    """A fingerprint for each part of the environment that a runner watches, such as the JDK of a module."""
    fully_recorded: Sequence[str] = ()
    """Digests of the selections whose tests all have a record of the latest snapshot."""
    splits: Mapping[str, Sequence[int]] = {}
    """How suites were split into shards. See `Plan.splits`."""
    filtered_out: Mapping[str, Sequence[str]] = {}
    """For each module, the tests that exist but that the build's filters keep out."""
    pairs: Sequence[Sequence[str]] = ()
    """Two tests each, of which the first was found to have to run before the second."""
    real_failures: Sequence[str] = ()
    """The failing tests of which it is settled that they fail in the suite's own order too."""
    fail_alone: Sequence[str] = ()
    """The failing tests that were seen to fail when they ran alone or first."""
    pass_alone: Sequence[str] = ()
    """The tests that were seen to pass so, and whose files have not been edited since."""
    whole_modules: Sequence[str] = ()
    """The test files of which every test has a record."""
    whole_under_filter: Mapping[str, Sequence[str]] = {}
    """For a digest of the last run's filter, such as `-m`, the test files of which every test that it keeps has one."""
    partial_snapshots: Sequence[int] = ()
    """The snapshots that list only code and opened files, as imported ones do. The next run fills in the rest."""
    lazy_imports: Mapping[str, str] = {}
    """The modules that tests import as they run, by name, with their paths."""
    libraries: Sequence[str] = ()
    """The top-level modules that the tests' process has been seen to load, other than the project's."""
    holders: Sequence[str] = ()
    """The modules of libraries that hold values of the project, and whose entering is therefore recorded."""
    altered: Sequence[str] = ()
    """The names of the values that tests are known to alter and leave so."""
    unsteady: Sequence[str] = ()
    """The kinds of place at which two imports of the same code were seen to leave other values."""
    steady: Mapping[str, int] = {}
    """For other kinds of place, how often a second import has left the same."""
    untested_since: int | None = None
    """While `--fail-untested` fails, the snapshot that it compares with, so that a second run fails too."""
    checked: int = 0
    missed: int = 0
    """How many new failures full runs have had, and how many of those `--affected` would have left out."""


class StateView(Protocol):
    """`ProjectState` describes each member."""

    @property
    def runner(self) -> str: ...
    @property
    def environment(self) -> Environment: ...
    @property
    def records(self) -> Records: ...
    @property
    def file_versions(self) -> Mapping[int, FileVersion]: ...
    @property
    def snapshots(self) -> Mapping[int, FrozenBitMap]: ...
    @property
    def latest(self) -> int | None: ...
    @property
    def imported(self) -> FrozenBitMap: ...
    @property
    def steps(self) -> Mapping[tuple[str, str], Step]: ...
    @property
    def values(self) -> Mapping[int, StoredValues]: ...
    @property
    def left_out(self) -> FrozenBitMap: ...
    @property
    def setup_seconds(self) -> Mapping[str, float]: ...
    @property
    def passes(self) -> Mapping[int, FrozenBitMap]: ...
    @property
    def notes(self) -> Notes: ...
    @property
    def last_run(self) -> LastRun | None: ...
    def versions(self, path: str) -> Mapping[str, FileVersion]: ...
    def files(self, snapshot: int | None) -> dict[str, FileVersion]: ...
    def suite(self, tests: Sequence[Record] | None = None) -> RecordedSuite: ...
    def locate(self, function: int) -> tuple[str, str, int] | None: ...


def readers_of(state: StateView, key: str) -> list[str]:
    """The units that were seen to read any version of an input."""
    return sorted({name for version in state.versions(key).values() for name in version.readers})
