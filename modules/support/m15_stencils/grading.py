"""Module 15: marching through a grid, layouts for sparse matrices, and orders of their rows."""

from typing import Any

import numpy as np

from memcourse import Grader, exercise
from memcourse.grading.budgets import busy_lanes, draw_probe
from memcourse.grading.common import ceil_div, read_row, stored_once
from memcourse.grading.verdicts import Wrong
from memcourse.kernels.launching import trace_for
from memcourse.memory.layouts import Layout
from memcourse.memory.views import View
from memcourse.tracer.records import Trace

_HEIGHT = 8  # the rows in a slice


@exercise("15.box_sum", kernel=True)
def box_sum(g: Grader, box_sum: Any) -> None:
    for shape in [(3, 5, 7), (1, 1, 1), (19, 2, 45), (2, 9, 33), (32, 8, 64)]:
        g.case = f"out has the shape {shape}"
        u, out = g.given([n + 2 for n in shape], np.float32), g.blank(shape, np.float32)
        grid = ceil_div(shape[2], 32), ceil_div(shape[1], 4), ceil_div(shape[0], 16)
        traced = g.launch(box_sum, grid, (32, 4), u, out)
        want = np.lib.stride_tricks.sliding_window_view(u, (3, 3, 3)).sum(axis=(3, 4, 5))
        g.equal(
            out, want, "out", "Which three planes does `out[k]` need? Which nine points of each?"
        )
        stored_once(g, traced, out, "Could a register hold the result until it is complete?")
    problem = "The values are correct, but your kernel uses on-chip shared memory."
    hint = "Which values can each thread keep in its own registers?"
    g.require(not traced.counts(space="shared").requests, problem, hint)
    g.coalesced(traced, "Do neighbouring threads take neighbouring points?")
    busy_lanes(traced.global_loads, 16, "load from global memory")
    used = traced.global_loads.elements / out.size
    problem = f"The values are correct, but your kernel makes {used:.3g} loads for each output"
    hint = "Which part of a sum has this thread already computed, for the output before it?"
    g.require(used <= 11, f"{problem}; the budget is 11.", hint)
    g.notes.append(f"It makes {used:.3g} loads for each output. The simplest kernel makes 27.")


def _require_sectors(probe: Trace, array: str, budget: int, situation: str, hint: str) -> float:
    """Limit the sectors of the average load of `array`, and return them."""
    cost = probe.counts(array, kind="load").sectors_per_request
    if cost > budget:
        problem = f"{situation}, a load of `{array}` takes {cost:.3g} sectors on average"
        picture = draw_probe(probe, array, situation)
        raise Wrong(f"{problem}; the budget is {budget}.", hint, picture)
    return cost


@exercise("15.ell")
def ell(g: Grader, layout: Any) -> None:
    g.require(isinstance(layout, Layout), "This is not a layout.", "Pass `Layout(offset, span)`.")
    for rows, width in [(5, 3), (1, 1), (64, 7), (33, 40), (8, 2), (9, 1), (1100, 2), (203, 27)]:
        g.case = f"{rows} rows with {width} entries each"
        span, budget = layout.span((rows, width)), ceil_div(rows, 8) * 8 * width
        layout.validate((rows, width))
        hint = "How many unused elements does a column need at most, to fill its last sector?"
        g.require(span <= budget, f"The span is {span:,}; the budget is {budget:,}.", hint)
    for rows, width in [(64, 7), (63, 5), (33, 9), (60, 3), (203, 27)]:
        g.case, situation = f"{rows} rows with {width} entries each", "With a row for each thread"
        probe = trace_for(rows, read_row, View((rows, width), "f4", layout=layout), np.empty(rows))
        if (load := probe.counts("A")).excess:
            problem = f"{situation}, the loads take {load.sectors:,} sectors"
            hint = "Where does the second column start? Is that the start of a sector?"
            if load.sectors > 2 * load.fewest_sectors:
                hint = "Add one to `i`. How far does the offset move?"
            problem += f", although their data would fit in {load.fewest_sectors:,}."
            raise Wrong(problem, hint, draw_probe(probe, "A", situation))
    g.evidence = draw_probe(probe, "A", situation)
    g.notes.append("No request takes a sector more than its data needs.")


def _integers(g: Grader, got: Any, shape: tuple[int, ...], name: str) -> np.ndarray:
    g.require(got is not None, f"`{name}` is None.", "Is a `return` missing?")
    is_array = isinstance(got, np.ndarray | list) and np.asarray(got, object).shape == shape
    g.require(is_array, f"`{name}` is not an array with the shape {shape}.")
    try:
        array = np.array(got)
    except ValueError:
        raise Wrong(f"`{name}` is not an array of numbers.") from None
    hint = "`np.zeros` and `np.ceil` give floats. Can floats be indices?"
    g.require(array.dtype.kind in "iu", f"`{name}` does not hold integers.", hint)
    return array.astype(np.int64)


def _lengths(g: Grader, rows: int) -> np.ndarray:
    return g.protect(np.minimum(g.rng.pareto(1, rows) * 3, 40).astype(np.int64))


def _widths(lengths: np.ndarray) -> np.ndarray:
    """The longest row of each slice."""
    return np.maximum.reduceat(lengths, np.arange(0, len(lengths), _HEIGHT))


@exercise("15.sliced")
def sliced(g: Grader, slice_starts: Any, sliced_offset: Any) -> None:
    cases = [[2, 1, 3, 1, 1, 2, 1, 1, 1, 2], [1], [0] * 8 + [2] * 8, [1] * 16 + [50]]
    for lengths in [*(g.protect(np.array(c, np.int64)) for c in cases), _lengths(g, 203)]:
        g.case = f"lengths={lengths.tolist()}" if len(lengths) < 20 else f"{len(lengths)} rows"
        want = np.concatenate([[0], np.cumsum(_HEIGHT * _widths(lengths))])
        first = _integers(g, g.call(slice_starts, lengths), want.shape, "first")
        hint = "How many places does a slice need? Does a last slice with fewer rows get as many?"
        g.equal(first, want, "first", hint)
        g.protect(first)
        owners: dict[int, tuple[int, int]] = {}
        for i, j in ((i, j) for i, length in enumerate(lengths) for j in range(length)):
            offset = g.integer(g.call(sliced_offset, i, j, first))
            low, high = first[i // _HEIGHT : i // _HEIGHT + 2]
            where = f"Entry {j} of row {i} is at offset {offset}"
            problem = f"{where}, and its slice has the offsets {low} to {high - 1}."
            g.require(low <= offset < high, problem, "Which row of its own slice is row i?")
            other = owners.setdefault(offset, (i, j))
            problem = f"{where}, and so is entry {other[1]} of row {other[0]}."
            g.require(other == (i, j), problem, "How many places does each j need in a slice?")
        sectors: dict[tuple[int, int], int] = {}
        for offset, (i, j) in owners.items():
            problem = f"In slice {i // _HEIGHT}, the entries with j = {j} are in several sectors."
            is_together = sectors.setdefault((i // _HEIGHT, j), offset // 8) == offset // 8
            g.require(is_together, problem, "Add one to `i`. How far does the offset move?")
    places, entries = first[-1] / lengths.sum(), len(lengths) * lengths.max() / lengths.sum()
    g.notes.append(
        f"The last matrix needs {places:.1f} places for each entry; ELL needs {entries:.1f}."
    )


def _permutation(g: Grader, got: Any, size: int) -> np.ndarray:
    order = _integers(g, got, (size,), "order")
    missing = np.setdiff1d(np.arange(size), order)
    if missing.size:
        hint = (
            "`order` holds the numbers of rows. Is each one counted from the start of the matrix?"
        )
        raise Wrong(f"Row {missing[0]} is not in `order`.", hint)
    return order


@exercise("15.sort_rows")
def sort_rows(g: Grader, row_order: Any) -> None:
    for rows, window in [(32, 16), (1, 8), (45, 16), (20, 64), (100, 24), (1003, 128)]:
        g.case, lengths = f"{rows} rows, window={window}", _lengths(g, rows)
        order = _permutation(g, g.call(row_order, lengths, window), rows)
        group = np.arange(rows) // window
        if (left := order // window != group).any():
            problem = f"Row {order[left.argmax()]} has moved to place {left.argmax()}"
            raise Wrong(f"{problem}, in another window.", "Is each window sorted by itself?")
        best = np.lexsort((-lengths, group))
        used, least, before = (_HEIGHT * _widths(lengths[o]).sum() for o in (order, best, ...))
        problem = f"In your order the slices need {used:,} places, and {least:,} are enough."
        hint = (
            "Are rows of similar length together? Which rows belong in a last, partly empty slice?"
        )
        g.require(used <= least, problem, hint)
    g.notes.append(f"The last matrix needs {used:,} places in your order, and {before:,} unsorted.")


def gather_row(i: int, columns: Any, x: Any, y: Any) -> None:
    total = np.float32(0)
    for j in range(columns.shape[1]):
        total += x[columns[i, j]]
    y[i] = total


def _mesh(g: Grader, rows: int, cols: int) -> tuple[np.ndarray, np.ndarray]:
    """The points of a grid in a random order, and the numbers of each one's five neighbours."""
    number = g.rng.permutation(rows * cols).reshape(rows, cols)
    around = np.pad(number, 1, mode="edge")
    near = [number, around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]]
    order = np.argsort(number.ravel())
    points = np.indices((rows, cols)).reshape(2, -1).T[order]
    return g.protect(points), g.protect(np.stack(near, -1).reshape(-1, 5)[order])


@exercise("15.renumber")
def renumber(g: Grader, renumber: Any) -> None:
    for shape in [(2, 3), (1, 1), (3, 1100), (1100, 3), (40, 64)]:
        g.case, (points, columns) = f"a grid of {shape[0]} × {shape[1]} points", _mesh(g, *shape)
        got = g.call(renumber, points, columns)
        is_pair = isinstance(got, tuple | list) and len(got) == 2
        g.require(is_pair, "Your function does not return two arrays.", "Return both, as a tuple.")
        order = _permutation(g, got[0], len(points))
        table = _integers(g, got[1], columns.shape, "new_columns")
        hint = (
            "Have the rows moved? `order` turns a new number into an old one. What turns it back?"
        )
        g.equal(table, np.argsort(order)[columns[order]], "new_columns", hint)
        x, y = np.ones((2, len(points)), np.float32)
        probe = trace_for(len(points), gather_row, table, x, y)
        hint = "Do points with neighbouring numbers lie next to each other?"
        cost = _require_sectors(probe, "x", 8, "With a row for each thread", hint)
    before = trace_for(len(points), gather_row, columns, x, y).counts("x").sectors_per_request
    g.evidence = draw_probe(probe, "x", "With your numbers")
    g.notes.append(f"A load of `x` takes {cost:.1f} sectors. It took {before:.1f} before.")
