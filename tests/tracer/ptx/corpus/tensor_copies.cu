// C = A × Bt.T for 32 rows of each, whose padded tiles arrive by each form of asynchronous copy.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda_fp16.h>
#include <cuda_pipeline_primitives.h>
#include <mma.h>
using namespace nvcuda::wmma;
namespace cg = cooperative_groups;
enum { PRIMITIVES, ZEROS, GROUP, BLOCK_PIPELINE, BARRIER };

// With ZEROS, K need not be a multiple of DEPTH, because the copies beyond it read nothing.
template <int FORM, int BYTES, int DEPTH, int PAD>
__global__ void wmma_copied(const half* A, const half* Bt, float* C, int K) {
    __shared__ alignas(128) half tiles[64][DEPTH + PAD];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 1> state;
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    constexpr int EACH = BYTES / 2, IN_ROW = DEPTH / EACH;
    int t = threadIdx.x, down = t / 64 * 16, across = t / 32 % 2 * 16;
    auto block = cg::this_thread_block();
    cuda::aligned_size_t<BYTES> whole_row(2 * DEPTH);
    auto row = [&](int y) { return y < 32 ? A + y * K : Bt + (y - 32) * K; };
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(c, 0);
    auto steps = [&](auto copy_and_wait) {
        for (int k = 0; k < K; k += DEPTH) {
            copy_and_wait(k);
            __syncthreads();
            for (int n = 0; n < DEPTH; n += 16) {
                load_matrix_sync(a, &tiles[down][n], DEPTH + PAD);
                load_matrix_sync(b, &tiles[32 + across][n], DEPTH + PAD);
                mma_sync(c, a, b, c);
            }
            __syncthreads();
        }
    };
    if constexpr (FORM == PRIMITIVES || FORM == ZEROS) {
        steps([&](int k) {
            for (int n = t; n < 64 * IN_ROW; n += 128) {
                int y = n / IN_ROW, x = n % IN_ROW * EACH;
                if constexpr (FORM == PRIMITIVES) __pipeline_memcpy_async(&tiles[y][x], row(y) + k + x, BYTES);
                else asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                                  :: "r"(unsigned(__cvta_generic_to_shared(&tiles[y][x]))),
                                     "l"(row(y) + (k + x < K ? k + x : 0)), "r"(k + x < K ? 16 : 0) : "memory");
            }
            __pipeline_commit();
            __pipeline_wait_prior(0);
        });
    } else if constexpr (FORM == GROUP) {
        auto warp = cg::tiled_partition<32>(block);
        steps([&](int k) {
            for (int y = t / 32; y < 64; y += 4) cg::memcpy_async(warp, tiles[y], row(y) + k, whole_row);
            cg::wait(warp);
        });
    } else if constexpr (FORM == BLOCK_PIPELINE) {
        auto pipe = cuda::make_pipeline(block, &state);
        steps([&](int k) {
            pipe.producer_acquire();
            for (int y = 0; y < 64; y++) cuda::memcpy_async(block, tiles[y], row(y) + k, whole_row, pipe);
            pipe.producer_commit();
            pipe.consumer_wait();
            pipe.consumer_release();
        });
    } else {
        if (t == 0) init(&barrier, 128);
        __syncthreads();
        steps([&](int k) {
            for (int y = 0; y < 64; y++) cuda::memcpy_async(block, tiles[y], row(y) + k, whole_row, barrier);
            barrier.arrive_and_wait();
        });
    }
    store_matrix_sync(C + down * 32 + across, c, 32, mem_row_major);
}
