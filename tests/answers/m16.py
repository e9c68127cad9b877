import numpy as np

from memcourse import Layout, blockIdx, kernel, shared_memory, syncthreads, threadIdx
from tests.answers import advised, right, wrong
from tests.answers.m11 import Variants


def flipping(rows_alike, orders=4):
    return Layout(lambda row, chunk, rows, chunks: row * 4 + (chunk ^ row // rows_alike % orders))


def rotated(row, chunk, rows, chunks):
    return row * 4 + (chunk + row // 2) % 4


def down_the_columns(row, chunk, rows, chunks):
    return chunk * rows + row


def padded(row, chunk, rows, chunks):
    return row * 5 + chunk


advised("16.swizzle", flipping(1, 1), "takes 4 wavefronts", flipping(1), "takes 2 ", flipping(2))
right("16.swizzle")(Layout(rotated))
wrong("16.swizzle", "Storing rows 0 and 1 takes 4")(Layout(down_the_columns))
wrong("16.swizzle", "no padding is needed")(Layout(padded, lambda rows, chunks: rows * 5))
wrong("16.swizzle", "outside its span")(flipping(1, 8))


def transposing(orders=32, width=32, undoes=True, waits=True):
    @kernel
    def transpose(a, out):
        tile = shared_memory(np.float32, (32, width))
        x, y, top, left = threadIdx.x, threadIdx.y, blockIdx.y * 32, blockIdx.x * 32
        tile[y, (x + y % orders) % 32] = a[top + y, left + x]
        if waits:
            syncthreads()
        out[left + y, top + x] = tile[x, (y + x % orders) % 32 if undoes else y]

    return transpose


advised("16.transpose", transposing(1, 33), "is 4,096", transposing(8), "conflicts", transposing())
wrong("16.transpose", "the same formula")(transposing(undoes=False))
wrong("16.transpose", "Race|Unwritten")(transposing(waits=False))


@wrong("16.transpose", "wastes memory traffic")
@wrong("16.waits", "needs a kernel in CUDA C")
@kernel
def with_no_tile(a, out):
    i, j = blockIdx.y * 32 + threadIdx.y, blockIdx.x * 32 + threadIdx.x
    out[j, i] = a[i, j]


fragments = Variants(
    "16.fragment",
    """__device__ int at(int row, int chunk) { return row << 3 | (chunk + row) % 8; }
__global__ void answer(const uint4* in, uint4* out) {
    __shared__ uint4 tile[128];
    int lane = threadIdx.x;
    for (int n = lane; n < 128; n += 32) tile[at(n / 8, n % 8)] = in[blockIdx.x * 128 + n];
    __syncthreads();
    for (int part = 0; part < 4; part++) {
        uint4 f;
        int row = (lane & 16) / 2 + (lane & 7), chunk = part * 2 + (lane >> 3 & 1);
        unsigned address = __cvta_generic_to_shared(tile + at(row, chunk));
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
            : "=r"(f.x), "=r"(f.y), "=r"(f.z), "=r"(f.w) : "r"(address) : "memory");
        out[blockIdx.x * 128 + part * 32 + lane] = f;
    }
}""",
)
fragments.wrong("must lane 8 name", "(lane & 16) / 2 + (lane & 7)", "lane % 16")
fragments.wrong("Where did the first loop", "tile + at(row, chunk)", "tile + row * 8 + chunk")
fragments.wrong("has bank conflicts", "(chunk + row) % 8", "chunk")

# This answer starts its copy first, and so needs a second barrier.
waiting = Variants(
    "16.waits",
    """#include <cuda_pipeline_primitives.h>
__global__ void answer(const float* a, float* out, int tiles) {
    __shared__ float stages[3][128];
    int t = threadIdx.x;
    auto start = [&](int n) {
        const float* from = a + (blockIdx.x * tiles + n) * 128 + t;
        if (n < tiles) __pipeline_memcpy_async(&stages[n % 3][t], from, 4);
        __pipeline_commit();
    };
    start(0), start(1);
    float total = 0;
    for (int n = 0; n < tiles; n++) {
        __syncthreads(); start(n + 2);
        __pipeline_wait_prior(2); __syncthreads();
        total += stages[n%3][127 - t];
    }
    out[blockIdx.x * 128 + t] = total;
}""",
)
waiting.wrong("Unfinished copy", "wait_prior(2)", "wait_prior(3)")
waiting.wrong("Unfinished copy", "__pipeline_commit", "if (n < tiles) __pipeline_commit")
waiting.wrong("When do the others know", "(2); __syncthreads();", "(2);")
waiting.wrong("Who may still read the stage", "__syncthreads(); start", "start")
waiting.wrong(r"`n \+ 1` is not being copied", "wait_prior(2)", "wait_prior(1)")
waiting.wrong(
    r"`n \+ 2` is not being", "), start(1)", ")", "n + 2", "n + 1", "prior(2)", "prior(1)"
)
waiting.wrong("restore that line", "total += stages", "total = total + stages")


def counting_up(size=2, reserved=1024):
    def most_stages(rows, cols, depth, on_chip_bytes, blocks):
        stages = 0
        while blocks * ((stages + 1) * size * depth * (rows + cols) + reserved) <= on_chip_bytes:
            stages += 1
        return stages

    return most_stages


advised("16.stages", counting_up(reserved=0), "What else does each block need", counting_up())
wrong("16.stages", "one more stage would fit")(counting_up(size=4))
wrong("16.stages", "not an integer")(lambda rows, cols, depth, size, blocks: size / blocks)
