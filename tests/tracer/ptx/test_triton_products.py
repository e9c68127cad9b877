"""`tl.dot` in products with several stages and ragged shapes, and in attention."""

from types import SimpleNamespace

import numpy as np
import pytest

from memcourse import KernelError, estimate, trace
from tests.kernels.compilers.test_arguments import BfloatTensor

kernels = pytest.importorskip("tests.tracer.ptx.triton_products")
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")
KINDS = {
    "float16": lambda x: x.astype(np.float16),
    "TF32": lambda x: x,
    "bfloat16": lambda x: BfloatTensor((x.view("u4") >> 16).astype("u2")),
}


def arguments(kind, m=48, n=80, depth=112):
    A, B = (np.random.default_rng(k).integers(-7, 8, (k, depth)).astype("f4") for k in (m, n))
    return (KINDS[kind](A), KINDS[kind](B), np.zeros((m, n), np.float32), m, n, depth), A @ B.T


@pytest.mark.parametrize(
    "kind", ["float16", *(pytest.param(k, marks=pytest.mark.slow) for k in ("TF32", "bfloat16"))]
)
def test_a_product_has_the_right_values_and_no_fault(kind):
    given, expected = arguments(kind)
    t = trace(kernels.product, (2, 3), None, given, TILE=32, num_stages=3)
    assert np.array_equal(given[2], expected) and t.shared_loads.requests and not t.advice


def test_a_product_that_reads_past_its_factor_is_reported_and_a_sound_one_is_timed():
    (A, *others), _ = arguments("float16")
    with pytest.raises(KernelError, match=r"Out of bounds.*reads A\[(.|\n)*with a `mask`"):
        trace(kernels.product, (2, 3), None, (A[:40], *others), TILE=32, num_stages=3)
    for card in "H100", "H200":
        found = estimate(kernels.product, (2, 3), None, (A, *others), TILE=32, device=card)
        assert 0 < found.times["tensor cores"] < found.seconds


@pytest.mark.parametrize(
    ("factors", "sums"),
    [
        ("f2", "f4"),
        *(pytest.param(*types, marks=pytest.mark.slow) for types in (("i1", "i4"), ("f8", "f8"))),
    ],
)
def test_programs_add_their_parts_of_a_product_with_more_atomics_than_fences_allow(factors, sums):
    A, B = np.random.default_rng(0).integers(-7, 8, (2, 128, 256))
    given = A.astype(factors), B.astype(factors), np.zeros((128, 128), sums), 256, 8
    chosen = kernels.split.fn.configs[0].all_kwargs()
    trace(kernels.split, (4, 4, 8), None, given, **chosen)
    assert np.array_equal(given[2], A @ B.T)
    if factors != "f2":
        with pytest.raises(KernelError, match="on integers or doubles.*no measured rate"):
            estimate(kernels.split, (4, 4, 8), None, given, **chosen)


def test_an_autotuned_kernel_asks_for_a_configuration():
    with pytest.raises(KernelError, match=r"chooses `TILE`(.|\n)*`TILE=32, num_warps=4"):
        trace(kernels.split, 1, None, (*np.zeros((3, 32, 32), "f2"), 32, 1))
    hooked = kernels.triton.autotune([kernels.triton.Config({}, pre_hook=print)], [])
    with pytest.raises(KernelError, match="`pre_hook`"):
        trace(hooked(kernels.product), 1, None, arguments("float16")[0], TILE=32)


@pytest.mark.slow
def test_bytes_can_be_reinterpreted_as_floats():
    (A, B, *others), expected = arguments("float16")
    tensors = (x.view("u1")[:, 1::2].copy() for x in (A, B))  # the upper half of a float16
    given = [kernels.triton.runtime.TensorWrapper(x, kernels.tl.float8e5) for x in tensors]
    trace(kernels.product, (2, 3), None, (*given, *others), TILE=32)
    assert np.array_equal(others[0], expected)
    with pytest.raises(KernelError, match="`A` is a `SimpleNamespace`, whose memory"):
        trace(kernels.product, 1, None, (SimpleNamespace(data_ptr=int), B, *others), TILE=32)


def test_a_descriptor_from_the_host_is_refused_by_name():
    descriptors = pytest.importorskip("triton.tools.tensor_descriptor")
    (A, *others), _ = arguments("float16")
    base = SimpleNamespace(data_ptr=lambda: 0, dtype=A.dtype)
    described = descriptors.TensorDescriptor(base, [48, 112], [112, 1], [32, 32])
    with pytest.raises(KernelError, match="`A` is a `TensorDescriptor`"):
        trace(kernels.product, (2, 3), None, (described, *others), TILE=32)


@pytest.mark.slow
def test_attention_has_the_right_values_and_no_fault():
    Q, K, V = np.random.default_rng(0).normal(0, 0.5, (3, 192, 32)).astype(np.float16)
    trace(kernels.attention, 3, None, (Q, K, V, out := np.zeros_like(Q)), TILE=64, DEPTH=32)
    weights = np.tril(np.exp(Q.astype(float) @ K.T))
    assert np.allclose(out, weights / weights.sum(axis=1, keepdims=True) @ V, atol=2e-3)
