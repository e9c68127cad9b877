"""Module 04: cached and coalesced access."""

import reprlib
from typing import Any

import numpy as np

from memcourse.grading.exercises.common import ceil_div, sum_column
from memcourse.grading.grader import Grader
from memcourse.grading.registry import exercise
from memcourse.kernels import trace_for
from memcourse.memory.layouts import Layout
from memcourse.memory.views import View

SHAPES = [(70, 45), (37, 101)]
_WHO_IS_ADJACENT = {
    "cpu": "On the CPU: which element does the same work item read next?",
    "gpu": "On the GPU: which elements do neighbouring work items read at the same moment?",
}


def _gather(lane: int, a: Any, out: Any, first: int, stride: int) -> None:
    out[lane] = a[first + lane * stride]


@exercise("04.count_sectors")
def count_sectors(g: Grader, sectors: Any) -> None:
    cases = [(0, 1, 4), (0, 1, 8), (0, 2, 4), (0, 16, 4), (3, 1, 4), (5, 0, 8), (0, 1, 1)]
    cases += [(*g.rng.integers(0, 12, 2).tolist(), 2 ** (k % 4)) for k in range(24)]
    for first, stride, itemsize in cases:
        g.case = f"first={first}, stride={stride}, itemsize={itemsize}"
        a = np.zeros(first + 32 * stride + 1, f"i{itemsize}")
        trace = trace_for(32, _gather, a, np.zeros(32), first, stride)
        got, load = g.call(sectors, first, stride, itemsize), trace.accesses[0]
        problem = f"Your function returns {reprlib.repr(got)}, which is not one number."
        g.require(np.isscalar(got), problem, "How many sectors are there?")
        g.require(
            got == load.counts.sectors,
            f"Your function returns {got!r}, and the tracer counts otherwise.",
            "Which byte does each lane start at, and which sector holds that byte?",
            (trace, load),
        )
    g.notes.append(f"It agrees with the tracer on {len(cases)} patterns.")


@exercise("04.choose_order")
def choose_order(g: Grader, arranged: Any) -> None:
    for (rows, cols), order in zip(SHAPES, "CF", strict=True):
        for on in ("cpu", "gpu"):
            g.case = f"a {rows} × {cols} matrix in {order} order, on={on!r}"
            A = g.given((rows, cols), order=order)
            result = g.call(arranged, A, on)
            problem = "The result is not an array."
            g.require(isinstance(result, np.ndarray | View), problem, "Return `A`, rearranged.")
            g.equal(result, A, "the result", "Keep A[i, j] as it is, and change only its order.")
            g.packed(
                trace_for(cols, sum_column, result, g.blank(cols), on=on), _WHO_IS_ADJACENT[on]
            )
    g.notes.append("Cached on the CPU, and coalesced on the GPU.")


@exercise("04.share_out", kernel=True)
def share_out(g: Grader, scale: Any) -> None:
    for n, workers in [(50, 64), (1003, 96), (2500, 128)]:
        g.case = f"{n} elements and {workers} workers"
        a, factor = g.random(n), g.rng.uniform(2, 3)
        want = a * factor
        trace = g.loop(workers, scale, workers, a, factor)
        g.equal(a, want, "a", "Is every element scaled exactly once, the last few too?")
    g.packed(trace, _WHO_IS_ADJACENT["gpu"])
    requests, fewest = trace.global_stores.requests, ceil_div(n, 32)
    hint = "Do all the workers get a share?"
    g.at_most(requests, fewest * 5 // 4, "store requests", hint)
    one_warp = trace_for(32, scale, workers, a.copy(), factor).global_stores.elements
    g.at_most(one_warp, trace.global_stores.elements // 2, "stores in the first warp", hint)


def _y_A_x(g: Grader, rows: int, cols: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    g.case = f"A is {rows} × {cols}"
    return g.given(rows), g.given((rows, cols)), g.given(cols)


@exercise("04.yAx", kernel=True)
def yAx(g: Grader, row_term: Any, cpu_layout: Any, gpu_layout: Any) -> None:
    traces = {}
    for on, layout in (("cpu", cpu_layout), ("gpu", gpu_layout)):
        hint = "Use `left` or `right`, without quotes."
        g.require(isinstance(layout, Layout), f"{layout!r} is not a layout.", hint)
        for rows, cols in SHAPES:
            y, A, x = _y_A_x(g, rows, cols)
            terms = g.blank(rows)
            traces[on] = g.loop(
                rows, row_term, y, View.from_numpy(A, layout=layout), x, terms, on=on
            )
            g.equal(terms, y * (A @ x), "terms", "Which index goes with y, and which with x?")
    for on, trace in traces.items():
        g.packed(trace, _WHO_IS_ADJACENT[on])
    hint = "Where else could a row's total be kept while it grows?"
    g.at_most(traces["gpu"].global_stores.elements, 2 * rows, "stores", hint)


@exercise("04.stuck_layout", kernel=True)
def stuck_layout(g: Grader, term: Any) -> None:
    for rows, cols in SHAPES:
        y, A, x = _y_A_x(g, rows, cols)
        terms = np.zeros(max(rows, cols))
        trace = g.loop(len(terms), term, y, A, x, terms)
        g.equal(terms.sum(), y @ A @ x, "terms.sum()", "Does each A[i, j] count exactly once?")
    g.packed(trace, "A cannot move. Can neighbouring work items take neighbouring elements?")
    requests = trace.counts("A").requests
    g.at_most(requests, rows * cols // 16, "requests for A", "Keep all 32 lanes of a warp busy.")
