"""Launches that use tensor cores: `wmma`, `mma.sync` and Triton's `tl.dot`.

In each, the third argument is the output, and `EXPECTED` computes it from the arguments.
"""

import functools
import inspect

import numpy as np

from tests.tracer.ptx.launches import CLOSE, f16, f32, floats, in_file, zeros
from tests.tracer.ptx.other_languages import OtherLaunch


@functools.cache
def dot_kernels():
    global tl  # Triton looks a kernel's names up in its module
    import triton
    import triton.language as tl

    def product(a, b, c, M, N, K, SIDE: tl.constexpr, DEPTH: tl.constexpr):
        i = tl.program_id(1) * SIDE + tl.arange(0, SIDE)[:, None]
        j = tl.program_id(0) * SIDE + tl.arange(0, SIDE)[None, :]
        sums = tl.zeros((SIDE, SIDE), tl.float32)
        for start in range(0, K, DEPTH):
            k = start + tl.arange(0, DEPTH)
            x = tl.load(a + i * K + k[None, :], (i < M) & (k[None, :] < K), other=0)
            y = tl.load(b + k[:, None] * N + j, (k[:, None] < K) & (j < N), other=0)
            sums = tl.dot(x, y, sums)
        tl.store(c + i * N + j, sums, (i < M) & (j < N))

    def attention(q, k, out, v, n, ROWS: tl.constexpr, WIDTH: tl.constexpr):
        rows, d = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, WIDTH)[None, :]
        queries = tl.load(q + rows[:, None] * WIDTH + d)
        top, total = tl.full((ROWS,), -1e30, tl.float32), tl.zeros((ROWS,), tl.float32)
        sums = tl.zeros((ROWS, WIDTH), tl.float32)
        for start in range(0, n, 32):
            keys = start + tl.arange(0, 32)
            scores = tl.dot(queries, tl.trans(tl.load(k + keys[:, None] * WIDTH + d)))
            scores = tl.where(keys[None, :] <= rows[:, None], scores, -1e30)
            higher = tl.maximum(top, tl.max(scores, 1))
            weights, scale = tl.exp(scores - higher[:, None]), tl.exp(top - higher)
            values = tl.load(v + keys[:, None] * WIDTH + d)
            sums = tl.dot(weights.to(tl.float16), values, sums * scale[:, None])
            top, total = higher, total * scale + tl.sum(weights, 1)
        tl.store(out + rows[:, None] * WIDTH + d, sums / total[:, None])

    def named(name, function):  # a profiler tells the launches apart by their names
        copy = type(function)(function.__code__, function.__globals__, name)
        copy.__qualname__, copy.__annotations__ = name, function.__annotations__
        return triton.jit(copy)

    kernels = {f"triton_{name}": product for name in ("halves", "ragged", "floats")}
    return {name: named(name, f) for name, f in (kernels | {"triton_causal": attention}).items()}


class DotLaunch(OtherLaunch):
    @property
    def source(self):
        return inspect.getsource(dot_kernels)

    def function(self):
        return dot_kernels()[self.kernel]


def _product(m, n, k, *rest, dtype=f16, out=f32, turned=False):
    b = (n, k) if turned else (k, n)
    return lambda r: (
        floats(r, m, k, dtype=dtype),
        floats(r, *b, dtype=dtype),
        zeros(m, n, dtype=out),
        *rest,
    )


def _whole_numbers(r):
    """Sums in float16 are exact for these, so the order of rounding does not matter."""
    a, b = (r.randint(-2, 3, (n, 96)).astype(f16) for n in (64, 40))
    return a, b, zeros(64, 40, dtype=f16), 40, 96


def _short_floats(r):
    """These are exact in TF32, so it does not matter whether Triton rounds them or cuts them."""
    a, b, *rest = _product(64, 64, 80, 64, 64, 80, 32, 16)(r)
    return a.astype(f32), b.astype(f32), *rest


def _attending(r):
    q, k, v = (floats(r, 128, 32, dtype=f16) for _ in "qkv")
    return q, k, zeros(128, 32, dtype=f16), v, 128, 64, 32


def _causal(q, k, _, v, *sizes):
    weights = np.tril(np.exp(q.astype(float) @ k.astype(float).T))
    return weights / weights.sum(axis=1, keepdims=True) @ v


def _form(kind, sums, m, n, turned, pad):
    """A launch of tensor_forms.cu, and its result. Whole numbers are exact in every type."""
    stored, k = ("float", 8) if kind == "tf32" else ("half", 16)

    def turn(matrix, bit):
        return matrix.T.copy() if turned >> bit & 1 else matrix

    def make(r):
        shapes = (2 * m, 64, stored), (64, 2 * n, stored), (2 * m, 2 * n, sums)
        a, b, c = (
            turn(r.randint(-2, 3, shape).astype(f16 if name == "half" else f32), bit)
            for bit, (*shape, name) in enumerate(shapes)
        )
        return a, b, np.zeros_like(c), c

    orders = "".join("RC"[turned >> bit & 1] for bit in range(3))
    place = "global" if pad < 0 else f"padded by {pad}"
    name = f"wmma, {m} × {n}, {kind} to {sums}, {orders}, {place}"
    kernel = f"wmma_forms<{stored}, {kind}, {sums}, {m}, {n}, {k}, {turned}, {pad}>"
    launch = in_file("tensor_forms.cu")(name, kernel, (2, 2), 32, make)
    return launch, lambda a, b, _, c: turn(turn(a, 0).astype(float) @ turn(b, 1), 2) + c


def _copied(form, nbytes, depth, pad, k=128):
    name = f"copies, {form.lower()}, {nbytes} bytes, rows of {depth} + {pad}"
    kernel, make = (
        f"wmma_copied<{form}, {nbytes}, {depth}, {pad}>",
        _product(32, 32, k, k, turned=True),
    )
    return in_file("tensor_copies.cu")(name, kernel, 1, 128, make, values=CLOSE)


_FORMS = [
    _form(kind, sums, m, n, turned, pad)
    for kind, sums, m, n in [
        *(
            ("half", sums, *shape)
            for sums in ("float", "half")
            for shape in ((16, 16), (32, 8), (8, 32))
        ),
        ("tf32", "float", 16, 16),
    ]
    for turned, pad in ((0, -1), (7, -1), (0, 8), (7, 0), (2, 16))
]
_new = functools.partial(in_file("tensor_cores.cu"), values=CLOSE)
_ragged = (3, 2), 128, _product(50, 70, 90, 50, 70, 90, dtype=f32)
_square = (2, 2), 128, _product(128, 128, 192, 128, 192, out=f16)
_WITH_B_TURNED = [
    _new("wmma, direct", "wmma_direct<16, 16, float>", (2, 3), (32, 4),
        _product(48, 80, 96, 80, 96, turned=True)),
    _new("wmma, sums in float16", "wmma_direct<32, 8, half>", (2, 2), (32, 4), _whole_numbers),
    in_file("tensor_pipeline.cu")("wmma, pipeline", "wmma_pipelined", (3, 2), 128,
        _product(64, 96, 160, 96, 160, turned=True), values=CLOSE),
    _copied("PRIMITIVES", 16, 64, 8), _copied("PRIMITIVES", 16, 16, 8),
    _copied("PRIMITIVES", 8, 32, 8), _copied("PRIMITIVES", 4, 32, 16),
    _copied("ZEROS", 16, 32, 8, k=72), _copied("GROUP", 16, 64, 8),
    _copied("BLOCK_PIPELINE", 16, 64, 8), _copied("BARRIER", 4, 64, 8),
]  # fmt: skip
IN_CUDA = [
    *_WITH_B_TURNED,
    *(launch for launch, _ in _FORMS),
    _new("wmma, tiles", "wmma_tiled<half, half, 16, 0>", *_ragged),
    _new("wmma, padded", "wmma_tiled<half, half, 16, 8>", *_ragged),
    _new("wmma, bfloat16", "wmma_tiled<__nv_bfloat16, __nv_bfloat16, 16, 8>", *_ragged),
    _new("wmma, TF32", "wmma_tiled<float, nvcuda::wmma::precision::tf32, 8, 4>", *_ragged),
    _new("mma, plain", "mma_tiled<1, false>", *_square),
    _new("mma, half swizzled", "mma_tiled<4, false>", *_square),
    _new("mma, swizzled", "mma_tiled<8, false>", *_square),
    _new("mma, asynchronous", "mma_tiled<8, true>", *_square),
    _new("mma, TF32", "mma_tf32", (5, 3), 32, _product(48, 40, 56, 40, 56, dtype=f32)),
]  # fmt: skip
IN_TRITON = [
    DotLaunch(f"triton, {name}", "triton", f"triton_{name}", grid, 128, make, values=CLOSE)
    for name, grid, make in [
        ("halves", (2, 2), _product(128, 128, 160, 128, 128, 160, 64, 32, out=f16)),
        ("ragged", (3, 2), _product(50, 70, 90, 50, 70, 90, 32, 32)),
        ("floats", (2, 2), _short_floats),
        ("causal", 2, _attending),
    ]
]
EXPECTED = {launch.name: lambda a, b, *_: a.astype(float) @ b for launch in IN_CUDA + IN_TRITON}
EXPECTED |= {launch.name: lambda a, b, *_: a.astype(float) @ b.T for launch in _WITH_B_TURNED}
EXPECTED |= {launch.name: result for launch, result in _FORMS}
EXPECTED["triton, causal"] = _causal
