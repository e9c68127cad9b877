"""Module 01: loop bodies, launches, bounds guards and warps."""

from functools import partial
from typing import Any

import numpy as np

from memcourse import Grader, exercise
from memcourse.grading import calls, cupy_calls
from memcourse.grading.budgets import at_most, busy_lanes, draw_trace
from memcourse.grading.common import ceil_div, own_advice, require_cpp
from memcourse.grading.grader import plain
from memcourse.grading.in_model import in_model
from memcourse.grading.verdicts import Wrong, later
from memcourse.kernels.launching import trace, trace_for
from memcourse.language.intrinsics import blockDim, blockIdx, threadIdx
from memcourse.machine import gpu
from memcourse.machine.errors import KernelError
from memcourse.support.m01_first_kernel import rows as drawings
from memcourse.tracer.limits import whole_numbers
from memcourse.tracer.records import Trace

draw_grid = later(drawings.draw_grid)
draw_warps = later(drawings.draw_warps)

# Elements, and threads in a block.
LAUNCHES = [(45, 8), (128, 64), (5, 32), (1, 4), (2, 1), (97, 48), (2100, 1024), (1003, 96)]
_NEIGHBOURS = "Do neighbouring threads take neighbouring elements?"


@exercise("01.body", kernel=True)
def body(g: Grader, change: Any) -> None:
    for n in (6, 1, 1301):
        g.case = f"{n + 1} readings and {n} work item(s)"
        T, out = g.given(n + 1), g.blank(n)
        hint = "Which two readings belong to work item i?"
        with own_advice(g, T, hint, "Out of bounds"):  # every work item has both, with no guard
            traced = g.loop(n, change, T, out)
        g.equal(out, np.diff(T), "out", hint)
    for items in (2, n // 2):
        trace_for(items, change, T, part := g.blank(n))
        g.require(
            (written := np.count_nonzero(~np.isnan(part))) == items,
            f"The values are correct, but the first {items} work items write {written:,} "
            "elements. Each must write one, so that no work is repeated.",
            "`parallel_for` is the loop. What is left for one work item to do?",
        )
    g.evidence = draw_trace(traced, traced.accesses[0].array, traced.accesses[0].kind)


@exercise("01.grid")
def grid(g: Grader, blocks_for: Any) -> None:
    small = [(10, 4), (12, 4), (3, 8), (13, 6), (1, 1), (7, 1), (4096, 256), (4097, 256)]
    large = g.rng.integers((1000, 1), (10**7, 1025), (8, 2)).tolist()
    for n, block in [*small, *large]:
        g.case = f"n={n}, block={block}"
        got = g.integer(g.call(blocks_for, n, block))
        if got == ceil_div(n, block):
            continue
        drawable = got > 0 and max(got * block, n) <= 24
        picture = draw_grid(got, block, n, title="Your launch") if drawable else None
        if got * block < n:
            problem = f"{got:,} blocks hold {got * block:,} threads, too few for {n:,} elements."
            raise Wrong(problem, "Which way does your division round?", picture)
        problem = f"With {got:,} blocks, a whole block has nothing to do."
        raise Wrong(problem, "What if the block size divides n exactly?", picture)
    g.notes.append("Every element has a thread, and every block has an element.")


def _one_thread_each(
    g: Grader, traced: Trace, answer: Any, larger_grid: Any, block: Any, *arrays: np.ndarray
) -> None:
    """Require that the threads divide the output among them, and extra ones add no stores."""
    *inputs, out = arrays
    stores = g.writes(traced, out)
    hint = "Some stores are repeated. Does each thread write only its own element?"
    at_most(stores.elements, 8 * out.size, "stores", hint)
    busy_lanes(stores, 16, f"store to `{g.name_of(out)}`")
    g.case = f"the launch [{larger_grid}, {block}], which has extra threads"
    larger = trace(answer, larger_grid, block, (*inputs, g.blank(out.shape)))
    g.require(
        larger.global_stores.elements <= stores.elements,
        "The values are correct, but threads that have no element store a value too, so some "
        "elements are repeated.",
        "Does an `if` keep an extra thread from storing anything?",
    )


def _require_several_blocks(g: Grader, out: np.ndarray, block: int) -> None:
    g.require(
        not 0 < np.isnan(out).sum() == out.size - block,
        f"{out.size - block} of {out.size} elements were skipped. The {block} that were written "
        "are as many as one block has threads.",
        "How does a thread know which block it is in?",
    )


def _map_elements(g: Grader, answer: Any, oracle: Any, hint: str) -> None:
    for n, block in LAUNCHES:
        blocks = ceil_div(n, block)
        g.case = f"{n} element(s), launched as [{blocks}, {block}]"
        a, out = g.given(n), g.blank(n)
        traced = g.launch(answer, blocks, block, a, out)
        _require_several_blocks(g, out, block)
        g.equal(out, oracle(a), "out", hint)
    g.coalesced(traced, _NEIGHBOURS)
    _one_thread_each(g, traced, answer, blocks + 1, block, a, out)


@exercise("01.guard", kernel=True)
def guard(g: Grader, reverse: Any) -> None:
    _map_elements(g, reverse, np.flip, "Which element of a belongs in out[0], and which in out[1]?")


@exercise("01.edges", kernel=True)
def edges(g: Grader, smooth: Any) -> None:
    def smoothed(a: np.ndarray) -> np.ndarray:
        return np.convolve(np.pad(a, 1, "edge"), np.ones(3) / 3, "valid")

    _map_elements(g, smooth, smoothed, "Which three values go into the mean, also at the two ends?")


@exercise("01.two_d", kernel=True)
def two_d(g: Grader, differences: Any, grid_for: Any) -> None:
    cases = [((21, 77), (16, 8)), ((90, 37), (32, 4)), ((32, 64), (32, 8)), ((7, 11), (5, 3))]
    launched = []
    for (rows, cols), block in [*cases, ((1, 1), (8, 8)), ((37, 101), (32, 8))]:
        g.case = f"out is {rows} × {cols}, and the block is {block}"
        a, b, out = g.given(rows), g.given(cols), g.blank((rows, cols))
        got = plain(g.call(grid_for, rows, cols, block))
        pair = isinstance(got, tuple | list) and len(got) > 1
        g.require(pair, f"Your grid is {got!r}.", "Return two numbers: (x, y).")
        blocks = whole_numbers(got, "Your grid", 1)
        g.case += f"; your grid is {blocks}"
        traced = g.launch(differences, blocks, block, a, b, out)
        problem = f"{np.isnan(out).sum():,} of {out.size:,} elements were skipped."
        hint = "Do the grid and the kernel agree on what x counts? Is the grid rounded up?"
        g.require(not np.isnan(out).any(), problem, hint)
        g.equal(out, a[:, None] - b, "out", "Which index goes with a, and which with b?")
        launched.append((g.case, blocks, ceil_div(cols, block[0]) * ceil_div(rows, block[1])))
    g.coalesced(traced, "Neighbouring lanes differ in x. Which index of out should x count?")
    _one_thread_each(g, traced, differences, (blocks[0] + 1, blocks[1] + 1), block, a, b, out)
    hint = "Does every block have an element, even if the block divides the matrix exactly?"
    for g.case, blocks, needed in launched:
        at_most(int(np.prod(blocks)), needed, "blocks", hint)


def _guarded_copy(a: Any, out: Any) -> None:
    i = blockIdx.x * blockDim.x + threadIdx.x
    if i < len(a):
        out[i] = a[i]


@exercise("01.requests")
def requests(g: Grader, requests: Any) -> None:
    cases = [(128, 64), (160, 80), (70, 128), (10, 4), (1, 256), (96, 48), (99, 33), (96, 64)]
    cases += g.rng.integers(1, (3000, 1025), (12, 2)).tolist()
    for n, block in cases:
        g.case = f"n={n}, block={block}"
        got = g.number(g.call(requests, n, block))
        counted = trace(_guarded_copy, ceil_div(n, block), block, (np.ones(n), np.ones(n)))
        if got != counted.global_loads.requests:
            raise Wrong(
                f"Your function returns {got!r}, and the tracer counts another number.",
                "Can one warp have threads from two blocks? Does a warp make a request if none "
                "of its lanes has an element?",
                draw_warps(block, title=f"One block of {block} threads"),
            )
    g.notes.append(f"Your function agrees with the tracer on {len(cases)} launches.")


def _try_launcher(g: Grader, changes: Any, T: np.ndarray) -> None:
    import cupy

    readings = cupy.asarray(T)
    with calls.counted(*[cupy.RawKernel.__call__] * bool(gpu.model())) as launches:
        try:
            got = cupy_calls.call(g, changes, readings)
        except KernelError as error:
            if not error.problem.startswith("Out of bounds"):
                raise
            hint = "Your kernel has passed. Are `n` and the length of `out` the number of changes?"
            raise Wrong(error.problem, hint) from None
    cupy_calls.require_on_device(g, got, "Your function returns")
    if gpu.model():
        problem = f"Your function launches a `RawKernel` {launches.total()} times, and not once."
        hint = "Making the kernel does not run it. Do you call it, with a grid and a block?"
        g.require(launches.total() == 1, problem, hint)
    problem = f"Your result has the type {got.dtype}."
    g.require(got.dtype == np.float32, problem, "Which NumPy type is a C++ `float`?")
    hint = "How many changes are there, and does the grid have a thread for each?"
    g.equal(got.get(), np.diff(T), "your result", hint)
    g.equal(readings.get(), T, "T", "Does the kernel write to a new array?")


@exercise("01.plain_cupy", kernel=True)
def plain_cupy(g: Grader, change: Any, changes: Any) -> None:
    require_cpp(g, change, "change")
    for n, block in LAUNCHES:
        g.case = f"n={n}, launched with {ceil_div(n, block)} block(s) of {block} threads"
        T, out = g.given(n + 1, np.float32), g.blank(n, np.float32)
        traced = g.launch(change, ceil_div(n, block), block, T, out, np.int64(n))
        _require_several_blocks(g, out, block)
        hint = "Which element is this thread's, and which two readings belong to it?"
        g.equal(out, np.diff(T), "out", hint)
    g.coalesced(traced, _NEIGHBOURS)
    hint = "Some stores are repeated. Does each thread write only its own element?"
    at_most(g.writes(traced, out).elements, out.size, "stores", hint)
    for readings in (2, 257, 258, 2500):
        g.case = f"your function, with {readings} readings"
        in_model(g, partial(_try_launcher, g, changes, g.random(readings, np.float32)))
