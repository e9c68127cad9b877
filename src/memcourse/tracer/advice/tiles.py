"""Advice on the tiles of tensor cores. The instruction fixes which lane takes which element, so
only the place of the tile can change."""

import numpy as np

from memcourse.tracer.advice.findings import (
    TENSOR_CORES,
    WAVEFRONT,
    Finding,
    about,
    counted,
    padded,
)
from memcourse.tracer.advice.patterns import Pattern, commonest
from memcourse.tracer.records import BANKS, Access

CHUNK = 16  # bytes; a row of a tile must start at a multiple of this
_CHUNKS = BANKS * 4 // CHUNK  # in one pass through the banks, and the rows in one request


def _row_bytes(pattern: Pattern) -> int:
    """The usual distance between the rows of a request, or zero. Four lanes may share a row."""
    by_eights = pattern.addresses[: len(pattern.addresses) // 8 * 8].reshape(-1, 8)
    steps = (1,) if pattern.access.itemsize == CHUNK else (1, 4)
    return max(commonest([(by_eights[:, k:] - by_eights[:, :-k]).ravel()]).usual for k in steps)


def _swizzle(row: int) -> str:
    chunks = min(_CHUNKS, (row & -row) // CHUNK)
    mask = f"r % {chunks}" if chunks == _CHUNKS else f"r / {_CHUNKS // chunks} % {chunks}"
    return (
        f" Or swizzle it, which takes no more memory: keep chunk `c` of row `r` at place "
        f"`c ^ ({mask})`, where a chunk has {CHUNK} bytes."
    )


def conflicts(access: Access, own: list[Access]) -> Finding | None:
    """For an access that moves a tile on the chip, among all accesses to its array."""
    worst, name, instruction = Pattern(access), f"`{access.array}`", access.evidence.tile
    cause = f"`{instruction}` moves several rows of a tile at a time"
    if not (row := _row_bytes(worst)):
        cause += ", and some of them lie in the same banks."
        fix = f"Place each {_CHUNKS} rows of {name} that go together so that their addresses, "
        fix += f"divided by {CHUNK}, all differ modulo {_CHUNKS}."
        advice = about(access, "bank conflict", counted(access), cause, fix, TENSOR_CORES)
        return Finding(advice, WAVEFRONT * access.counts.conflicts, [access])
    alike = [p for p in (Pattern(a) for a in own if a.evidence.tile) if _row_bytes(p) == row]
    start = min(pattern.access.evidence.low for pattern in alike)
    moves = {more: padded(start, row, more) for more in range(CHUNK, _CHUNKS * CHUNK, CHUNK)}
    after, more = min((sum(p.after(moves[more]) for p in alike), more) for more in moves)
    if (saved := sum(pattern.access.counts.wavefronts for pattern in alike) - after) <= 0:
        return None
    cause += f". They start {row:,} bytes apart, and so they meet in the same banks."
    fix = f"Pad each row of {name} by {more} bytes, from {row:,} to {row + more:,}."
    fix += "" if instruction == "wmma" else _swizzle(row)
    count = counted(access, worst.after(moves[more]))
    advice = about(access, "bank conflict", count, cause, fix, TENSOR_CORES)
    return Finding(advice, WAVEFRONT * saved, [pattern.access for pattern in alike], moves[more])


def _is_a_fragment(access: Access) -> bool:
    """Whether each four lanes take 16 bytes of another row, as the tensor cores' layouts do."""
    pattern = Pattern(access)
    return access.itemsize == 4 and np.mean(pattern.runs[2] == CHUNK) > 0.9


def in_global_memory(everything: list[Access]) -> list[Finding]:
    """One for each array whose fragments go straight between global memory and registers."""
    if not any(access.evidence.tile for access in everything):
        return []
    direct = [
        a
        for a in everything
        if a.space == "global" and a.counts.excess and (a.evidence.tile or _is_a_fragment(a))
    ]
    found = []
    for array in dict.fromkeys(access.array for access in direct):
        own = [access for access in direct if access.array == array]
        worst = max(own, key=lambda access: access.counts.excess)
        cause = "A request takes a short piece from each of several rows of a tile, and uses only "
        cause += "a part of its sectors."
        fix = "Move the tile through on-chip memory, and let neighbouring lanes copy neighbouring "
        fix += f"chunks of {CHUNK} bytes {'from' if worst.kind == 'load' else 'to'} `{array}`."
        advice = about(worst, "uncoalesced", counted(worst), cause, fix, TENSOR_CORES)
        found.append(Finding(advice, sum(access.counts.excess for access in own), own))
    return found
