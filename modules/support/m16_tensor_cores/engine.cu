// Module 16's product for Hopper. A block computes tiles of 128 × 256 results, until none is left.
// Warps 0 to 7 multiply, and one thread of warp 8 asks the copy engine for their tiles.
//   STAGES  how many tiles of A and B are on the chip at once
//   SLOTS   how many of a warp's bulk stores may run at once; with 0, the lanes store the sums
#include "hopper.cuh"
#include "order.cuh"

constexpr int ROW = 128, A_BYTES = 128 * ROW, STAGE = A_BYTES + 256 * ROW, SLOT = 16 * ROW;
static_assert(STAGES >= 2, "too few stages");

// The stages are used in turn. Each has a signal that it is full, and one that it is empty.
struct Turn {
    unsigned first_stage, first_signal;
    int stage = 0, parity = 0;

    __device__ unsigned tiles() const { return first_stage + stage * STAGE; }
    __device__ unsigned full() const { return first_signal + 16 * stage; }
    __device__ unsigned empty() const { return full() + 8; }
    __device__ void advance() {
        if (++stage == STAGES) stage = 0, parity ^= 1;
    }
};

__device__ void fetch_tiles(Turn& turn, const TensorMap& A, const TensorMap& B, int top, int left,
                            int K, bool backwards) {
    for (int done = 0; done < K; done += 64, turn.advance()) {
        int k = backwards ? K - 64 - done : done;
        wait_for(turn.empty(), turn.parity ^ 1);  // in the first round, this returns at once
        arrive_and_expect(turn.full(), STAGE);
        bulk_load(turn.tiles(), A, top, k, turn.full());
        bulk_load(turn.tiles() + A_BYTES, B, left, k, turn.full());
    }
}

// Four warps share each product. While they wait for it, the other four keep the tensor cores busy.
__device__ void multiply_tiles(Turn& turn, float (&sums)[128], int warp, int K) {
#pragma unroll 1
    for (int k = 0; k < K; k += 64, turn.advance()) {
        wait_for(turn.full(), turn.parity);
        __syncwarp();
        multiply(sums, turn.tiles() + warp / 4 * 64 * ROW, turn.tiles() + A_BYTES, k > 0);
        if (threadIdx.x % 32 == 0) arrive(turn.empty());
    }
}

// A warp has 16 × 256 sums. It puts 64 columns at a time in a swizzled slot, for the copy engine.
__device__ void store_in_bulk(const TensorMap& C, int top, int left, const float (&sums)[128],
                              unsigned slots) {
    constexpr int IN_TURN = SLOTS ? SLOTS : 1;
    static_assert(4 % IN_TURN == 0, "the four pieces must use the slots equally");
    int lane = threadIdx.x % 32, row = lane % 16;
#pragma unroll
    for (int piece = 0; piece < 4; piece++) {
        unsigned slot = slots + piece % IN_TURN * SLOT;
        if (lane == 0) wait_for_stores<IN_TURN - 1>();
        __syncwarp();
#pragma unroll
        for (int n = 0; n < 4; n++) {
            int chunk = 2 * n + lane / 16;
            store_fragment(slot + row * ROW + (chunk ^ row % 8) * 16, sums + 32 * piece + 8 * n);
        }
        show_to_engine();
        if (lane == 0) bulk_store(C, top, left + 64 * piece, slot);
    }
}

__device__ void store_by_lanes(unsigned* pairs, int N, int top, int left, const float (&sums)[128]) {
    int lane = threadIdx.x % 32;
    unsigned* first = pairs + (size_t(top + lane / 4) * N + left) / 2 + lane % 4;
#pragma unroll
    for (int n = 0; n < 64; n++) first[n % 2 * 4 * size_t(N) + n / 2 * 4] = rounded(sums + 2 * n);
}

extern "C" __global__ void __launch_bounds__(288, 1)
product(const __grid_constant__ TensorMap A, const __grid_constant__ TensorMap B,
        const __grid_constant__ TensorMap C, unsigned* pairs_of_C, int M, int N, int K) {
    // The engine's swizzle uses bits of the address, so a tile must start at a multiple of 1,024.
    unsigned stages = (on_chip_memory() + 1023) / 1024 * 1024, slots = stages + STAGES * STAGE;
    Turn turn = {stages, slots + 8 * SLOTS * SLOT};
    // The shuffle shows the compiler that a warp's lanes agree. Otherwise it waits for each `wgmma`.
    int warp = __shfl_sync(0xFFFFFFFF, threadIdx.x / 32, 0);
    int rows = M / 128, cols = N / 256;
    if (threadIdx.x == 0)
        for (Turn each = turn; each.parity == 0; each.advance()) {
            make_signal(each.full(), 1);
            make_signal(each.empty(), 8);  // one arrival from each warp that multiplies
        }
    publish_signals();

    auto for_each_tile = [&](auto work) {
        for (int n = blockIdx.x, row, col; n < rows * cols; n += gridDim.x) {
            find_tile(n, rows, cols, row, col);
            work(row * 128, col * 256);
        }
    };
    if (warp < 8) {
        float sums[128] = {};
        for_each_tile([&](int top, int left) {
            multiply_tiles(turn, sums, warp, K);
            if (SLOTS) store_in_bulk(C, top + 16 * warp, left, sums, slots + warp * SLOTS * SLOT);
            else store_by_lanes(pairs_of_C, N, top + 16 * warp, left, sums);
        });
        if (SLOTS) wait_for_stores<0>();  // a block's on-chip memory ends with the block
    } else if (threadIdx.x == 256) {
        // Every second tile goes backwards, so it starts with the part of A that L2 still holds.
        bool backwards = false;
        for_each_tile([&](int top, int left) {
            fetch_tiles(turn, A, B, top, left, K, backwards);
            backwards = !backwards;
        });
    }
}
