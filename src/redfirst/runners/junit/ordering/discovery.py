"""List a module's tests from its class files, since a build tool orders classes before JUnit has seen them."""

from collections.abc import Iterator, Mapping, Sequence

from redfirst.core.model.suite import Placement
from redfirst.languages.jvm.classes import Class

JUPITER = "org.junit.jupiter.api."
TEST_ANNOTATIONS = {
    "org.junit.Test",
    "org.testng.annotations.Test",
    "org.spockframework.runtime.model.FeatureMetadata",
    "org.junit.experimental.theories.Theory",
    "org.junit.jupiter.params.ParameterizedTest",
    *(JUPITER + name for name in ("Test", "RepeatedTest", "TestFactory", "TestTemplate")),
}
ORDER_ANNOTATIONS = {
    "org.junit.FixMethodOrder",
    "org.junit.runner.OrderWith",
    "org.spockframework.runtime.model.SpecMetadata",  # Spock runs features as they are written, @Stepwise or not.
    *(JUPITER + name for name in ("TestMethodOrder", "TestClassOrder", "TestInstance=PER_CLASS")),
}
DIRTIES_CONTEXT = "org.springframework.test.annotation.DirtiesContext"
RANDOM_METHODS = f"{JUPITER}TestMethodOrder={JUPITER}MethodOrderer$Random"
METHOD_ORDERER = "junit.jupiter.testmethod.order.default"
CLASS_ORDERER = "junit.jupiter.testclass.order.default"
LIFECYCLE = "junit.jupiter.testinstance.lifecycle.default"
# A class is a scope with no price, which the core never splits. Its cost goes on a second scope within it.
SET_UP = " set-up"
# The scope of a Spring context, which classes share. It is named after one of them.
CONTEXT = " context"
# How a placement's `together` ends if it spans classes. It begins with the engine that declared the order.
ACROSS_CLASSES = " order"


def qualified(module: str, name: str) -> str:
    """A test's or a class's name in the store."""
    return f"{module}:{name}" if module else name


def split(name: str) -> tuple[str, str]:
    """A stored name's module, and the name that the JVM knows."""
    module, colon, _ = name.partition("#")[0].rpartition(":")
    return module, name[len(module) + len(colon) :]


def top_level(name: str) -> str:
    """The outermost class of a test or a class."""
    return name.partition("#")[0].partition("$")[0]


def placement(module: str, test: str, scopes: Sequence[str] = (), unit: str = "", together: str = "") -> Placement:
    """`scopes` are the classes around the test, outermost first."""
    owner = test.partition("#")[0]
    return Placement(
        qualified(module, owner.rpartition(".")[0]),
        qualified(module, top_level(owner)),
        unit,
        [qualified(module, scope) for scope in scopes],
        together and qualified(module, together),
    )


def declared(parameters: Mapping[str, str], key: str) -> bool:
    """Whether a setting of the JUnit Platform fixes an order. A random one is no demand."""
    value = parameters.get(key, "")
    return value.lower() == "per_class" if key == LIFECYCLE else bool(value) and not value.endswith("$Random")


class Discovery:
    def __init__(self, module: str, classes: Mapping[str, Class], parameters: Mapping[str, str]) -> None:
        self._module = module
        self._classes = classes
        self._all_whole = declared(parameters, METHOD_ORDERER) or declared(parameters, LIFECYCLE)
        self._nested: dict[str, list[Class]] = {}
        for found in classes.values():
            if "$" in found.name and JUPITER + "Nested" in self._expanded(found.annotations):
                self._nested.setdefault(found.name.rpartition("$")[0], []).append(found)

    def tests(self) -> dict[str, Placement]:
        """By the names that the JVM knows."""
        nested = {found.name for group in self._nested.values() for found in group}
        return {
            name: place
            for _, found in sorted(self._classes.items())
            if found.concrete and found.folder.module == self._module and found.name not in nested
            for name, place in self._tests_of(found, [found.name], "")
        }

    def together(self, test: str) -> str:
        """The class that a test must stay whole with, if any."""
        names = test.partition("#")[0].split("$")
        for depth in range(1, len(names) + 1):
            found = self._classes.get("$".join(names[:depth]))
            if found and self._declares_order(self._lineage(found)):
                return found.name
        return ""

    def dirties_context(self, name: str) -> bool:
        """Whether a class, or a test in it, makes Spring drop its context."""
        found = self._classes.get(name)
        return found is not None and any(
            DIRTIES_CONTEXT in self._expanded(annotations)
            for member in self._lineage(found)
            for annotations in (member.annotations, *member.marked.values())
        )

    def _tests_of(self, owner: Class, scopes: list[str], together: str) -> Iterator[tuple[str, Placement]]:
        lineage = self._lineage(owner)
        together = together or (scopes[-1] if self._declares_order(lineage) else "")
        in_junit3_style = any("junit.framework.TestCase" in found.parents for found in lineage)
        units: dict[str, str] = {}
        for found in lineage:
            for method, annotations in found.marked.items():
                named = in_junit3_style and method.startswith("test") and method.endswith("()V")
                if named or not TEST_ANNOTATIONS.isdisjoint(self._expanded(annotations)):
                    units.setdefault(f"{scopes[-1]}#{method.rpartition('(')[0]}", f"{found.name}#{method}")
        for name, unit in units.items():
            yield name, placement(self._module, name, scopes, unit, together)
        for found in lineage:
            for inner in self._nested.get(found.name, ()):
                label = "$" + inner.name.rpartition("$")[2]
                # A nested class that extends its outer class would nest without end.
                if inner.concrete and not any(scope.endswith(label) for scope in scopes):
                    yield from self._tests_of(inner, [*scopes, scopes[-1] + label], together)

    def _declares_order(self, lineage: Sequence[Class]) -> bool:
        annotations = self._expanded([name for found in lineage for name in found.annotations])
        if RANDOM_METHODS in annotations:
            annotations.discard(JUPITER + "TestMethodOrder")
        # After a test that drops its context, any that is moved behind it would cost another start.
        drops_context = any(DIRTIES_CONTEXT in names for found in lineage for names in found.marked.values())
        return self._all_whole or drops_context or not ORDER_ANNOTATIONS.isdisjoint(annotations)

    def _lineage(self, found: Class) -> list[Class]:
        """A class and its supertypes in the project, nearest first."""
        lineage = [found]
        for member in lineage:
            parents = (self._classes.get(name) for name in member.parents)
            lineage += [parent for parent in parents if parent and parent not in lineage]
        return lineage

    def _expanded(self, annotations: Sequence[str]) -> set[str]:
        """With those that the project's own annotations carry."""
        names = list(annotations)
        for name in names:
            if name in self._classes:
                names += [carried for carried in self._classes[name].annotations if carried not in names]
        return set(names)
