"""Trace each of the lecture's products on a small problem, and time it beside cuBLAS."""

# An annotation would change the key of a recording, so the demos are written as in a notebook.
# mypy: allow-untyped-defs

import math
from typing import Any

import numpy as np

from memcourse import experiment, problem_size, say, time_it, trace, where_computed
from memcourse.figures import plot_bars
from memcourse.machine import gpu
from memcourse.measuring.results import Sentence, Unavailable
from memcourse.measuring.timer import Timing
from memcourse.support.m12_registers.steps import tflops
from memcourse.support.m16_tensor_cores import products
from memcourse.support.m16_tensor_cores.products import Form
from memcourse.tracer.records import Counts, Trace


def side():
    """Return 4,096, or a smaller multiple of 256 if memory is short."""
    return min(4096, max(256, math.isqrt(problem_size(dtype=np.float16, arrays=12)) // 256 * 256))


def matrices(xp, M, N, K):
    """Return a random A and B, and a C of NaN. A GPU multiplies zeros faster than real data."""
    random = np.random.default_rng(0) if xp is np else xp.random
    A, B = (random.standard_normal((n, K), np.float32).astype(np.float16) for n in (M, N))
    return A, B, xp.full((M, N), np.nan, np.float16)


def require_product(xp, A, B, C):
    """Compare with a product in float32. One wrong chunk would change a sum by about 3."""
    want = A.astype(np.float32) @ B.astype(np.float32).T
    if not (abs(C - want) <= 1e-3 * abs(want) + 1e-3 * math.sqrt(A.shape[1])).all():
        raise AssertionError(f"The product of {A.shape} and {B.shape[::-1]} is wrong")


def beside_cublas(cupy, form, n, rounds):
    """Check a form, and time it and cuBLAS in turns, because a GPU slows as it becomes warm."""
    A, B, C = matrices(cupy, n, n, n)
    ours = products.launcher(cupy, form, A, B, C)
    if gpu.model():  # it has no rate for the instructions that cuBLAS uses
        speeds = tflops(time_it(ours), n**3)
    else:
        other = cupy.empty_like(C)
        calls, seconds = (ours, lambda: cupy.dot(A, B.T, other)), np.empty((rounds, 2))
        for turn in range(rounds):
            for k in (0, 1) if turn % 2 else (1, 0):
                seconds[turn, k] = time_it(calls[k], repeats=10).median
        low, median, high = np.percentile(seconds[:, 0], [25, 50, 75]).tolist()
        speeds = tflops(Timing(median, low, high, rounds), n**3)
        speeds["cuBLAS_TFLOPs"] = 2 * n**3 / float(np.median(seconds[:, 1])) / 1e12
        speeds["share"] = float(np.median(seconds[:, 1] / seconds[:, 0]))
    with where_computed():
        require_product(cupy, A, B, C)
    return speeds


@experiment
def timed(form):
    import cupy

    n = side()
    yield dict(n=n, **beside_cublas(cupy, form, n, rounds=6))


def traced(form: Form, shape: tuple[int, int, int] | None = None) -> Trace:
    """Trace a form on `shape`, which is M, N and K, and check its values."""
    A, B, C = matrices(np, *(shape or (*form.tile, 192)))
    with gpu.ignored():  # so that a small GPU does not limit the on-chip memory
        found = trace(*products.portable_launch(form, A, B, C))
    require_product(np, A, B, C)
    return found


def fragment_loads(found: Trace) -> Counts:
    return sum((a.counts for a in found.accesses if "ldmatrix" in a.line.text), Counts())


class Ladder:
    """The products so far. `tables` holds the results of those that this machine does not skip."""

    def __init__(self) -> None:
        self.tables: dict[str, Any] = {}

    def add(self, name: str, form: Form, smaller: Form | None = None) -> Sentence:
        """`smaller` takes the place of a form that this GPU has too little on-chip memory for."""
        reason = products.why_not(form, gpu.device()) if gpu.available() else None
        if reason and smaller and not products.why_not(smaller, gpu.device()):
            form, reason = smaller, None
        parts = []
        if not form.engine:
            found = traced(form)
            parts.append(
                f"With {name}, an `ldmatrix` takes "
                f"**{fragment_loads(found).wavefronts_per_request:g} wavefronts**, and a block has "
                f"{found.on_chip_bytes / 1024:.3g} KiB on the chip."
            )
        if reason:
            parts.append(f"Your GPU skips this step, because {reason}.")
            table = timed.recorded(products.without_comments(form))
        else:
            table = self.tables[name] = timed(products.without_comments(form))
        row = table.iloc[0]
        share = f", which is **{row.share:.0%} of cuBLAS**" if "share" in table else ""
        subject = "The product" if parts else f"With {name}, the product"
        speed = say(f"{subject} reaches **{row.TFLOPs:.0f} TFLOP/s**{share} ({row.source}).")
        return say(" ".join([*parts, speed.markdown]))

    def plot(self) -> Any:
        tables = [table.assign(step=name) for name, table in self.tables.items()] or [
            Unavailable("This GPU skips every step.")
        ]
        first, last = tables[0].iloc[0], tables[-1].iloc[0]
        title = f"The last step is {last.TFLOPs / first.TFLOPs:.1f}× as fast as the first"
        if "share" in tables[-1]:
            title += f", and reaches {last.share:.0%} of cuBLAS"
            tables.append(tables[-1][["source"]].assign(step="cuBLAS", TFLOPs=last.cuBLAS_TFLOPs))
        return plot_bars(tables, "step", "TFLOPs", title=title, ylabel="speed (TFLOP/s)")
