"""Read distances from the addresses that were kept of an access."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from memcourse.tracer import counting
from memcourse.tracer.advice.findings import Move
from memcourse.tracer.limits import WARP
from memcourse.tracer.records import SECTOR_BYTES, Access, Counts


class Distance(NamedTuple):
    """The most common of some distances, in bytes, and the share that it has among them."""

    nbytes: int = 0
    share: float = 0

    @property
    def usual(self) -> int:
        """The distance if most are the same, or else zero."""
        return self.nbytes if self.share > 0.6 else 0


def commonest(parts: Iterable[np.ndarray]) -> Distance:
    distances = np.abs(np.concatenate([np.zeros(0, np.int64), *parts]))
    values, counts = np.unique(distances[distances != 0], return_counts=True)
    if not len(values):
        return Distance()
    return Distance(int(values[counts.argmax()]), counts.max() / counts.sum())


class Pattern:
    """The kept requests of one access, laid end to end as if they were the warps of one launch."""

    def __init__(self, access: Access) -> None:
        self.access, self.glimpses = access, access.evidence.glimpses
        places = [g.threads.astype(np.int64) + 1024 * k for k, g in enumerate(self.glimpses)]
        self.places = np.concatenate(places)
        self.addresses = np.concatenate([glimpse.addresses for glimpse in self.glimpses])
        self.warps = np.cumsum(np.diff(self.places // WARP, prepend=-1) != 0) - 1
        self.slots = self.warps * WARP + self.places % WARP

    def recount(self, move: Move | None = None) -> tuple[Counts, np.ndarray]:
        """The counts, and each request's cost, in the present layout or in another."""
        access, addresses = self.access, move(self.addresses) if move else self.addresses
        if access.space == "shared":
            return counting.wavefronts(self.slots, addresses, access.itemsize, access.kind)
        if access.space == "constant":
            return counting.constant_passes(self.slots, addresses)
        if access.space == "local":
            addresses = counting.interleaved(self.slots, addresses)
            return counting.local_sectors(self.slots, addresses, access.itemsize)
        return counting.sectors(self.slots, addresses, access.itemsize, SECTOR_BYTES)

    def after(self, move: Move) -> float:
        """The sectors or wavefronts of the whole launch in another layout."""
        counts, before, after = self.access.counts, self.recount()[0], self.recount(move)[0]
        each = counts.excess / before.excess if before.excess else counts.requests / before.requests
        return counts.sectors + counts.wavefronts - counts.excess + each * after.excess

    @cached_property
    def distinct(self) -> np.ndarray:
        """The number of different addresses in each request."""
        return counting.constant_passes(self.slots, self.addresses)[1]

    def between_lanes(self, requests: np.ndarray | None = None) -> np.ndarray:
        """The distances from each lane to the next, in all requests or in the chosen ones."""
        wanted = np.diff(self.warps) == 0
        if (width := self.access.evidence.block[0]) >= 4:
            wanted &= np.diff(self.places % 1024 // width) == 0
        if requests is not None:
            wanted &= requests[self.warps[1:]]
        return np.diff(self.addresses)[wanted]

    def along(self, axis: int) -> int:
        """The usual distance between threads that are neighbours in x, y or z."""
        return commonest([self.distances_along(axis)]).usual

    def distances_along(self, axis: int) -> np.ndarray:
        block = self.access.evidence.block
        apart = (1, block[0], block[0] * block[1])[axis]
        other = np.minimum(self.places.searchsorted(self.places + apart), len(self.places) - 1)
        wanted = self.places[other] == self.places + apart
        wanted &= self.places % 1024 // apart % block[axis] < block[axis] - 1
        return (self.addresses[other] - self.addresses)[wanted]

    def _towards(self, blocks: int, turns: int) -> Distance:
        known = {(g.block, g.turn): g for g in self.glimpses}
        pairs = ((g, known.get((g.block + blocks, g.turn + turns))) for g in self.glimpses)
        return commonest(
            b.addresses[:1] - a.addresses[:1]
            for a, b in pairs
            if b and a.threads[0] == b.threads[0]
        )

    @property
    def to_next_turn(self) -> Distance:
        """How far one thread moves from one execution to the next."""
        return self._towards(0, 1)

    @property
    def steps_on(self) -> bool:
        """Whether a thread goes on to the next element, also if its line has two such accesses."""
        return any(self._towards(0, turns).usual == self.access.itemsize for turns in (1, 2))

    @property
    def to_next_block(self) -> Distance:
        return self._towards(1, 0)

    @cached_property
    def runs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The request, first address and bytes of each gapless stretch that a request asks for."""
        keys, size = counting.per_group(self.warps, self.addresses), self.access.itemsize
        firsts = np.flatnonzero(np.diff(keys, prepend=keys[0] - 2 * size) > size)
        requests, starts = np.divmod(keys[firsts], 1 << counting.ADDRESS_BITS)
        return requests.astype(np.intp), starts, np.diff(firsts, append=len(keys)) * size

    @property
    def piece(self) -> int:
        """The bytes of those stretches, if they are evenly spaced and have several elements."""
        requests, starts, lengths = self.runs
        spacing, length = commonest([np.diff(starts)[np.diff(requests) == 0]]), commonest([lengths])
        return length.usual if spacing.usual and length.usual > self.access.itemsize else 0

    def own_bytes(self, own: list[Access]) -> int:
        """The gapless stretch that one thread uses around one of these addresses, in `own`."""
        chosen = max(self.glimpses, key=lambda glimpse: len(glimpse.threads))
        middle = len(chosen.threads) // 3  # a lane at the end of a warp or a row may differ
        used = {
            address + byte
            for access in own
            for glimpse in access.evidence.glimpses
            if glimpse.block == chosen.block
            for address in glimpse.addresses[glimpse.threads == chosen.threads[middle]].tolist()
            for byte in range(access.itemsize)
        }
        low = high = int(chosen.addresses[middle])
        while low - 1 in used:
            low -= 1
        while high in used:
            high += 1
        return high - low
