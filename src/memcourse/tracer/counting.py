"""Count sectors and bank conflicts as the hardware does, for many warps at once.

Every function takes one entry per active lane, in lane order. A lane's `slot` is 32 times its
warp's number, plus its place in the warp.
"""

from dataclasses import replace

import numpy as np

from memcourse.tracer.records import BANKS, SECTOR_BYTES, Counts

ADDRESS_BITS = 40


def _occurrences(keys: np.ndarray, minlength: int = 0) -> np.ndarray:
    """`np.bincount`, which refuses 64-bit keys where NumPy's default integer has 32 bits."""
    return np.bincount(keys.astype(np.intp, copy=False), minlength=minlength)


def _distinct(keys: np.ndarray) -> np.ndarray:
    """The distinct values of a sorted array."""
    new = np.empty(len(keys), bool)
    new[0] = True
    np.not_equal(keys[1:], keys[:-1], out=new[1:])
    return keys if new.all() else keys[new]


def per_group(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The distinct (group, value) pairs, each packed into one integer, in order."""
    keys = (groups.astype(np.int64, copy=False) << ADDRESS_BITS) | values
    if (keys[1:] < keys[:-1]).any():
        keys.sort()
    return _distinct(keys)


def sectors(
    slots: np.ndarray, addresses: np.ndarray, itemsize: int, unit: int
) -> tuple[Counts, np.ndarray]:
    """The counts for global memory, and each warp's cost."""
    if len(slots) == 1:  # a long loop in one thread comes here thousands of times
        per_warp = np.zeros(int(slots[0]) // 32 + 1, np.intp)
        per_warp[-1] = 1
        sizes = {"useful_bytes": itemsize, "moved_bytes": unit}
        return Counts(requests=1, sectors=1, fewest_sectors=1, elements=1, **sizes), per_warp
    places = per_group(slots >> 5, addresses)
    units = _distinct(places >> (unit.bit_length() - 1))
    per_warp = _occurrences(units >> (ADDRESS_BITS - unit.bit_length() + 1))
    useful = _occurrences(places >> ADDRESS_BITS) * itemsize
    counts = Counts(
        requests=int(np.count_nonzero(per_warp)),
        sectors=len(units),
        fewest_sectors=int(((useful + unit - 1) // unit).sum()),
        useful_bytes=len(places) * itemsize,
        moved_bytes=len(units) * unit,
        elements=len(slots),
    )
    return counts, per_warp


def added_by_landing(slots: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> Counts:
    """How the sectors of an asynchronous copy that skips L1 differ from those of a load.

    Such a copy counts the on-chip sectors that each line of global memory lands in. No order of the
    source avoids the added ones, so they also belong to the fewest.
    """
    loaded = per_group(slots >> 5, sources // SECTOR_BYTES)
    keys = (slots.astype(np.int64) >> 5 << ADDRESS_BITS) | sources // (4 * SECTOR_BYTES)
    lines = np.unique(keys, return_inverse=True)[1]
    more = len(per_group(lines, targets // SECTOR_BYTES)) - len(loaded)
    return Counts(sectors=more, fewest_sectors=max(more, 0), moved_bytes=more * SECTOR_BYTES)


def interleaved(slots: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Where bytes of local memory lie: word 0 of all 32 lanes, then word 1, and so on."""
    return ((offsets >> 2) * 32 + (slots & 31)) * 4 + (offsets & 3)


def local_sectors(
    slots: np.ndarray, addresses: np.ndarray, itemsize: int
) -> tuple[Counts, np.ndarray]:
    """The counts for local memory at `interleaved` addresses, and each warp's cost.

    Each word of a wide element is in other sectors. A narrow element still takes a whole word.
    """
    first, per_warp = sectors(slots, addresses & ~3, 4, SECTOR_BYTES)
    words = max(1, itemsize // 4)
    scaled = {n: getattr(first, n) * words for n in ("sectors", "fewest_sectors", "moved_bytes")}
    return replace(first, useful_bytes=len(slots) * itemsize, **scaled), per_warp * words


def constant_passes(slots: np.ndarray, addresses: np.ndarray) -> tuple[Counts, np.ndarray]:
    """The counts for constant memory, and each warp's cost: one pass for each distinct address."""
    per_warp = _occurrences(per_group(slots >> 5, addresses) >> ADDRESS_BITS)
    requests, passes = int(np.count_nonzero(per_warp)), int(per_warp.sum())
    counts = Counts(requests, wavefronts=passes, conflicts=passes - requests, elements=len(slots))
    return counts, per_warp


def _paired(slots: np.ndarray, addresses: np.ndarray) -> np.ndarray:
    """Per warp: whether lanes i and i^1, or lanes i and i^2, always agree where both are active."""
    table = np.full((slots[-1] // 32 + 1, 32), -1, np.int64)
    table.reshape(-1)[slots] = addresses
    partners = (table[:, np.arange(32) ^ flip] for flip in (1, 2))
    first, second = (((table == p) | (table < 0) | (p < 0)).all(axis=1) for p in partners)
    return first | second


def wavefronts(
    slots: np.ndarray, addresses: np.ndarray, itemsize: int, kind: str
) -> tuple[Counts, np.ndarray]:
    """The counts for on-chip shared memory, and each warp's cost.

    Different words in one bank take a pass each. Lanes that load or store one word share a pass,
    but atomic updates of one word take a pass each. Wide elements fill several banks: 8 bytes go
    half a warp at a time, and 16 bytes a quarter. Twice as many go in a load whose lanes pair up.
    """
    width = max(4, itemsize)
    banks, parts = BANKS * 4 // width, width // 4
    groups = slots // banks
    if parts > 1 and kind == "load":
        groups &= ~_paired(slots, addresses)[slots >> 5].astype(groups.dtype)
    words = addresses // width
    if kind != "atomic":
        distinct = per_group(groups, words)
        groups, words = distinct >> ADDRESS_BITS, distinct
    cells = groups * banks + (words & (banks - 1))
    depth = _occurrences(cells, minlength=(slots[-1] // 32 + 1) * BANKS)
    passes = depth.reshape(-1, banks).max(axis=1)
    per_warp = passes.reshape(-1, parts).sum(axis=1)
    total = int(per_warp.sum())
    counts = Counts(
        requests=int(np.count_nonzero(per_warp)),
        wavefronts=total,
        conflicts=total - int(np.count_nonzero(passes)),
        elements=len(slots),
    )
    return counts, per_warp
