"""Module 04: cached and coalesced access."""

from functools import partial
from typing import Any

import numpy as np

from memcourse import Grader, exercise
from memcourse.grading import cupy_calls
from memcourse.grading.budgets import busy_lanes, draw_probe, probe_packed
from memcourse.grading.common import (
    races_as_repeats,
    read_column,
    read_row,
    require_cpp,
    require_scaled_once,
    stored_once,
)
from memcourse.grading.in_model import in_model
from memcourse.grading.verdicts import Wrong
from memcourse.kernels.launching import trace_for
from memcourse.memory.layouts import Layout
from memcourse.memory.views import View

SHAPES = [(70, 45), (1, 1), (300, 3), (2, 530), (37, 101)]
_WHO_IS_ADJACENT = {
    "cpu": "A CPU thread runs one work item at a time. Which element does it read next?",
    "gpu": "Which elements do neighbouring work items read at the same moment?",
}


def _gather(lane: int, a: Any, out: Any, first: int, stride: int) -> None:
    out[lane] = a[first + lane * stride]


@exercise("04.count_sectors")
def count_sectors(g: Grader, sectors: Any) -> None:
    cases = [(0, 1, 4), (0, 1, 8), (0, 2, 4), (0, 16, 4), (3, 1, 4), (5, 0, 8), (0, 1, 1)]
    cases += [(*g.rng.integers(0, (70, 12)).tolist(), 2 ** (k % 4)) for k in range(32)]
    for first, stride, itemsize in [*cases, (1, 1, 1), (7, 33, 1), (0, 31, 1)]:
        g.case = f"first={first}, stride={stride}, itemsize={itemsize}"
        got = g.number(g.call(sectors, first, stride, itemsize))
        a = np.zeros(first + 32 * stride + 1, f"i{itemsize}")
        probe = trace_for(32, _gather, a, np.zeros(32), first, stride)
        if got != probe.global_loads.sectors:
            raise Wrong(
                f"Your function returns {got!r}, and the tracer counts another number.",
                "Which byte does each lane start at, and which sector holds that byte?",
                draw_probe(probe, "a", f"With a stride of {stride}"),
            )
    g.notes.append("Your function agrees with the tracer on every pattern that was tried.")


@exercise("04.upload_order")
def upload_order(g: Grader, uploaded: Any) -> None:
    def trial(rows: int, cols: int, order: str, dtype: str, takes: str) -> None:
        A = g.given((rows, cols), dtype, order)
        result = cupy_calls.call(g, uploaded, A, takes)
        cupy_calls.require_on_device(g, result, "Your function returns")
        g.equal(result.get(), A, "the result", "Keep A[i, j] as it is, and change only the order.")
        g.require(result.dtype == A.dtype, f"The result holds {result.dtype}.", "Keep the dtype.")
        count, read = (rows, read_row) if takes == "row" else (cols, read_column)
        probe = trace_for(count, read, cupy_calls.with_same_strides(result), np.empty(count))
        probe_packed(probe, "A", f"With one {takes} for each work item", _WHO_IS_ADJACENT["gpu"])

    cases = [(70, 45, "C", "float64"), (37, 101, "F", "float64"), (48, 48, "C", "float32")]
    for rows, cols, order, dtype in cases:
        for takes in ("row", "column"):
            g.case = f"a {rows} × {cols} matrix of {dtype} in {order} order, takes={takes!r}"
            uploads = in_model(g, partial(trial, rows, cols, order, dtype, takes)).count("upload")
            problem = f"The matrix is correct, but your code makes {uploads} copies to the device."
            g.require(uploads <= 1, problem, "Can one call copy the whole matrix?")
    g.notes.append("The reads are coalesced for rows and for columns.")


@exercise("04.share_out", kernel=True)
def share_out(g: Grader, scale: Any) -> None:
    for n, workers in [(50, 64), (1003, 96), (200, 48), (523, 1), (700, 300), (2500, 128)]:
        g.case = f"{n} elements and {workers} worker(s)"
        before, factor = g.random(n), g.rng.uniform(2, 3)
        with races_as_repeats(g, a := before.copy(), "element"):
            trace = g.loop(workers, scale, workers, a, factor)
        hint = "Which worker takes that element? What if `workers` does not divide the length?"
        require_scaled_once(a, before, factor, hint)
        g.equal(a, before * factor, "a", "Is every element multiplied by `factor`?")
    g.coalesced(trace, _WHO_IS_ADJACENT["gpu"])
    busy_lanes(g.writes(trace, a), 24, f"store to `{g.name_of(a)}`")
    trace_for(32, scale, workers, part := before.copy(), factor)
    share = np.mean(part != before)
    g.require(
        0.75 <= share * workers / 32 <= 1.25,
        f"The values are correct, but the first 32 of the {workers} workers take {share:.0%} of "
        f"the elements, and an equal share is {32 / workers:.0%}.",
        "Do all the workers take about the same number of elements?",
    )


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
            terms, view = g.blank(rows), View.from_numpy(A, layout=layout)
            traces[on] = g.loop(rows, row_term, y, view, x, terms, on=on)
            g.equal(terms, y * (A @ x), "terms", "Which index goes with y, and which with x?")
            stored_once(g, traces[on], terms, "Could a variable hold the total until it is final?")
    for on, trace in traces.items():
        g.coalesced(trace, _WHO_IS_ADJACENT[on])


@exercise("04.stuck_layout", kernel=True)
def stuck_layout(g: Grader, term: Any) -> None:
    for rows, cols in SHAPES:
        y, A, x = _y_A_x(g, rows, cols)
        terms = np.zeros(max(rows, cols))
        trace = g.loop(len(terms), term, y, A, x, terms)
        hint = "Is any A[i, j] skipped or repeated? Is each multiplied by y[i] and by x[j]?"
        g.equal(terms.sum(), y @ A @ x, f"{g.name_of(terms)}.sum()", hint)
        g.require(
            (loads := g.loads(trace, A)).elements <= A.size,
            f"The sum is correct, but some loads are repeated: `{g.name_of(A)}` has {A.size:,} "
            f"elements, and your kernel loads {loads.elements:,}.",
            "Does each element belong to one work item? Do extra work items load anything?",
        )
    g.coalesced(trace, "Can neighbouring work items take neighbouring elements of the matrix?")
    busy_lanes(loads, 16, f"load of `{g.name_of(A)}`")


@exercise("04.raw_matvec", kernel=True)
def raw_matvec(g: Grader, kernel: Any, order: Any, matvec: Any) -> None:
    def trial() -> None:
        hint = "Does `matvec` still give the kernel float32 arrays, with A in your order?"
        g.equal(cupy_calls.call(g, matvec, A, x), A @ x, "the result of `matvec`", hint)

    require_cpp(g, kernel, "matvec")
    is_order = isinstance(order, str) and order in ("C", "F")
    g.require(is_order, f"{order!r:.40} is not an order.", 'Use "C" or "F", with the quotes.')
    for rows, cols in [(70, 45), (1, 1), (2, 530), (256, 3), (603, 37)]:
        g.case = f"A is {rows} × {cols}, in {order} order"
        A, x = g.random((rows, cols), np.float32), g.given(cols, np.float32)
        memory, y = g.protect(A.flatten(order)), g.blank(rows, np.float32)
        sizes = np.int32(rows), np.int32(cols)
        trace = g.launch(kernel, rows // 256 + 1, 256, memory, x, y, *sizes)
        g.equal(y, A @ x, "y", f"How many elements come before A[i, j] in {order} order?")
    hint = "Add one to `i`. In which order does the address of A[i, j] move by one element?"
    g.coalesced(trace, hint)
    in_model(g, trial)
