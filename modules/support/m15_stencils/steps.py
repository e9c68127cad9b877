"""Trace each of the lecture's kernels on a small problem, and time it on a large one."""

# An annotation would change the key of a recording, so the demos are written as in a notebook.
# mypy: allow-untyped-defs

from typing import Any

import numpy as np

from memcourse import (
    copy_rate,
    experiment,
    parallel_for,
    problem_size,
    say,
    time_it,
    trace,
    trace_for,
    where_computed,
)
from memcourse.figures import plot_bars
from memcourse.measuring.results import Sentence
from memcourse.support.m15_stencils import matrices
from memcourse.tracer.records import Trace

WEIGHTS = np.float32(0.4), np.float32(0.1)
_SMALL_GRID, _THIN_GRID = (24, 32, 128), (5, 6, 160)  # the second has rows as long as the large one


def grids(xp, side=512):
    """Return a random grid of 2²⁷ points, or fewer if memory is short, and one for results."""
    points = min(2**27, problem_size(dtype=np.float32, arrays=6))
    return _grids(xp, (max(8, points // side**2), side, side))


def _grids(xp, shape):
    return xp.random.default_rng(0).random(shape, np.float32), xp.full(shape, np.nan, np.float32)


def grid_for(shape, covers):
    """Return the blocks for an array, if one block `covers` this many points along x, y and z."""
    return tuple(-(-n // part) for n, part in zip(shape[::-1], covers, strict=True))


def require_stencil(xp, u, out):
    p, (a, b) = xp.pad(u, 1), WEIGHTS
    total = p[:-2, 1:-1, 1:-1] + p[2:, 1:-1, 1:-1] + p[1:-1, :-2, 1:-1] + p[1:-1, 2:, 1:-1]
    total += p[1:-1, 1:-1, :-2] + p[1:-1, 1:-1, 2:]
    assert abs(a * u + b * total - out).max() < 1e-5


@experiment
def timed_stencil(k, block, covers):
    """`k` is a kernel, or with no `block` the body of a `parallel_for`."""
    import cupy

    u, out = grids(cupy)
    if block:
        timing = time_it(k[grid_for(u.shape, covers), block], u, out, *WEIGHTS)
    else:
        timing = time_it(parallel_for, u.shape, k, u, out, *WEIGHTS)
    with where_computed():
        require_stencil(cupy, u, out)
    yield dict(step=k.__name__, planes=len(u), copy_GBps=copy_rate(), **timing.rate(2 * u.nbytes))


def share(table: Any) -> Any:
    """Return the share of the copy rate that the first row of a table reaches."""
    return table.GBps.iloc[0] / table.copy_GBps.iloc[0]


def _advice(traced: Trace) -> str:
    if not traced.advice:
        return "The tracer has no advice."
    return f"**Advice ({traced.advice[0].kind}).** {traced.advice[0].message}"


class Stencils:
    """The versions of the stencil so far. `first` is the result of the one that is no kernel."""

    def __init__(self, first: Any) -> None:
        self.tables = {"slices": first}

    def add(self, k: Any, block: Any = None, covers: Any = None) -> Sentence:
        u, out = _grids(np, _SMALL_GRID)
        if block:
            traced = trace(k, grid_for(u.shape, covers), block, (u, out, *WEIGHTS))
        else:
            traced = trace_for(u.shape, k, u, out, *WEIGHTS)
        require_stencil(np, u, out)
        table = self.tables[k.__name__] = timed_stencil(k, block, covers)
        loads = f"**{traced.global_loads.elements / u.size:.1f} loads** for each point"
        if on_chip := traced.shared_loads.elements / u.size:
            loads += f", and {on_chip:.0f} more from its tile"
        return say(
            f"`{k.__name__}` makes {loads}. It reaches **{share(table):.0%} of the copy rate** "
            f"({table.source.iloc[0]}).\n\n{_advice(traced)}"
        )

    def plot(self) -> Any:
        speeds = list(self.tables.values())
        gain = share(speeds[-1]) / share(speeds[0])
        title = f"The last kernel has {share(speeds[-1]):.0%} of the copy rate"
        return plot_bars(speeds, "step", title=f"{title}, and {gain:.0f}× the speed of the slices")


def vectors(xp, matrix):
    rows = len(matrix[0]) - 1
    return xp.random.default_rng(2).random(rows, np.float32), xp.full(rows, -1, np.float32)


def require_product(xp, matrix, x, y):
    assert xp.allclose(y, matrices.product(xp, matrix, x), rtol=1e-3, atol=1e-5)


def _launch(xp, k, matrix, lanes, convert, options):
    """Return the blocks of a launch, its matrix, and whether the kernel adds to `y`."""
    stored = convert(xp, matrix, **options) if convert else matrix
    is_sliced = len(stored) == 4
    rows = len(stored[1]) if is_sliced else len(matrix[0]) - 1
    return -(-rows * lanes // 256), stored, is_sliced


@experiment
def timed_product(name, k, make, lanes, convert, options):
    import cupy

    matrix = make(cupy)
    x, y = vectors(cupy, matrix)
    blocks, stored, adds = _launch(cupy, k, matrix, lanes, convert, options)

    def multiply():
        if adds:
            y.fill(0)
        k[blocks, 256](*stored, x, y)

    timing, nbytes = time_it(multiply), sum(array.nbytes for array in (*stored, x, y))
    with where_computed():
        require_product(cupy, matrix, x, y)
    yield dict(step=name, rows=len(y), bytes=nbytes, copy_GBps=copy_rate(), **timing.ms())


@experiment
def timed_conversion(make, convert, options):
    import cupy

    matrix = make(cupy)
    yield time_it(lambda: convert(cupy, matrix, **options)).ms()


class Products:
    """The products so far, for the matrix that `make` returns. `library` is cuSPARSE's result."""

    def __init__(self, make: Any, library: Any) -> None:
        self._make, self._small, self.tables = make, make(np, _THIN_GRID), {"cuSPARSE": library}
        self._conversions: dict[str, tuple[Any, dict[str, Any]]] = {}

    def __getitem__(self, name: str) -> Any:
        return self.tables[name].iloc[0]

    def gain(self, name: str) -> Any:
        return self["cuSPARSE"].ms / self[name].ms

    def add(
        self, name: str, k: Any, convert: Any = None, lanes: int = 1, **options: Any
    ) -> Sentence:
        """`convert(xp, matrix, **options)` gives the arrays that the kernel takes before `x`."""
        x, y = vectors(np, self._small)
        blocks, stored, adds = _launch(np, k, self._small, lanes, convert, options)
        if adds:
            y.fill(0)
        traced = trace(k, blocks, 256, (*stored, x, y))
        require_product(np, self._small, x, y)
        self._conversions[name] = convert, options
        self.tables[name] = timed_product(name, k, self._make, lanes, convert, options)
        speed = f"**{self.gain(name):.2f}× the speed of cuSPARSE** ({self[name].source})"
        return say(f"{say(f'With {name}, the product has {speed}.')}\n\n{_advice(traced)}")

    def conversion_ms(self, name: str) -> Any:
        return timed_conversion(self._make, *self._conversions[name]).ms.iloc[0]

    def payback(self, name: str) -> Sentence:
        """Say how many products must follow the conversion before it has saved time."""
        ms = self.conversion_ms(name)
        cost = f"Converting from CSR takes {ms:.1f} ms"
        if self.gain(name) < 1.05:
            return say(f"{cost}, and the product is then little or no faster than cuSPARSE's.")
        count = ms / (self["cuSPARSE"].ms - self[name].ms)
        return say(f"{cost}, so it saves time over cuSPARSE after **{count:.0f} products**.")

    def plot(self, title: str) -> Any:
        tables, label = list(self.tables.values()), "time of one product (ms); shorter is better"
        return plot_bars(tables, "step", "ms", title=title, ylabel=label)
