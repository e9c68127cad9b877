"""Slow kernels get advice that names their cause, and their tuned twins get none."""

import json
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from memcourse import (
    blockIdx,
    cuda_kernel,
    kernel,
    local_array,
    modelled_gpu,
    parallel_for,
    shared_memory,
    syncthreads,
    threadIdx,
    trace,
    trace_for,
    unrolled,
)
from memcourse.figures import draw_trace
from memcourse.grading import budgets
from memcourse.grading.verdicts import Wrong
from memcourse.kernels.compilers import nvrtc

needs_nvrtc = pytest.mark.skipif(not nvrtc.available(), reason="needs NVRTC")
HEAD = """__constant__ float table[256];
__global__ void k(const float* a, float* b, const int* p, int n) {
int tx = threadIdx.x, ty = threadIdx.y;
int x = blockIdx.x * blockDim.x + tx, y = blockIdx.y * blockDim.y + ty;
"""
LINE, SQUARE, SMALL = (16, 256), ((4, 4), (32, 32)), ((8, 8), (16, 16))


def tile(side, row):
    return f"""__shared__ float t[{side}][{row}]; t[ty][tx] = a[y * n + x]; __syncthreads();
    b[(x - tx + ty) * n + y - ty + tx] = t[tx][ty];"""


def tree(loop):
    return f"""__shared__ float s[256]; s[tx] = a[x]; __syncthreads();
    {loop} __syncthreads(); }} if (!tx) atomicAdd(b, s[0]);"""


HALVING = tree("for (int d = 128; d; d /= 2) { if (tx < d) s[tx] += s[tx + d];")
DOUBLING = tree("for (int d = 1; d < 256; d *= 2) { int i = 2*d*tx; if (i < 256) s[i] += s[i+d];")
OWN_COPY = """__shared__ int h[64]; if (tx < 64) h[tx] = 0; __syncthreads();
atomicAdd(h + p[x] % 64, 1); __syncthreads(); if (tx < 64) atomicAdd(b + tx, h[tx]);"""
WALK = "float s = 0; for (int j = 0; j < 32; j++) s += a[{}]; b[x] = s;"
PRODUCT = "float s = 0; for (int j = 0; j < 16; j++) s += a[y*n + j] * a[j*n + x]; b[y*n + x] = s;"
INDEXED = "float v[16]; for (int j = 0; j < 16; j++) v[j] = a[j*4096 + x]; b[x] = v[p[x] % 16];"
BY_WARP = "float v = __shfl_down_sync(~0, a[x], 1); if (tx % 32 == 0) atomicAdd(b, v);"
FOUR = "for (int j = 4*x + 1; j < 4*x + 5; j++) b[j - 1] = a[j - 1] + a[j + 1] + a[j + 2];"
WIDE = "float4 v = ((float4*)a)[x]; b[x] = v.x + v.y + v.z + v.w + a[4*x + {}];"
EIGHT = "for (int j = 0; j < 2; j++) ((float4*)b)[2*x + j] = make_float4(n, n, n, n);"
PIXEL = "b[(x * n + y) * 2] = 1; b[(x * n + y) * 2 + 1] = n;"
CUBE = "b[(x * 32 + y) * 32 + blockIdx.z * 4 + threadIdx.z] = 1;"
PARTIAL = "float s = 0; for (int j = 0; j < 32; j++) s += a[j * 4096 + x]; atomicAdd(b, s);"
IDLE_TILE = """__shared__ float t[32][32]; t[ty][tx] = a[y * n + x]; __syncthreads();
b[x * n + y] = t[ty][31 - tx];"""
CHUNKS = """__shared__ float s[{0} * 256];
for (int j = 0; j < {0}; j++) s[j*256 + tx] = a[j*4096 + x];
__syncthreads(); b[x] = {1};"""
OWN_BINS = """__shared__ int h[16 * 256]; for (int j = 0; j < 16; j++) h[j*256 + tx] = 0;
__syncthreads(); for (int j = 0; j < 4; j++) h[{}]++;
__syncthreads(); b[x] = h[tx];"""
SCAN = """__shared__ float s[264]; s[{0}(tx)] = a[x]; __syncthreads();
for (int d = 1; d < 256; d *= 2) {{ int i = 2*d*(tx + 1) - 1;
if (i < 256) s[{0}(i)] += s[{0}(i - d)]; __syncthreads(); }} b[x] = s[{0}(tx)];"""
SPACED = "\n#define AT(i) ((i) + (i) / 32)\n"
WAVE = """__shared__ float t[32][{}]; for (int j = 0; j < 32; j++) t[j][tx] = a[j*32 + tx];
t[tx][32] = 0; __syncthreads(); b[x] = t[tx][31 - tx];"""
TURNED = """__shared__ float t[16][16]; t[{0}][{1}] = a[y*n + x]; __syncthreads();
b[y*n + x] = t[{0}][15 - {1}];"""
STAGED = """__shared__ float s[256]; s[tx] = table[tx]; __syncthreads(); b[x] = s[p[x] % 256];"""
OWN_TILE = "__shared__ int s[256]; s[tx] = p[x]; __syncthreads(); atomicAdd(b + s[tx^1] % 256, 1);"
BOTH_ROWS = "float s = 0; for (int j = 0; j < 32; j++) s += a[x*n + j] * p[y*64 + j]; b[y*n+x] = s;"
ONE_LINE = "float s = 0; for (int j = 0; j < n; j++) s += a[x*n + j] * a[y*n + j]; b[y*n + x] = s;"
WIDE_GATHER = "float4 v = ((float4*)a)[p[x] / 4]; b[x] = v.x + v.y + v.z + v.w;"
DOUBLES = "((double*)b)[x + 1] = ((double*)a)[x + 1] + ((double*)p)[x + 1];"
SLOW = {
    "swapped": (SQUARE, "b[x * n + y] = 1;", "uncoalesced", "b", "512 bytes apart", "Swap x"),
    "transpose": (SQUARE, "b[x*n + y] = a[y*n + x];", "uncoalesced", "b", "column", "tile"),
    "idle tile": (SQUARE, IDLE_TILE, "uncoalesced", "b", "column", "in this access alone"),
    "field": (LINE, "b[x] = a[3*x] + a[3*x + 1];", "uncoalesced", "a", "struct", "layout"),
    "chunks": (LINE, WALK.format("x * 32 + j"), "uncoalesced", "a", "of its own", "step by"),
    "four points": (LINE, FOUR, "uncoalesced", "a", "4 neighbouring elements, in", "wide access"),
    "far from a wide load": (LINE, WIDE.format(4 * 4096), "uncoalesced", "a", "field", "layout"),
    "two wide stores": (LINE, EIGHT, "uncoalesced", "b", "8 neighbouring elements, in", "step by"),
    "swapped pixels": (SQUARE, PIXEL, "uncoalesced", "b", "one row", "Swap x and y"),
    "flat cube": (((2, 2, 2), (16, 4, 4)), CUBE, "uncoalesced", "b", "one plane", "Swap x and z"),
    "narrow": (((8, 2), (2, 64)), "b[y * n + x] = 1;", "uncoalesced", "b", "only 8 bytes", "wider"),
    "gather": (LINE, "b[x] = a[p[x]];", "uncoalesced", "a", "scattered", "Sort"),
    "offset": (LINE, "b[x] = a[x + 3];", "misaligned", "a", "12 bytes into", "put 5 unused"),
    "odd rows": (SQUARE, "b[y * 131 + x] = 1;", "misaligned", "b", "524 bytes", "by 5, to 136"),
    "halo": (SQUARE, "b[y * 130 + x + 1] = 1;", "misaligned", "b", "offset of 4", "Also put 7"),
    "tile": (SQUARE, tile(32, 32), "bank conflict", "t", "column", "by 1, from 32 to 33"),
    "small tile": (SMALL, tile(16, 16), "bank conflict", "t", "column", "by 2, from 16 to 18"),
    "tree": (LINE, DOUBLING, "bank conflict", "s", "up to", "halve"),
    "scan": (LINE, SCAN.format(""), "bank conflict", "s", "tree", "after every 32"),
    "struct of 16": (LINE, CHUNKS.format(4, "s[4*tx]"), "bank conflict", "s", "struct", "field"),
    "struct of 64": (LINE, CHUNKS.format(16, "s[16*tx]"), "bank conflict", "s", "struct", "pad"),
    "chunk": (LINE, CHUNKS.format(8, "0; for (int j = 0; j < 8; j++) b[x] += s[8*tx + j]"),
              "bank conflict", "s", "a chunk or a short row of its own", "neighbouring"),
    "own bins": (LINE, OWN_BINS.format("tx*16 + p[(x + j) % 4096] % 16"),
                 "bank conflict", "h", "row of its own, of 64 bytes", "`k * threads + t`"),
    "diagonal": ((2, 32), WAVE.format(33), "bank conflict", "t", "diagonal", "from 33 to 34"),
    "turned tile": (SMALL, TURNED.format("tx", "ty"), "bank conflict", "t", "column", "swap x"),
    "tiny block": (((8, 8), (4, 4)), "b[x*n + y] = 1;", "uncoalesced", "b", "one row", "Swap x"),
    "tall block": (((8, 2), (1, 64)), "b[y*n + x] = 1;", "uncoalesced", "b", "one thread", "32"),
    "both by rows": (((2, 2), (16, 16)), BOTH_ROWS, "uncoalesced", "a", "its own", "transposed"),
    "one line": (((2, 2), (32, 8)), ONE_LINE, "uncoalesced", "a", "its own", "transposed"),
    "chosen rows": (LINE, WALK.format("p[x] / 32 * 32 + j"),
                    "uncoalesced", "a", "of 128 bytes, and an index chooses", "share one row"),
    "wide gather": (LINE, WIDE_GATHER, "uncoalesced", "a", "scattered", "Sort"),
    "short rows": (((2, 8), (16, 16)), "if (x < 25) b[y*25 + x] = 1;",
                   "misaligned", "b", "100 bytes", "by 7, to 32"),
    "odd block": ((16, 100), "b[x] = 1;", "misaligned", "b", "A block takes 400", "multiple of 32"),
    "three offsets": ((4, 256), DOUBLES, "misaligned", "a", "8 bytes into", "put 6 unused"),
    "few updates": ((4, 256), "atomicAdd(b + p[x] % 200, 1);",
                    "contended atomics", "b", "crowd", "copy"),
    "bins beside a tile": (LINE, OWN_TILE, "contended atomics", "b", "crowd", "own copy"),
    "constant": (LINE, "b[x] = table[p[x] % 256];", "constant memory", "table", "lanes", "global"),
    "local": (LINE, INDEXED, "local memory", "local memory", "differs", "unrolled"),
    "sum": (LINE, "atomicAdd(b, a[x]);", "contended atomics", "b", "one address", "one thread"),
    "partial sums": (LINE, PARTIAL, "contended atomics", "b", "every lane still", "one thread"),
    "bins": (LINE, "atomicAdd(b + p[x] % 64, 1);", "contended atomics", "b", "64 addr", "own copy"),
}  # fmt: skip
TUNED = {
    "copy with a tail": (LINE, "if (x < 4001) b[x] = a[x];"),
    "interleaved": (LINE, WALK.format("j * 4096 + x")),
    "whole sectors": (((8, 2), (8, 32)), "b[y * n + x] = 1;"),
    "broadcast": (SMALL, PRODUCT),
    "stencil": (LINE, "b[x + 1] = a[x] + a[x + 1] + a[x + 2];"),
    "beside a wide load": (LINE, WIDE.format(4)),
    "small table": (LINE, "b[x] = a[p[x] % 256];"),
    "shared index": (LINE, "b[x] = a[x] * table[blockIdx.x];"),
    "padded": (SQUARE, tile(32, 33)),
    "small and padded": (SMALL, tile(16, 17)),
    "halving tree": (LINE, HALVING),
    "own copy": (LINE, OWN_COPY),
    "padded scan": (LINE, SPACED + SCAN.format("AT")),
    "padded struct": (LINE, CHUNKS.format(5, "s[5*tx]")),
    "bins in columns": (LINE, OWN_BINS.format("p[(x + j) % 4096] % 16 * 256 + tx")),
    "padded diagonal": ((2, 32), WAVE.format(34)),
    "tile by rows": (SMALL, TURNED.format("ty", "tx")),
    "table on the chip": (LINE, STAGED),
    "one for each warp": (LINE, BY_WARP),
}  # fmt: skip


def traced(launch, body):
    a, b = np.ones((2, 1 << 17), np.float32)
    p = np.random.default_rng(0).integers(0, len(a), 4096, np.int32)
    return trace(cuda_kernel(f"{HEAD}{body}}}", "k"), *launch, (a, b, p, 128))


@needs_nvrtc
@pytest.mark.parametrize("name", SLOW)
def test_the_first_advice_names_the_cause_and_its_fix(name):
    launch, body, kind, array, cause, fix = SLOW[name]
    t = traced(launch, body)
    first = t.advice[0]
    assert (first.kind, first.array) == (kind, array)
    assert cause in first.cause and fix in first.fix
    assert first.message in repr(t)


@needs_nvrtc
@pytest.mark.parametrize("name", TUNED)
def test_a_tuned_kernel_gets_no_advice(name):
    assert traced(*TUNED[name]).advice == ()


@needs_nvrtc
@pytest.mark.parametrize("name", ["gather", "chosen rows", "constant"])
def test_gathers_and_constant_memory_name_the_lesson_on_sparse_matrices(name):
    assert traced(*SLOW[name][:2]).advice[0].lesson == "Stencils and sparse matrices"


def test_each_lesson_is_the_title_of_a_module():
    lessons = [
        v
        for name, v in vars(import_module("memcourse.tracer.advice.findings")).items()
        if name.isupper() and isinstance(v, str)
    ]
    titles = [
        json.loads(path.read_text("utf-8"))["cells"][0]["source"][0].partition(" · ")[2]
        for path in (Path(__file__).parents[2] / "modules").glob("*.ipynb")
    ]
    assert lessons and set(lessons) <= {title.strip().partition(":")[0] for title in titles}


@kernel
def product(A, B, C):
    i, j = blockIdx.x * 16 + threadIdx.x, blockIdx.y * 16 + threadIdx.y
    total = 0.0
    for k in range(A.shape[1]):
        total += A[i, k] * B[k, j]
    C[i, j] = total


@kernel
def turn(a, b):
    t = shared_memory(np.float64, (32, 32))
    t[threadIdx.y, threadIdx.x] = a[threadIdx.y, threadIdx.x]
    syncthreads()
    b[threadIdx.y, threadIdx.x] = t[threadIdx.x, threadIdx.y]


def pick(i, a, b):
    own = local_array(np.float64, 8)
    for k in unrolled(8):
        own[k] = a[i] * k
    b[i] = own[i % 8]


def double(i, a, b):
    b[i] = 2 * a[i]


def test_a_python_kernel_gets_the_same_advice():
    (first, *_) = trace(product, (2, 2), (16, 16), tuple(np.ones((3, 32, 32)))).advice
    assert (first.array, first.line.text.strip()) == ("A", "total += A[i, k] * B[k, j]")
    assert "16 sectors per request, and could take 4" in first.count and "Swap x" in first.fix
    (only,) = trace(turn, 1, (32, 32), tuple(np.ones((2, 32, 32)))).advice
    assert only.fix == "Pad each row of `t` by 1, from 32 to 33 elements."
    a, b = np.ones(513), np.ones(512)
    assert "slice that starts 8 bytes" in trace_for(512, double, a[1:], b).advice[0].cause
    t = trace_for(512, pick, a, b)
    assert [(each.kind, each.array) for each in t.advice] == [("local memory", "own")]
    assert list(t.by_array) == ["a", "b"]
    assert trace_for(256, double, a[::2], b, on="cpu").advice == ()


def down_the_planes(i, a, b):
    b[i] = a[i, 1, 1]


def down_the_rows(i, a, b):
    b[i] = a[1, i, 1]


def down_a_column(i, a, b):
    b[i] = a[i, 1]


def along_a_diagonal(i, a, b):
    b[i] = a[i, i]


def along_a_row(i, a, b):
    b[i] = a[1, i]


@pytest.mark.parametrize(
    ("body", "a", "cause", "fix"),
    [
        (down_the_planes, np.ones((64, 4, 16)), "512 bytes apart: one plane.", 'order="F"'),
        (down_the_planes, np.ones((128, 4, 16))[::2], "1,024 bytes apart: one plane.", "order"),
        (down_the_rows, np.ones((2, 64, 16)), "128 bytes apart: one row.", "as its fastest"),
        (down_the_planes, np.ones((64, 16, 3)), "384 bytes apart: one row.", "along a row"),
        (along_a_row, np.ones((16, 64), order="F"), "128 bytes apart: one column.", 'order="C"'),
        (along_a_diagonal, np.ones((64, 64)), "520 bytes apart: they go along a diag", "layout"),
        (down_a_column, np.ones((64, 3)), "The 3 elements of a row lie together", "each field"),
        (double, np.ones((64, 100))[:, 3], "one element in 100, such as a column", "copy"),
    ],
)
def test_the_shape_of_an_array_names_the_distance(body, a, cause, fix):
    (only,) = trace_for(64, body, a, np.ones(64)).advice
    assert cause in only.cause and fix in only.fix


@needs_nvrtc
def test_a_large_struct_is_not_taken_for_a_row():
    source = (
        "struct Cell { double f[19], rho; }; __global__ void k(Cell* c) { c[threadIdx.x].rho = 1; }"
    )
    cells = np.zeros(64, [("f", float, 19), ("rho", float)])
    (only,) = trace(cuda_kernel(source, "k"), 1, 64, (cells,)).advice
    assert "160 bytes apart: one struct." in only.cause and "each field" in only.fix


@needs_nvrtc
def test_a_small_struct_that_is_used_whole_can_be_aligned():
    source = """struct {} P {{ float x, y; }};
    __global__ void k(const P* a, P* b) {{ b[threadIdx.x] = a[threadIdx.x]; }}"""
    args = tuple(np.zeros((2, 64), [("x", "f4"), ("y", "f4")]))
    slow, fast = (
        trace(cuda_kernel(source.format(how), "k"), 1, 64, args) for how in ("", "__align__(8)")
    )
    assert "align the struct to 8 bytes" in slow.advice[0].fix and fast.advice == ()


def test_the_arrays_of_the_modelled_gpu_are_aligned():
    with modelled_gpu() as gpu:
        import cupy

        arrays = [cupy.ones(n) for n in (*range(256, 2048, 256), 1 << 17)]
        for a in arrays:
            parallel_for(256, double, a, a)
        assert gpu.advice == []
        parallel_for(256, double, arrays[-1][1:], arrays[0])
    assert [each.kind for each in gpu.advice] == ["misaligned"]


def test_a_check_gives_the_cause_and_keeps_the_fix_to_itself():
    t = trace(turn, 1, (32, 32), tuple(np.ones((2, 32, 32))))
    with pytest.raises(Wrong) as raised:
        budgets.conflict_free(t, "")
    assert t.advice[0].cause in str(raised.value) and "33" not in str(raised.value)
    assert "Pad" not in draw_trace(t).alt and "Pad" in draw_trace(t, advice=True).alt


@needs_nvrtc
def test_a_padding_for_wide_loads_says_why_it_is_larger():
    source = f"""{HEAD} __shared__ __align__(16) float t[32][32];
    t[ty][tx] = a[ty * 32 + tx]; __syncthreads();
    float4 v = *(float4*)&t[tx][ty % 8 * 4]; b[ty * 32 + tx] = v.x + v.y + v.z + v.w; }}"""
    a, b = np.ones((2, 1024), np.float32)
    (only,) = trace(cuda_kernel(source, "k"), 1, (32, 32), (a, b, np.zeros(1, np.int32), 32)).advice
    assert " by 4" in only.fix and only.fix.endswith("That keeps the accesses of 16 bytes aligned.")
