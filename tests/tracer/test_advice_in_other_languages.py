"""Advice on Triton and Numba speaks of what the user wrote, and not of what the compiler made."""

import numpy as np
import pytest

from memcourse import trace

pytest.importorskip("cuda.bindings.nvrtc", reason="NVRTC is not installed")
triton, tl = pytest.importorskip("triton"), pytest.importorskip("triton.language")
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")
X = np.ones(1 << 15, np.float32)


@triton.jit
def copy(x, y, first, n, STEP: tl.constexpr):
    i = tl.program_id(0) * 512 + tl.arange(0, 512)
    tl.store(y + i, tl.load(x + first + i * STEP, mask=i < n), mask=i < n)


@triton.jit
def smooth(x, y):
    i = tl.program_id(0) * 512 + tl.arange(0, 512)
    left = tl.load(x + i + 15)
    tl.store(y + i, left + tl.load(x + i + 16))


@triton.jit
def add_fields(x, y):
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(y + i, tl.load(x + 2 * i) + tl.load(x + 2 * i + 1))


@triton.jit
def count(x, bins, COMBINED: tl.constexpr):
    values = tl.load(x + tl.program_id(0) * 1024 + tl.arange(0, 1024))
    if COMBINED:
        tl.atomic_add(bins + tl.arange(0, 32), tl.histogram(values, 32))
    else:
        tl.atomic_add(bins + values, 1)


def advice_on(k, *args, **constants):
    return trace(k, 4, None, args, **constants).advice


def test_a_stride_is_the_one_in_the_index():
    (only,) = advice_on(copy, X, X.copy(), 0, 2048, STEP=8)
    assert "elements of a block are 32 bytes apart" in only.cause and "in 8." in only.cause


def test_a_split_load_gets_advice_only_if_an_offset_is_its_cause():
    (only,) = advice_on(copy, X, X.copy(), 3, 2048, STEP=1)
    assert (only.kind, only.array) == ("misaligned", "x") and "into 4 narrow" in only.cause
    assert advice_on(copy, X, X.copy(), 16, 2048, STEP=1) == ()
    assert advice_on(copy, X, X.copy(), 16, 2047, STEP=1) == ()
    assert advice_on(smooth, X, X.copy()) == ()


def test_two_fields_on_one_line_are_no_split_load():
    (only,) = advice_on(add_fields, X, X.copy())
    assert only.kind == "uncoalesced" and "struct" in only.cause


def test_a_histogram_is_advised_in_tritons_own_words():
    x, bins = np.random.default_rng(0).integers(0, 32, 4096, np.int32), np.zeros(32, np.int32)
    (only,) = advice_on(count, x, bins, COMBINED=False)
    assert only.kind == "contended atomics" and "`tl.histogram`" in only.fix
    assert advice_on(count, x, bins, COMBINED=True) == ()


def test_numbas_constant_array_has_the_users_name():
    pytest.importorskip("numba_cuda")
    from numba import cuda

    values = np.arange(32, dtype=np.float32)

    @cuda.jit
    def look_up(out):
        table = cuda.const.array_like(values)
        out[cuda.threadIdx.x] = table[cuda.threadIdx.x]

    (only,) = trace(look_up, 1, 32, (np.zeros(32, np.float32),)).advice
    assert (only.kind, only.array) == ("constant memory", "table")
