"""Module 05: padding, the border with raw kernels, and layouts of the learner's own."""

from typing import Any

import numpy as np

from memcourse.backends.limits import is_whole
from memcourse.backends.tracer.records import SECTOR_BYTES, Trace
from memcourse.grading.exercises.common import ceil_div, sum_column
from memcourse.grading.grader import Grader
from memcourse.grading.registry import exercise
from memcourse.kernels import trace_for
from memcourse.memory.layouts import Layout
from memcourse.memory.strided import left, padded, right, strided
from memcourse.memory.views import View


def _second_column(i: int, A: Any, out: Any) -> None:
    out[i] = A[i, 1]


@exercise("05.padding")
def padding(g: Grader, column_stride: Any) -> None:
    cases = [(37, 8), (37, 4), (64, 8), (33, 1), (40, 4)]
    cases += [(int(g.rng.integers(32, 200)), 2 ** (k % 4)) for k in range(8)]
    for rows, itemsize in cases:
        g.case = f"rows={rows}, itemsize={itemsize}"
        stride = g.call(column_stride, rows, itemsize)
        g.require(is_whole(stride), f"{stride!r} is not an integer.", "Divide with `//`.")
        problem = f"With a stride of {stride}, the columns overlap."
        g.require(stride >= rows, problem, "Did you round up, or down?")
        problem = f"A stride of {stride} pads each column by a whole sector or more."
        hint = "How many elements fill a sector? Does a column that ends on one need padding?"
        g.require((stride - rows) * itemsize < SECTOR_BYTES, problem, hint)
        A = View((rows, 2), f"i{itemsize}", layout=strided(1, stride))
        trace, late = trace_for(32, _second_column, A, np.zeros(32)), stride * itemsize % 32
        problem = f"With a stride of {stride}, column 1 starts {late} bytes into a sector."
        hint = "The stride counts elements, and a sector is 32 bytes."
        g.require(not late, problem, hint, (trace, trace.accesses[0]))
    g.notes.append("Every column starts on a sector, with no padding to spare.")


@exercise("05.raw_ready")
def raw_ready(g: Grader, prepared: Any) -> None:
    ready = g.given((7, 5), np.float32)
    cases = {
        "float32 in C order": ready,
        "a transpose": ready.T,
        "float64": g.given((6, 9)),
        "every second column": g.given((4, 11), np.float32)[:, ::2],
        "the first three columns": ready[:, :3],
        "reversed rows": ready[::-1],
        "int32 in F order": g.given((5, 3), np.int32, "F"),
    }
    for g.case, A in cases.items():
        result = g.call(prepared, A)
        g.require(isinstance(result, np.ndarray), "The result is not a NumPy array.")
        problem = f"The kernel would read the bytes of {result.dtype} values as float32."
        g.require(result.dtype == np.float32, problem, "Does a pointer know its dtype?")
        g.equal(result, A, "the result", "Convert the values, and keep each at its [i, j].")
        problem = f"The result has strides {result.strides}, and the kernel assumes C order."
        g.require(result.flags.c_contiguous, problem, "Which conversions keep the input's order?")
        problem = "The values are right, but an array that was ready has been copied."
        hint = "Which NumPy functions copy only when they have to?"
        g.require(A is not ready or np.shares_memory(result, A), problem, hint)
    g.notes.append(f"Safe on {len(cases)} kinds of input, and free when there is nothing to do.")


def _in_blocks(i: int, j: int, rows: int, cols: int) -> int:
    return (i // 2) * 2 * cols + 2 * j + i % 2


def _last_row_first(i: int, j: int, rows: int, cols: int) -> int:
    return (rows - 1 - i) * cols + j


def _wrapped(i: int, j: int, rows: int, cols: int) -> int:
    return i * cols + (i + j) % cols


def _symmetric(i: int, j: int, rows: int, cols: int) -> int:
    return max(i, j) * (max(i, j) + 1) // 2 + min(i, j)


_QUESTIONS = {
    "unique": "Does any offset appear twice?",
    "exhaustive": "Is every offset below the span used, however many times?",
    "strided": "Is the step the same everywhere, going down and going across?",
}


@exercise("05.properties")
def properties(g: Grader, describe: Any) -> None:
    cases = [(layout, (3, 5)) for layout in (right, left, padded(left, 4), strided(0, 1))]
    cases += [(strided(2, 4), (3, 2)), (strided(3, 3), (2, 3)), (strided(2, 2), (3, 3))]
    cases += [(Layout(_in_blocks), (4, 3)), (Layout(_last_row_first), (3, 4))]
    cases += [(Layout(_in_blocks, lambda rows, cols: (rows + 1) * cols), (3, 2))]
    cases += [(Layout(_wrapped), (3, 4)), (right, (1, 4))]
    cases += [(Layout(_symmetric, lambda rows, cols: rows * (rows + 1) // 2), (3, 3))]
    cases += [(Layout(_last_row_first, lambda rows, cols: rows * cols + 2), (2, 3))]
    maps = [(layout.offsets(shape), layout.properties(shape)) for layout, shape in cases]
    for offsets, want in maps + [(offsets.T, want) for offsets, want in maps]:
        g.case = f"offsets={offsets.tolist()}, span={want.span}"
        got = g.call(describe, g.protect(offsets), want.span)
        got = got.tolist() if isinstance(got, np.ndarray) else got
        three = isinstance(got, tuple | list) and len(got) == 3
        three = three and all(isinstance(value, bool | np.bool_) for value in got)
        g.require(three, f"{got!r} is not three truth values.", f"Return {', '.join(_QUESTIONS)}.")
        for value, (name, hint) in zip(got, _QUESTIONS.items(), strict=True):
            problem = f"You say that this layout is {'' if value else 'not '}{name}."
            g.require(value == getattr(want, name), problem, hint)
    g.notes.append(f"It agrees with `Layout.properties` on {2 * len(maps)} layouts.")


def _sum_row(i: int, A: Any, sums: Any) -> None:
    total = 0.0
    for j in range(A.shape[1]):
        total += A[i, j]
    sums[i] = total


def _stored(g: Grader, layout: Any, shape: tuple[int, int], most_span: int) -> View:
    """Random values in the learner's layout. A collision or a short span raises LayoutError."""
    g.require(isinstance(layout, Layout), "A layout was expected.", "Write Layout(offset, span).")
    g.case = f"shape {shape}"
    if layout.span_function:
        got = g.call(layout.span_function, *shape)
        problem = f"Your span function returns {got!r}, which is not an integer."
        g.require(is_whole(got), problem, "Is there a `return`? Does your division give a float?")
    span = layout.span(shape)
    problem = f"The span is {span:,} for {np.prod(shape):,} elements; the budget is {most_span:,}."
    g.require(span <= most_span, problem, "Pad no further than the edge of the last group or tile.")
    return View.from_numpy(g.random(shape), layout=layout)


def _summed(g: Grader, A: View, axis: int) -> Trace:
    sums = g.blank(A.shape[1 - axis])
    trace = g.loop(len(sums), _sum_row if axis else sum_column, A, sums)
    g.equal(sums, A.to_numpy().sum(axis), "the sums")
    return trace


@exercise("05.aosoa")
def aosoa(g: Grader, layout: Any) -> None:
    for n, fields in [(64, 8), (5, 3), (203, 7)]:
        P = _stored(g, layout, (n, fields), ceil_div(n, 32) * 32 * fields)
    hint = "Add one to the particle's index. How far does the offset move?"
    g.packed(_summed(g, P, axis=1), hint, "A")
    apart = np.ptp(layout.offsets(P.shape), axis=1)
    problem = (
        f"It is coalesced, but the fields of particle {apart.argmax()} are spread over "
        f"{apart.max() + 1:,} elements; the budget is {32 * fields}."
    )
    g.require(apart.max() < 32 * fields, problem, "How many particles share one run of a field?")
    run = np.ptp(layout.offsets(P.shape)[:32], axis=0).max() + 1
    problem = f"One field of the first 32 particles is spread over {run} elements, and not 32."
    g.require(run == 32, problem, "How many particles are in one of your groups?")
    g.notes.append("Coalesced for a warp, and each particle stays within its own group.")


@exercise("05.both_ways")
def both_ways(g: Grader, layout: Any) -> None:
    for rows, cols in [(3, 2), (37, 70), (67, 33), (64, 96)]:
        A = _stored(g, layout, (rows, cols), (rows + 7) * (cols + 7))
    costs = []
    for axis, name in ((1, "row"), (0, "column")):
        trace = _summed(g, A, axis)
        load = next(access for access in trace.accesses if access.array == "A")
        costs.append(trace.cost(load))
        problem = (
            f"The layout is valid, but with one {name} for each work item, reading it takes "
            f"{costs[-1]} per request; the budget is 16."
        )
        hint = "A sector holds four doubles. Which four would serve both kernels equally?"
        g.require(load.counts.sectors_per_request <= 16, problem, hint, (trace, load))
    g.evidence = trace, load
    g.notes.append(f"A request takes {costs[0]} by rows, and {costs[1]} by columns.")
