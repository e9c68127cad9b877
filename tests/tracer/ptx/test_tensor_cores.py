"""Products on tensor cores: their values, their requests, their faults and the advice on them."""

import itertools
import re
from functools import cache

import numpy as np
import pytest

from memcourse import KernelError, cuda_kernel, estimate, modelled_gpu, trace
from memcourse.models.cupy.errors import NoTime
from memcourse.tracer import bfloat
from memcourse.tracer.ptx.types import TYPES as TYPES_OF_PTX
from tests.tracer.ptx.small import run

pytest.importorskip("cuda.bindings.nvrtc", reason="NVRTC is not installed")
RANDOM = np.random.default_rng(0)


def whole_numbers(*shape):
    """Their products and sums are exact in every type."""
    return RANDOM.integers(-7, 8, shape).astype(np.float32)


def stored(values, kind):
    if kind == "bf16":
        return bfloat.from_numbers(values).view(np.uint16)
    return values.astype(np.float32 if kind == "tf32" else TYPES_OF_PTX[kind].dtype)


def sizes(shape):
    return map(int, re.findall(r"\d+", shape))


def mma_places(shape, matrix, bits, lane, i):
    """The tile, row and column of element `i` of a lane, by the formulas in NVIDIA's manual."""
    group, place, per = lane // 4, lane % 4, max(1, 32 // bits)
    if shape == "m8n8k4" and bits < 64:
        high = 4 * (lane >= 16)
        return group % 4, *{
            "a.row": (place + high, i),
            "a.col": (i + high, place),
            "b.row": (place, i + high),
            "b.col": (i, place + high),
            "c": ((lane & 1) + (i & 2) + high, (i & 4) + (lane & 2) + (i & 1))
            if bits == 32
            else (place + high, i),
        }[matrix]
    along = place * per + i % per
    return 0, *{
        "a.row": (group + i // per % 2 * 8, along + i // per // 2 * 4 * per),
        "b.col": (along + i // per * 4 * per, group),
        "c": (group + i // 2 * 8, place * 2 + i % 2),
    }[matrix]


MMA = [
    *(f"{s}.row.col.{t}" for s in ("m16n8k16", "m16n8k8")
      for t in ("f32.f16.f16.f32", "f16.f16.f16.f16", "f32.bf16.bf16.f32")),
    *(f"{s}.row.col.f32.tf32.tf32.f32" for s in ("m16n8k8", "m16n8k4")),
    "m8n8k4.row.col.f32.f16.f16.f32", "m8n8k4.col.row.f16.f16.f16.f16",
    "m8n8k4.row.row.f32.f16.f16.f16", "m8n8k4.row.col.f64.f64.f64.f64",
    *(f"{s}.row.col.s32.s8.s8.s32" for s in ("m8n8k16", "m16n8k16", "m16n8k32")),
]  # fmt: skip


def multiplied(form, A, B, C):
    """Each array has a warp, a tile, a row and a column as its axes."""
    shape, of_a, of_b, *kinds = form.replace(".satfinite", "").split(".")
    word, letter = (np.int64, "l") if "f64" in kinds else (np.int32, "r")
    matrices, places, held = ("c", f"a.{of_a}", f"b.{of_b}", "c"), [], []
    for matrix, kind, values in zip(matrices, kinds, (0 * C, A, B, C), strict=True):
        lanes = np.indices((32, values[0].size // 32))
        places.append((slice(None), *mma_places(shape, matrix, *sizes(kind), *lanes)))
        held.append(np.ascontiguousarray(stored(values[places[-1]], kind)))
    counts = [each[0, 0].nbytes // word().itemsize for each in held]
    numbers = itertools.count()
    lists = ", ".join("{" + ",".join(f"%{next(numbers)}" for _ in range(n)) + "}" for n in counts)
    d, *given = (
        ", ".join(f'"{"=" * (name == "d")}{letter}"({name}[t * {n} + {k}])' for k in range(n))
        for name, n in zip("dabc", counts, strict=True)
    )
    source = f"""using T = {"int" if letter == "r" else "long long"};
    __global__ void k(T* d, T* a, T* b, T* c) {{ int t = threadIdx.x;
        asm("mma.sync.aligned.{form} {lists};" : {d} : {", ".join(given)}); }}"""
    trace(cuda_kernel(source, "k"), 1, 32 * len(A), [each.view(word) for each in held])
    D = np.zeros_like(C)
    D[places[0]] = held[0]
    return D


@pytest.mark.parametrize("form", MMA)
def test_mma_multiplies_the_fragments_that_the_manual_describes(form):
    m, n, k = sizes(form.partition(".")[0])
    tiles = 4 if m == 8 and "f16" in form else 1
    A, B, C = (whole_numbers(2, tiles, *shape) for shape in ((m, k), (k, n), (m, n)))
    assert np.array_equal(multiplied(form, A, B, C), A @ B + C)


@pytest.mark.parametrize(("word", "total"), [("satfinite.", 2**31 - 1), ("", 3198 - 2**31)])
def test_a_sum_of_integers_saturates_or_wraps_around(word, total):
    A, B = np.full((1, 1, 8, 16), 200), np.ones((1, 1, 16, 8))
    C = np.full((1, 1, 8, 8), 2**31 - 2)
    assert (multiplied(f"m8n8k16.row.col.{word}s32.u8.s8.s32", A, B, C) == total).all()


def test_tf32_ignores_the_last_13_bits_of_a_factor():
    A = np.full((1, 1, 16, 4), 1 + 2**-10 + 2**-11, np.float32)
    B, C = np.ones((1, 1, 4, 8), np.float32), np.zeros((1, 1, 16, 8), np.float32)
    assert (multiplied("m16n8k4.row.col.f32.tf32.tf32.f32", A, B, C) == 4 + 2**-8).all()


WMMA = """#include <mma.h>
using namespace nvcuda::wmma;
template <int M, int N, int K, class T, class Factor, class Sum, class OfA, class OfB, bool ON_CHIP>
__global__ void product(T* a, T* b, Sum* c, bool by_rows) {
    __shared__ alignas(32) T near_a[1280], near_b[1280];
    __shared__ alignas(32) Sum near_c[1280];
    int t = threadIdx.x;
    _Pragma("unroll 1") for (int i = t; ON_CHIP && i < 1280; i += 32)
        near_a[i] = a[i], near_b[i] = b[i], near_c[i] = c[i];
    __syncwarp();
    fragment<matrix_a, M, N, K, Factor, OfA> x;
    fragment<matrix_b, M, N, K, Factor, OfB> y;
    fragment<accumulator, M, N, K, Sum> z;
    load_matrix_sync(x, ON_CHIP ? near_a : a, 40);
    load_matrix_sync(y, ON_CHIP ? near_b : b, 40);
    load_matrix_sync(z, ON_CHIP ? near_c : c, 40, by_rows ? mem_row_major : mem_col_major);
    mma_sync(z, x, y, z);
    store_matrix_sync(ON_CHIP ? near_c : c, z, 40, by_rows ? mem_row_major : mem_col_major);
    __syncwarp();
    _Pragma("unroll 1") for (int i = t; ON_CHIP && i < 1280; i += 32) c[i] = near_c[i];
}"""
IN_CPP = {"f16": "half", "bf16": "__nv_bfloat16", "tf32": "float", "f32": "float"}
SHAPES = "m16n16k16", "m32n8k16", "m8n32k16"
TYPES = ("f16", "f32"), ("f16", "f16"), ("bf16", "f32")
FORMS = [(shape, *types) for shape in SHAPES for types in TYPES] + [("m16n16k8", "tf32", "f32")]


def wmma(shape, kind, sums, of_a, of_b, on_chip, by_rows):
    """Check the values of one product, and return its trace."""
    m, n, k = sizes(shape)
    factor = "precision::tf32" if kind == "tf32" else IN_CPP[kind]
    types = f"{IN_CPP[kind]}, {factor}, {IN_CPP[sums]}, {of_a}_major, {of_b}_major"
    kernel = cuda_kernel(WMMA, f"product<{m}, {n}, {k}, {types}, {int(on_chip)}>")
    a, b, c = whole_numbers(3, 32, 40)
    A, B, C = (
        x if rows else x.T for x, rows in ((a, of_a == "row"), (b, of_b == "row"), (c, by_rows))
    )
    t = trace(kernel, 1, 32, (stored(a, kind), stored(b, kind), out := stored(c, sums), by_rows))
    C[:m, :n] += A[:m, :k] @ B[:k, :n]
    assert np.array_equal(out, c)
    return t


@pytest.mark.slow
@pytest.mark.parametrize(("number", "form"), [*enumerate(FORMS)], ids=map(".".join, FORMS))
def test_wmma_multiplies_tiles_of_every_shape_type_and_layout(number, form):
    layouts = ("row", "col")[:: 1 if number % 2 else -1]
    for on_chip, by_rows in itertools.product((False, True), repeat=2):
        wmma(*form, *layouts[:: 1 if on_chip else -1], on_chip, by_rows)


def requests(t, word):
    """On the line with this word: the requests, and their sectors or wavefronts."""
    (counts,) = (counts for line, counts in t.by_line.items() if word in line.text)
    return counts.requests, counts.sectors + counts.wavefronts


def test_wmma_makes_the_requests_of_the_machine_code():
    """A row has 80 bytes of factors, or 160 bytes of sums."""
    t = wmma("m16n16k16", "f16", "f32", "row", "row", False, True)
    assert requests(t, "sync(x") == requests(t, "sync(y") == (4, 32)
    assert requests(t, "store_matrix") == (4, 32)
    t = wmma("m16n16k16", "f16", "f32", "row", "row", False, False)
    assert requests(t, "store_matrix") == (8, 32)


TILES = """#include <mma.h>
using namespace nvcuda::wmma;
__global__ void k(half* a, float* c, int stride, int start, int lanes, int written, int kept) {
    __shared__ alignas(32) half tile[2048];
    __shared__ alignas(32) float sums[16 * 24];
    int t = threadIdx.x;
    _Pragma("unroll 1") for (int i = t; i < written; i += blockDim.x) tile[i] = a[i];
    if (blockDim.x > 32) __syncthreads();  // `wmma` itself orders the lanes of one warp
    fragment<matrix_a, 16, 16, 16, half, row_major> x;
    fragment<matrix_b, 16, 16, 16, half, col_major> y;
    fragment<accumulator, 16, 16, 16, float> z;
    fill_fragment(z, 0);
    if (t < lanes) load_matrix_sync(x, tile + (start < 0 ? t / 16 * 16 : start), stride);
    load_matrix_sync(y, tile, 8);
    mma_sync(z, x, y, z);
    store_matrix_sync(sums, z, 24, mem_row_major);
    if (t < kept) c[t] = sums[t * 24];
}"""


def tiles(stride=24, start=0, lanes=32, written=2048, kept=16, block=32):
    arguments = np.ones(2048, np.float16), np.zeros(16, np.float32), stride, start, lanes
    return trace(cuda_kernel(TILES, "k"), 1, block, (*arguments, written, kept), faults="collect")


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        ({"stride": 20}, "Misaligned", "stride of 20 elements"),
        ({"start": 4}, "Misaligned", "starts 8 bytes after"),
        ({"start": 8}, "Misaligned", "starts 16 bytes after a multiple of 32"),
        ({"start": -1}, "Divided warp", "another pointer"),
        ({"lanes": 16}, "Divided warp", "whole warp"),
        ({"block": 24}, "Divided warp", "whole warp"),
        ({"start": 1680}, "Out of bounds", "tile"),
        ({"written": 15 * 24 + 15}, "Unwritten on-chip memory", "line 17 depends"),
        ({"block": 64, "lanes": 64}, "Race", "sums"),
    ],
)
def test_a_fault_of_wmma_is_reported(change, kind, words):
    (fault,) = tiles(**change).faults
    assert fault.kind == kind and words in str(fault)


def test_16_bytes_are_enough_for_a_narrow_tile_and_for_the_place_of_an_on_chip_array():
    source = """#include <mma.h>
    using namespace nvcuda::wmma;
    __global__ void k(half* a, half* b, float* c) {
        __shared__ int4 before; extern __shared__ half tile[];
        for (int i = threadIdx.x; i < 512; i += 32) tile[i] = a[i];
        if (!threadIdx.x) *(volatile int*)&before = 0;
        fragment<matrix_a, 32, 8, 16, half, row_major> x;
        fragment<matrix_b, 32, 8, 16, half, row_major> y;
        fragment<accumulator, 32, 8, 16, float> z;
        fill_fragment(z, 0), load_matrix_sync(x, tile, 16), load_matrix_sync(y, b + 8, 16);
        mma_sync(z, x, y, z), store_matrix_sync(c, z, 8, mem_row_major);
    }"""
    a, b = (np.random.default_rng(n).integers(-7, 8, (n, 16)).astype("f2") for n in (32, 16))
    k, c = cuda_kernel(source, "k"), np.zeros(260, np.float32)
    for first, kinds in (0, []), (4, ["Misaligned"]):
        t = trace(k, 1, 32, (a, b, c[first:]), shared_mem=1024, faults="collect")
        assert [fault.kind for fault in t.faults] == kinds and t.on_chip_bytes == 1040
        assert np.array_equal(c[first:][:256], (a @ b[:, 8:]).ravel())


def test_an_unwritten_row_spoils_only_its_own_row_of_the_product():
    t = tiles(written=15 * 24, kept=15)
    assert not t.faults and requests(t, "sync(x") == (1, 4)


def test_wmma_is_advised_to_pad_by_16_bytes_and_not_to_swizzle():
    t = tiles(stride=64, written=1024)
    (advice,) = (each for each in t.advice if each.array == "tile")
    assert requests(t, "sync(x") == (1, 32) and requests(tiles(stride=72), "sync(x") == (1, 4)
    assert advice.fix == "Pad each row of `tile` by 16 bytes, from 128 to 144."


def test_fragments_from_global_memory_are_advised_to_come_through_the_chip():
    advice = wmma("m16n16k16", "f16", "f32", "row", "row", False, True).advice
    assert [each.array for each in advice] == ["a", "b"] and "through on-chip" in advice[0].fix


def test_a_product_has_values_and_no_time_on_a_device_with_no_measured_rate():
    given = 24, 0, 32, 2048, 16
    with pytest.raises(KernelError, match=r"tensor cores \(`wmma`\).*no measured rate"):
        arguments = np.ones(2048, "f2"), np.ones(16, "f4"), *given
        estimate(cuda_kernel(TILES, "k"), 1, 32, arguments, device="A100")
    with modelled_gpu(device="A100") as gpu:
        import cupy

        a, c = cupy.ones(2048, np.float16), cupy.zeros(16, np.float32)
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        start.record()
        cuda_kernel(TILES, "k")[1, 32](a, c, *given)
        end.record()
        assert (c.get() == 16).all() and len(gpu.launches) == 1
        with pytest.raises(NoTime, match="tensor cores"):
            cupy.cuda.get_elapsed_time(start, end)


ROWS = """__global__ void k(const int4* a, int* b, int row, int shift, int mask, int start) {
    __shared__ int4 tile[288];
    int t = threadIdx.x, r = t % 16, x0, x1, x2, x3;
    for (int i = t; i < 16 * row + 2; i += 32) tile[i] = a[i];
    __syncwarp();
    unsigned at = __cvta_generic_to_shared(tile + r * row + (t / 16 ^ r >> shift & mask)) + start;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
        : "=r"(x0), "=r"(x1), "=r"(x2), "=r"(x3) : "r"(at) : "memory");
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(x0));
    b[t] = x0;
}"""


@cache
def rows(row, shift=0, mask=0, start=0):
    a, b = np.arange(288 * 8, dtype=np.int16), np.zeros((8, 8), np.int16)
    arguments = a.view(np.int32), b.view(np.int32), row // 16, shift, mask, start
    return trace(cuda_kernel(ROWS, "k"), 1, 32, arguments, faults="collect"), b


@pytest.mark.parametrize(
    ("row", "swizzle", "shift", "mask"),
    [(256, "r % 8", 0, 7), (128, "r % 8", 0, 7), (64, "r / 2 % 4", 1, 3)],
)
def test_both_fixes_that_ldmatrix_is_advised_remove_its_conflicts(row, swizzle, shift, mask):
    (advice,) = rows(row)[0].advice
    assert f"by 16 bytes, from {row} to {row + 16}" in advice.fix
    assert f"`c ^ ({swizzle})`" in advice.fix and advice.lesson == "Feeding tensor cores"
    for fixed, _ in (rows(row + 16), rows(row, shift, mask)):
        assert fixed.shared_loads.wavefronts == 4 and not fixed.advice


def test_movmatrix_transposes_and_a_row_must_be_aligned():
    assert np.array_equal(rows(16)[1], np.arange(64).reshape(8, 8).T)
    assert [fault.kind for fault in rows(16, start=8)[0].faults] == ["Misaligned"]


@pytest.mark.parametrize(("lanes", "kinds"), [(16, []), (15, ["Unwritten on-chip memory"])])
def test_only_the_lanes_that_name_a_row_need_an_address(lanes, kinds):
    source = """__global__ void k(int* b, int lanes) {
        __shared__ int4 tile[32]; int t = threadIdx.x, x, y;
        __shared__ unsigned rows[32];
        tile[t] = {t, t, t, t};
        if (t < lanes) rows[t] = __cvta_generic_to_shared(tile + t);
        __syncwarp();
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0,%1}, [%2];"
            : "=r"(x), "=r"(y) : "r"(rows[t]) : "memory");
        b[t] = y;
    }"""
    b = np.zeros(32, np.int32)
    t = trace(cuda_kernel(source, "k"), 1, 32, (b, lanes), faults="collect")
    assert [fault.kind for fault in t.faults[:1]] == kinds
    assert kinds or np.array_equal(b, 8 + np.arange(32) // 4)


def test_wmma_cannot_store_through_a_pointer_to_a_local_array():
    (fault,), _ = run("""float own[256]; float* volatile p = own;
        asm volatile("wmma.store.d.sync.aligned.row.m16n16k16.f16 [%0], {%1,%1,%1,%1};"
            :: "l"(p), "r"(n) : "memory");""")
    assert "neither in global nor in on-chip memory" in str(fault)


@pytest.mark.parametrize(
    "instruction",
    [
        "mma.sync.aligned.m8n8k32.row.col.s32.s4.s4.s32 {%0,%0}, {%0}, {%0}, {%0,%0}",
        "wmma.load.a.sync.aligned.row.m16n16k16.s8 {%0,%0}, [%1]",
        "mma.sp.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 "
        "{%0,%0}, {%0,%0}, {%0,%0}, {%0,%0}, %0, 0",
        "mma.sync.aligned.m16n8k16.row.col.f16.e4m3.e4m3.f16 {%0,%0}, {%0,%0}, {%0}, {%0,%0}",
        "wgmma.fence.sync.aligned",
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 16, [%0]",
        "mbarrier.arrive.expect_tx.shared.b64 _, [%0], 16",
    ],
    ids=lambda instruction: instruction.split()[0],
)  # fmt: skip
def test_other_types_and_the_instructions_of_hopper_are_refused_by_name(instruction):
    with pytest.raises(
        KernelError, match=f"does not cover the instruction `{instruction.split()[0]}`"
    ):
        run(f'asm volatile("{instruction};" : "+r"(n) : "l"(a)); b[t] = n;')
