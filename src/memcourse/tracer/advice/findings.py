"""What each kind of advice is made from."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from memcourse.tracer.records import Access, Advice

Move = Callable[[np.ndarray], np.ndarray]  # from the addresses in an array to those after a fix
WAVEFRONT = 0.5  # in sectors: a GPU serves about two wavefronts while DRAM moves one sector
LARGEST_STRUCT, WIDEST_ACCESS = 64, 16  # in bytes

# The titles of the lessons.
PATTERNS, LAYOUTS, ON_CHIP = "Access patterns", "Layouts", "On-chip shared memory"
REGISTERS, STENCILS = "Registers", "Stencils and sparse matrices"
TENSOR_CORES = "Feeding tensor cores"


class Finding(NamedTuple):
    advice: Advice
    waste: float  # what the fix saves, in sectors or in work that takes as long
    accesses: list[Access]  # those that the fix changes
    move: Move | None = None  # given if the fix amounts to another layout of the array


def work(access: Access) -> float:
    return access.counts.sectors + WAVEFRONT * access.counts.wavefronts


def amount(count: float) -> str:
    return f"{count:,.1f}".removesuffix(".0")


def counted(access: Access, ideal: float = 0, unit: str = "") -> str:
    """The cost of one request beside the ideal one. `ideal` is for all requests together."""
    counts = access.counts
    now = counts.sectors + counts.wavefronts
    cost, least = (amount(n / counts.requests) for n in (now, max(ideal, now - counts.excess)))
    what = "atomic update" if access.kind == "atomic" else access.kind
    per = "32 accesses" if unit else "request"  # only a host trace has a unit of its own
    unit = unit or {"shared": "wavefronts", "constant": "reads"}.get(access.space, "sectors")
    return f"The {what} of `{access.array}` takes {cost} {unit} per {per}, and could take {least}."


def about(access: Access, kind: str, count: str, cause: str, fix: str, lesson: str) -> Advice:
    return Advice(kind, access.array, access.line, count, cause, fix, lesson)


def padded(start: int, row: int, more: int) -> Move:
    """Add `more` bytes to each row."""
    return lambda addresses: addresses + (addresses - start) // row * more
