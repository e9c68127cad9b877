// The last portable step of module 16. A block computes ROWS × COLS results, with STAGES stages.
// Its tiles have the lecture's swizzle, and addresses on the chip are in bytes.
#include "order.cuh"
#include "tiles.cuh"

constexpr int THREADS = ROWS / 64 * COLS / 64 * 32;
constexpr int ROW = 128, STAGE = (ROWS + COLS) * ROW;  // the rows of A, and then those of B
constexpr int COPIES = STAGE / 16 / THREADS;           // by each thread, for one stage
static_assert(STAGES >= 2 && STAGES * STAGE >= THREADS / 32 * 8192, "too few stages");

// `wanted` is part of the instruction, because a branch would keep the copies and products apart.
__device__ void start_copy(unsigned to, const Chunk* from, bool wanted) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0;"
                 "@p cp.async.cg.shared.global [%0], [%1], 16; }"
                 :: "r"(to), "l"(from), "r"(int(wanted)) : "memory");
}

__global__ void __launch_bounds__(THREADS)
product(const half* A, const half* B, half* C, int N, int K) {
    extern __shared__ __align__(128) Chunk stages[];
    int tile_row, tile_col, steps = K / 64;
    find_tile(blockIdx.y * gridDim.x + blockIdx.x, gridDim.y, gridDim.x, tile_row, tile_col);
    unsigned t = threadIdx.x, top = t / 32 / (COLS / 64) * 64, left = t / 32 % (COLS / 64) * 64;
    unsigned first = address_of(stages), last = first + (STAGES - 1) * STAGE;

    // Start one third of the copies of a step's tiles. The last third ends their group.
    const Chunk* a = chunk_at(A, K, tile_row * ROWS + t / 8, t % 8 * 8);
    const Chunk* b = chunk_at(B, K, tile_col * COLS + t / 8, t % 8 * 8);
    auto start_third = [&](unsigned stage, int step, int third) {
#pragma unroll
        for (int n = third * COPIES / 3; n < (third + 1) * COPIES / 3; n++) {
            int row = n * THREADS / 8;
            const Chunk* from = row < ROWS ? a + row / 8 * size_t(K) : b + (row - ROWS) / 8 * size_t(K);
            start_copy(stage + 16 * place(t / 8, t % 8) + row * ROW, from, step < steps);
        }
        if (third == 2) __pipeline_commit(), a += 8, b += 8;
    };

    // The swizzle repeats after 8 rows, and a step along a row flips bits of the address.
    unsigned in_a = 16 * place(top + row_of_a(), chunk_of_a());
    unsigned in_b = 16 * place(ROWS + left + row_of_b(), chunk_of_b());
    auto load_quarter = [&](Fragments& f, unsigned stage, int quarter) {
#pragma unroll
        for (int i = 0; i < 4; i++) {
            load_fragment(f.a[i], stage + (in_a ^ 32 * quarter) + 16 * i * ROW);
            load_fragment(f.b[i], stage + (in_b ^ 32 * quarter) + 16 * i * ROW);
        }
    };

#pragma unroll
    for (int n = 0; n < 3 * (STAGES - 1); n++) start_third(first + n / 3 * STAGE, n / 3, n % 3);
    __pipeline_wait_prior(STAGES - 2);
    __syncthreads();

    // The registers have two stages too: one set of fragments arrives while the other is used.
    Sums sums = {};
    Fragments f[2];
    unsigned reading = first, writing = last;
    load_quarter(f[0], reading, 0);
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
#pragma unroll
        for (int quarter = 0; quarter < 4; quarter++) {
            if (quarter == 3) {  // all of this stage has been read, so go on to the next
                __pipeline_wait_prior(STAGES - 2);
                __syncthreads();
                writing = reading;
                if (step + 1 < steps) reading = reading == last ? first : reading + STAGE;
            }
            load_quarter(f[(quarter + 1) % 2], reading, (quarter + 1) % 4);
            if (quarter < 3) start_third(writing, step + STAGES - 1, quarter);
            add_products(sums, f[quarter % 2]);
        }
    }
    store_sums(C + size_t(tile_row * ROWS + top) * N + tile_col * COLS + left, N, sums, stages);
}
