"""Advice on requests to global memory that start inside a sector.

A fix is advised only after the requests are counted with it.
"""

from collections.abc import Iterator

import numpy as np

from memcourse.tracer.advice.findings import (
    LAYOUTS,
    PATTERNS,
    Finding,
    Move,
    about,
    counted,
    padded,
)
from memcourse.tracer.advice.patterns import Pattern
from memcourse.tracer.advice.sectors import FEW, SHORTEST_ROW, spread_out
from memcourse.tracer.limits import WARP
from memcourse.tracer.records import SECTOR_BYTES, Access

_Option = tuple[Move, str, str, str]  # a move, its cause, its fix and its lesson


def _offsets(pattern: Pattern, move: Move | None = None) -> set[int]:
    """How far into a sector the longest stretches of an access start."""
    _, starts, lengths = pattern.runs
    wanted = lengths >= max(lengths.max(), SECTOR_BYTES)
    return set(((move(starts) if move else starts)[wanted] % SECTOR_BYTES).tolist())


def _has_neighbours(own: list[Access], everything: list[Access]) -> bool:
    """Whether an array is read as in a stencil: at several small offsets, or with a halo."""
    loads = [access for access in own if access.kind == "load"]
    firsts: dict[tuple[int, int], set[int]] = {}
    for glimpse in (g for access in loads for g in access.evidence.glimpses):
        if len(glimpse.threads) > FEW:
            key = glimpse.block, int(glimpse.threads[FEW])
            firsts.setdefault(key, set()).add(int(glimpse.addresses[FEW]))
    if any((np.diff(sorted(each)) < SECTOR_BYTES).any() for each in firsts.values()):
        return True
    stored = max(
        (a.counts.elements for a in everything if a.space == "global" and a.kind != "load"),
        default=0,
    )
    is_staged = any(access.space == "shared" for access in everything)
    return is_staged and stored < sum(access.counts.elements for access in loads) < 2 * stored


def _row_lengths(pattern: Pattern) -> list[int]:
    """The distances that may be the length of a row, and are no whole number of sectors."""
    evidence, size = pattern.access.evidence, pattern.access.itemsize
    seen = pattern.along(1), pattern.to_next_block.usual, pattern.to_next_turn.usual
    least = max(SHORTEST_ROW, min(evidence.block[0] * size, 1024) * (not evidence.steps[1:]))
    sure = (*evidence.steps[1:2], seen[0])  # a row that is no guess may be shorter
    rows = (n for n in evidence.steps[1:2] or seen if n % SECTOR_BYTES)
    return [n for n in rows if n >= (2 * SECTOR_BYTES if n in sure else least)]


def _shifted(move: Move, shift: int) -> Move:
    return lambda addresses: move(addresses) + SECTOR_BYTES - shift


def _options(patterns: list[Pattern], everything: list[Access]) -> Iterator[_Option]:
    """What might align these accesses, with the simplest fix first."""
    worst = max(patterns, key=lambda pattern: pattern.access.counts.excess)
    access, offsets = worst.access, set().union(*map(_offsets, patterns))
    name, start = f"`{access.array}`", access.evidence.start
    size, paddings = min((access.itemsize, *access.evidence.steps[:1])), list[_Option]()
    row_name = "column" if access.evidence.by_columns else "row"
    for row in _row_lengths(worst):
        more = -row % SECTOR_BYTES
        cause = f"A {row_name} has {row:,} bytes, which is no multiple of {SECTOR_BYTES}, so most "
        cause += f"{row_name}s start inside a sector."
        fix = f"Pad each {row_name} of {name} by {more // size}, to {(row + more) // size:,} "
        if row == access.evidence.block[0] * size and not access.evidence.steps[1:]:
            cause = f"A block takes {row:,} bytes, which is no multiple of {SECTOR_BYTES}, so most "
            cause += "blocks start inside a sector."
            fix = f"Give a block a multiple of {WARP} threads. If a block takes one row, p{fix[1:]}"
        paddings.append((padded(start, row, more), cause, f"{fix}elements.", LAYOUTS))
    yield from paddings
    if (offset := start % SECTOR_BYTES) in offsets and offset:
        cause = f"{name} is a slice that starts {offset} bytes into a sector."
        fix = f"Start the slice at a multiple of {SECTOR_BYTES // size} elements, or pass a copy."
        yield lambda addresses: addresses - offset, cause, fix, PATTERNS
    arrays = {a.array for a in everything if a.space == "global"}
    groups = ([a for a in everything if a.array == array] for array in arrays)
    if any(_has_neighbours(group, everything) for group in groups):
        return
    if len(offsets) == 1:
        (shift,) = offsets
        cause = f"The lanes are neighbours, but the first starts {shift} bytes into a sector."
        fix = f"Let each warp start at a multiple of {SECTOR_BYTES // size} elements: shift the "
        fix += f"index, or put {(SECTOR_BYTES - shift) // size} unused elements before the data."
        yield _shifted(np.asarray, shift), cause, fix, PATTERNS
    for move, cause, fix, lesson in paddings:
        if len(left := set().union(*(_offsets(pattern, move) for pattern in patterns))) == 1:
            (shift,) = left
            cause += f" The index also has an offset of {shift} bytes."
            fix += f" Also put {(SECTOR_BYTES - shift) // size} unused elements before the data."
            yield _shifted(move, shift), cause, fix, lesson


def misaligned(own: list[Access], everything: list[Access]) -> Finding | None:
    patterns = [Pattern(access) for access in own if access.counts.excess]
    patterns = [p for p in patterns if _offsets(p) - {0} and not spread_out(p).any()]
    if not patterns:
        return None
    everyone = [Pattern(each) for each in own]
    for move, cause, fix, lesson in _options(patterns, everything):
        saved = sum(p.access.counts.sectors - p.after(move) for p in everyone)
        if saved >= sum(p.access.counts.excess for p in patterns) / 2:
            best = max(patterns, key=lambda p: p.access.counts.sectors - p.after(move))
            count = counted(best.access, best.after(move))
            advice = about(best.access, "misaligned", count, cause, fix, lesson)
            return Finding(advice, saved, own, move)
    return None
