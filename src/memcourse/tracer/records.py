"""A trace: plain data about the memory accesses of one launch."""

import operator
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import numpy as np

from memcourse.machine.errors import KernelError, Line
from memcourse.tracer.evidence import Evidence

SECTOR_BYTES = 32
BANKS = 32
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Counts:
    """Totals over requests. A request is one load or store instruction of one warp.

    In a host trace it is a run of 32 successive accesses, and `sectors` counts cache lines.
    """

    requests: int = 0
    sectors: int = 0
    fewest_sectors: int = 0  # what the same requests would take if their bytes were packed
    useful_bytes: int = 0
    moved_bytes: int = 0
    wavefronts: int = 0  # passes through the banks of on-chip memory, or through constant memory
    conflicts: int = 0  # the wavefronts that bank conflicts, or different constant addresses, added
    elements: int = 0  # accesses by single threads

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(operator.add, vars(self).values(), vars(other).values()))

    @property
    def sectors_per_request(self) -> float:
        return self.sectors / self.requests if self.requests else 0.0

    @property
    def wavefronts_per_request(self) -> float:
        return self.wavefronts / self.requests if self.requests else 0.0

    @property
    def efficiency(self) -> float:
        """The useful share of the bytes moved."""
        return self.useful_bytes / self.moved_bytes if self.moved_bytes else 1.0

    @property
    def excess(self) -> int:
        """Sectors or wavefronts beyond what a perfect pattern takes."""
        return self.sectors - self.fewest_sectors + self.conflicts


@dataclass(frozen=True)
class Request:
    """One warp's request: which lanes took part, and the byte address of each.

    In local memory, it is the address of the element's first word, among those of the whole warp.
    """

    block: int
    warp: int
    lanes: tuple[int, ...]
    addresses: tuple[int, ...]


@dataclass(frozen=True)
class Access:
    """Everything that one load, store or atomic in the source did to one array."""

    line: Line
    array: str
    space: str  # "global", "shared", "constant" or "local"
    kind: str  # "load", "store" or "atomic"
    itemsize: int
    counts: Counts
    example: Request  # one of its costliest requests
    evidence: Evidence = field(default_factory=Evidence, compare=False, repr=False)


@dataclass(frozen=True, repr=False)
class Advice:
    """One wasteful way in which a launch uses an array, and what to change."""

    kind: str  # such as "uncoalesced" or "bank conflict"
    array: str
    line: Line  # the one that wastes most
    count: str  # a sentence with the count and the ideal one
    cause: str
    fix: str
    lesson: str  # its title
    gain: float | None = None  # in an estimate: the time now, divided by the time after the fix

    @property
    def message(self) -> str:
        gain = (
            f" In the model, that makes the launch {self.gain:.1f}× as fast." if self.gain else ""
        )
        return f'{self.count} {self.cause} {self.fix}{gain} See the lesson "{self.lesson}".'

    def __repr__(self) -> str:
        return f"Advice ({self.kind}), line {self.line.number}: {self.message}"


@dataclass(frozen=True)
class Hits:
    """The accesses that found their line in a cache, and those that did not."""

    hits: int
    misses: int


@dataclass(frozen=True, repr=False)
class CacheLevel(Hits):
    """What happened at one level of the model of a CPU's caches."""

    name: str
    size: int  # in bytes
    ways: int
    by_array: dict[str, Hits] = field(hash=False)
    missed_at: dict[str, np.ndarray] = field(compare=False)  # bytes into each array's allocation

    def __repr__(self) -> str:
        return (
            f"{self.name} ({self.size / 1024:,.10g} KiB, {self.ways}-way, model): "
            f"hits {self.hits:,}, misses {self.misses:,}"
        )


def _total(accesses: Iterable[Access]) -> Counts:
    return sum((access.counts for access in accesses), Counts())


@dataclass(frozen=True, repr=False)
class Trace:
    name: str
    on: str  # "gpu" or "cpu"
    unit_bytes: int  # of a sector, or of a cache line
    accesses: tuple[Access, ...]
    listing: tuple[Line, ...]
    threads: int
    barriers: int  # passed, summed over blocks
    on_chip_bytes: int  # per block
    busiest_block: int  # the most sectors that one block moved; 0 in a host trace
    missed_barriers: tuple[Line, ...] = ()  # passed after some of a block's threads had returned
    faults: tuple[KernelError, ...] = ()  # with faults="collect"
    caches: tuple[CacheLevel, ...] = ()  # in a host trace that was given `caches`
    uncounted: tuple[Access, ...] = ()  # for the advice alone: a copy's target, a local array
    by_compiler: bool = False  # a compiler, and not the user, shares out each block's work

    @cached_property
    def advice(self) -> tuple[Advice, ...]:
        """What to change, with the most wasteful access first. A host trace has none."""
        from memcourse.tracer.advice import findings

        found = findings((*self.accesses, *self.uncounted), by_compiler=self.by_compiler)
        return tuple(finding.advice for finding in found)

    def counts(
        self, array: str | None = None, *, space: str | None = None, kind: str | None = None
    ) -> Counts:
        """The total over the accesses that match."""
        return _total(
            a
            for a in self.accesses
            if array in (None, a.array) and space in (None, a.space) and kind in (None, a.kind)
        )

    def _grouped(self, key: Callable[[Access], Key]) -> dict[Key, Counts]:
        keys = dict.fromkeys(map(key, self.accesses))
        return {k: _total(a for a in self.accesses if key(a) == k) for k in keys}

    @property
    def by_array(self) -> dict[str, Counts]:
        return self._grouped(lambda access: access.array)

    @property
    def by_line(self) -> dict[Line, Counts]:
        return self._grouped(lambda access: access.line)

    @property
    def global_loads(self) -> Counts:
        return self.counts(space="global", kind="load")

    @property
    def global_stores(self) -> Counts:
        return self.counts(space="global", kind="store")

    @property
    def global_atomics(self) -> Counts:
        return self.counts(space="global", kind="atomic")

    @property
    def shared_loads(self) -> Counts:
        return self.counts(space="shared", kind="load")

    @property
    def shared_stores(self) -> Counts:
        return self.counts(space="shared", kind="store")

    @property
    def shared_atomics(self) -> Counts:
        return self.counts(space="shared", kind="atomic")

    @property
    def constant_loads(self) -> Counts:
        return self.counts(space="constant", kind="load")

    @property
    def local_loads(self) -> Counts:
        return self.counts(space="local", kind="load")

    @property
    def local_stores(self) -> Counts:
        return self.counts(space="local", kind="store")

    def worst(self, array: str | None = None, kind: str | None = None) -> Access | None:
        """The matching access that wastes most, or the busiest if none wastes anything."""
        matching = (a for a in self.accesses if array in (None, a.array) and kind in (None, a.kind))
        return max(matching, key=lambda a: (a.counts.excess, a.counts.sectors), default=None)

    def cost(self, access: Access) -> str:
        """What one request of this access takes on average, such as `32 sectors`."""
        unit = "sector" if self.on == "gpu" else "cache line"
        count = access.counts.sectors_per_request
        if access.space in ("shared", "constant"):
            unit = "wavefront" if access.space == "shared" else "constant read"
            count = access.counts.wavefronts_per_request
        number = f"{round(count, 1):g}"
        return f"{number} {unit}{'' if number == '1' else 's'}"

    def __repr__(self) -> str:
        per = "per request" if self.on == "gpu" else "per 32 successive accesses"
        lines = [f"Trace of {self.name}, {per}:"]
        for line in self.listing:
            costs = [f"{a.kind} {a.array}: {self.cost(a)}" for a in self.accesses if a.line == line]
            lines.append(f"{line.text}  # {'; '.join(costs)}" if costs else line.text)
        lines += map(repr, self.caches)
        return "\n".join([*lines, *(f"\n{note}" for note in (*self.faults, *self.advice))])
