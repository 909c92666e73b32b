"""A run's order, beside the suite's own."""

from collections.abc import Sequence


class Turns:
    """Which tests ran before which. Tests of different processes cannot see each other's memory, so neither did."""

    def __init__(self, own: Sequence[str], processes: Sequence[Sequence[str]], is_all_loaded: bool) -> None:
        self.place = {name: index for index, name in enumerate(own)}
        self.is_all_loaded = is_all_loaded
        self._turns: dict[str, tuple[Sequence[str], int]] = {}
        self.disturbed: set[str] = set()
        """The tests that did not follow just what they follow in a plain run."""
        for process in processes:
            ran, is_own = [name for name in dict.fromkeys(process) if name in self.place], is_all_loaded
            for turn, name in enumerate(ran):
                self._turns[name] = ran, turn
                is_own = is_own and self.place[name] == turn
                self.disturbed.update(() if is_own else [name])

    def before(self, test: str) -> Sequence[str]:
        ran, turn = self._turns[test]
        return ran[:turn]

    def is_first(self, test: str) -> bool:
        return test in self._turns and not self._turns[test][1]
