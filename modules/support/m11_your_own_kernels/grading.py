"""Module 11: kernels in CUDA C++, their arguments, and the counts of Nsight Compute."""

import reprlib
from typing import Any

import numpy as np

from memcourse import Grader, exercise
from memcourse.grading.budgets import at_most, busy_lanes
from memcourse.grading.common import (
    ceil_div,
    own_advice,
    races_as_repeats,
    require_cpp,
    stored_once,
)
from memcourse.kernels.launching import trace
from memcourse.language.intrinsics import blockIdx, threadIdx
from memcourse.tracer.records import Trace

_ALONG_A_ROW = "Add one to threadIdx.x. Does the address move along a row?"
_ONE_OWNER = (
    "Two tiles change places. Does just one block take each pair, and does it load both tiles "
    "before it stores either?"
)


def _launch(g: Grader, answer: Any, grid: Any, block: Any, *arguments: Any) -> Trace:
    """Trace a C++ kernel. Each Python `int` is passed as a C++ `int`."""
    require_cpp(g, answer)
    return g.launch(answer, grid, block, *(np.int32(a) if type(a) is int else a for a in arguments))


def _require_common_rules(g: Grader, traced: Trace, hint: str) -> None:
    g.coalesced(traced, hint)
    busy_lanes(traced.counts(space="global"), 8, "request to global memory")
    g.conflict_free(traced, "Which bank holds each lane's word? How long is a row of the tile?")


@exercise("11.scale_and_add", kernel=True)
def scale_and_add(g: Grader, scale_and_add: Any) -> None:
    launches = [(100, 3, 48), (1, 1, 32), (256, 2, 128), (333, 2, 48), (1301, 2, 3)]
    for n, grid, block in [*launches, (3001, 4, 128)]:
        g.case = f"n={n}, with {grid} block(s) of {block} threads"
        scale = np.float32(g.rng.uniform(2, 3))
        x, y = g.given(n, np.float32), g.random(n, np.float32)
        want = scale * x + y
        with races_as_repeats(g, y, "element"):
            traced = _launch(g, scale_and_add, grid, block, scale, x, y, n)
        g.equal(y, want, "y", "Is each element updated once, also if there are too few threads?")
    _require_common_rules(g, traced, "Do neighbouring threads take neighbouring elements?")


@exercise("11.crop", kernel=True)
def crop(g: Grader, crop: Any) -> None:
    for shape, top, left, rows, cols in [
        ((20, 50), 3, 7, 11, 37),
        ((1, 1), 0, 0, 1, 1),
        ((70, 40), 6, 8, 64, 32),
        ((45, 131), 2, 5, 41, 125),
    ]:
        g.case = f"a is {shape[0]} × {shape[1]}, top={top}, left={left}, and out is {rows} × {cols}"
        a, out = g.given(shape, np.float32), g.blank((rows, cols), np.float32)
        grid = ceil_div(cols, 32), ceil_div(rows, 8)
        traced = _launch(g, crop, grid, (32, 8), a, out, shape[1], top, left, rows, cols)
        hint = "How many elements apart are two rows of a? And two rows of out?"
        g.equal(out, a[top : top + rows, left : left + cols], "out", hint)
    _require_common_rules(g, traced, _ALONG_A_ROW)


@exercise("11.column_ranges", kernel=True)
def column_ranges(g: Grader, column_ranges: Any) -> None:
    shapes = [(7, 45, 1), (1, 1, 1), (2, 128, 1), (3, 20, 1e35), (1100, 128, 1)]
    for rows, cols, scale in [*shapes, (41, 203, 1)]:
        g.case = f"a is {rows} × {cols}"
        a = g.random((rows, cols), np.float32)
        a[-1, -1] += 1  # so the last row matters, however many there are
        a[:, 1::2] -= 5
        a *= scale  # beyond any made-up start, such as 1e9
        low, high = g.blank(cols, np.float32), g.blank(cols, np.float32)
        grid = ceil_div(cols, 64)
        traced = _launch(g, column_ranges, grid, 64, g.protect(a), low, high, rows, cols)
        hint = "Is any row skipped? What if a whole column is far above zero, or far below it?"
        g.equal(low, a.min(axis=0), "low", hint)
        g.equal(high, a.max(axis=0), "high", hint)
        for result in (low, high):
            stored_once(g, traced, result, "Could a variable hold the running result?")
    hint = "Can one loop find both results, with one load of each element?"
    at_most(traced.global_loads.elements, 1.1 * a.size, "loads from global memory", hint)
    _require_common_rules(g, traced, _ALONG_A_ROW)


@exercise("11.transpose", kernel=True)
def transpose(g: Grader, transpose: Any) -> None:
    for rows, cols in [(20, 7), (37, 101), (1, 1), (64, 32), (90, 61)]:
        g.case = f"a is {rows} × {cols}"
        a, b = g.given((rows, cols), np.float32), g.blank((cols, rows), np.float32)
        grid = ceil_div(cols, 32), ceil_div(rows, 32)
        traced = _launch(g, transpose, grid, (32, 8), a, b, rows, cols)
        g.equal(b, a.T, "b", "How many elements apart are two rows of a? And two rows of b?")
        stored_once(g, traced, b, "Which four rows of the tile belong to each thread?")
    hint = "Add one to threadIdx.x. Does the address move along a row, in a and in b?"
    _require_common_rules(g, traced, hint)


@exercise("11.in_place", kernel=True)
def in_place(g: Grader, transpose_in_place: Any) -> None:
    for n in (20, 1, 64, 33, 125):
        g.case = f"a is {n} × {n}"
        a, tiles = g.random((n, n), np.float32), ceil_div(n, 32)
        want = a.T.copy()
        with own_advice(g, a, _ONE_OWNER):
            traced = _launch(g, transpose_in_place, (tiles, tiles), (32, 32), a, n)
        g.equal(a, want, "a", "Is each pair of tiles exchanged once? What about the diagonal?")
    hint = "Does each pair of tiles belong to just one block?"
    at_most(traced.global_loads.elements, 1.5 * a.size, "loads from global memory", hint)
    at_most(g.writes(traced, a).elements, 1.5 * a.size, "stores to global memory", hint)
    hint = "Add one to threadIdx.x. Does the address move along a row, in both tiles?"
    _require_common_rules(g, traced, hint)


@exercise("11.count_bytes", kernel=True)
def count_bytes(g: Grader, count_bytes: Any) -> None:
    for n, grid, values in [
        (300, 2, 256),
        (1, 1, 256),
        (1024, 1, 3),
        (100, 3, 256),
        (40_001, 2, 256),
        (9001, 4, 256),
    ]:
        g.case = f"n={n}, with {grid} block(s)"
        text = g.protect(g.rng.integers(0, values, n, np.uint8))
        counts = g.random(256, np.int32)
        want = counts + np.bincount(text, minlength=256)
        traced = _launch(g, count_bytes, grid, 256, text, counts, n)
        hint = "Is each byte counted once? Does each block add to what counts already holds?"
        g.equal(counts, want, "counts", hint)
    hint = "Can a block count on the chip first?"
    at_most(traced.global_atomics.elements, 256 * grid, "atomic additions in global memory", hint)
    _require_common_rules(g, traced, "Do neighbouring threads take neighbouring bytes?")


def _require_matrix(g: Grader, got: Any, name: str, shape: tuple[int, ...]) -> None:
    problem = f"For `{name}`, your function returns {reprlib.repr(got)}, which is not an array."
    g.require(isinstance(got, np.ndarray), problem, "In which order does the kernel take them?")
    g.require(got.shape == shape, f"`{name}` has shape {got.shape}, and should have {shape}.")
    problem = f"`{name}` holds {got.dtype}, so the kernel would misread its bytes."
    g.require(got.dtype == np.float32, problem, "Which NumPy type is a C++ `float`?")
    problem = f"`{name}` has strides {got.strides}, and the kernel would ignore them."
    g.require(got.flags.c_contiguous, problem, "Is it contiguous, and in C order?")


def _require_number(g: Grader, got: Any, name: str, want: np.generic, in_cpp: str) -> None:
    is_numpys = isinstance(got, np.generic)
    kind = f"NumPy `{got.dtype}`" if is_numpys else f"Python `{type(got).__name__}`"
    problem = f"`{name}` is a {kind}, and its parameter is a C++ `{in_cpp}`, which has 32 bits."
    hint = f"Which NumPy {'integer' if in_cpp == 'int' else 'float'} type has exactly 32 bits?"
    g.require(is_numpys and got.dtype == want.dtype, problem, hint)
    g.equal(got, want, f"`{name}`")


@exercise("11.arguments")
def arguments(g: Grader, arguments: Any) -> None:
    suitable = g.given((6, 9), np.float32)
    cases = {
        "a holds float64": (g.given((5, 8)), 2.5),
        "a is in F order": (g.given((7, 4), np.float32, "F"), 0.75),
        "a is every second column of a matrix": (g.given((3, 10), np.float32)[:, ::2], 1.5),
        "a holds int32, and factor is an int": (g.given((4, 3), np.int32), 3),
        "a holds float32, in C order": (suitable, 0.5),
    }
    for g.case, (matrix, factor) in cases.items():
        got = g.call(arguments, matrix, factor)
        problem = f"Your function returns {reprlib.repr(got)}."
        g.require(isinstance(got, tuple) and len(got) == 5, problem, "Return a tuple of five.")
        a, out, *numbers = got
        _require_matrix(g, a, "a", matrix.shape)
        g.equal(a, matrix, "a")
        _require_matrix(g, out, "out", matrix.shape)
        g.require(not np.shares_memory(a, out), "`out` and `a` alias.", "Is `out` a new matrix?")
        _require_number(g, numbers[0], "factor", np.float32(factor), "float")
        for name, number, size in zip(("rows", "cols"), numbers[1:], matrix.shape, strict=True):
            _require_number(g, number, name, np.int32(size), "int")
    problem = "The arguments fit, but your function copies a matrix that was already suitable."
    g.require(np.shares_memory(a, suitable), problem, "Which function copies only if it must?")


def _copy_elements(a: Any, b: Any) -> None:
    i = blockIdx.x * 32 + threadIdx.x
    b[i] = a[i]


@exercise("11.useful_share")
def useful_share(g: Grader, useful_share: Any) -> None:
    for dtype, load_step, store_step in [("f4", 1, 8), ("f8", 2, 1), ("f4", 3, 2), ("i2", 1, 40)]:
        warps, itemsize = int(g.rng.integers(3, 30)), np.dtype(dtype).itemsize
        a, b = (np.zeros(32 * warps * step, dtype)[::step] for step in (load_step, store_step))
        probe = trace(_copy_elements, warps, 32, (a, b))
        counts = {"ld": probe.global_loads, "st": probe.global_stores}
        metrics = {
            f"l1tex__t_{what}_pipe_lsu_mem_global_op_{operation}.sum": getattr(each, what)
            for operation, each in counts.items()
            for what in ("requests", "sectors")
        }
        for operation, each in counts.items():
            g.case = f"{operation!r}, with {each.requests} requests, {each.sectors} sectors"
            g.case += f" and itemsize={itemsize}"
            got = g.number(g.call(useful_share, dict(metrics), operation, itemsize))
            problem = f"Your function returns {got:.4g}, and the tracer finds another share."
            hint = "How many bytes do the lanes want, and how many bytes are in the sectors?"
            g.require(abs(got - each.efficiency) <= 0.005, problem, hint)
