"""What selection asks about the code that is not the project's."""

from collections.abc import Callable, Collection


class Libraries:
    """These answers assume the worst. A runner that can see the installed packages gives better ones."""

    def resting_on(self, package: str, modules: Collection[str]) -> Collection[str] | None:
        """The top-level modules of a package and of those that import it. None if the runner may be among them."""
        return None

    def is_loaded(self, module: str) -> bool:
        """Whether the tests' process has been seen to load this top-level module."""
        return True

    def is_installed(self, module: str) -> bool:
        """Whether this top-level module is of a loaded package other than the runner."""
        return True

    def vocabulary(self, modules: Collection[str]) -> Callable[[str], bool]:
        """Tells whether these top-level modules, or any that they import, may look up an attribute of some name."""
        return lambda name: True

    def read_annotations(self, modules: Collection[str]) -> bool:
        """Whether an installed package among these, or one that they import, has any way to read annotations."""
        return True
