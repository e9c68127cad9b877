"""Advice on bank conflicts. A padding is advised only after the requests are counted with it."""

from typing import NamedTuple

import numpy as np

from memcourse.tracer.advice import tiles
from memcourse.tracer.advice.findings import (
    LARGEST_STRUCT,
    ON_CHIP,
    WAVEFRONT,
    Finding,
    Move,
    about,
    counted,
    padded,
)
from memcourse.tracer.advice.patterns import Pattern, commonest
from memcourse.tracer.records import BANKS, Access

_SHORTEST_ROW, _MOST_PADDING = 64, 16  # in bytes, and in elements
_BY_CHANCE = 4.5  # times the ideal count: random addresses stay below it
_SOME_BANKS = f"so they use only some of the {BANKS} banks."


class _Padding(NamedTuple):
    wavefronts: float  # of all accesses, with it
    row: int  # in bytes, like `more`
    more: int
    move: Move


class _Cure(NamedTuple):
    cause: str
    fix: str
    padding: _Padding | None = None  # without one, the fix removes every conflict


def _slow_distances(pattern: Pattern) -> np.ndarray:
    """The distances between neighbouring lanes, in the requests that cost more than the ideal."""
    counts = pattern.access.counts
    is_slow = pattern.recount()[1] > (counts.wavefronts - counts.conflicts) / counts.requests
    distances = np.abs(pattern.between_lanes(is_slow))
    return distances[distances > 0]


class _Conflicts:
    """The conflicts of one array, read from the access `worst`. `patterns` are all its accesses."""

    def __init__(self, worst: Pattern, patterns: list[Pattern]) -> None:
        self.worst, self.patterns, self.own = worst, patterns, [p.access for p in patterns]
        self.name, self.known = f"`{worst.access.array}`", worst.access.evidence.steps[1:]
        self.size = min((*(a.itemsize for a in self.own), *worst.access.evidence.steps[:1]))
        self.distances = _slow_distances(worst)
        self.step = commonest([self.distances]).usual
        self.wasted = sum(access.counts.conflicts for access in self.own)
        self.fewest = sum(access.counts.wavefronts for access in self.own) - self.wasted

    def _padding(self, rows: list[int]) -> _Padding | None:
        """The best padding for one of these lengths of a row, if it removes most conflicts."""
        unit = max(4, *(access.itemsize for access in self.own))
        unit = tiles.CHUNK if any(access.evidence.tile for access in self.own) else unit
        start, best = min(access.evidence.low for access in self.own), None
        for row in rows:
            for more in range(unit, min(_MOST_PADDING * unit, max(row // 2, unit)) + 1, unit):
                move = padded(start, row, more)
                after = sum(pattern.after(move) for pattern in self.patterns)
                if not best or after < 0.95 * best.wavefronts:
                    best = _Padding(after, row, more, move)
                if after <= 1.01 * self.fewest:
                    return best
        return best if best and best.wavefronts <= self.fewest + 0.3 * self.wasted else None

    def _pad(self, padding: _Padding, *, has_rows: bool = False) -> str:
        more, row = padding.more // self.size, padding.row // self.size
        fix = f"pad {self.name} by {more} after every {row:,} elements of {self.size} bytes."
        if has_rows:
            fix = f"pad each row of {self.name} by {more}, from {row:,} to {row + more:,} elements."
        if (widest := max(access.itemsize for access in self.own)) > max(4, self.size):
            fix += f" That keeps the accesses of {widest} bytes aligned."
        return fix

    def tree(self) -> _Cure | None:
        """The distance between lanes is a power of two, and differs from step to step."""
        distances = np.concatenate([_slow_distances(pattern) for pattern in self.patterns])
        is_round = distances & distances - 1 == 0
        if len(set(distances[is_round].tolist())) < 3 or is_round.mean() < 0.95:
            return None
        cause = "The distance between neighbouring lanes doubles at each step of a tree, up to "
        cause += f"{distances[is_round].max():,} bytes, {_SOME_BANKS}"
        fix = "In a sum, start with the largest distance and halve it, and let neighbouring lanes "
        fix += "use neighbouring elements."
        if padding := self._padding([4 * BANKS]):
            fix += f" If the order matters, as in a scan, {self._pad(padding)}"
        return _Cure(cause, fix)

    def _rows(self) -> set[int]:
        """The bytes of a row, as far as the shape of the array or a second distance tells them."""
        if self.known:
            return set(self.known)
        if self.step and {self.step, self.size} & {pattern.along(1) for pattern in self.patterns}:
            return {self.step}
        seen = {n for p in self.patterns for n in (p.along(0), p.to_next_turn.usual)}
        if self.step >= _SHORTEST_ROW and self.step + self.size in seen:  # along a diagonal
            return {self.step + self.size}
        return {n for n in [self.worst.along(1)] if n >= _SHORTEST_ROW}

    def tile(self) -> _Cure | None:
        """The lanes use several rows, and a padding parts them."""
        padding = self._padding(sorted(self._rows()))
        if not (is_sure := bool(padding)) and not self.known and self.step >= _SHORTEST_ROW:
            padding = self._padding([self.step])
        if not padding:
            return None
        row, apart = padding.row, f"Neighbouring lanes are {self.step:,} bytes apart: they go"
        cause = f"The lanes use several rows of a tile, which start {row:,} bytes apart"
        if self.step and self.step % row == 0:
            cause = f"{apart} down a column of a tile"
        elif abs(self.step - row) == self.size:
            cause = f"{apart} along a diagonal of a tile"
        fix = f"P{self._pad(padding, has_rows=is_sure)[1:]}"
        if not is_sure:
            if row <= LARGEST_STRUCT or self.worst.own_bytes(self.own) >= 4 * self.size:
                cause += ", or are each in a struct or a chunk of their own"
            fix += f" If that is one row, it then has {(row + padding.more) // self.size:,}."
        along = {(pattern.along(0), pattern.along(1)) for pattern in self.patterns}
        if (row, self.size) in along and all(x in (0, row) and y < row for x, y in along):
            fix += " Or swap x and y, since no access to this tile goes along its rows."
        return _Cure(f"{cause}, and meet in the same banks.", fix, padding)

    def stride(self) -> _Cure | None:
        """Each lane has a struct or a chunk of its own, or the lanes skip elements."""
        width = max(4, self.worst.access.itemsize)
        if not len(self.distances) or np.mean(self.distances % (2 * width) == 0) <= 0.9:
            return None
        cause = f"Neighbouring lanes are up to {self.distances.max():,} bytes apart"
        fix = f"Let neighbouring lanes use neighbouring elements of {self.name}."
        if self.step:
            what = f"each uses one field of a struct, or one element in {self.step // self.size}"
            if self.worst.own_bytes(self.own) >= self.step:
                what = "each has a struct, a chunk or a short row of its own"
            cause = f"Neighbouring lanes are {self.step:,} bytes apart: {what}"
            fix += " For a struct, keep each field in an array of its own."
        if padding := self._padding([self.step] * (self.step >= 4 * self.size) + [4 * BANKS]):
            fix += f" Or {self._pad(padding)}"
        return _Cure(f"{cause}, {_SOME_BANKS}", fix)

    def private(self) -> _Cure | None:
        """Each thread has a row of its own, and its data chooses the place in it."""
        threads, addresses = self.worst.places % 1024, self.worst.addresses
        if self.step or not np.ptp(threads):
            return None
        row = round(np.polyfit(threads, addresses, 1)[0] / self.size) * self.size
        if not 0 < np.ptp(addresses - row * threads) < row or self.worst.access.itemsize < 4:
            return None
        cause = f"Each thread has a row of its own, of {row:,} bytes, and the lanes use different "
        cause += "places in their rows. So some of them meet in the same banks."
        fix = f"Give each thread a column of {self.name}: keep element `k` of thread `t` at "
        return _Cure(cause, f"{fix}`k * threads + t`.")

    def irregular(self) -> _Cure | None:
        counts = self.worst.access.counts
        if counts.wavefronts <= _BY_CHANCE * (counts.wavefronts - counts.conflicts):
            return None
        cause = "The lanes use different words of the same banks, with no constant distance."
        fix = f"Reorder {self.name}, so that the words that a warp uses together differ modulo "
        return _Cure(cause, f"{fix}{BANKS}.")


def conflicts(own: list[Access]) -> Finding | None:
    plain = [access for access in own if access.kind != "atomic"]
    if not any(access.counts.conflicts for access in plain):
        return None
    access = max(plain, key=lambda access: access.counts.conflicts)
    if access.evidence.tile:
        return tiles.conflicts(access, plain)
    found = _Conflicts(Pattern(access), [Pattern(each) for each in plain])
    cure = found.tree() or found.private() or found.tile() or found.stride() or found.irregular()
    if not cure:
        return None
    cause, fix, padding = cure
    count = counted(access, found.worst.after(padding.move) if padding else 0)
    advice = about(access, "bank conflict", count, cause, fix, ON_CHIP)
    if not padding:
        return Finding(advice, WAVEFRONT * found.wasted, [a for a in plain if a.counts.conflicts])
    saved = found.fewest + found.wasted - padding.wavefronts
    return Finding(advice, WAVEFRONT * saved, plain, padding.move)
