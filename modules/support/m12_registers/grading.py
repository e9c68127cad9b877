"""Module 12: values that stay in registers, wide accesses, and shuffles."""

import re
from typing import Any

import numpy as np

from memcourse import Grader, exercise
from memcourse.grading.budgets import busy_lanes
from memcourse.grading.common import ceil_div, require_cpp, stored_once
from memcourse.grading.verdicts import Evidence, Wrong, later
from memcourse.kernels.cuda_kernels import CudaKernel
from memcourse.kernels.launching import as_kernel, trace
from memcourse.language.intrinsics import syncwarp
from memcourse.language.lowering import lower
from memcourse.machine.errors import KernelError
from memcourse.support.m12_registers import evidence
from memcourse.support.m12_registers.local_indices import first_varying
from memcourse.tracer import operands
from memcourse.tracer.records import Trace

draw_budget = later(evidence.draw_budget)
draw_lanes = later(evidence.draw_lanes)
_NEIGHBOURS = "Do neighbouring threads take neighbouring elements?"
_ONCE_HINT = "Could a register hold the result until it is complete?"


def _require_constant_indices(answer: Any, *arrays: np.ndarray) -> None:
    if isinstance(answer, CudaKernel):
        return
    types = tuple(operands.type_of(operands.as_argument(a, "an array")) for a in arrays)
    if element := first_varying(lower(as_kernel(answer).kernel_source.function, types).entry):
        raise Wrong(
            f"The values are correct, but an index of `{element.array.name}` is not a constant, "
            f"so the array may be in local memory and not in registers.\n    {element.line}",
            "Does the index come from a loop with constant bounds? Could an `if` inside such a "
            "loop skip the trips that you do not need?",
        )


def _require_common_rules(g: Grader, traced: Trace) -> None:
    problem = "The values are correct, but your kernel uses on-chip shared memory."
    hint = "Which values can each thread keep in its own registers?"
    g.require(not traced.counts(space="shared").requests, problem, hint)
    g.coalesced(traced, _NEIGHBOURS)
    busy_lanes(traced.global_loads, 8, "load from global memory")


def _within(unit: str, used: float, hint: str, *, simple: float, budget: float) -> Evidence:
    """Limit a ratio, and return its picture. `simple` is the ratio of the simplest kernel."""
    picture = draw_budget(unit, used, simple, budget)
    if used > budget:
        count = re.sub(r"^(1 \w+)s", r"\1", f"{used:.3g} {unit}")
        problem = f"The values are correct, but your kernel makes {count}"
        raise Wrong(f"{problem}; the budget is {budget:g}.", hint, picture)
    return picture


@exercise("12.three_rows", kernel=True)
def three_rows(g: Grader, three_rows: Any) -> None:
    for rows, cols in [(13, 45), (1, 1), (7, 65), (17, 100), (40, 128)]:
        g.case = f"a is {rows + 2} × {cols}, and out is {rows} × {cols}"
        a, out = g.given((rows + 2, cols), np.float32), g.blank((rows, cols), np.float32)
        traced = g.launch(three_rows, (ceil_div(cols, 64), ceil_div(rows, 8)), 64, a, out)
        hint = "Which two elements does the next sum use again? Are they in the right variables?"
        g.equal(out, a[:-2] + a[1:-1] + a[2:], "out", hint)
        stored_once(g, traced, out, _ONCE_HINT)
    _require_constant_indices(three_rows, a, out)
    _require_common_rules(g, traced)
    hint = "How many elements of each sum did this thread already load for the sum before it?"
    used = traced.global_loads.elements / out.size
    g.evidence = _within("loads for each output", used, hint, simple=3, budget=1.5)


@exercise("12.cheapest", kernel=True)
def cheapest(g: Grader, cheapest: Any) -> None:
    sizes = [(16, 3, 128, 1), (16, 1, 128, 1), (16, 2, 128, 1e35), (32, 21, 256, 1)]
    for rows, depth, cols, scale in sizes:  # 1e35 is above any made-up start, such as 1e9
        g.case = f"A is {rows} × {depth}, and B is {depth} × {cols}"
        A = g.protect(g.random((rows, depth), np.float32) * np.float32(scale))
        B = g.protect(g.random((depth, cols), np.float32) * np.float32(scale))
        C = g.blank((rows, cols), np.float32)
        traced = g.launch(cheapest, (cols // 128, rows // 16), (32, 4), A, B, C)
        hint = "Is every k tried? Which value can a minimum safely start at, if prices are huge?"
        if not C.all():
            hint = "A local array starts as zeros. Which value can a minimum safely start at?"
        g.equal(C, (A[:, :, None] + B).min(axis=1), "C", hint)
        stored_once(g, traced, C, _ONCE_HINT)
    _require_constant_indices(cheapest, A, B, C)
    _require_common_rules(g, traced)
    hint = "For one k, how many different elements of A and of B do a thread's 16 sums need?"
    used = traced.global_loads.elements / (C.size * depth)
    g.evidence = _within("loads for each sum", used, hint, simple=2, budget=0.6)


@exercise("12.no_negatives", kernel=True)
def no_negatives(g: Grader, no_negatives: Any) -> None:
    for n in (40, 43, 1, 2, 4, 257, 510, 4099):
        values = g.random(n, np.float32) * g.rng.choice(np.array([-1, 1], np.float32), n)
        for a in (values, -values):  # so that every place is tried with both signs
            g.case = f"a has {n} element{'s' * (n > 1)}"
            out = g.blank(n, np.float32)
            traced = g.launch(no_negatives, ceil_div(n, 4 * 64), 64, g.protect(a), out)
            hint = "Does each of the four values go back to its own place? Is each one tested?"
            g.equal(out, np.maximum(a, 0), "out", hint)
    _require_constant_indices(no_negatives, a, out)
    hint = "Can every thread that has four elements use one slice, whatever the length of a?"
    loads, stores = traced.global_loads.elements, g.writes(traced, out).elements
    _within("loads for each element", loads / n, hint, simple=1, budget=0.26)
    _within("stores for each element", stores / n, hint, simple=1, budget=0.26)
    _require_common_rules(g, traced)


def _require_no_early_return(g: Grader, answer: Any) -> None:
    """Call the answer from another kernel, so that a lane which returns is still in its warp."""
    g.case, body, A = "A is 3 × 21", as_kernel(answer), g.given((3, 21), np.float32)

    def stays(A: Any, out: Any) -> None:
        body(A, out)
        syncwarp()

    try:
        trace(stays, len(A), 32, (A, g.blank(A.shape, np.float32)))
    except KernelError as error:
        if error.kind != "Divided warp":
            raise
        raise Wrong(
            "The values are correct, but some lanes return before this line, although its mask "
            f"names them.\n    {error.line}",
            "Can a lane with no element take part with a zero, and skip only its load and store?",
        ) from None


@exercise("12.running_totals", kernel=True)
def running_totals(g: Grader, running_totals: Any) -> None:
    for rows, cols, is_whole in [(2, 32, True), (3, 21, True), (1, 1, True), (9, 32, False)]:
        g.case = f"A is {rows} × {cols}"
        A, out = g.random((rows, cols), np.float32), g.blank((rows, cols), np.float32)
        # Small whole numbers are easy to add up in the picture.
        A = g.protect(np.rint(3 * A - 1) if is_whole else A - np.float32(1))
        traced = g.launch(running_totals, rows, 32, A, out)
        want = A.cumsum(axis=1)
        hint = "Which elements has each lane added after the last round, and how often?"
        if (out[:, 0] > want[:, 0]).any():
            hint = "What does a lane receive if there is no lane that far below it?"
        try:
            g.equal(out, want, "out", hint)
        except Wrong as wrong:
            if is_whole:
                row = (out != want).any(axis=1).argmax()
                wrong.evidence = draw_lanes(*(array[row].tolist() for array in (A, out, want)))
            raise
        stored_once(g, traced, out, _ONCE_HINT)
    _require_constant_indices(running_totals, A, out)
    hint = "Another lane has already loaded that element. How can it send you its value?"
    used = traced.global_loads.elements / A.size
    _within("loads for each element", used, hint, simple=16.5, budget=1)
    _require_common_rules(g, traced)
    _require_no_early_return(g, running_totals)


@exercise("12.row_maxima", kernel=True)
def row_maxima(g: Grader, row_maxima: Any) -> None:
    require_cpp(g, row_maxima)
    shapes = [(3, 40, 1), (260, 260, 1), (4, 4, 1), (2, 128, 1e35), (2, 2500, 1)]
    for rows, cols, scale in [*shapes, (5, 2048, 1)]:
        g.case = f"a is {rows} × {cols}"
        a, out = g.random((rows, cols), np.float32), g.blank(rows, np.float32)
        a[np.arange(rows), -np.arange(rows) % cols] += 1  # each place holds some row's maximum
        a[1::2] -= 5
        a *= scale  # below any made-up start, such as -1e9
        traced = g.launch(row_maxima, rows, 32, g.protect(a), out, np.int32(cols))
        hint = "Does every element reach the lane that stores? What if a row is far below zero?"
        g.equal(out, a.max(axis=1), "out", hint)
        stored_once(g, traced, out, "How many lanes of a warp need to store its result?")
    hint = "Do the lanes divide the row among them? Does each load fetch a whole `float4`?"
    used = traced.global_loads.elements / a.size
    _within("loads for each element", used, hint, simple=1, budget=0.3)
    _require_common_rules(g, traced)
