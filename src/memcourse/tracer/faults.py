"""Where the faults of a launch go, and the words that advice uses in each language."""

from typing import NamedTuple

from memcourse.machine.errors import KernelError


class Words(NamedTuple):
    barrier: str
    atomic_add: str
    fence: str = "__threadfence()"
    guard: str = "an `if`"


class Faults:
    """Raises the first fault, or keeps the first of each kind on each line and array."""

    def __init__(self, mode: str = "raise") -> None:
        if mode not in ("raise", "collect"):
            problem = f"`faults` is {mode!r}."
            raise KernelError(problem, 'Use faults="raise" or faults="collect".')
        self._collect = mode == "collect"
        self.found: dict[object, KernelError] = {}

    def report(self, error: KernelError) -> None:
        if not self._collect:
            raise error
        self.found.setdefault((error.kind, error.line, error.array), error)
