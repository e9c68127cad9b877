"""Advice on requests to global memory whose lanes are far apart."""

import numpy as np

from memcourse.tracer import counting
from memcourse.tracer.advice.findings import (
    LARGEST_STRUCT,
    PATTERNS,
    STENCILS,
    WAVEFRONT,
    Finding,
    about,
    amount,
    counted,
)
from memcourse.tracer.advice.patterns import Pattern, commonest
from memcourse.tracer.advice.strides import Reading, strided
from memcourse.tracer.limits import WARP
from memcourse.tracer.records import SECTOR_BYTES, Access

FEW = 4  # a request for so few addresses is a broadcast, a tail, or the result of a warp
_LARGEST_TABLE, SHORTEST_ROW, _LINE_BYTES = 16 * 1024, 128, 128  # in bytes


def spread_out(pattern: Pattern) -> np.ndarray:
    """Which requests have many addresses, in pieces that each leave much of a sector unused."""
    costs, pieces = pattern.recount()[1], np.bincount(pattern.runs[0])
    useful = pattern.distinct * pattern.access.itemsize
    is_wasteful = costs >= 1.5 * np.ceil(useful / SECTOR_BYTES)
    are_many = (pieces > FEW) | (pieces == FEW) & (pattern.distinct >= FEW * FEW)
    return is_wasteful & are_many & (useful < pieces * SECTOR_BYTES)


def _avoidable(pattern: Pattern) -> float:
    """The sectors of the whole launch that are wasted in requests that are spread out."""
    fewest = np.ceil(pattern.distinct * pattern.access.itemsize / SECTOR_BYTES)
    excess = pattern.recount()[1] - fewest
    share = excess[spread_out(pattern)].sum() / max(excess.sum(), 1)
    return float(pattern.access.counts.excess * share)


def _is_table(own: list[Access], largest: int) -> bool:
    """Whether a small array is only read, and read again and again, so that L1 holds it."""
    reach = max(a.evidence.high + a.itemsize for a in own) - min(a.evidence.low for a in own)
    read = sum(a.counts.elements * a.itemsize for a in own)
    return all(a.kind == "load" for a in own) and reach <= min(largest, read / 2)


def _is_in_order(pattern: Pattern) -> bool:
    """Whether irregular indices are already sorted, or so near each other that little is lost."""
    counts = pattern.access.counts
    steps = pattern.between_lanes()
    are_near = counts.excess < counts.fewest_sectors and counts.sectors < 0.9 * counts.elements
    return are_near or 20 * int((steps < 0).sum()) < len(steps)


def _is_flush(access: Access) -> bool:
    """Whether atomics go to a small array again and again. Their cost is then that of crowding."""
    reach = access.evidence.high - access.evidence.low + access.itemsize
    return access.kind == "atomic" and 4 * reach <= access.counts.elements * access.itemsize


def _is_beside_a_wide_load(pattern: Pattern, own: list[Access]) -> bool:
    """Whether a load takes one more element from the sectors that a wide load brings to L1.

    A shuffle could replace it, but that made module 15's stencil no faster.
    """
    access, step = pattern.access, commonest([pattern.between_lanes()]).usual
    low, high = access.evidence.low + step, access.evidence.high - step
    wide = (a.evidence for a in own if a.kind == "load" and a.itemsize == step > access.itemsize)
    return access.kind == "load" and any(e.low <= low and high < e.high + step for e in wide)


def _short_pieces(pattern: Pattern) -> Reading:
    piece = int(np.median(pattern.runs[2]))
    cause = f"A warp uses only {piece} bytes in one place, and then goes on in another."
    lanes, block = piece // pattern.access.itemsize, pattern.access.evidence.block
    if lanes != block[0] and lanes & lanes - 1:  # the data has set that length, and not the kernel
        fix = f"Reorder `{pattern.access.array}`, so that the elements that a warp uses lie "
        return Reading(cause, f"{fix}together, or let its lanes take other elements.", STENCILS)
    fix = f"Let {min(WARP, _LINE_BYTES // pattern.access.itemsize)} neighbouring lanes use "
    fix += "neighbouring elements: "
    if lanes == block[0]:
        return Reading(cause, f"{fix}make the block wider in x.", PATTERNS)
    return Reading(cause, f"{fix}let more lanes share a row, or make the tile wider.", PATTERNS)


def many_lines(own: list[Access]) -> Finding | None:
    """Requests that use one whole sector from each of many lines, in an array that is used once.

    No sector is wasted, but the caches work on one line at a time. Only a time can tell whether
    that matters.
    """
    if sum(a.counts.elements * a.itemsize for a in own) > 2 * own[0].evidence.nbytes:
        return None
    patterns = [Pattern(access) for access in own if access.kind != "atomic"]
    patterns = [p for p in patterns if p.piece == SECTOR_BYTES and not p.access.counts.excess]
    if not patterns:
        return None
    worst = max(patterns, key=lambda pattern: pattern.access.counts.sectors)
    access = worst.access
    lines = counting.sectors(worst.slots, worst.addresses, access.itemsize, _LINE_BYTES)[0]
    if lines.sectors_per_request <= FEW:
        return None
    count = f"The {access.kind} of `{access.array}` touches {amount(lines.sectors_per_request)} "
    count += f"lines of {_LINE_BYTES} bytes per request, and could touch "
    count += f"{amount(lines.fewest_sectors / lines.requests)}."
    advice = about(access, "uncoalesced", count, *_short_pieces(worst)[:3])
    waste = WAVEFRONT * lines.excess / lines.requests * access.counts.requests
    return Finding(advice, waste, [pattern.access for pattern in patterns])


def uncoalesced(own: list[Access], everything: list[Access], by_compiler: bool) -> Finding | None:
    patterns = [Pattern(a) for a in own if a.counts.excess and not _is_flush(a)]
    patterns = [pattern for pattern in patterns if not _is_beside_a_wide_load(pattern, own)]
    wastes = {pattern: waste for pattern in patterns if (waste := _avoidable(pattern))}
    if not wastes:
        return None
    worst = max(wastes, key=wastes.__getitem__)
    access, move = worst.access, None
    step = commonest([worst.between_lanes(spread_out(worst))]).usual
    walks = worst.to_next_turn.nbytes == access.itemsize and worst.to_next_turn.share > 0.4
    if step > access.itemsize:
        if step < SHORTEST_ROW and _is_table(own, 1024):
            return None
        cause, fix, lesson, move = strided(worst, step, own, everything, by_compiler)
    elif step or worst.piece:
        cause, fix, lesson, move = _short_pieces(worst)
    elif walks and not (unit := int(np.gcd.reduce(worst.between_lanes()))) > access.itemsize:
        cause = "Each thread walks along a row of its own, and the rows have different lengths."
        fix = "Let the lanes of a warp share one row. Or store the first elements of all rows "
        fix, lesson = f"{fix}together, then the second ones, and so on.", STENCILS
    elif walks and unit > LARGEST_STRUCT // 2:
        cause = f"Each thread walks along a row of its own, of {unit:,} bytes, and an index "
        cause += "chooses the rows."
        fix, lesson = "Let the lanes of a warp share one row.", STENCILS
    elif _is_table(own, _LARGEST_TABLE) or _is_in_order(worst):
        return None
    else:
        cause = "The addresses of neighbouring lanes are scattered, with no constant distance."
        fix = f"Sort the indices, or reorder `{access.array}`, so that neighbouring lanes use "
        fix, lesson = f"{fix}elements that are near each other.", STENCILS
    count = counted(access)
    advice = about(access, "uncoalesced", count, cause, fix, lesson)
    return Finding(advice, sum(wastes.values()), [p.access for p in wastes], move)
