"""Module 01: loop bodies, launches, bounds guards and warps."""

from typing import Any

import numpy as np

from memcourse.backends.limits import is_whole, whole_numbers
from memcourse.backends.tracer.records import Trace
from memcourse.figures.threads import draw_grid, draw_warps
from memcourse.grading.exercises.common import ceil_div
from memcourse.grading.grader import Grader
from memcourse.grading.registry import exercise
from memcourse.grading.verdicts import Wrong
from memcourse.kernels import trace
from memcourse.language.intrinsics import blockDim, blockIdx, threadIdx

# Elements and threads in a block: ragged, exact, less than one block, and many blocks.
LAUNCHES = [(45, 8), (128, 64), (5, 32), (1003, 96)]


def _shared_out(g: Grader, traced: Trace, n: int) -> None:
    """Each of `n` results is stored a few times at most, by warps whose lanes are busy."""
    stores = traced.global_stores
    g.at_most(stores.elements, 8 * n, "stores", "Does each thread keep to its own element?")
    hint = "Do all the threads get a share?"
    g.at_most(stores.requests, stores.elements // 4, "store requests", hint)
    g.packed(traced, "Do neighbouring threads take neighbouring elements?")


@exercise("01.body", kernel=True)
def body(g: Grader, change: Any) -> None:
    for n in (6, 301):
        g.case = f"{n + 1} readings and {n} work items"
        T, out = g.given(n + 1), g.blank(n)
        traced = g.loop(n, change, T, out)
        g.require(not np.isnan(out).all(), "Nothing was stored in out.", "Where should it go?")
        g.equal(out, np.diff(T), "out", "Which two readings belong to work item i?")
    _shared_out(g, traced, n)


@exercise("01.grid")
def grid(g: Grader, blocks_for: Any) -> None:
    large = [(int(g.rng.integers(1000, 10**7)), 32 * int(g.rng.integers(1, 33))) for _ in range(8)]
    for n, block in [(10, 4), (12, 4), (3, 8), (13, 6), (1, 1), (4096, 256), *large]:
        g.case = f"n={n}, block={block}"
        got = g.call(blocks_for, n, block)
        hint = "Is there a `return`? Does your division give a float?"
        g.require(is_whole(got), f"It returns {got!r}, which is not an integer.", hint)
        if got == ceil_div(n, block):
            continue
        drawable = got > 0 and max(got * block, n) <= 24
        picture = draw_grid(got, block, n, title="Your launch") if drawable else None
        if got * block < n:
            problem = f"{got:,} blocks hold {got * block:,} threads, too few for {n:,} elements."
            raise Wrong(problem, "Which way does your division round?", picture)
        problem = f"With {got:,} blocks, a whole block has nothing to do."
        raise Wrong(problem, "What if the block size divides n exactly?", picture)
    g.notes.append("Every element has a thread, and no block is idle.")


def _one_thread_each(g: Grader, answer: Any, oracle: Any, hint: str) -> None:
    for n, block in LAUNCHES:
        g.case = f"{n} elements, launched as [{ceil_div(n, block)}, {block}]"
        a, out = g.given(n), g.blank(n)
        traced = g.launch(answer, ceil_div(n, block), block, a, out)
        missed = np.isnan(out).sum()
        problem = f"Only {block} of the {n} elements were written: one block's worth."
        g.require(not 0 < missed == n - block, problem, "How does a thread know its block?")
        g.equal(out, oracle(a), "out", hint)
    _shared_out(g, traced, n)


@exercise("01.guard", kernel=True)
def guard(g: Grader, reverse: Any) -> None:
    _one_thread_each(g, reverse, np.flip, "Which element of a belongs in out[0]? And in out[1]?")


@exercise("01.edges", kernel=True)
def edges(g: Grader, smooth: Any) -> None:
    def smoothed(a: np.ndarray) -> np.ndarray:
        return np.convolve(np.pad(a, 1, "edge"), np.ones(3) / 3, "valid")

    _one_thread_each(g, smooth, smoothed, "Which three values go into it, at an end too?")


@exercise("01.two_d", kernel=True)
def two_d(g: Grader, differences: Any, grid_for: Any) -> None:
    cases = [((21, 77), (16, 8)), ((90, 37), (32, 4)), ((32, 64), (32, 8)), ((37, 101), (32, 8))]
    for (rows, cols), block in cases:
        g.case = f"out is {rows} × {cols}, and the block is {block}"
        a, b, out = g.given(rows), g.given(cols), g.blank((rows, cols))
        got = g.call(grid_for, rows, cols, block)
        got = got.tolist() if isinstance(got, np.ndarray) else got
        pair = isinstance(got, tuple | list) and len(got) > 1
        g.require(pair, f"`grid_for` returns {got!r}.", "Return two numbers: (x, y).")
        blocks = whole_numbers(got, "Your grid", 1)
        g.case += f"; your grid is {blocks}"
        traced = g.launch(differences, blocks, block, a, b, out)
        problem = f"No thread wrote to {np.isnan(out).sum():,} of the elements of out."
        hint = "Do the grid and the kernel agree on what x counts? Is the grid rounded up?"
        g.require(not np.isnan(out).any(), problem, hint)
        g.equal(out, a[:, None] - b, "out", "Which index goes with a, and which with b?")
        enough = ceil_div(cols, block[0]) * ceil_div(rows, block[1]) * block[0] * block[1]
        if not rows % block[1] and not cols % block[0]:
            hint = "What if the block divides the matrix exactly?"
            g.at_most(traced.threads, enough, "threads", hint)
    g.packed(traced, "Lanes are neighbours in x. Which index of out should x run along?")
    _shared_out(g, traced, out.size)
    g.at_most(traced.threads, enough, "threads", "Has every block something to do?")


def _guarded_copy(a: Any, out: Any) -> None:
    i = blockIdx.x * blockDim.x + threadIdx.x
    if i < len(a):
        out[i] = a[i]


@exercise("01.requests")
def requests(g: Grader, requests: Any) -> None:
    cases = [(128, 64), (160, 80), (70, 128), (10, 4), (1, 256), (96, 48)]
    cases += [(int(g.rng.integers(1, 2000)), int(g.rng.integers(1, 257))) for _ in range(12)]
    for n, block in cases:
        g.case = f"n={n}, block={block}"
        counted = trace(_guarded_copy, ceil_div(n, block), block, (np.ones(n), np.ones(n)))
        got = g.call(requests, n, block)
        if not (np.isscalar(got) and got == counted.global_loads.requests):
            raise Wrong(
                f"Your function returns {got!r}, and the tracer counts otherwise.",
                "Can a warp span two blocks? Does a warp ask for anything if all its lanes idle?",
                draw_warps(block, title=f"One block of {block} threads"),
            )
    g.notes.append(f"It agrees with the tracer on {len(cases)} launches.")
