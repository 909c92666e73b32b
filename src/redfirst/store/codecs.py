"""Between the model's types and what the store holds.

Each table below gives a stored key for each field. The keys are the format, so they never change: to rename a field,
change only its right-hand side. A field that is added needs a default, which older stores then get.
"""

from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Any, Generic, TypeVar

from pyroaring import FrozenBitMap

from redfirst.core.model.edit import Edit, EditedBlocks, EditedMentions, EditedText
from redfirst.core.model.environment import Environment
from redfirst.core.model.findings import LastRun, LikelyCause, Suspect
from redfirst.core.model.reasons import Reason, Why
from redfirst.core.model.rules import Because
from redfirst.core.model.suite import Failure, Placement
from redfirst.core.model.view import Notes

Value = TypeVar("Value")


class Codec(Generic[Value]):
    """Turns a value into a JSON object and back. `lists` has the codec of each key that holds a list of values."""

    def __init__(
        self, make: Callable[..., Value], fields: Mapping[str, str], lists: Mapping[str, "Codec[Any]"] | None = None
    ) -> None:
        self.fields = fields
        self._make = make
        self._lists = lists or {}

    def encode(self, value: Value) -> dict[str, Any]:
        stored = {key: attrgetter(field)(value) for key, field in self.fields.items()}
        return stored | {key: [codec.encode(item) for item in stored[key]] for key, codec in self._lists.items()}

    def decode(self, stored: Mapping[str, Any]) -> Value:
        lists = {key: [codec.decode(item) for item in stored.get(key, ())] for key, codec in self._lists.items()}
        values = {**stored, **lists}
        return self._make(**{field: values[key] for key, field in self.fields.items() if key in values})


def _same(keys: str) -> dict[str, str]:
    """Keys whose fields have the same name."""
    return {key: key for key in keys.split()}


def _edit(**fields: Any) -> Edit:
    """The fields of an edit's parts have dotted names."""
    for part, make in (("blocks", EditedBlocks), ("text", EditedText), ("mentions", EditedMentions)):
        own = [name for name in fields if name.startswith(f"{part}.")]
        fields[part] = make(**{name.partition(".")[2]: fields.pop(name) for name in own})
    return Edit(**fields)


FAILURE = Codec(Failure, _same("message site frames fixture error"))
PLACEMENT = Codec(Placement, _same("module unit scopes together tier after floats") | {"class": "cls"})
NOTES = Codec(
    Notes,
    _same("source environment splits pairs whole_modules whole_under_filter checked missed")
    | _same("partial_snapshots real_failures fail_alone pass_alone lazy_imports libraries holders altered")
    | _same("unsteady steady untested_since")
    | {"settled": "fully_recorded", "dormant": "filtered_out"},
)
EDIT = Codec(
    _edit,
    _same("name id status kind path line under_test symbol version moved copy_of versions unread")
    | {f"{name}_blocks": f"blocks.{name}" for name in ("old", "new", "kept")}
    | {name: f"text.{name}" for name in ("lines", "steps", "first_line", "block_lines", "swaps")}
    | {"dropped": "mentions.dropped"},
)
SUSPECT = Codec(Suspect, _same("name path line status failing passing direct versions placed"))
CAUSE = Codec(
    LikelyCause,
    _same("read_first most_specific tests suspects message basis unexplained site")
    | _same("same_inputs new other_tests needs_others"),
    {"suspects": SUSPECT},
)
REASON = Codec(
    lambda why, figures=(), **names: Reason(Why(why), figures=tuple(figures), **names),
    _same("why edit status via figures"),
)
RUN = Codec(
    LastRun,
    _same("stamp order planned outcomes left_out edits causes shards waiting")
    | _same("ending ended seconds reaching unplaced skipped missed running because before snapshot"),
    {"edits": EDIT, "causes": CAUSE, "because": Codec(Because, _same("rule tests seconds edit place names"))},
)


def encode_run(run: LastRun) -> dict[str, Any]:
    """Many tests share a reason, so each reason is stored once, and each test has its index."""
    indexes: dict[Reason, int] = {}
    reason_of = {test: indexes.setdefault(reason, len(indexes)) for test, reason in run.reasons.items()}
    reasons = [REASON.encode(reason) for reason in indexes]
    return RUN.encode(run) | {
        "reason_of": reason_of,
        "reasons": reasons,
        "unaffected": run.unaffected.serialize().hex(),
    }


def decode_run(stored: Mapping[str, Any]) -> LastRun:
    run, reasons = RUN.decode(stored), [REASON.decode(reason) for reason in stored["reasons"]]
    run.reasons = {test: reasons[index] for test, index in stored["reason_of"].items()}
    if "unaffected" in stored:
        run.unaffected = FrozenBitMap.deserialize(bytes.fromhex(stored["unaffected"]))
    return run


def decode_environment(stored: Sequence[Any]) -> Environment:
    runner, interpreter, packages, options = stored
    return Environment(str(runner), str(interpreter), tuple(map(str, packages)), tuple(map(str, options or ())))
