"""Module 09: tiles, barriers, banks, and the limit on on-chip shared memory."""

from typing import Any

import numpy as np

from memcourse.backends import operands
from memcourse.backends.limits import STATIC_ON_CHIP_BYTES, is_whole
from memcourse.backends.tracer.records import Trace
from memcourse.grading.exercises.common import ceil_div
from memcourse.grading.grader import Grader
from memcourse.grading.registry import exercise
from memcourse.kernels import as_kernel, trace
from memcourse.language.intrinsics import blockIdx, shared_memory, syncthreads, threadIdx
from memcourse.language.lowering import lower

_BANKS_HINT = "Which bank does each lane's word fall in? What would move them apart?"
_FIXED_WORDS = 128
# KiB of on-chip memory that a block can opt in to, and that a multiprocessor has.
_CARDS = {"T4": (64, 64), "V100": (96, 96), "L4": (99, 100), "A100": (163, 164), "H100": (227, 228)}
_MACHINES = [("A100", "T4"), ("T4", "H100"), ("V100", "L4", "A100")]


def _all_lanes_work(g: Grader, traced: Trace, budget: int) -> None:
    requests = traced.counts(space="global").requests
    hint = "Are all 32 lanes of a warp busy? Is any element loaded or stored over and over?"
    g.at_most(requests, budget, "global requests", hint)


def _read_words(words: Any, out: Any) -> None:
    tile = shared_memory(np.float32, 2048)
    tile[words[threadIdx.x]] = 0
    syncthreads()
    out[threadIdx.x] = tile[words[threadIdx.x]]


@exercise("09.count_wavefronts")
def count_wavefronts(g: Grader, wavefronts: Any) -> None:
    lanes = np.arange(32)
    cases = {f"words {step} apart": lanes * step for step in (1, 32, 33, 2, 12)}
    cases |= {"every lane on word 7": lanes * 0 + 7, "four lanes to a word": lanes // 4 * 32}
    for top in (40, 100, 300, 2048) * 3:
        words = g.rng.integers(0, top, 32)
        cases[f"words={words.tolist()}"] = words
    for g.case, words in cases.items():
        traced = trace(_read_words, 1, 32, (words, np.empty(32, np.float32)))
        load = next(a for a in traced.accesses if (a.space, a.kind) == ("shared", "load"))
        got = g.call_for_number(wavefronts, words.tolist())
        g.require(
            got == load.counts.wavefronts,
            f"Your function returns {got!r}, and the tracer counts otherwise.",
            "The banks work side by side. Which one finishes last, and what did it have to serve?",
            (traced, load),
        )
    g.notes.append(f"It agrees with the tracer on {len(cases)} patterns.")


@exercise("09.window_sums", kernel=True)
def window_sums(g: Grader, window_sums: Any) -> None:
    for n in (45, 256, 381, 1003):
        g.case = f"a has {n + 8} elements, and out has {n}"
        a, out = g.given(n + 8, np.float32), g.blank(n, np.float32)
        traced = g.launch(window_sums, ceil_div(n, 128), 128, a, out)
        want = np.lib.stride_tricks.sliding_window_view(a, 9).sum(axis=1)
        hint = "Has each sum all nine terms? Which do the last threads of a block need?"
        g.equal(out, want, "out", hint)
    hint = "Nine threads want each element. Can one of them fetch it for all?"
    g.at_most(traced.global_loads.elements, 1.25 * n // 1, "loads from global memory", hint)
    _all_lanes_work(g, traced, n // 4)
    g.packed(traced, "Do neighbouring threads take neighbouring elements?")
    g.conflict_free(traced, _BANKS_HINT)


@exercise("09.rotate", kernel=True)
def rotate(g: Grader, rotate: Any) -> None:
    for rows, cols in [(20, 7), (37, 101), (90, 61)]:
        g.case = f"a is {rows} × {cols}"
        a, b = g.given((rows, cols), np.float32), g.blank((cols, rows), np.float32)
        traced = g.launch(rotate, (ceil_div(cols, 32), ceil_div(rows, 32)), (32, 32), a, b)
        g.equal(b, np.rot90(a), "b", "Follow one corner of a. Where should it land in b?")
    g.packed(traced, "Add one to threadIdx.x. Does the address move along a row, in a and in b?")
    _all_lanes_work(g, traced, a.size // 4)
    g.conflict_free(traced, _BANKS_HINT)


@exercise("09.row_maxima", kernel=True)
def row_maxima(g: Grader, row_maxima: Any) -> None:
    for rows, cols, scale in [(3, 50, 1), (130, 128, 1), (2, 50, 1e35), (5, 701, 1)]:
        g.case = f"A is {rows} × {cols}"
        A, out = g.random((rows, cols), np.float32), g.blank(rows, np.float32)
        A[np.arange(rows), -np.arange(rows) % cols] += 1  # every thread holds some row's maximum
        A[1::2] -= 5
        A *= scale  # below any made-up start, such as -1e9
        traced = g.launch(row_maxima, rows, 128, g.protect(A), out)
        hint = "Does every element get a say? What if a whole row is far below zero?"
        g.equal(out, A.max(axis=1), "out", hint)
    # Reading an element again only where it is the largest so far leaves harmless gaps in a warp.
    g.packed(traced, "Do neighbouring threads take neighbouring elements of the row?", spare=4)
    _all_lanes_work(g, traced, A.size // 8)
    hint = "Is one thread going through all the partial results alone?"
    g.at_most(traced.shared_loads.requests / rows, 64, "on-chip load requests for a row", hint)
    g.conflict_free(traced, _BANKS_HINT)


def _doubles(answer: Any, *arrays: np.ndarray) -> list[str]:
    """The variables that the kernel holds in double precision."""
    types = tuple(operands.type_of(operands.as_argument(a, "an array")) for a in arrays)
    functions = lower(as_kernel(answer).kernel_source.function, types).functions
    doubles = (name for f in functions for name, kind in f.variables.items() if kind == np.float64)
    return [name for name in doubles if name.isidentifier()]


@exercise("09.row_products", kernel=True)
def row_products(g: Grader, row_products: Any) -> None:
    for m, n, k in [(37, 70, 20), (61, 45, 90)]:
        g.case = f"A is {m} × {k}, and B is {n} × {k}"
        A, B = g.given((m, k), np.float32), g.given((n, k), np.float32)
        C, grid = g.blank((m, n), np.float32), (ceil_div(n, 32), ceil_div(m, 32))
        traced = g.launch(row_products, grid, (32, 32), A, B, C)
        g.equal(C, A @ B.T, "C", "Which rows of B does this block need? What fills a ragged tile?")
    tile_rows = 32 * grid[0] * grid[1] * ceil_div(k, 32)
    hint = "Can the block fetch each square of A and of B just once?"
    g.at_most(traced.global_loads.requests, 4 * tile_rows, "global load requests", hint)
    g.packed(traced, "Add one to threadIdx.x. Does the address move along a row?")
    if doubles := _doubles(row_products, A, B, C):
        problem = f"The values are right, but `{doubles[0]}` is a double, which is slow on a T4."
        g.require(False, problem, "What type does a literal such as 0.0 have?")
    g.conflict_free(traced, _BANKS_HINT)


def _two_buffers(n: int, scratch: Any, kept: int) -> None:
    """Touch the last word of each buffer, wherever the plan has put it."""
    fixed = shared_memory(np.float32, _FIXED_WORDS)
    chip = shared_memory(np.float32, None)
    fixed[0] = 0
    if kept > 0:
        chip[kept * n - 1] = 0
    if kept < 2:
        scratch[(blockIdx.x + 1) * (2 - kept) * n - 1] = 0


def _attributes(card: str) -> dict[str, int]:
    return {
        "MaxSharedMemoryPerBlock": STATIC_ON_CHIP_BYTES,
        "MaxSharedMemoryPerBlockOptin": _CARDS[card][0] << 10,
        "MaxSharedMemoryPerMultiprocessor": _CARDS[card][1] << 10,
    }


def _try_plan(g: Grader, plan: Any, n: int, blocks: int, limit: int) -> None:
    is_triple = isinstance(plan, tuple | list) and len(plan) == 3
    g.require(
        is_triple and all(is_whole(part) and part >= 0 for part in plan) and plan[0] <= 2,
        f"Your function returns {plan!r}.",
        "Return three whole numbers: kept (0, 1 or 2), nbytes and scratch.",
    )
    kept, nbytes, scratch = plan
    needed = blocks * (2 - kept) * n
    g.require(
        (asked := nbytes + 4 * _FIXED_WORDS) <= limit,
        f"A block would take {asked:,} bytes on chip, and this card's limit is {limit:,}.",
        "Which card did you ask, and for which of its limits? What else is on the chip?",
    )
    problem = f"{nbytes:,} bytes cannot hold {kept} buffer(s)."
    g.require(nbytes >= 4 * kept * n, problem, "How many bytes does a float take?")
    problem = f"{scratch:,} floats of scratch are too few, so the kernel would run off its end."
    g.require(scratch >= needed, problem, "Which buffers live there? Can two blocks share one?")
    arguments = n, np.empty(needed, np.float32), kept
    trace(_two_buffers, blocks, 1, arguments, max(4, nbytes), on_chip_limit=limit)
    g.require(
        kept == 2 or 4 * ((kept + 1) * n + _FIXED_WORDS) > limit,
        f"It runs with {kept} buffer(s) on chip, but this card has room for more.",
        "Which card did you ask, and for which of its limits?",
    )
    hint = "Spare bytes cost occupancy. Is the fixed-size array dynamic?"
    g.at_most(nbytes, 4 * kept * n + 256, "bytes of dynamic memory", hint)
    hint = "Which buffers live there? Are you counting floats, or bytes?"
    g.at_most(scratch, needed + 256, "floats of scratch", hint)


@exercise("09.plan")
def plan(g: Grader, plan: Any) -> None:
    for machine in _MACHINES:
        for device, card in enumerate(machine):
            limit = _CARDS[card][0] << 10
            room = limit // 4 - _FIXED_WORDS
            for n in (5000, 20_000, room // 2, room // 2 + 1, room, room + 1):
                blocks = int(g.rng.integers(2, 5))
                g.case = f"cards {', '.join(machine)}; device={device}, n={n}, blocks={blocks}"
                cards = [_attributes(name) for name in machine]
                _try_plan(g, g.call(plan, cards, device, n, blocks), n, blocks, limit)
    g.notes.append(f"It launches, and wastes no room, on every card of {len(_MACHINES)} machines.")
