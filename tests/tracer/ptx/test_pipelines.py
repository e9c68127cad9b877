"""`cuda::pipeline`, `cuda::barrier` and the forms of `memcpy_async`, right and wrong."""

import numpy as np
import pytest

from memcourse import KernelError, cuda_kernel, estimate, trace

pytest.importorskip("cuda.bindings.nvrtc", reason="NVRTC is not installed")
# Each kernel reverses each 64 elements. `leave` names what a run leaves out, so one compilation
# serves all its cases.
HEAD = """__global__ void k(const int* a, int* b, int leave) {
enum { NOTHING, WAIT, BARRIER, RELEASE, SET_UP, ARRIVAL };
__shared__ alignas(16) int s[2][64];
int t = threadIdx.x; a += 256 * blockIdx.x, b += 256 * blockIdx.x;
"""
NOTHING, WAIT, BARRIER, RELEASE, SET_UP, ARRIVAL = range(6)
GROUPS = "#include <cooperative_groups.h>\n"
BLOCK = "auto block = cooperative_groups::this_thread_block();\n"
STATE = "__shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;\n"
KERNELS = {
    "instructions": ("", """__shared__ long long bar; long long token; int done;
        unsigned at = __cvta_generic_to_shared(&bar);
        if (!t && leave != SET_UP) asm volatile("mbarrier.init.shared.b64 [%0], 128;" :: "r"(at));
        if (leave != BARRIER) __syncthreads();
        _Pragma("unroll 1") for (int i = 0; i < 4; i++) {
            asm volatile("cp.async.ca.shared.global [%0], [%1], 4;"
                :: "r"((int)__cvta_generic_to_shared(s[i % 2] + t)), "l"(a + 64 * i + t));
            asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" :: "r"(at));
            if (t || leave != ARRIVAL)
                asm volatile("mbarrier.arrive.shared.b64 %0, [%1];" : "=l"(token) : "r"(at));
            for (done = leave == WAIT; !done;) asm volatile("{ .reg .pred p;"
                "mbarrier.test_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
                : "=r"(done) : "r"(at), "r"(i % 2) : "memory");
            b[64 * i + t] = s[i % 2][63 - t];
            if (leave != RELEASE) __syncthreads();
        }"""),
    "thread": ("#include <cuda/pipeline>\n", """auto pipe = cuda::make_pipeline();
        for (int i = 0, next = 0; i < 4; i++) {
            for (; next < i + 2; next++) {
                pipe.producer_acquire();
                if (next < 4) cuda::memcpy_async(s[next % 2] + t, a + 64 * next + t, 4, pipe);
                pipe.producer_commit();
            }
            if (leave != WAIT) cuda::pipeline_consumer_wait_prior<1>(pipe);
            if (leave != BARRIER) __syncthreads();
            b[64 * i + t] = s[i % 2][63 - t];
            __syncthreads();
        }"""),
    "block": (f"{GROUPS}#include <cuda/pipeline>\n", BLOCK + STATE + """
        auto pipe = cuda::make_pipeline(block, &state);
        for (int i = 0, next = 0; i < 4; i++) {
            for (; next < min(4, i + 2); next++) {
                pipe.producer_acquire();
                cuda::memcpy_async(block, s[next % 2], a + 64 * next, 256, pipe);
                pipe.producer_commit();
            }
            if (leave != WAIT) pipe.consumer_wait();
            if (leave == RELEASE) pipe.consumer_release();
            b[64 * i + t] = s[i % 2][63 - t];
            if (leave != RELEASE && leave != ARRIVAL) pipe.consumer_release();
        }"""),
    "roles": (f"{GROUPS}#include <cuda/pipeline>\n", BLOCK + STATE + """
        auto role = t < 32 ? cuda::pipeline_role::consumer : cuda::pipeline_role::producer;
        auto pipe = cuda::make_pipeline(block, &state, role);
        for (int i = 0; i < 4; i++) if (t >= 32) {
            pipe.producer_acquire();
            cuda::memcpy_async(s[i % 2] + 2 * (t - 32), a + 64 * i + 2 * (t - 32), 8, pipe);
            pipe.producer_commit();
        } else {
            pipe.consumer_wait();
            if (leave == RELEASE) pipe.consumer_release();
            for (int j = t; j < 64; j += 32) b[64 * i + j] = s[i % 2][63 - j];
            if (leave != RELEASE) pipe.consumer_release();
        }"""),
    "barrier": (f"{GROUPS}#include <cuda/barrier>\n", BLOCK + """
        __shared__ cuda::barrier<cuda::thread_scope_block> bar;
        if (!t) init(&bar, 64);
        block.sync();
        for (int i = 0; i < 4; i++) {
            cuda::memcpy_async(block, s[0], a + 64 * i, cuda::aligned_size_t<4>(256), bar);
            if (leave == WAIT) block.sync(); else bar.arrive_and_wait();
            b[64 * i + t] = s[0][63 - t];
            if (leave != RELEASE) bar.arrive_and_wait();
        }"""),
    "groups": (f"{GROUPS}#include <cooperative_groups/memcpy_async.h>\n", BLOCK + """
        for (int i = 0; i < 4; i++) {
            cooperative_groups::memcpy_async(block, s[0], a + 64 * i, 256);
            if (leave == WAIT) block.sync(); else cooperative_groups::wait(block);
            b[64 * i + t] = s[0][63 - t];
            block.sync();
        }"""),
}  # fmt: skip
UNFINISHED = "Unfinished copy"
CASES = {
    "instructions": {WAIT: UNFINISHED, BARRIER: "Race", ARRIVAL: "Endless loop"}
    | {SET_UP: "Unwritten on-chip memory", RELEASE: None},
    "thread": {WAIT: UNFINISHED, BARRIER: "Race"},
    "block": {WAIT: UNFINISHED, RELEASE: "Race", ARRIVAL: "Endless loop"},
    "roles": {RELEASE: "Race"},
    "barrier": {WAIT: UNFINISHED, RELEASE: "Race"},
    "groups": {WAIT: UNFINISHED},
}


def kernel(name):
    headers, body = KERNELS[name]
    return cuda_kernel(f"{headers}{HEAD}{body}\n}}", "k")


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * bool(KERNELS[name][0])) for name in CASES],
)
def test_copies_arrive_and_what_is_left_out_is_reported(name):
    for leave, kind in ({NOTHING: None} | CASES[name]).items():
        a, b = np.arange(768, dtype=np.int32), np.zeros(768, np.int32)
        t = trace(kernel(name), 3, 64, (a, b, leave), faults="collect")
        assert (t.faults[0].kind if t.faults else None) == kind, leave
        if not kind:
            assert np.array_equal(b, a.reshape(-1, 64)[:, ::-1].ravel())
            assert t.global_loads.useful_bytes == a.nbytes


@pytest.mark.parametrize("early, kinds", [(0, []), (1, ["Unwritten on-chip memory"])])
def test_a_barrier_that_has_been_ended_cannot_be_used(early, kinds):
    source = """__global__ void k(int early) {
        __shared__ long long bar; long long token; unsigned at = __cvta_generic_to_shared(&bar);
        asm volatile("mbarrier.init.shared.b64 [%0], 1;" :: "r"(at));
        if (early) asm volatile("mbarrier.inval.shared.b64 [%0];" :: "r"(at));
        asm volatile("mbarrier.arrive.shared.b64 %0, [%1];" : "=l"(token) : "r"(at));
        asm volatile("mbarrier.inval.shared.b64 [%0];" :: "r"(at));
    }"""
    t = trace(cuda_kernel(source, "k"), 1, 1, (early,), faults="collect")
    assert [fault.kind for fault in t.faults] == kinds


@pytest.mark.parametrize(
    ("use", "runs"),
    [
        ("if (spent > 99) __nanosleep(spent / 4); else if (spent > 9) __nanosleep(5);", True),
        ("b[1] = spent;", False),
        ("if (spent > 99) break;", False),
        ("if (spent > 99) __trap();", False),
        ("if (spent > 99) __nanosleep(5), sum++;", False),
        ("while (now() - start < 99) {}", False),
    ],
)
def test_a_clock_may_decide_only_how_long_a_thread_sleeps(use, runs):
    source = """__device__ long long now() {
        long long t; asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(t)); return t;
    }
    __global__ void k(int* b, int n) {
        long long start = now(); int sum = 0;
        for (int i = 0; i < n; i++) { long long spent = now() - start; USE sum += i; }
        b[0] = sum;
    }"""
    k, b = cuda_kernel(source.replace("USE", use), "k"), np.zeros(2, np.int32)
    if runs:
        trace(k, 1, 1, (b, 7))
        assert b[0] == 21
    else:
        with pytest.raises(KernelError, match="does not cover the special register `%globaltimer`"):
            trace(k, 1, 1, (b, 7))


def test_estimate_refuses_a_barrier_in_memory():
    a, b = np.zeros((2, 256), np.int32)
    with pytest.raises(KernelError, match="`mbarrier`.*no measured rate"):
        estimate(kernel("instructions"), 1, 64, (a, b, NOTHING))
