"""Read the accesses of Triton, whose compiler shares out the elements of each program.

It may give each thread a few neighbouring elements of a block. The lanes are then further apart
than the elements that the user's index names.
"""

from memcourse.tracer.advice.findings import (
    PATTERNS,
    WIDEST_ACCESS,
    Finding,
    about,
    counted,
    work,
)
from memcourse.tracer.advice.patterns import Pattern
from memcourse.tracer.records import SECTOR_BYTES, Access

_MULTIPLE = 16  # Triton notes whether an integer argument is a multiple of this


def element_step(pattern: Pattern, step: int) -> int:
    """The distance between neighbouring elements of a block, if the lanes are `step` apart."""
    near, share = pattern.to_next_turn
    return near if share > 0.4 and step in [near << k for k in range(1, 5)] else step


def is_split(pattern: Pattern, everything: list[Access]) -> bool:
    """Whether the compiler has split one wide access into parts, which share their sectors.

    It gives a thread the same number of elements in each array. So if it has only one in another
    array, the parts are the user's own: they are the fields of a struct.
    """
    step, access = pattern.along(0), pattern.access
    if not access.itemsize == element_step(pattern, step) < step <= WIDEST_ACCESS:
        return False
    others = (a for a in everything if a.space == "global" and a is not access)
    large = (a for a in others if 8 * work(a) >= access.counts.fewest_sectors)
    return not any(Pattern(a).along(0) == a.evidence.element for a in large)


def split_by_offset(split: list[Access], own: list[Access]) -> Finding | None:
    """For accesses that are split, and whose first lanes could not make an aligned wide one."""
    if not split:
        return None
    access = max(split, key=lambda access: access.counts.excess)
    pattern = Pattern(access)
    step = pattern.along(0)
    starts = [int(g.addresses[0]) for g in pattern.glimpses if not g.turn]
    start = next((start for start in starts if start % step), 0)
    if not start or pattern.own_bytes(own) > step:  # a stencil needs its neighbours
        return None
    cause = f"A block starts {start % SECTOR_BYTES} bytes into a sector, so the compiler splits "
    cause += f"each wide {access.kind} into {step // access.itemsize} narrow ones."
    fix = f"Let each block start at a multiple of {_MULTIPLE} elements of `{access.array}`: "
    fix += "change the offset, the start of the slice, or the length of a row."
    advice = about(access, "misaligned", counted(access), cause, fix, PATTERNS)
    return Finding(advice, sum(each.counts.excess for each in split), split)
