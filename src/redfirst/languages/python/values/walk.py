"""Walks from the project's modules through all that they hold, and makes a graph of it."""

import logging
import os
import re
import sys
from array import array
from collections.abc import Callable, Collection, Mapping
from enum import Enum
from itertools import repeat
from operator import itemgetter
from types import FunctionType, ModuleType
from typing import Any
from weakref import ReferenceType
from zlib import crc32

from redfirst.core.model.values import GLOBAL_ROOT, HELD_ROOT, MODULE_ROOT, ORDER_BITS, SUBCLASSES, Node, Sort, Values
from redfirst.languages.python.analysis.outline import Outline
from redfirst.languages.python.project import Project
from redfirst.languages.python.values import natives, peek
from redfirst.languages.python.values.held import held_by_libraries, modules_of
from redfirst.languages.python.values.leaves import MAX_DEPTH, MAX_ITEMS, Leaves, fingerprint
from redfirst.languages.python.values.loaded import Loaded, is_installed, namespace_of

MAX_NODES = 2_000_000
"""What lies beyond counts as unreadable."""
WORD = re.compile(r"[^\W\d]\w*")
# These tell where or when something was defined, which the rest of the graph shows as far as it matters.
INCIDENTAL = frozenset(
    (
        *("__builtins__", "__loader__", "__spec__", "__cached__", "__warningregistry__", "@py_builtins", "@pytest_ar"),
        *("__firstlineno__", "__static_attributes__", "__slotnames__", "__dict__", "__weakref__", "_sort_order_"),
        *("creation_counter", "_creation_counter", "_creation_order", "__annotations_cache__"),
    )
)
LAZY_ANNOTATIONS = ("__annotate__", "__annotate_func__")
ARGUMENT_FLAGS = 0x4 | 0x8 | 0x20 | 0x80 | 0x200  # *args, **kwargs, and the kinds of generator and coroutine.
EMPTY = -1
LOW_BITS = (1 << 31) - 1
RECORDER = "redfirst.languages.python."
"""Its stand-ins, such as that for `os.stat`, lead to all that it has noted."""
CONTAINER_TYPES = frozenset(map(id, (dict, list, tuple, set, frozenset, natives.Pairs)))


class Walk:
    def __init__(
        self,
        project: Project,
        outline_of: Callable[[str], Outline | None],
        watched: Mapping[int, str],
        secrets: Collection[str],
        stops: tuple[type, ...],
    ) -> None:
        """`watched` names the watched classes by their addresses. Instances of the `stops` are the runner's."""
        self._project, self._outline_of, self._watched = project, outline_of, watched
        self._stops = {id(stop) for stop in stops}
        self._leaves = Leaves(project.root, secrets)
        self._loaded = Loaded(project)
        self._library_globals = {id(v): name for name, v in reversed(list(self._loaded.globals_of_libraries()))}
        self._nodes: list[Node] = [Node(Sort.BAG, "", 0, 0, {})]
        self._values: list[Any] = [None]
        """Beside the nodes. This also keeps each address in use."""
        self._makers = [0]
        self._maker = 0
        """The index of the module that is being walked."""
        self._indexes: dict[int, int] = {id(os.environ): EMPTY, id(sys.modules): EMPTY}
        self._labels: dict[int, str] = {}
        self._kept: list[object] = []
        """The keys that have a label, so that their addresses stay in use."""
        self._readers: dict[int, tuple[peek.Reader, Sort | None]] = {}
        self._holders: dict[str, list[str]] = {}

    def values(self, others: Mapping[str, object], unloaded: Collection[str]) -> Values:
        """`others` are further roots, by their labels."""
        roots = self._nodes[0].edges
        # Each module is walked in its turn, so that what it holds is not put down to one that imports it.
        own = {self._edge(module): module for module in self._loaded.own.values()}
        self._nodes += [self._nodes[0]] * len(own)
        for index, module in own.items():
            roots.setdefault(f"{MODULE_ROOT}{self._loaded.path_of(module)}", index)
            self._maker = self._makers[index] = index
            self._nodes[index] = self._module(module)
            self._drain()
        roots.update({label: self._edge(value) for label, value in others.items()})
        self._drain()
        packages = {node.name for node in self._nodes if node.sort == Sort.LIBRARY and is_installed(node.name)}
        for (label, modules), held in held_by_libraries(self._loaded, packages, self._is_own, self._is_left).items():
            self._holders[HELD_ROOT + label] = list(modules)
            roots[HELD_ROOT + label] = self._edge(natives.Pairs((one, None) for one in sorted(held, key=self._label)))
        self._drain()
        return Values(self._nodes, self._holders, self._makers, sorted(unloaded))

    def _is_own(self, value: Any) -> bool:
        if type(value) is FunctionType:
            return bool(self._project.path_of(value.__code__.co_filename))
        if peek.name_of(value if issubclass(type(value), type) else type(value))[0] in self._loaded.own:
            return True
        index = self._indexes.get(id(value), 0)
        return index > 0 and self._nodes[index].sort == Sort.LIBRARY_OBJECT and bool(self._makers[index])

    def _is_left(self, value: Any) -> bool:
        """Whether it is the runner's, or an object of a library that is in the graph already."""
        is_known = self._indexes.get(id(value), 0) > 0 and self._nodes[self._indexes[id(value)]].sort != Sort.LIBRARY
        return is_known or self._reader(type(value))[1] is None

    def _edge(self, value: Any) -> int:
        """A plain value's fingerprint, or the index of a node that `_drain` will fill."""
        if found := self._indexes.get(address := id(value)):
            return found
        kind = type(value)
        leaf = kind is not list and kind is not dict and self._leaves.of(value)
        if leaf and not (kind is str and "." in value and self._named_by(value) is not None):
            return leaf
        index = self._indexes[address] = len(self._values)
        self._values.append(value)
        self._makers.append(0 if address in self._library_globals else self._maker)
        return index

    def _drain(self) -> None:
        nodes = self._nodes
        while (index := len(nodes)) < len(self._values):
            value = self._values[index]
            self._maker = self._makers[index]
            try:
                node = self._node(value, index) if index < MAX_NODES else None
            except Exception:  # Another thread has changed it, or it is not what its type says.
                node = None
            nodes.append(node or Node(Sort.UNREADABLE, "", 0, 0, {}))
        self._maker = 0

    def _node(self, value: Any, index: int) -> Node | None:
        kind = type(value)
        if id(kind) in CONTAINER_TYPES and id(value) not in self._library_globals:
            return self._bag(kind, value) if len(value) <= MAX_ITEMS else None
        if kind is FunctionType:
            return self._function(value)
        if kind is str:
            return Node(Sort.BAG, "", 1, _content([self._leaves.of(value)]), {"0": self._edge(self._named_by(value))})
        if issubclass(kind, type):
            return self._class(value)
        if issubclass(kind, ModuleType):
            self._maker = self._makers[index] = index if self._loaded.path_of(value) else 0
            return self._module(value)
        reader, sort = self._reader(kind)
        if sort is None:  # The runner's objects have no content for us, and a logger's is part of the process.
            name = reader.attributes(value).get("name") if issubclass(kind, logging.Logger) else ""
            return Node(Sort.BAG, "", -self._leaves.of(name), 0, {})
        if name := self._library_globals.get(id(value)):
            self._nodes[0].edges[GLOBAL_ROOT + name] = index
            self._holders[GLOBAL_ROOT + name] = modules_of(kind)
        if natives.size_of(value, reader.native) > MAX_ITEMS:
            return None
        if sort == Sort.BAG:
            return self._bag(kind, value)
        content = [] if reader.native is object else natives.content_of(value, reader.native)
        attributes = reader.attributes(value)
        member = self._leaves.of(attributes.get("_name_")) if issubclass(kind, Enum) else 0
        edges = self._attributes(attributes) | {"__class__": self._edge(kind)}
        if content is None:
            return Node(Sort.UNREADABLE, "", 0, 0, edges)
        if content:
            is_container = issubclass(reader.native, natives.SIZED)
            edges["__items__"] = self._edge(content if is_container else tuple(content))
        return Node(sort, "", -member, 0, edges)

    def _reader(self, kind: type) -> tuple[peek.Reader, Sort | None]:
        if id(kind) not in self._readers:
            module, sort = peek.name_of(kind)[0], None
            is_stop = not self._stops.isdisjoint(map(id, peek.bases_of(kind))) or module.startswith(RECORDER)
            if not is_stop and not issubclass(kind, logging.Logger):
                is_library = module not in self._loaded.own and is_installed(module)
                sort = Sort.BAG if id(kind) in CONTAINER_TYPES else Sort.LIBRARY_OBJECT if is_library else Sort.OBJECT
            self._readers[id(kind)] = peek.Reader(kind), sort
        return self._readers[id(kind)]

    def _bag(self, kind: type, bag: Any) -> Node:
        """A key that is a plain value goes by its fingerprint, and any other by one of its label."""
        edge, edges = self._edge, dict[str, int]()
        sort = Sort.BAG if kind is tuple or kind is frozenset else Sort.MUTABLE_BAG
        if kind is list or kind is tuple:
            found = list(map(edge, bag))
            if max(found, default=0) <= 0:
                return Node(sort, "", _mixed(kind is list, len(found)), _content(found), edges)
            edges = {str(place): target for place, target in enumerate(found) if target > 0}
            plain = [target if target < 0 else 0 for target in found]
            return Node(sort, "", _mixed(kind is list, len(found), *map(int, edges)), _content(plain), edges)
        is_set = kind is set or kind is frozenset
        leaf_of, keys, plain = self._leaves.of, [], []
        numbered = [
            (leaf_of(key) or fingerprint(self._label(key)), key, item)
            for key, item in (zip(list(bag), repeat(None)) if is_set else list(bag.items()))
        ]
        for number, key, item in sorted(numbered, key=itemgetter(0)) if is_set else numbered:
            target = EMPTY if is_set else edge(item)
            if target > 0:
                _add_edge(edges, str(number), target)
                keys.append(2 * number + 1)
                plain.append(number)
            else:
                keys.append(2 * number)
                plain.append((number & LOW_BITS) << 31 | (target & LOW_BITS))
            if number > 0 and (of_key := edge(key)) > 0:
                _add_edge(edges, f"{number} key", of_key)
        return Node(sort, "", _mixed(2 + (kind is set) + is_set, *sorted(keys)), _content(plain), edges)

    def _label(self, key: Any, depth: int = 0) -> str:
        """Tells a key from the others, as far as can be done without its address."""
        if leaf := self._leaves.of(key):
            return str(leaf)
        if id(key) not in self._labels:
            kind, parts = type(key), list[object]()
            if kind is FunctionType:
                parts = [key.__globals__.get("__name__") if type(key.__globals__) is dict else "", key.__qualname__]
            elif issubclass(kind, type):
                parts = [peek.name_of(key)]
            elif (kind is tuple or issubclass(kind, ReferenceType)) and depth < MAX_DEPTH:
                inner = key if kind is tuple else [ReferenceType.__call__(key)]
                parts = [self._label(item, depth + 1) for item in inner]
            else:
                own = self._reader(kind)[0].attributes(key)
                named = {"_name_": own["_name_"]} if "_name_" in own else own
                plain = ((name, self._leaves.of(item)) for name, item in named.items() if name not in INCIDENTAL)
                parts = [peek.name_of(kind), sorted(pair for pair in plain if type(pair[0]) is str)]
                if (native := self._reader(kind)[0].native) is tuple or native in natives.PLAIN:
                    parts += map(self._leaves.of, natives.content_of(key, native) or ())
            self._labels[id(key)] = f"k{fingerprint(parts):x}"
            self._kept.append(key)
        return self._labels[id(key)]

    def _attributes(self, namespace: Mapping[Any, Any]) -> dict[str, int]:
        edges = {}
        for name, value in list(namespace.items()):
            if type(name) is not str:
                edges[self._label(name)] = self._edge(value)
            elif name in LAZY_ANNOTATIONS:
                edges.update({"__annotations__": self._edge(_annotated(value))} if value is not None else {})
            elif name not in INCIDENTAL:
                edges[name] = self._edge(value)
        return edges

    def _module(self, module: ModuleType) -> Node:
        namespace = namespace_of(module)
        if path := self._loaded.path_of(module):
            own = {name: value for name, value in namespace.items() if name != "__path__"}
            return Node(Sort.MODULE, path, 0, 0, self._attributes(own))
        return _library(namespace.get("__name__"), "")

    def _class(self, cls: type) -> Node:
        module, name = peek.name_of(cls)
        subclasses: list[type] = type.__subclasses__(cls) if cls is not object else []
        own = [other for other in subclasses if peek.name_of(other)[0] in self._loaded.own]
        edges = {SUBCLASSES: self._edge(own)} if own else {}
        home = self._loaded.own.get(module)
        if home is None and (peek.native_base_of(cls) is cls or self._find(module, name) is cls):
            return _library(module, name)._replace(edges=edges)
        edges |= self._attributes(peek.namespace_of(cls))
        edges |= {"__bases__": self._edge(list(peek.bases_of(cls)[1:])), "__class__": self._edge(type(cls))}
        if home and type(given := peek.namespace_of(cls).get("__annotations__")) is dict and given:
            edges["__annotations__"] = self._edge(_with_named(given, namespace_of(home)))
        if registered := _registered_with(cls):
            edges["__subclasshook__"] = self._edge(registered)
        if unit := self._watched.get(id(cls)):
            return Node(Sort.WATCHED_CLASS, unit, 0, 0, edges)
        return Node(Sort.CLASS, f"{self._loaded.path_of(home) if home else ''}::{name}", 0, 0, edges)

    def _function(self, function: FunctionType) -> Node:
        code, module = function.__code__, function.__globals__.get("__name__")
        path = self._project.path_of(code.co_filename)
        is_generated = not path and not code.co_filename.endswith(".py") and not code.co_filename.startswith("<frozen")
        is_closure = "<locals>" in code.co_qualname and not (type(module) is str and module.startswith(RECORDER))
        if not path and not is_generated and not is_closure:
            return _library(module, code.co_qualname)
        count = code.co_argcount + code.co_kwonlyargcount + bool(code.co_flags & 4) + bool(code.co_flags & 8)
        signature = code.co_varnames[:count], code.co_argcount, code.co_posonlyargcount, code.co_flags & ARGUMENT_FLAGS
        parts = {
            **vars(function),
            "__name__": function.__name__,
            "__doc__": function.__doc__,
            "__signature__": [signature, vars(function).get("__signature__")] if vars(function) else signature,
            "__defaults__": [function.__defaults__, function.__kwdefaults__]
            if function.__kwdefaults__
            else function.__defaults__,
            "__closure__": peek.closure_of(function) or None,
            "__annotations__": self._annotations(function),
        }
        edges = self._attributes({name: part for name, part in parts.items() if part is not None})
        if not path:
            edges["__code__"] = self._edge(code if is_generated else sys.modules.get(str(module)))
            return Node(Sort.FUNCTION, "", fingerprint(code.co_qualname), 0, edges)
        outline = self._outline_of(path)
        unit = outline.unit_at(code.co_firstlineno) if outline else code.co_qualname
        which = outline.which(code) if outline else None
        if which is None:  # It has no block, as the value of a `type` statement has none.
            edges["__code__"] = self._edge(_annotated(function))
        return Node(Sort.FUNCTION, f"{path}::{unit}", fingerprint((code.co_qualname, which)), 0, edges)

    def _annotations(self, function: FunctionType) -> object:
        if lazy := getattr(function, "__annotate__", None):
            return _annotated(lazy)
        return _with_named(function.__annotations__, function.__globals__)

    def _named_by(self, text: str) -> Any:
        """The project's class or function that a dotted name stands for, as in Django's settings."""
        module, _, name = text.replace(":", ".").rpartition(".")
        found = namespace_of(self._loaded.own[module]).get(name) if module in self._loaded.own else None
        return None if issubclass(type(found), ModuleType) else found

    def _find(self, module: str, name: str) -> object:
        found: Any = self._loaded.libraries.get(module)
        for part in name.split("."):
            is_class = issubclass(type(found), type)
            found = (peek.namespace_of(found) if is_class else namespace_of(found) if found else {}).get(part)
            if not issubclass(type(found), type):
                return None
        return found


def _add_edge(edges: dict[str, int], label: str, target: int) -> None:
    """Two keys may have the same label."""
    edges[label if label not in edges else f"{label} {len(edges)}"] = target


def _mixed(*numbers: int) -> int:
    return crc32(array("q", numbers))


def _content(items: list[int]) -> int:
    return crc32(array("q", sorted(items))) << ORDER_BITS | crc32(array("q", items)) if items else 0


def _library(module: object, name: str) -> Node:
    module = module if type(module) is str else ""
    return Node(Sort.LIBRARY, module.partition(".")[0], fingerprint((module, name)), 0, {})


def _with_named(annotations: dict[str, Any], namespace: dict[str, Any]) -> object:
    """With the globals that they name where they are yet to be evaluated."""
    words = sorted({word for text in annotations.values() if type(text) is str for word in WORD.findall(text)})
    named = [found for word in words if (found := namespace.get(word)) is not None]
    return [annotations, named] if named else annotations or None


def _annotated(annotate: Any) -> object:
    """Calling it would evaluate the annotations, so its code and the globals that it names stand for them."""
    if type(annotate) is not FunctionType:
        return None
    code = annotate.__code__
    return [code, [annotate.__globals__.get(name) for name in code.co_names]]


def _registered_with(cls: type) -> set[Any]:
    """The virtual subclasses of an abstract class, as weak references."""
    if "_abc_impl" not in peek.namespace_of(cls) or type(cls) is not sys.modules["abc"].ABCMeta:
        return set()
    found: set[Any] = sys.modules["_abc"]._get_dump(cls)[0]
    return found
