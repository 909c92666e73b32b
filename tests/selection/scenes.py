"""Random projects in which a number travels from where it is written, by several ways, to the tests that check it.

Each scene has modules of its own, so an edit to one must select its tests and no others.
"""

# ruff: noqa: E501

import re
from typing import NamedTuple

NUMBER = "7001"
OTHER_NUMBER = "7002"

# Each gives the number as `{out}()`. It stands once in the scene, and an edit replaces it.
SOURCES = {
    "constant": "LIMIT = 7001\ndef {out}():\n    return LIMIT",
    "body": "def {out}():\n    return 7001",
    "default": "LIMIT = 7001\ndef {out}(n=LIMIT):\n    return n",
    "class attribute": "class Box:\n    size = 7001\n    def get(self):\n        return self.size\ndef {out}():\n    return Box().get()",
    "inherited": "class Base:\n    size = 7001\nclass Box(Base):\n    pass\nKINDS = {{'box': Box}}\ndef {out}():\n    return KINDS['box']().size",
    "enum": "import enum\nclass Size(enum.Enum):\n    BIG = 7001\ndef {out}():\n    return next(iter(Size)).value",
    "dataclass": "import dataclasses\n@dataclasses.dataclass\nclass Box:\n    size: int = 7001\ndef {out}():\n    return dataclasses.astuple(Box())[0]",
    "computed name": "class Box:\n    eu_{name} = 7001\ndef {out}(where='eu'):\n    return getattr(Box, where + '_{name}')",
    "namespace": "class Box:\n    only_{name} = 7001\ndef {out}():\n    return max(v for v in vars(Box).values() if v.__class__ is int)",
    "docstring": "import inspect\ndef told():\n    '7001'\ndef {out}():\n    return int(inspect.getdoc(told))",
    "annotation": "import inspect\ndef told(n: 7001):\n    pass\ndef {out}():\n    return inspect.signature(told).parameters['n'].annotation",
    "comment": "import inspect\ndef told():\n    pass  # 7001\ndef {out}():\n    return int(inspect.getsource(told).split()[-1])",
    "pattern": "import re\nWORD = re.compile('7001')\ndef {out}():\n    return int(WORD.pattern)",
    "lambda": "def make():\n    if make:\n        return lambda: 7001\n{out} = make()",
    "file": "def {out}():\n    with open('{name}.txt') as file:\n        return int(file.read())",
    "hidden file": "def {out}():\n    with open('.{name}/n.txt') as file:\n        return int(file.read())",
    "other program": "import subprocess\ndef {out}():\n    return int(subprocess.check_output('cat {name}.tx?', shell=True))",
    "variable": "import os\ndef {out}():\n    return int(os.environ['{name}'])",
}  # fmt: skip
# Each gets the number as `{given}()`, and passes it on as `{out}()`.
CARRIERS = {
    "call": "def {out}():\n    return {given}()",
    "computed at import": "VALUE = {given}() + 0\ndef {out}():\n    return VALUE",
    "table": "TABLE = {{'a': [{given}()]}}\ndef {out}():\n    return TABLE['a'][0]",
    "registry": "FOUND = {{}}\ndef register(f):\n    FOUND[f.__name__] = f()\n@register\ndef item():\n    return {given}()\ndef {out}():\n    return FOUND['item']",
    "closure": "def make(n):\n    def get():\n        return n\n    return get\n{out} = make({given}())",
    "instance": "class Holder:\n    def __init__(self, n):\n        self.n = n\nONE = Holder({given}())\ndef {out}():\n    return ONE.n",
    "partial": "import functools\n{out} = functools.partial(int, {given}())",
    "lru_cache": "import functools\n@functools.lru_cache\ndef {out}():\n    return {given}()",
    "wrapped later": "import functools\ndef compute():\n    return {given}()\n{out} = functools.cache(compute)",
    "singleton": "class One:\n    _it = None\n    def __init__(self):\n        self.n = {given}()\n    @classmethod\n    def get(cls):\n        if cls._it is None:\n            cls._it = cls()\n        return cls._it\ndef {out}():\n    return One.get().n",
    "global": "_kept = None\ndef load():\n    global _kept\n    _kept = {given}()\ndef {out}():\n    if _kept is None:\n        load()\n    return _kept",
    "memo": "def memo(f):\n    seen = {{}}\n    def wrapper():\n        try:\n            return seen[0]\n        except KeyError:\n            seen[0] = f()\n        return seen[0]\n    return wrapper\n@memo\ndef {out}():\n    return {given}()",
    "mutable default": "def {out}(seen=[]):\n    if seen:\n        return seen[0]\n    seen.append({given}())\n    return seen[0]",
    "lazy attribute": "class Lazy:\n    _n = None\n    @property\n    def n(self):\n        self._n = self._n or {given}()\n        return self._n\nONE = Lazy()\ndef {out}():\n    return ONE.n",
    "cached_property": "import functools\nclass Lazy:\n    @functools.cached_property\n    def n(self):\n        return {given}()\nONE = Lazy()\ndef {out}():\n    return ONE.n",
}  # fmt: skip
# Each is an import at the top of a module, and an expression for the function `{out}` of the module `{module}`.
IMPORTS = [
    ("import {module}", "{module}.{out}"),
    ("from {module} import {out}", "{out}"),
    ("from {module} import {out} as renamed", "renamed"),
    ("from {module} import *", "{out}"),
    ("import importlib", "importlib.import_module('{module}').{out}"),
]
TESTS = [
    "def test_first():\n    assert {given}() == 7001\ndef test_second():\n    assert {given}() == 7001",
    "import pytest\n@pytest.fixture(scope='module')\ndef n():\n    return {given}()\ndef test_first(n):\n    assert n == 7001\ndef test_second(n):\n    assert n == 7001",
    "import pytest\n@pytest.mark.parametrize('n', [{given}()], ids=['case'])\ndef test_first(n):\n    assert n == 7001",
    "import unittest\nclass TestIt(unittest.TestCase):\n    @classmethod\n    def setUpClass(cls):\n        cls.n = {given}()\n    def test_first(self):\n        assert self.n == 7001\n    def test_second(self):\n        assert self.n == 7001",
]  # fmt: skip


class Scene(NamedTuple):
    name: str
    story: str
    files: dict
    variables: dict

    @property
    def test_file(self):
        return f"tests/test_{self.name}.py"

    def edit(self, project):
        if self.variables:
            project.env[self.name] = OTHER_NUMBER
        else:
            project.edit(next(name for name, text in self.files.items() if NUMBER in text), NUMBER, OTHER_NUMBER)


def scene(rng, name, source):
    carriers = rng.sample(sorted(CARRIERS), rng.randint(0, 3))
    files, module, out = {}, "", ""
    for place, text in enumerate([SOURCES[source], *map(CARRIERS.get, carriers), rng.choice(TESTS)]):
        header, given = (part.format(module=module, out=out) for part in rng.choice(IMPORTS)) if place else ("", "")
        module, out = f"{name}_{place}", f"get_{name}_{place}"
        path = f"tests/test_{name}.py" if place > len(carriers) else f"{module}.py"
        # These names are the same in every scene unless they are told apart.
        text = text.format(out=out, given=given, name=name)
        files[path] = f"{header}\n{_with_own_names(text, name)}\n"
    data = {"file": f"{name}.txt", "other program": f"{name}.txt", "hidden file": f".{name}/n.txt"}
    files = {data[source]: NUMBER, **files} if source in data else files
    return Scene(name, " > ".join([source, *carriers]), files, {name: NUMBER} if source == "variable" else {})


def _with_own_names(text, name):
    return re.sub(r"\b(_kept|_it|_n|seen|compute|n|told|size|Box|Base)\b(?!\.txt)", rf"\1_{name}", text)
