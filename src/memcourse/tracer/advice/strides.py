"""Explain why neighbouring lanes are a constant distance apart in global memory.

The array's shape and type tell a plane from a row, and a struct from a view. The other addresses of
the same thread tell a chunk from a single field. Where they do not decide, both causes are named.
"""

from typing import NamedTuple

import numpy as np

from memcourse.tracer.advice.findings import (
    LARGEST_STRUCT,
    LAYOUTS,
    ON_CHIP,
    PATTERNS,
    WIDEST_ACCESS,
    Move,
    work,
)
from memcourse.tracer.advice.patterns import Pattern
from memcourse.tracer.advice.programs import element_step
from memcourse.tracer.limits import WARP
from memcourse.tracer.records import Access

_INTERLEAVE = "neighbouring lanes take neighbouring elements"


class Reading(NamedTuple):
    cause: str
    fix: str
    lesson: str
    move: Move | None = None


def _transposed(own: list[Access], row: int) -> Move:
    """Store the first element of every row, then the second of every row, and so on."""
    evidence, size = own[0].evidence, max(access.itemsize for access in own)
    column_bytes = -(-(evidence.nbytes // row + 1) * size // 128) * 128

    def move(addresses: np.ndarray) -> np.ndarray:
        rows, within = np.divmod(addresses - evidence.start, row)
        return within // size * column_bytes + rows * size + within % size

    return move


def _needs_x(access: Access, axis: int, *, even_if_shared: bool) -> bool:
    """Whether this access is coalesced now, and would not be if x and another axis were swapped."""
    pattern = Pattern(access)
    if even_if_shared and not pattern.distances_along(0).any():
        return pattern.along(axis) > WIDEST_ACCESS
    return 0 < pattern.along(0) <= WIDEST_ACCESS and pattern.along(axis) > pattern.along(0)


def _is_shared_along(pattern: Pattern, axis: int, everything: list[Access]) -> bool:
    """Whether threads along an axis read one element here, and neighbours in another array."""
    distances = pattern.distances_along(axis)
    others = (a for a in everything if a.space == "global")
    is_one = len(distances) > 0 and not distances.any()
    return is_one and any(Pattern(a).along(axis) == a.itemsize for a in others)


class _Stride:
    """An access whose neighbouring lanes are `step` bytes apart. `own` are all of its array."""

    def __init__(
        self,
        pattern: Pattern,
        step: int,
        own: list[Access],
        everything: list[Access],
        by_compiler: bool,
    ) -> None:
        self.pattern, self.own, self.everything = pattern, own, everything
        self.step = element_step(pattern, step) if by_compiler else step
        self.by_compiler = by_compiler
        access, evidence = pattern.access, pattern.access.evidence
        self.name, self.size, self.steps = f"`{access.array}`", access.itemsize, evidence.steps
        self.element = evidence.element or self.size
        if self.step == self.size:  # these are the user's own accesses to neighbouring fields
            self.step = step
        who = "lanes" if self.step == step else "elements of a block"
        self.apart = f"Neighbouring {who} are {self.step:,} bytes apart"
        self.row = "column" if evidence.by_columns else "row"  # what lies together in memory
        self.covered = pattern.own_bytes(own)
        goes_on = pattern.steps_on and self.covered >= 4 * self.size
        self.walks = goes_on or self.covered >= self.step
        others = (a for a in everything if a.space == "global" and a is not access)
        self.others = [a for a in others if 4 * work(a) >= access.counts.fewest_sectors]

    def _distance(self) -> str:
        """The distance in rows or planes, if the shape of the array tells."""
        names = self.row, "plane", *["step along an outer axis"] * len(self.steps)
        has_fields = len(self.steps) > 2 and self.steps[1] <= 4 * self.steps[0]  # as in a pixel
        steps = self.steps[1 + has_fields :]
        for name, nbytes in reversed([*zip(names, steps, strict=False)]):
            if self.step == nbytes:
                return f"one {name}"
            if self.step % nbytes == 0 and " " not in name:
                return f"{self.step // nbytes:,} {name}s"
        return ""

    def _other_layout(self) -> str:
        if self.step in self.steps[1:-1]:
            return f"store {self.name} with the axis that the lanes go along as its fastest one"
        if not self.steps[1:]:
            return f"store {self.name} transposed, and change its index to match"
        now, then = "FC" if self.row == "column" else "CF"
        example = f'`order="{then}"` for an array in {now} order'
        return f"store {self.name} with its axes in the other order ({example})"

    def swapped(self) -> Reading | None:
        """The threads along y or z would make a better warp."""
        for axis, letter in (1, "y"), (2, "z"):
            near = self.pattern.along(axis)  # neighbours may also be small structs, such as pixels
            is_better = near == self.size or 0 < near <= min(WIDEST_ACCESS, self.step // 8)
            if not is_better and not _is_shared_along(self.pattern, axis, self.everything):
                continue
            is_plane = self.size < self.pattern.along(3 - axis) < self.step
            cause = f"{self.apart}: {self._distance() or ('one plane' if is_plane else 'one row')}."
            rivals = (a for a in self.others if _needs_x(a, axis, even_if_shared=not is_better))
            if not (rival := next(rivals, None)):
                along = "are neighbours in memory" if is_better else "use one element"
                fix = f"Swap x and {letter}, so that `threadIdx.x` chooses the place within a "
                cause += f" The threads along {letter} {along}."
                return Reading(cause, f"{fix}{self.row}.", PATTERNS)
            if is_better:
                if self.row == "column" or rival.evidence.by_columns:
                    cause += f" In `{rival.array}`, the same lanes are neighbours."
                else:
                    cause += f" They go down a column here, and along a row of `{rival.array}`."
                fix = f"Swapping x and {letter} would only move the waste. Pass the data through a "
                fix += "tile in on-chip memory, so that both go along rows."
                if any(access.space == "shared" for access in self.everything):
                    fix = f"Swap x and {letter} in this access alone, and pass its values through "
                    fix += "a tile in on-chip memory, where the order can change cheaply."
                return Reading(cause, fix, ON_CHIP)
        return None

    def from_the_array(self) -> Reading | None:
        """The array itself keeps the elements apart: it has structs or short rows, or is a view."""
        fields = f"Change the layout of {self.name}: keep each field in an array of its own"
        if self.size < self.element == self.step:
            cause = f"{self.apart}: one struct. Each lane uses one field of its own struct."
            if self.covered >= self.step and WIDEST_ACCESS % self.step == 0:
                fields += f", or align the struct to {self.step} bytes and copy it as a whole"
            return Reading(cause, f"{fields}.", LAYOUTS)
        if self.steps[:1] == (self.step,):
            like = "a field of a struct, or " * (self.step <= LARGEST_STRUCT)
            cause = f"{self.apart}: {self.name} is a view of one element in "
            cause += f"{self.step // self.size:,}, such as {like}a column of a matrix."
            fix = "Pass a contiguous copy. Or change the layout of the array that it is cut from, "
            return Reading(cause, f"{fix}so that these elements lie together.", LAYOUTS)
        row = self.steps[1] if self.steps[1:] else 0
        if row > LARGEST_STRUCT and abs(self.step - row) == self.steps[0]:
            fix = f"Change the layout of {self.name}, so that the elements of a diagonal lie "
            return Reading(f"{self.apart}: they go along a diagonal.", f"{fix}together.", LAYOUTS)
        is_short = 0 < row <= LARGEST_STRUCT and self.step not in self.steps[2:]
        if is_short and self.step in (row, 2 * row, 4 * row):  # Triton gives a thread up to four
            distance = self._distance()
            where = f"of a {self.row}" if distance else "along the fastest axis"
            cause = f"{self.apart}{': ' * bool(distance)}{distance}. The {row // self.steps[0]} "
            cause += f"elements {where} lie together, like the fields of a struct."
            return Reading(cause, f"{fields}, or {self._other_layout()}.", LAYOUTS)
        return None

    def short(self) -> Reading | None:
        """The kernel gives each thread a few neighbouring elements, or one in every few."""
        if self.step > LARGEST_STRUCT or self._distance():
            return None
        count = self.step // min(self.element, self.size)
        several = f"{self.apart}: each thread takes {count} neighbouring elements"
        fields = f"change the layout of {self.name}: keep each field in an array of its own."
        if not self.walks:
            cause = f"{self.apart}: each uses one field of a struct, or one element in "
            return Reading(f"{cause}{self.step // self.size}.", f"C{fields[1:]}", LAYOUTS)
        is_round = self.step & self.step - 1 == 0
        fix = f"Let {_INTERLEAVE}, and step by the number of threads that share the work."
        if is_round and self.size < WIDEST_ACCESS:
            fix += f" Or take up to {WIDEST_ACCESS} bytes with one wide access."
        if is_round and (self.steps[1:] or self.covered > self.step or self.element < self.size):
            return Reading(f"{several}, in several accesses.", fix, PATTERNS)
        cause = f"{several}, which are the fields of a struct, or a short chunk."
        return Reading(cause, f"For a struct, {fields} For a chunk, l{fix[1:]}", LAYOUTS)

    def long(self) -> Reading:
        distance, layout = self._distance(), self._other_layout()
        width, height, _ = self.pattern.access.evidence.block
        if width == 1 < height and not self.walks:
            cause = f"{self.apart}: {distance or 'one row'}. The block has only one thread along x."
            fix = f"Give the block {WARP} threads along x, and let them go along a {self.row}."
            return Reading(cause, fix, PATTERNS)
        if self.walks and distance == f"one {self.row}":
            cause = f"{self.apart}: {distance}. Each thread walks along a {self.row} of its own."
            fix = f"Let the lanes of a warp share one {self.row}, or {layout}."
            return Reading(cause, fix, PATTERNS)
        if self.walks:
            cause = f"{self.apart}: each thread walks along a row, or a chunk, of its own."
            if self.step <= min(self.covered, 4 * LARGEST_STRUCT):
                cause = (
                    f"{self.apart}: each thread has a row, a chunk or a large struct of its own."
                )
            if distance:
                cause = f"{self.apart}: {distance}. Each thread walks along a part of its own."
            fix = f"Let {_INTERLEAVE}, and step by the number of threads that share the work."
            return Reading(cause, f"{fix} For a matrix, you can also {layout}.", PATTERNS)
        if not distance:
            distance = f"{self.step // self.size:,} elements, as in a column"
            distance += ", or in an array of large structs" * (self.step <= 4 * LARGEST_STRUCT)
        fix = f"Let neighbouring lanes go along a {self.row}, or {layout}."
        if rival := next((a for a in self.others if Pattern(a).along(0) == a.itemsize), None):
            fix += f" If `{rival.array}` needs the present order, "
            fix += (
                "take a 2-D block."
                if self.by_compiler
                else "pass the data through an on-chip tile."
            )
        return Reading(f"{self.apart}: {distance}.", fix, PATTERNS)


def strided(
    pattern: Pattern, step: int, own: list[Access], everything: list[Access], by_compiler: bool
) -> Reading:
    stride = _Stride(pattern, step, own, everything, by_compiler)
    found = stride.swapped() or stride.from_the_array() or stride.short() or stride.long()
    return found._replace(move=found.move or _transposed(own, step))
