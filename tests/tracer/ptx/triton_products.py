"""Triton kernels with `tl.dot`, for the tests and the benchmark."""

import triton
import triton.language as tl


@triton.jit
def product(A, B, C, m, n, depth, TILE: tl.constexpr):
    """C = A × Bᵀ"""
    i = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    j = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    sums = tl.zeros((TILE, TILE), tl.float32)
    for first in range(0, depth, 32):
        k = first + tl.arange(0, 32)
        a = tl.load(A + i * depth + k[None, :], (i < m) & (k[None, :] < depth), 0.0)
        b = tl.load(B + j * depth + k[:, None], (j < n) & (k[:, None] < depth), 0.0)
        sums = tl.dot(a, b, sums)
    tl.store(C + i * n + j, sums, (i < m) & (j < n))


@triton.heuristics({"PART": lambda given: given["DEPTH"] // given["PARTS"]})
@triton.autotune([triton.Config({"TILE": 32}), triton.Config({"TILE": 64})], [])
@triton.jit
def split(
    A, B, C, DEPTH: tl.constexpr, PARTS: tl.constexpr, PART: tl.constexpr, TILE: tl.constexpr
):
    """C += A × Bᵀ, where several programs add to each tile."""
    i = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    j = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    k = tl.program_id(2) * PART + tl.arange(0, PART)
    a, b = tl.load(A + i * DEPTH + k[None, :]), tl.load(B + j * DEPTH + k[:, None])
    tl.atomic_add(C + i * tl.num_programs(1) * TILE + j, tl.dot(a, b))


@triton.jit
def attention(Q, K, V, out, TILE: tl.constexpr, DEPTH: tl.constexpr):
    """Each row attends to itself and to the rows before it."""
    rows, d = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None], tl.arange(0, DEPTH)[None, :]
    q = tl.load(Q + rows * DEPTH + d)
    highest, total = tl.full((TILE, 1), -1e30, tl.float32), tl.zeros((TILE, 1), tl.float32)
    sums = tl.zeros((TILE, DEPTH), tl.float32)
    for first in range(0, (tl.program_id(0) + 1) * TILE, TILE):
        keys = first + tl.arange(0, TILE)
        scores = tl.dot(q, tl.trans(tl.load(K + keys[:, None] * DEPTH + d)))
        scores = tl.where(keys[None, :] <= rows, scores, -1e30)
        before, highest = highest, tl.maximum(highest, tl.max(scores, 1, keep_dims=True))
        weights, fading = tl.exp(scores - highest), tl.exp(before - highest)
        total = total * fading + tl.sum(weights, 1, keep_dims=True)
        sums = tl.dot(weights.to(q.dtype), tl.load(V + keys[:, None] * DEPTH + d), sums * fading)
    tl.store(out + rows * DEPTH + d, sums / total)
